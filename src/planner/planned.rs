//! What a planner returns.

use crate::plan::Plan;

/// Past this many versions of one function, a planner gives up cold bytes instead.
pub const MOST_VERSIONS: usize = 1024;

#[derive(Clone)]
pub struct Planned {
    pub plan: Plan,
    /// A limit on versions or work was met. The plan is as safe, but may hint less.
    pub limited: bool,
}
