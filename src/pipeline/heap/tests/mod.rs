//! The planners and replay, held against each other and against slow, plain references.

mod fewest_clones;
mod interpreter;
mod limits;
mod planning;
mod properties;
mod views;

use super::{Extras, Heap};
use crate::formats::Upload;
use crate::pipeline::{Options, Planner, Recursion, Stopwatch};
use crate::program::Program;
use crate::program::testing::Source;
use crate::replay::Score;

fn classic() -> Options {
    Options {
        planner: Planner::Classic,
        ..Options::default()
    }
}

fn unroll() -> Options {
    Options {
        recursion: Recursion::Unroll,
        ..Options::default()
    }
}

fn fold() -> Options {
    Options::default()
}

fn spelt(runs: &str) -> Program {
    Source::spelt(runs).compile().0
}

fn analyze_with(program: &Program, options: &Options, extras: Extras) -> (Heap, super::Findings) {
    let upload = Upload {
        program: Some(program.clone()),
        ..Upload::default()
    };
    Heap::run(upload, options, extras, &Stopwatch::new(&|_, _| {})).unwrap()
}

fn analyze(program: &Program, options: &Options) -> (Heap, Score) {
    let (heap, findings) = analyze_with(
        program,
        options,
        Extras {
            other_planner: false,
            graphs: false,
        },
    );
    (heap, findings.score)
}
