//! What the examples of the partition planner share.

use super::index::Index;
use super::questions::{self, Settings};
use crate::planner::example::Example;

pub const FOLD: Settings = Settings {
    fold_recursion: true,
    min_cold_percent: 100.0,
};

pub fn index_of(example: &Example) -> Index<'_> {
    let automaton = questions::ask(&example.program, &example.chains, FOLD);
    Index::new(&example.program, &example.chains.graph, automaton)
}
