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
//! | [`budget`], [`ranking`] | Choose the cold bytes to hint when there are not clones enough for all |
//! | [`growth`], [`groups`], [`greedy`] | Choose them for machine code, where clones have sizes and calls may need guards |

mod automaton;
mod bounds;
mod budget;
mod candidates;
mod collapse;
mod fold;
mod greedy;
mod groups;
mod growth;
mod index;
mod questions;
mod ranking;
mod solver;
mod suffix;
#[cfg(test)]
mod testing;
mod versions;

use std::sync::OnceLock;

pub use bounds::{Budget, MOST_FOLDED_VERSIONS, MOST_GUARDS};
pub use questions::Settings;

use super::planned::Planned;
use crate::program::{Chains, Origin, Program};
use bounds::Bounds;
use growth::GrowthPlanner;
use index::Index;

/// Plans one program, for as many budgets as are asked for.
pub struct Planner<'a> {
    chains: &'a Chains,
    index: Index<'a>,
    /// Without any budget.
    bounds: Bounds,
    unbudgeted: OnceLock<Planned>,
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
            unbudgeted: OnceLock::new(),
            by_growth: OnceLock::new(),
        }
    }

    pub fn plan(&self, budget: Budget) -> Planned {
        let index = &self.index;
        let bounds = self.bounds.with_budget(budget);
        if index.program.origin == Origin::Target || budget.max_growth.is_some() {
            let prepare = || GrowthPlanner::new(index, self.chains, self.bounds);
            return self.by_growth.get_or_init(prepare).plan(index, bounds);
        }
        let unbudgeted = self
            .unbudgeted
            .get_or_init(|| budget::give_up_least(index, self.bounds));
        if unbudgeted.plan.function_clones() <= bounds.clones {
            return unbudgeted.clone();
        }
        budget::spend(index, bounds)
    }
}
