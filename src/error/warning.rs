//! Warnings, and the codes by which programs tell them apart. docs/warnings.md explains each.

use serde::{Deserialize, Serialize};

use super::text::shown;

/// Something that makes a result less useful than it could be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    /// A [`WarningCode`]'s name. A report from a later release may have others.
    pub code: String,
    pub message: String,
    pub remedy: String,
}

impl Warning {
    pub fn new(code: WarningCode, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            code: code.name().into(),
            message: shown(&message.into()),
            remedy: shown(&remedy.into()),
        }
    }

    /// For one that was read from a file.
    pub fn cleaned(&self) -> Self {
        Self {
            code: shown(&self.code),
            message: shown(&self.message),
            remedy: shown(&self.remedy),
        }
    }
}

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// A code's name never changes once it is released. The compiler reports a code that nothing gives.
        #[derive(Clone, Copy)]
        pub enum WarningCode {
            $($variant,)*
        }

        impl WarningCode {
            #[cfg(test)]
            const NAMES: &[&str] = &[$($name,)*];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    AmbiguousMatch = "ambiguous_match",
    ArchivedObjects = "archived_objects",
    AssumedSafe = "assumed_safe",
    BinaryUnused = "binary_unused",
    CallsAssumedDirect = "calls_assumed_direct",
    CallsThroughPointers = "calls_through_pointers",
    ColdOriginals = "cold_originals",
    CountsLost = "counts_lost",
    DuplicateFile = "duplicate_file",
    ExplicitNewHinted = "explicit_new_hinted",
    FilesSkipped = "files_skipped",
    ForeignIndex = "foreign_index",
    ForeignProfile = "foreign_profile",
    IndirectTargets = "indirect_targets",
    LargeCodeModel = "large_code_model",
    NothingHinted = "nothing_hinted",
    StacksMissing = "stacks_missing",
    LeftAlone = "left_alone",
    LocalNameCollision = "local_name_collision",
    MissingExecutable = "missing_executable",
    MissingFramePointers = "missing_frame_pointers",
    MissingOverloads = "missing_overloads",
    MissingProfilingInfo = "missing_profiling_info",
    MissingSplitDwarf = "missing_split_dwarf",
    NameCollision = "name_collision",
    NearThreshold = "near_threshold",
    NoAllocations = "no_allocations",
    NoBuildId = "no_build_id",
    NoDebugInfo = "no_debug_info",
    NoSizes = "no_sizes",
    NoSummary = "no_summary",
    NothingCold = "nothing_cold",
    PlanLimited = "plan_limited",
    ProcessesLeft = "processes_left",
    PrunedContexts = "pruned_contexts",
    ReplacedAllocator = "replaced_allocator",
    SalvagedProfile = "salvaged_profile",
    SearchLimited = "search_limited",
    StacksCutShort = "stacks_cut_short",
    StaleProfile = "stale_profile",
    SumWrapped = "sum_wrapped",
    TooManyPaths = "too_many_paths",
    TooShort = "too_short",
    UnboundedPlan = "unbounded_plan",
    UndecodableFunction = "undecodable_function",
    UnknownCaller = "unknown_caller",
    UnloadedLibrary = "unloaded_library",
    UnseenMemory = "unseen_memory",
    WideLineOffsets = "wide_line_offsets",
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_list_every_code_once_with_its_meaning_and_remedy() {
        let page = include_str!("../../docs/warnings.md");
        let mut listed = Vec::new();
        for row in page.lines().filter(|line| line.starts_with("| `")) {
            let cells = Vec::from_iter(row.trim_matches('|').split('|').map(str::trim));
            assert!(cells.len() == 3 && !cells.contains(&""), "{row}");
            listed.push(cells[0].trim_matches('`'));
        }
        listed.sort_unstable();
        let mut in_code = WarningCode::NAMES.to_vec();
        in_code.sort_unstable();
        assert_eq!(listed, in_code);
    }
}
