//! What becomes of a context's bytes.

/// The order is stored with results: add at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Notcold,
    WronglyCold,
    Hinted,
    ColdWithoutCloning,
    Planner,
    Recursion,
    SharedChain,
    StackCutShort,
    IndirectCall,
    UnknownCall,
    AmbiguousTailCalls,
    TailCallsTooDeep,
    NotOperatorNew,
    ModuleNotUploaded,
    NoDebugInfo,
    NoMatchingAllocation,
}

struct Wording {
    outcome: Outcome,
    name: &'static str,
    reason: &'static str,
    remedy: &'static str,
}

const fn row(
    outcome: Outcome,
    name: &'static str,
    reason: &'static str,
    remedy: &'static str,
) -> Wording {
    Wording {
        outcome,
        name,
        reason,
        remedy,
    }
}

const WORDING: [Wording; 16] = [
    row(
        Outcome::Notcold,
        "notcold",
        "not cold, and not hinted cold",
        "",
    ),
    row(
        Outcome::WronglyCold,
        "wrongly_cold",
        "not cold, but hinted cold",
        "raise min_cold_percent to 100",
    ),
    row(Outcome::Hinted, "hinted", "hinted cold by the plan", ""),
    row(
        Outcome::ColdWithoutCloning,
        "cold_without_cloning",
        "every context of the allocation is cold, so clang hints it",
        "",
    ),
    row(
        Outcome::Planner,
        "planner",
        "cloning could reach it, but the plan does not",
        "use the partition planner, or raise max_clones",
    ),
    row(
        Outcome::Recursion,
        "recursion",
        "only the trips round a cycle of calls tell it from notcold memory",
        "use recursion=unroll, which learns this run's depths",
    ),
    row(
        Outcome::SharedChain,
        "shared_chain",
        "notcold memory is allocated through the very same calls",
        "give the two uses their own call sites, or lower min_cold_percent",
    ),
    row(
        Outcome::StackCutShort,
        "stack_cut_short",
        "the stack ends before it parts from a notcold one",
        "profile with MEMPROF_OPTIONS=malloc_context_size=255, and upload that profile",
    ),
    row(
        Outcome::IndirectCall,
        "indirect_call",
        "it parts from notcold memory only above an indirect call, which cannot go to a clone",
        "make the call direct, or build with PGO value profiles so that it is promoted",
    ),
    row(
        Outcome::UnknownCall,
        "unknown_call",
        "it parts from notcold memory only above a frame that matches no call of the program",
        "upload every object; clang also drops the frames of calls that it inlines early or makes invokes",
    ),
    row(
        Outcome::AmbiguousTailCalls,
        "ambiguous_tail_calls",
        "frames are missing, and several chains of tail calls could fill the gap",
        "profile a build made with -fno-optimize-sibling-calls",
    ),
    row(
        Outcome::TailCallsTooDeep,
        "tail_calls_too_deep",
        "frames are missing, and the tail calls that fill the gap are more than tail_call_depth",
        "raise tail_call_depth",
    ),
    row(
        Outcome::NotOperatorNew,
        "not_operator_new",
        "it does not come from operator new, and no other allocator takes a hint",
        "allocate it with operator new",
    ),
    row(
        Outcome::ModuleNotUploaded,
        "module_not_uploaded",
        "it is allocated in an executable or library that was not uploaded",
        "upload that module with its debug info",
    ),
    row(
        Outcome::NoDebugInfo,
        "no_debug_info",
        "it is allocated in code without debug info",
        "build that code with -gmlt -fdebug-info-for-profiling",
    ),
    row(
        Outcome::NoMatchingAllocation,
        "no_matching_allocation",
        "no allocation in the objects runs it: clang settled it with other thresholds, or lost it",
        "compile the objects with this profile and this job's thresholds",
    ),
];

impl Outcome {
    pub fn all() -> impl Iterator<Item = Self> {
        WORDING.iter().map(|wording| wording.outcome)
    }

    pub fn name(self) -> &'static str {
        WORDING[self as usize].name
    }

    pub fn reason(self) -> &'static str {
        WORDING[self as usize].reason
    }

    pub fn remedy(self) -> Option<&'static str> {
        Some(WORDING[self as usize].remedy).filter(|remedy| !remedy.is_empty())
    }

    pub fn is_cold(self) -> bool {
        self >= Self::Hinted
    }

    /// Cold memory that gets no cold hint.
    pub fn is_miss(self) -> bool {
        self >= Self::Planner
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wording_is_in_the_order_of_the_outcomes() {
        assert!(
            Outcome::all()
                .enumerate()
                .all(|(index, outcome)| outcome as usize == index)
        );
    }
}
