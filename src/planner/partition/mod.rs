//! The partition planner, which is right by construction.
//!
//! It first states what every chain should get, as [`questions`] that read a chain from its allocation
//! outwards. It then makes function [`versions`] that give exactly those answers.

mod budget;
mod fold;
mod questions;
mod solver;
mod versions;

use questions::Questions;
use solver::{Bounds, Solver};

use super::Planned;
use crate::program::{Chains, Program};

/// Allocations that share a folded cycle can need its versions in every combination. Past this many versions of
/// one of its functions, the lightest prizes are given up instead.
pub const MOST_FOLDED_VERSIONS: usize = 256;

#[derive(Clone, Copy)]
pub struct Settings {
    pub fold_recursion: bool,
    pub min_cold_percent: f64,
}

/// Plans once for each budget of clones; `None` is no budget.
pub fn plan<'a>(
    program: &'a Program,
    chains: &'a Chains,
    settings: Settings,
) -> impl Fn(Option<u32>) -> Planned + 'a {
    let solver = Solver::new(
        program,
        &chains.graph,
        Questions::ask(program, chains, settings),
    );
    let versions_in_cycle = if settings.fold_recursion {
        MOST_FOLDED_VERSIONS
    } else {
        usize::MAX
    };
    let bounds = Bounds {
        versions_in_cycle,
        clones: u64::MAX,
    };
    let whole = std::sync::OnceLock::new();
    move |max_clones| {
        let whole: &Planned = whole.get_or_init(|| budget::give_up_least(&solver, bounds));
        match max_clones.map(u64::from) {
            Some(clones) if whole.plan.function_clones() > clones => {
                budget::spend(&solver, Bounds { clones, ..bounds })
            }
            _ => whole.clone(),
        }
    }
}
