//! A chain while the automaton is being built from it.

use crate::planner::tally::Tally;
use crate::profile::AllocType;
use crate::program::{CallGraph, ChainId, Chains, End, HopId, Program};

/// The outer part of a chain, which has not been read yet.
#[derive(Clone, Copy)]
pub struct Suffix<'a> {
    /// Innermost first.
    pub hops: &'a [HopId],
    pub bytes: u64,
    pub alloc_type: AllocType,
    pub open: bool,
    /// How many more distinct calls of the current cycle are read before the rest of it is collapsed.
    pub depth_left: u8,
    /// A call in that rest which only cold chains take, and which is read nevertheless.
    pub cold_only_call: Option<HopId>,
}

impl<'a> Suffix<'a> {
    pub fn whole(program: &Program, chains: &'a Chains, id: ChainId) -> Self {
        let chain = chains.chains[id];
        Self {
            hops: &chains.hops[id],
            bytes: program.contexts[chain.context].bytes,
            alloc_type: chain.alloc_type,
            open: chain.end == End::Open,
            depth_left: 0,
            cold_only_call: None,
        }
    }

    pub fn next_call(&self) -> Option<HopId> {
        self.hops.first().copied()
    }

    /// The next call, if that is part of a cycle.
    pub fn next_recursive_call(&self, graph: &CallGraph) -> Option<HopId> {
        self.next_call().filter(|&hop| graph.recursive[hop])
    }
}

pub fn tally<'a, 'b: 'a>(suffixes: impl IntoIterator<Item = &'a Suffix<'b>>) -> Tally {
    let suffixes = suffixes.into_iter();
    Tally::of(suffixes.map(|suffix| (suffix.alloc_type, suffix.bytes)))
}

/// Of the open chains that have been read to their end. They come first in a sorted slice.
pub fn tally_open_ends(sorted: &[Suffix]) -> Tally {
    let is_open_end = |suffix: &&Suffix| suffix.open && suffix.hops.is_empty();
    tally(sorted.iter().take_while(is_open_end))
}
