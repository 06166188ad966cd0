//! What the back end is told about one copy of a function.

use crate::hash::Guid;
use crate::thinlto::bitcode::hint;

/// Every inner list has an entry for each version.
#[derive(Clone)]
pub struct Decisions {
    /// Parallel to the summary's call sites.
    pub sites: Vec<Vec<u64>>,
    pub tail_calls: Vec<(Guid, Vec<u64>)>,
    /// Parallel to the summary's allocations.
    pub hints: Vec<Vec<u64>>,
}

impl Decisions {
    pub fn targets(&self) -> impl Iterator<Item = &Vec<u64>> + Clone {
        let tail_targets = self.tail_calls.iter().map(|(_, targets)| targets);
        self.sites.iter().chain(tail_targets)
    }

    pub fn change_nothing(&self) -> bool {
        let redirects = self.targets().flatten().any(|&target| target != 0);
        let hints_cold = self.hints.iter().flatten().any(|&hint| hint == hint::COLD);
        !redirects && !hints_cold
    }
}
