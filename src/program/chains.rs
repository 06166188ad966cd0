//! The direct calls by which each context runs, as the planners read them.

use rayon::prelude::*;

use super::tracer::{Batch, CallIndex, Chain, ChainId, Tracer};
use super::{AllocationId, CallGraph, CallId, End, HopId, Narrowing, Program};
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
            .collect::<Vec<_>>();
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
        Self::of(program, all, batches)
    }

    /// The chains of the wide program that the narrow one has too. Those of doubtful contexts may be wrong.
    pub fn narrowed(&self, narrowing: &Narrowing) -> Self {
        let program = narrowing.narrow;
        let hops = self.graph.hops.rows().iter();
        let calls: Arena<HopId, _> = hops.map(|hop| narrowing.calls[hop.call]).collect();
        let mut all = Batch::default();
        all.calls
            .reserve(self.chains.len(), self.hops.items().len());
        let mut alike: Vec<Chain> = Vec::new();
        for (allocation, chains) in self.of_allocation.iter() {
            let Some(allocation) = narrowing.allocations[allocation] else {
                continue;
            };
            let start = all.chains.next_id();
            let ids = Vec::from_iter(chains.ids());
            for same_calls in ids.chunk_by(|&a, &b| self.hops[a] == self.hops[b]) {
                let hops = &self.hops[same_calls[0]];
                if hops.iter().any(|&hop| calls[hop].is_none()) {
                    continue;
                }
                let top = match hops.last().and_then(|&hop| calls[hop]) {
                    Some(call) => program.calls[call].caller,
                    None => program.allocations[allocation].function,
                };
                alike.extend(same_calls.iter().filter_map(|&id| {
                    let context = narrowing.contexts[self.chains[id].context]?;
                    Some(Chain {
                        context,
                        alloc_type: program.contexts[context].alloc_type,
                        end: narrowing.end(self.chains[id].end, top),
                    })
                }));
                alike.sort_unstable_by_key(|chain| {
                    (chain.end != End::Open, chain.alloc_type, chain.context)
                });
                for chain in alike.drain(..) {
                    all.chains.push(chain);
                    all.calls
                        .push(hops.iter().map(|&hop| calls[hop].unwrap_or_default()));
                }
            }
            let end = all.chains.next_id();
            all.of_allocation.push(IdRange { start, end });
        }
        Self::of(program, all, program.allocation_batches())
    }

    fn of(program: &Program, all: Batch, batches: Vec<IdRange<AllocationId>>) -> Self {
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
