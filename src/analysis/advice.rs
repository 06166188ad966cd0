//! Reasons and remedies that fit the job. A remedy never names a setting that the job has already.

use super::heap::HeapAnalysis;
use super::options::{MAX_TAIL_CALL_DEPTH, Planner, Recursion};
use crate::profile::{Ending, health};
use crate::program::Origin;
use crate::replay::Outcome;

const NO_TAIL_CALLS: &str = "profile a build made with -fno-optimize-sibling-calls";
const OWN_CALL_SITES: &str = "give the two uses their own call sites";

impl HeapAnalysis {
    pub fn reason(&self, outcome: Outcome) -> &'static str {
        match (outcome, self.program.origin) {
            (Outcome::ColdWithoutCloning, Origin::Target) => {
                "every context of the allocation is cold, so it is hinted without a clone"
            }
            (Outcome::NotOperatorNew, Origin::Target) => {
                "it comes from malloc or a relative, which this link does not hint"
            }
            _ => outcome.usual_reason(),
        }
    }

    pub fn remedy(&self, outcome: Outcome) -> Option<&'static str> {
        let options = &self.options;
        let is_partition = options.planner == Planner::Partition;
        let is_recording = self
            .profile
            .as_ref()
            .is_some_and(|it| it.recording.is_some());
        Some(match (outcome, self.program.origin) {
            (Outcome::IndirectCall | Outcome::UnknownCall, Origin::Profile) if is_recording => {
                "link it: coldcall link sees the real calls, and follows those through pointers"
            }
            (Outcome::NoDebugInfo, _) if is_recording => {
                "record a build made with -g1, or give its debug file"
            }
            (Outcome::ModuleNotUploaded, _) if is_recording => {
                "link that library into the executable, or record a build of it with -g1 and link it through coldcall too"
            }
            (Outcome::Planner, _) if is_partition => self.remedy_for_partition(),
            (Outcome::OverBudget, _) if options.max_clones.is_none() => "raise max_growth",
            (Outcome::SharedChain, _) if options.min_cold_percent == 0.0 => OWN_CALL_SITES,
            (Outcome::WronglyCold, _) if options.min_cold_percent == 100.0 && is_partition => {
                NO_TAIL_CALLS
            }
            (Outcome::WronglyCold, _) if options.min_cold_percent == 100.0 => {
                "use the partition planner"
            }
            (Outcome::TailCallsTooDeep, _) if options.tail_call_depth == MAX_TAIL_CALL_DEPTH => {
                NO_TAIL_CALLS
            }
            (Outcome::StackCutShort, _) => self.remedy_for_short_stacks(),
            (Outcome::IndirectCall | Outcome::UnknownCall, Origin::Json) => {
                "list that call in the program, with its callee"
            }
            (Outcome::UnknownCall, Origin::Profile) => {
                "send every library that the stack runs through, or profile a build made with -fno-optimize-sibling-calls"
            }
            (Outcome::UnknownCall, Origin::Target) => {
                "profile the same source; a chain also ends where it leaves the target, as in a callback from a library"
            }
            (Outcome::NotOperatorNew, Origin::Target) => {
                "link without those overloads, since the cold heap takes hints on malloc too"
            }
            _ => return outcome.usual_remedy(),
        })
    }

    fn remedy_for_partition(&self) -> &'static str {
        if self.options.max_clones.is_some() {
            "raise max_clones"
        } else if self.options.recursion == Recursion::Fold {
            "use recursion=unroll, which allows more versions of a function in a cycle"
        } else {
            "part the two uses nearer to the allocation, since an exact plan needs too many versions of a function"
        }
    }

    fn remedy_for_short_stacks(&self) -> &'static str {
        match &self.profile {
            Some(profile) if profile.has_ending(Ending::AtLimit) => {
                health::remedy_for_limit(profile)
            }
            Some(profile) if profile.recording.is_some() => {
                "build every part with unwind tables, as compilers do by default"
            }
            Some(profile) if profile.has_ending(Ending::Broken) => health::KEEP_FRAME_POINTERS,
            Some(_) => "send the modules that hold the outer frames, with their debug info",
            None if self.program.origin == Origin::Objects => {
                "send the profile with the objects, which hold only parts of its stacks"
            }
            None => "give the contexts their outer frames",
        }
    }
}
