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
//! | [`budget`], [`ranking`] | Choose the cold bytes to go for, when a plan for all would be too large |

mod automaton;
mod budget;
mod collapse;
mod fold;
mod index;
mod questions;
mod ranking;
mod solver;
mod suffix;
#[cfg(test)]
mod testing;
mod versions;

use std::sync::OnceLock;

pub use questions::Settings;

use super::planned::Planned;
use crate::program::{Chains, Program};
use index::Index;
use solver::Bounds;

/// Allocations that share a folded cycle can need its versions in every combination. Past this many
/// versions of one of its functions, cold bytes are given up instead.
pub const MOST_FOLDED_VERSIONS: usize = 256;

/// Plans one program, for as many budgets as are asked for.
pub struct Planner<'a> {
    index: Index<'a>,
    bounds: Bounds,
    unbudgeted: OnceLock<Planned>,
}

impl<'a> Planner<'a> {
    pub fn new(program: &'a Program, chains: &'a Chains, settings: Settings) -> Self {
        let automaton = questions::ask(program, chains, settings);
        let versions_in_cycle = if settings.fold_recursion {
            MOST_FOLDED_VERSIONS
        } else {
            usize::MAX
        };
        Self {
            index: Index::new(program, &chains.graph, automaton),
            bounds: Bounds {
                versions_in_cycle,
                clones: u64::MAX,
            },
            unbudgeted: OnceLock::new(),
        }
    }

    pub fn plan(&self, max_clones: Option<u32>) -> Planned {
        let unbudgeted =
            (self.unbudgeted).get_or_init(|| budget::give_up_least(&self.index, self.bounds));
        let clones = max_clones.map_or(u64::MAX, u64::from);
        if unbudgeted.plan.function_clones() <= clones {
            return unbudgeted.clone();
        }
        let bounds = Bounds {
            clones,
            ..self.bounds
        };
        budget::spend(&self.index, bounds)
    }
}
