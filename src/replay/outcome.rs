//! What becomes of a context's bytes.

use crate::program::Unhintable;

macro_rules! outcomes {
    ($($variant:ident { $name:literal, $reason:literal, $remedy:expr, })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Outcome {
            $($variant,)*
        }

        impl Outcome {
            /// In the order in which a ledger lists them.
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$variant,)*].into_iter()
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn usual_reason(self) -> &'static str {
                match self {
                    $(Self::$variant => $reason,)*
                }
            }

            /// Without regard to the job, whose options may have been set so already.
pub fn usual_remedy(self) -> Option<&'static str> {
                match self {
                    $(Self::$variant => $remedy,)*
                }
            }
        }
    };
}

outcomes! {
    Notcold {
        "notcold",
        "not cold, and not hinted cold",
        None,
    }
    WronglyCold {
        "wrongly_cold",
        "not cold, but hinted cold",
        Some("raise min_cold_percent to 100"),
    }
    Hinted {
        "hinted",
        "hinted cold by the plan",
        None,
    }
    ColdWithoutCloning {
        "cold_without_cloning",
        "every context of the allocation is cold, so clang hints it",
        None,
    }
    Planner {
        "planner",
        "cloning could reach it, but the plan does not",
        Some("use the partition planner"),
    }
    Recursion {
        "recursion",
        "only the trips round a cycle of calls tell it from notcold memory",
        Some("use recursion=unroll, which learns this run's depths"),
    }
    SharedChain {
        "shared_chain",
        "notcold memory is allocated through the very same calls",
        Some("give the two uses their own call sites, or lower min_cold_percent"),
    }
    StackCutShort {
        "stack_cut_short",
        "the stack ends before it parts from a notcold one",
        Some("profile with MEMPROF_OPTIONS=malloc_context_size=255, and upload that profile"),
    }
    IndirectCall {
        "indirect_call",
        "it parts from notcold memory only above an indirect call, which cannot go to a clone",
        Some("use coldcall link, which guards such calls; or make the call direct, or have PGO promote it"),
    }
    UnknownCall {
        "unknown_call",
        "it parts from notcold memory only above a frame that matches no call of the program",
        Some("upload every object; clang also drops the frames of calls that it inlines early or makes invokes"),
    }
    AmbiguousTailCalls {
        "ambiguous_tail_calls",
        "frames are missing, and several chains of tail calls could fill the gap",
        Some("profile a build made with -fno-optimize-sibling-calls"),
    }
    TailCallsTooDeep {
        "tail_calls_too_deep",
        "frames are missing, and the tail calls that fill the gap are more than tail_call_depth",
        Some("raise tail_call_depth"),
    }
    NotOperatorNew {
        "not_operator_new",
        "it does not come from operator new, and no other allocator takes a hint",
        Some("use coldcall link, which hints malloc too"),
    }
    ModuleNotUploaded {
        "module_not_uploaded",
        "it is allocated in an executable or library that was not uploaded",
        Some("upload that module with its debug info"),
    }
    NoDebugInfo {
        "no_debug_info",
        "it is allocated in code without debug info",
        Some("build that code with -gmlt -fdebug-info-for-profiling"),
    }
    NoMatchingAllocation {
        "no_matching_allocation",
        "no allocation in the objects runs it: clang settled it with other thresholds, or lost it",
        Some("if the objects were compiled with this profile and these thresholds, clang lost it in inlining: use coldcall link"),
    }
    OverBudget {
        "over_budget",
        "cloning could reach it, but not within the budget",
        Some("raise max_growth or max_clones"),
    }
    GuardLimit {
        "guard_limit",
        "it needs one more guard in a function that has as many as it may",
        Some("make some of the calls of that function direct"),
    }
    LeftAlone {
        "left_alone",
        "it needs a change to a function that is not known to be safe to change",
        Some("see which functions were left alone, and why"),
    }
    UnboundCall {
        "unbound_call",
        "it parts from notcold memory only above a call that the link leaves to the loader",
        Some("bind the calls inside a shared library, with -fvisibility=hidden or -Wl,-Bsymbolic-functions"),
    }
    OutsideTarget {
        "outside_target",
        "it is allocated by code in another module, such as std::string's members in libstdc++.so",
        Some("link that code in; for strings, add `template class std::basic_string<char>;` to both builds"),
    }
    NoMatchingSite {
        "no_matching_site",
        "no call of an allocation function in the target has its frames",
        Some("profile the same source, and build both with -gmlt -fdebug-info-for-profiling"),
    }
    InvokedNew {
        "invoked_new",
        "its operator new is an invoke, because a destructor or a handler is pending, and clang hints only calls",
        Some("use coldcall link, which hints machine code"),
    }
    ExplicitNew {
        "explicit_new",
        "it calls operator new by name, and clang hints only new-expressions and __builtin_operator_new",
        Some("use coldcall link, or set explicit_new=hinted and give the back end the flag that its help names"),
    }
    ColdOriginal {
        "cold_original",
        "only the original of a function can hint it, which cold_originals forbids",
        Some("set cold_originals=allow, if every caller of that function was profiled"),
    }
    UnloadedLibrary {
        "unloaded_library",
        "it is allocated in a library that was unloaded before the profile was written",
        Some("skip dlclose in the profiled run, or link that library with -Wl,-z,nodelete"),
    }
    UnhintedFunction {
        "unhinted_function",
        "its allocation function has no twin that takes a hint",
        Some("allocate it with operator new, malloc, calloc, realloc, aligned_alloc, posix_memalign or strdup"),
    }
    IndirectAllocation {
        "indirect_allocation",
        "the target calls its allocation function through a register, and only direct calls can be changed",
        Some("build with -mcmodel=medium or -mcmodel=small"),
    }
    Runtime {
        "runtime",
        "a library keeps it for itself, as libstdc++ does its reserve for exceptions",
        None,
    }
}

impl From<Unhintable> for Outcome {
    fn from(why: Unhintable) -> Self {
        match why {
            Unhintable::Invoked => Self::InvokedNew,
            Unhintable::Explicit => Self::ExplicitNew,
        }
    }
}

impl Outcome {
    /// The program's own cold memory. The runtime's is neither a gain nor a miss.
    pub fn is_cold(self) -> bool {
        !matches!(self, Self::Notcold | Self::WronglyCold | Self::Runtime)
    }

    /// Cold memory that is hinted, with or without a clone.
    pub fn gets_cold_hint(self) -> bool {
        matches!(self, Self::Hinted | Self::ColdWithoutCloning)
    }

    /// Cold memory that gets no cold hint.
    pub fn is_miss(self) -> bool {
        self.is_cold() && !self.gets_cold_hint()
    }
}
