//! What a planner returns.

use crate::plan::Plan;
use crate::program::FunctionId;

/// Past this many versions of one function, a planner gives up cold bytes instead.
pub const MOST_VERSIONS: usize = 1024;

/// A plan, and the limits that cost it cold bytes. No limit makes a plan less safe.
#[derive(Clone)]
pub struct Planned {
    pub plan: Plan,
    /// A limit on versions or work was met.
    pub limited: bool,
    /// The budget of clones or growth was too small.
    pub over_budget: bool,
    /// The functions at which the cap on guards was met, sorted.
    pub guard_capped: Vec<FunctionId>,
}

impl Planned {
    pub fn new(plan: Plan, limited: bool) -> Self {
        Self {
            plan,
            limited,
            over_budget: false,
            guard_capped: Vec::new(),
        }
    }

    pub fn note_guard_capped(&mut self, functions: impl IntoIterator<Item = FunctionId>) {
        self.guard_capped.extend(functions);
        self.guard_capped.sort_unstable();
        self.guard_capped.dedup();
    }
}
