//! Skips the calls of a cycle that must not decide a hint.
//!
//! A trie has a node for every depth of recursion that one run happened to reach. To fold it, each
//! chain is advanced past the recursive calls that [`super::fold`] chose not to read. Those calls
//! become loops in the automaton, with one question at each function that they touch:
//!
//! ```text
//! main#1 > f > g > f > g > f   cold        q0 at f ─┬─ called by g ──────► q1 at g
//! main#2 > f > g > f           notcold              ├─ called by main#1 ─► cold
//!                                                   └─ called by main#2 ─► notcold
//!                                          q1 at g ─── called by f ──────► q0 at f
//! ```
//!
//! One clone of `f` and one of `g` then serve `main#1`, at any depth. Afterwards the next call of
//! each chain is one that is read, and the chains are sorted by the function that they have reached.

use std::ops::Range;

use super::suffix::{self, Suffix};
use crate::hash::Set;
use crate::program::{CallGraph, HopId, VertexId};

pub struct Collapsed {
    /// The calls that were skipped, sorted.
    pub looping_calls: Vec<HopId>,
    /// The functions that they connect, sorted.
    pub members: Vec<Member>,
}

pub struct Member {
    pub function: VertexId,
    /// The places of the chains that leave the loops at this function.
    pub leaving: Range<usize>,
    /// Such a chain may be running in any version of the function, so the looping calls that the
    /// function makes must be notcold in all of them.
    pub has_open_notcold_end: bool,
}

impl Collapsed {
    pub fn place_of(&self, function: VertexId) -> usize {
        (self.members).partition_point(|member| member.function < function)
    }
}

/// The chains have been read as far as `start`, with `calls_read` as their calls in its cycle.
pub fn skip_loops(
    graph: &CallGraph,
    start: VertexId,
    suffixes: &mut [Suffix],
    calls_read: &[HopId],
) -> Collapsed {
    let cold_only_calls: Set<HopId> = (suffixes.iter())
        .filter(|suffix| suffix.depth_left == 0)
        .filter_map(|suffix| suffix.cold_only_call)
        .collect();
    let is_skipped = |hop: HopId, depth_left: u8| match depth_left {
        0 => !cold_only_calls.contains(&hop),
        _ => calls_read.contains(&hop),
    };

    let mut looping_calls = Vec::new();
    let mut advanced = Vec::with_capacity(suffixes.len());
    for mut suffix in suffixes.iter().copied() {
        let mut reached = start;
        while let Some(hop) = suffix.next_recursive_call(graph)
            && is_skipped(hop, suffix.depth_left)
        {
            looping_calls.push(hop);
            reached = graph.hops[hop].caller;
            suffix.hops = &suffix.hops[1..];
        }
        advanced.push((reached, suffix));
    }
    looping_calls.sort_unstable();
    looping_calls.dedup();
    advanced
        .sort_by_key(|&(reached, suffix)| (reached, suffix.hops, !suffix.open, suffix.alloc_type));
    for (place, &(_, suffix)) in advanced.iter().enumerate() {
        suffixes[place] = suffix;
    }

    let mut members = Vec::new();
    for function in functions_touched(graph, start, &looping_calls) {
        let first = advanced.partition_point(|&(reached, _)| reached < function);
        let end = advanced.partition_point(|&(reached, _)| reached <= function);
        let open_ends = suffix::tally_open_ends(&suffixes[first..end]);
        members.push(Member {
            function,
            leaving: first..end,
            has_open_notcold_end: open_ends.notcold.is_some(),
        });
    }
    Collapsed {
        looping_calls,
        members,
    }
}

fn functions_touched(graph: &CallGraph, start: VertexId, calls: &[HopId]) -> Vec<VertexId> {
    let mut functions = vec![start];
    functions.extend(calls.iter().map(|&hop| graph.hops[hop].caller));
    functions.sort_unstable();
    functions.dedup();
    functions
}
