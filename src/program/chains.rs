//! The direct calls by which each context runs, as the planners read them.

use rayon::prelude::*;

use super::tracer::{Batch, CallIndex, Chain, ChainId, Tracer};
use super::{AllocationId, CallGraph, CallId, HopId, Program};
use crate::arena::{Arena, Id, IdRange, Lists};

/// An allocation's chains are sorted by hops, then open ones first, then notcold ones first.
/// The chains that share their innermost calls are therefore a range.
pub struct Chains {
    pub chains: Arena<ChainId, Chain>,
    /// Innermost first.
    pub hops: Lists<ChainId, HopId>,
    pub of_allocation: Arena<AllocationId, IdRange<ChainId>>,
    pub graph: CallGraph,
    /// How many contexts have more chains than the tracer follows.
    pub unfinished_contexts: usize,
    batches: Vec<IdRange<AllocationId>>,
}

impl Chains {
    pub fn trace(program: &Program, tail_call_depth: u32) -> Self {
        let batches = program.allocation_batches();
        let index = CallIndex::new(program, tail_call_depth);
        let traced: Vec<Batch> = batches
            .par_iter()
            .map_init(
                || Tracer::new(&index),
                |tracer, &batch| tracer.trace_batch(batch),
            )
            .collect();
        drop(index);

        let mut all = Batch::default();
        for batch in traced {
            let shift = |chain: ChainId| ChainId::new(chain.index() + all.chains.len());
            for chains in batch.of_allocation {
                all.of_allocation.push(IdRange {
                    start: shift(chains.start),
                    end: shift(chains.end),
                });
            }
            all.chains.rows_mut().extend_from_slice(batch.chains.rows());
            all.calls.append(&batch.calls);
            all.unfinished_contexts += batch.unfinished_contexts;
        }
        // Calls that share a callee keep their order as hops, so the chains stay sorted.
        let (graph, hops) = CallGraph::of(program, all.calls);
        Self {
            chains: all.chains,
            hops,
            of_allocation: all.of_allocation.into(),
            graph,
            unfinished_contexts: all.unfinished_contexts,
            batches,
        }
    }

    /// Runs of allocations that are each worth a thread's while.
    pub fn batches(&self) -> impl IndexedParallelIterator<Item = IdRange<AllocationId>> {
        self.batches.par_iter().copied().with_max_len(1)
    }

    /// The program's calls that a chain takes, innermost first.
    pub fn calls(
        &self,
        chain: ChainId,
    ) -> impl DoubleEndedIterator<Item = CallId> + ExactSizeIterator {
        self.hops[chain]
            .iter()
            .map(|&hop| self.graph.hops[hop].call)
    }
}
