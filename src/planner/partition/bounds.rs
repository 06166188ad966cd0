//! What a plan of the partition planner must keep to.

use super::cost::{Cost, Unit};
use crate::plan::Plan;
use crate::program::{FunctionId, Program};

/// Allocations that share a folded cycle can need its versions in every combination. Past this many
/// versions of one of its functions, cold bytes are given up instead.
pub const MOST_FOLDED_VERSIONS: usize = 256;

/// Every call of a function through a pointer runs through its guards, so they must be few.
pub const MOST_GUARDS: u64 = 64;

/// What the user allows a plan to add to the program.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub max_clones: Option<u32>,
    /// Of [`Growth::bytes`](crate::plan::growth::Growth::bytes).
    pub max_growth: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Bounds {
    pub versions_in_cycle: usize,
    pub clones: u64,
    pub growth: u64,
}

/// The bound that a plan would break.
#[derive(Debug)]
pub enum Overrun {
    Versions,
    Budget,
    /// The functions with more than [`MOST_GUARDS`], sorted.
    Guards(Vec<FunctionId>),
}

impl Bounds {
    pub const NONE: Self = Self {
        versions_in_cycle: usize::MAX,
        clones: u64::MAX,
        growth: u64::MAX,
    };

    pub fn with_budget(self, budget: Budget) -> Self {
        Self {
            clones: budget.max_clones.map_or(u64::MAX, u64::from),
            growth: budget.max_growth.unwrap_or(u64::MAX),
            ..self
        }
    }

    pub fn with_most(mut self, unit: Unit, most: u64) -> Self {
        match unit {
            Unit::Clones => self.clones = most,
            Unit::Bytes => self.growth = most,
            Unit::Guards => unreachable!("guards have a cap, and no budget"),
        }
        self
    }

    pub fn allows(self, cost: Cost) -> bool {
        cost.clones <= self.clones && cost.bytes <= self.growth
    }

    /// The versions in a cycle are checked as they are made, and not here.
    pub fn check(self, program: &Program, plan: &Plan) -> Result<(), Overrun> {
        let cost = Cost::of_plan(program, plan);
        if !self.allows(cost) {
            return Err(Overrun::Budget);
        }
        if cost.guards > MOST_GUARDS {
            let guards = plan.guards(program);
            let crowded: Vec<_> = guards
                .ids()
                .filter(|&id| guards[id] > MOST_GUARDS)
                .collect();
            if !crowded.is_empty() {
                return Err(Overrun::Guards(crowded));
            }
        }
        Ok(())
    }
}
