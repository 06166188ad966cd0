//! The partition planner, which is right by construction.
//!
//! It first states what every chain should get, as [`questions`] that read a chain from its allocation
//! outwards. It then makes function [`versions`] that give exactly those answers.

mod budget;
mod fold;
mod questions;
mod versions;

use questions::Questions;
use versions::Solver;

use super::Planned;
use crate::program::{Chains, Program};

#[derive(Clone, Copy)]
pub struct Settings {
    pub fold_recursion: bool,
    pub min_cold_percent: f64,
}

/// Plans once for each budget of clones; `None` is no budget.
pub fn plan<'a>(program: &'a Program, chains: &'a Chains, settings: Settings) -> impl Fn(Option<u32>) -> Planned + 'a {
    let solver = Solver::new(program, &chains.cycles, Questions::ask(program, chains, settings));
    move |max_clones| {
        let whole = solver.solve(&vec![true; solver.questions.prizes.len()]);
        match max_clones.map(u64::from) {
            Some(budget) if whole.plan.function_clones() > budget => budget::spend(&solver, budget),
            _ => whole,
        }
    }
}
