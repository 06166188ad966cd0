//! LLVM's algorithm (`CallsiteContextGraph` in `MemProfContextDisambiguation.cpp`).
//!
//! It works on a [`graph`] whose nodes are allocations and calls, and whose edges carry contexts.
//! It clones nodes until cold and notcold contexts are apart, and only then thinks of functions.
//!
//! | Pass | In LLVM | Afterwards |
//! | --- | --- | --- |
//! | [`mod@trim`] | `CallStackTrie::buildMIBNodes`, in clang | Each context ends where its type is settled |
//! | [`build`] | `addAllocNode`, `addStackNodesForMIB` | Each site that a context takes has one node |
//! | [`backedges`] | `markBackedges` | Callers come before callees, except across a back edge |
//! | [`clone`] | `identifyClones` | Cold and notcold contexts reach different clones of an allocation |
//! | [`merge`] | `mergeClones` | A node calls only one clone of each callee |
//! | [`assign`] | `assignFunctions` | Each clone of a node is in a version of its function |
//!
//! LLVM matches frames to calls (`updateStackNodes`) and searches tail calls
//! (`findProfiledCalleeThroughTailCalls`) on the graph. Here [`Chains`] has done both beforehand.

mod assign;
mod backedges;
mod build;
mod clone;
mod graph;
mod merge;
mod reroute;
#[cfg(test)]
mod testing;
mod trim;

pub use graph::{Graph, Pass};
pub use trim::{Trimmed, trim};

use super::planned::Planned;
use super::unify;
use crate::program::{Chains, Program};

/// Shows the graph to `observe` after each pass that changes it.
pub fn plan(
    program: &Program,
    chains: &Chains,
    trimmed: &[Trimmed],
    mut observe: impl FnMut(Pass, &Graph),
) -> Planned {
    let calls = &chains.graph;
    let mut graph = build::build(chains, trimmed);
    backedges::order_callers_first(&mut graph, calls);
    observe(Pass::Build, &graph);

    clone::identify_clones(&mut graph);
    observe(Pass::Clone, &graph);

    merge::merge_clones(&mut graph, calls);
    observe(Pass::Merge, &graph);

    let mut draft = assign::assign_functions(&graph, calls);
    unify::join_versions_in_cycles(calls, &mut draft);
    Planned::new(draft.finish(program, calls), graph.limited)
}
