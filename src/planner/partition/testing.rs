//! What the examples of the partition planner share.

use super::index::Index;
use super::questions::{self, Settings};
use crate::planner::example::Example;
use crate::planner::planned::Planned;
use crate::program::{Origin, Program};

pub const FOLD: Settings = Settings {
    fold_recursion: true,
    min_cold_percent: 100.0,
    allow_cold_originals: true,
};

pub fn index_of(example: &Example) -> Index<'_> {
    let automaton = questions::ask(&example.program, &example.chains, FOLD);
    Index::new(&example.program, &example.chains.graph, automaton)
}

/// The chains that get the cold hint, as [`Example::run`] spells them.
pub fn hinted(example: &Example, planned: &Planned) -> Vec<String> {
    let mut lines = example.run(&planned.plan);
    lines.retain(|line| line.ends_with(" cold"));
    lines
}

/// Makes the program machine code.
pub fn set_sizes(program: &mut Program, sizes: &[(&str, u32)]) {
    program.origin = Origin::Target;
    for &(name, size) in sizes {
        let mut functions = program.functions.rows_mut().iter_mut();
        functions
            .find(|function| &*function.name == name)
            .unwrap()
            .size = size;
    }
}
