//! The planners and replay, held against each other and against slow, plain references.

mod advice;
mod budgets;
mod fewest_clones;
mod interpreter;
mod limits;
mod many_chains;
mod planning;
mod properties;

use super::options::{ColdOriginals, Planner, Recursion};
use super::upload::Upload;
use super::{Extras, Findings, HeapAnalysis, Options, Progress, heap};
use crate::plan::Plan;
use crate::plan::document::Named;
use crate::program::Program;
use crate::program::testing::Source;
use crate::replay::Score;

pub fn classic() -> Options {
    Options {
        planner: Planner::Classic,
        ..fold()
    }
}

pub fn unroll() -> Options {
    Options {
        recursion: Recursion::Unroll,
        ..fold()
    }
}

/// These three allow cold originals, so that they can reach the ceiling.
pub fn fold() -> Options {
    Options {
        cold_originals: ColdOriginals::Allow,
        ..Options::default()
    }
}

pub fn spelt(runs: &str) -> Program {
    Source::spelt(runs).compile().0
}

pub fn analyze_with(
    program: &Program,
    options: &Options,
    extras: Extras,
) -> (HeapAnalysis, Findings) {
    let upload = Upload {
        program: Some(program.clone()),
        ..Upload::default()
    };
    heap::analyze(upload, options, extras, &Progress::silent()).unwrap()
}

pub fn analyze(program: &Program, options: &Options) -> (HeapAnalysis, Score) {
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

fn as_json(program: &Program, plan: &Plan) -> serde_json::Value {
    let mut json = Vec::new();
    Named::new(program, plan).write(&mut json).unwrap();
    serde_json::from_slice(&json).unwrap()
}
