//! LLVM's way of planning: clone the nodes of a graph, merge them, and assign them to function versions.

mod assign;
mod backedges;
mod build;
mod clone;
mod graph;
mod merge;
mod trim;

pub use graph::Graph;
pub use trim::{Trimmed, trim};

use super::{Planned, unify};
use crate::program::{Chains, Program};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pass {
    Build,
    Clone,
    Merge,
}

/// Shows the graph to `observe` after each pass that changes it.
pub fn plan(
    program: &Program,
    chains: &Chains,
    trimmed: &[Trimmed],
    mut observe: impl FnMut(Pass, &Graph),
) -> Planned {
    let mut graph = build::build(chains, trimmed);
    backedges::mark(&mut graph, &chains.graph);
    observe(Pass::Build, &graph);
    clone::separate_types(&mut graph);
    observe(Pass::Clone, &graph);
    merge::merge_callee_clones(&mut graph, &chains.graph);
    observe(Pass::Merge, &graph);
    let mut draft = assign::assign_versions(&graph, &chains.graph);
    unify::join_versions_in_cycles(&chains.graph, &mut draft);
    Planned {
        plan: draft.finish(program, &chains.graph),
        limited: graph.limited,
    }
}
