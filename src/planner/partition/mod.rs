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
//! | [`budget`], [`greedy`] | Choose among the [`groups`] of cold bytes, by their [`cost`], when a budget is too small for all |

mod automaton;
mod bounds;
mod budget;
mod candidates;
mod collapse;
mod cost;
mod fold;
mod greedy;
mod groups;
mod hinted;
mod index;
mod questions;
mod solver;
mod suffix;
#[cfg(test)]
mod testing;
mod unbudgeted;
mod versions;

use std::sync::OnceLock;

pub use bounds::{Budget, MOST_FOLDED_VERSIONS, MOST_GUARDS};
pub use budget::Curve;
pub use questions::Settings;

use super::planned::Planned;
use crate::program::{Chains, Origin, Program};
use bounds::Bounds;
use cost::Cost;
use groups::Groups;
use index::Index;

/// Plans one program, for as many budgets as are asked for.
pub struct Planner<'a> {
    chains: &'a Chains,
    index: Index<'a>,
    /// Without any budget.
    bounds: Bounds,
    groups: OnceLock<Groups>,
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
            groups: OnceLock::new(),
        }
    }

    pub fn plan(&self, budget: Budget) -> Planned {
        let bounds = self.bounds.with_budget(budget);
        let fits = |whole: &Planned| bounds.allows(Cost::of_plan(self.index.program, &whole.plan));
        match self.plan_whole() {
            Some(whole) if fits(&whole) => whole,
            whole => self.curve_below(whole, bounds).plan(bounds.clones),
        }
    }

    /// The plans for this budget, and for all that differ from it only by fewer clones.
    pub fn curve(&self, budget: Budget) -> Curve<'_> {
        self.curve_below(self.plan_whole(), self.bounds.with_budget(budget))
    }

    fn plan_whole(&self) -> Option<Planned> {
        match self.index.program.origin {
            Origin::Target => {
                unbudgeted::keep_to_guard_cap(&self.index, self.groups(), self.bounds)
            }
            _ => Some(unbudgeted::give_up_least(&self.index, self.bounds)),
        }
    }

    fn curve_below(&self, whole: Option<Planned>, budget: Bounds) -> Curve<'_> {
        let groups = self.groups();
        Curve::new(&self.index, self.chains, groups, self.bounds, budget, whole)
    }

    fn groups(&self) -> &Groups {
        self.groups.get_or_init(|| match self.index.program.origin {
            Origin::Target => Groups::new(&self.index, self.chains),
            _ => Groups::of_single_leaves(&self.index),
        })
    }
}
