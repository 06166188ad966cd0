//! The partition planner, which is right by construction.
//!
//! LLVM grows clones outwards from the allocations, and never checks the hints that result. This
//! planner first states the hint that every chain should get, and then makes function versions that
//! give exactly those hints.
//!
//! | Step | What it does |
//! | --- | --- |
//! | [`questions`] | Builds an [`automaton`] that reads a chain from its allocation outwards, and ends at its hint |
//! | [`fold`], [`collapse`] | Keep the trips round a cycle out of that automaton |
//! | [`versions`] | Gives each call of a function a version that answers as its caller needs |
//! | [`solver`] | Does so for all functions, callers first, and repeats it in cycles |
//! | [`unbudgeted`] | Selects all cold bytes, or as many as the limits allow |
//! | [`growth`], [`groups`], [`greedy`] | Select them for machine code, where clones have sizes and calls may need guards |
//! | [`curve`], [`budget`], [`ranking`], [`hinted`] | Choose among them when there are not clones enough for all |

mod automaton;
mod bounds;
mod budget;
mod candidates;
mod collapse;
mod curve;
mod fold;
mod greedy;
mod groups;
mod growth;
mod hinted;
mod index;
mod questions;
mod ranking;
mod solver;
mod suffix;
#[cfg(test)]
mod testing;
mod unbudgeted;
mod versions;

use std::sync::OnceLock;

pub use bounds::{Budget, MOST_FOLDED_VERSIONS, MOST_GUARDS};
pub use curve::Curve;
pub use questions::Settings;

use super::planned::Planned;
use crate::program::{Chains, Origin, Program};
use bounds::Bounds;
use budget::Spender;
use groups::{GroupId, Groups};
use growth::GrowthPlanner;
use index::Index;

/// Plans one program, for as many budgets as are asked for.
pub struct Planner<'a> {
    chains: &'a Chains,
    index: Index<'a>,
    /// Without any budget.
    bounds: Bounds,
    single_leaves: OnceLock<Groups>,
    by_growth: OnceLock<GrowthPlanner>,
}

impl<'a> Planner<'a> {
    pub fn new(program: &'a Program, chains: &'a Chains, settings: Settings) -> Self {
        let automaton = questions::ask(program, chains, settings);
        let mut bounds = Bounds::NONE;
        if settings.fold_recursion {
            bounds.versions_in_cycle = MOST_FOLDED_VERSIONS;
        }
        Self {
            chains,
            index: Index::new(program, &chains.graph, automaton),
            bounds,
            single_leaves: OnceLock::new(),
            by_growth: OnceLock::new(),
        }
    }

    pub fn plan(&self, budget: Budget) -> Planned {
        let whole = self.plan_whole(budget.max_growth);
        match budget.max_clones.map(u64::from) {
            Some(most) if most < whole.planned.plan.function_clones() => {
                self.curve_below(whole, budget).plan(most)
            }
            _ => whole.planned,
        }
    }

    /// The plans for this budget, and for all that differ from it only by fewer clones.
    pub fn curve(&self, budget: Budget) -> Curve<'_> {
        self.curve_below(self.plan_whole(budget.max_growth), budget)
    }

    fn plan_whole(&self, max_growth: Option<u64>) -> Whole<'_> {
        let index = &self.index;
        if index.program.origin != Origin::Target && max_growth.is_none() {
            return Whole {
                planned: unbudgeted::give_up_least(index, self.bounds),
                groups: None,
            };
        }
        let prepare = || GrowthPlanner::new(index, self.chains, self.bounds);
        let planner = self.by_growth.get_or_init(prepare);
        let choice = planner.plan(index, self.bounds.with_growth(max_growth));
        Whole {
            planned: choice.planned,
            groups: Some((&planner.groups, choice.groups)),
        }
    }

    fn curve_below<'b>(&'b self, whole: Whole<'b>, budget: Budget) -> Curve<'b> {
        let index = &self.index;
        let (groups, mut taken) = whole.groups.unwrap_or_else(|| {
            let groups = (self.single_leaves).get_or_init(|| Groups::of_single_leaves(index));
            (groups, groups.ids().collect())
        });
        taken.sort_unstable();
        let spender = Spender {
            index,
            groups,
            bounds: self.bounds.with_growth(budget.max_growth),
        };
        let most = budget.max_clones.map_or(u64::MAX, u64::from);
        Curve::new(spender, self.chains, whole.planned, &taken, most)
    }
}

/// The plan without a budget of clones.
struct Whole<'a> {
    planned: Planned,
    /// For machine code: all groups, and those that it hints.
    groups: Option<(&'a Groups, Vec<GroupId>)>,
}
