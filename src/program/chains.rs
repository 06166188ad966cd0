//! The direct calls by which each context runs.

use std::ops::Range;

use rayon::prelude::*;

use super::tail_calls::{TailCalls, TailPath};
use super::{
    AllocationId, Call, CallGraph, CallId, ContextId, FrameId, FunctionId, HopId, Program,
};
use crate::arena::{Arena, Id, IdRange, Lists};
use crate::hash::Map;

define_id!(ChainId);

/// Inlined copies of a call can give a context several ways to run; no more than these are tried.
const MOST_WAYS: usize = 64;
/// Allocations go to threads in batches of about this many contexts.
const BATCH: usize = 1024;

/// Why a chain goes no further. After any end but `Open`, its top function runs as version 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum End {
    /// The frames run out in a function that has callers, so any version of it may be running.
    #[default]
    Open,
    /// The frames run out in a function that nothing calls.
    Root,
    /// No call of the program has the next frame and leads here.
    UnknownCall,
    TailCallsTooDeep,
    AmbiguousTailCalls,
    IndirectCall,
}

#[derive(Clone, Copy, Debug)]
pub struct Chain {
    pub context: ContextId,
    pub cold: bool,
    pub end: End,
}

/// An allocation's chains are sorted by hops, then open ones first, then notcold ones first.
/// The chains that share a way down to the allocation are therefore a range.
pub struct Chains {
    pub chains: Arena<ChainId, Chain>,
    /// Innermost first.
    pub hops: Lists<ChainId, HopId>,
    pub of_allocation: Arena<AllocationId, IdRange<ChainId>>,
    pub graph: CallGraph,
}

/// The chains of some allocations, numbered from 0.
#[derive(Default)]
struct Batch {
    chains: Arena<ChainId, Chain>,
    calls: Lists<ChainId, CallId>,
    of_allocation: Vec<IdRange<ChainId>>,
}

impl Chains {
    pub fn trace(program: &Program, tail_call_depth: u32) -> Self {
        let index = CallIndex::new(program, tail_call_depth);
        let batches: Vec<Batch> = batches(&program.allocations, |allocation| {
            allocation.contexts.start.index()
        })
        .map_init(
            || Tracer::new(&index),
            |tracer, batch| tracer.trace_batch(batch),
        )
        .collect();
        drop(index);
        let total = |count: fn(&Batch) -> usize| batches.iter().map(count).sum();
        let mut all = Batch::default();
        all.chains
            .rows_mut()
            .reserve(total(|batch| batch.chains.len()));
        all.calls.reserve(
            total(|batch| batch.chains.len()),
            total(|batch| batch.calls.items().len()),
        );
        for batch in batches {
            let shift = |chain: ChainId| ChainId::new(chain.index() + all.chains.len());
            let ranges = batch.of_allocation.iter();
            all.of_allocation.extend(ranges.map(|own| IdRange {
                start: shift(own.start),
                end: shift(own.end),
            }));
            all.chains.rows_mut().extend_from_slice(batch.chains.rows());
            all.calls.append(&batch.calls);
        }
        // Calls that share a callee keep their order as hops, so the chains stay sorted.
        let (graph, hops) = CallGraph::of(program, all.calls);
        Self {
            chains: all.chains,
            hops,
            of_allocation: all.of_allocation.into(),
            graph,
        }
    }

    /// Runs of allocations that are each worth a thread's while.
    pub fn batches(&self) -> impl IndexedParallelIterator<Item = IdRange<AllocationId>> {
        batches(&self.of_allocation, |chains| chains.start.index())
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

fn batches<T>(
    rows: &Arena<AllocationId, T>,
    contexts_before: fn(&T) -> usize,
) -> impl IndexedParallelIterator<Item = IdRange<AllocationId>> + use<T> {
    let mut end = AllocationId(0);
    let runs = rows
        .rows()
        .chunk_by(|a, b| contexts_before(a) / BATCH == contexts_before(b) / BATCH)
        .map(|run| {
            let start = end;
            end = AllocationId::new(start.index() + run.len());
            IdRange { start, end }
        });
    Vec::from_iter(runs).into_par_iter().with_max_len(1)
}

/// A call with all that tracing asks of it, so that a step waits for memory once.
#[derive(Clone, Copy, Default)]
struct Candidate {
    call: CallId,
    caller: FunctionId,
    callee: Option<FunctionId>,
    frames: u32,
    /// Where its frames start among those of all calls.
    first_frame: u32,
}

struct CallIndex<'a> {
    program: &'a Program,
    /// Without the calls whose first frame is in no context.
    by_first_frame: Lists<FrameId, Candidate>,
    is_called: Arena<FunctionId, bool>,
    tail_calls: TailCalls<'a>,
}

impl<'a> CallIndex<'a> {
    fn new(program: &'a Program, tail_call_depth: u32) -> Self {
        let (by_first_frame, (is_called, tail_calls)) = rayon::join(
            || Self::candidates(program),
            || {
                let mut is_called = Arena::filled(false, program.functions.len());
                program
                    .calls
                    .rows()
                    .iter()
                    .filter_map(|call| call.callee)
                    .for_each(|callee| is_called[callee] = true);
                (is_called, TailCalls::new(program, tail_call_depth))
            },
        );
        Self {
            program,
            by_first_frame,
            is_called,
            tail_calls,
        }
    }

    fn candidates(program: &Program) -> Lists<FrameId, Candidate> {
        let mut is_profiled = Arena::filled(false, program.frames.len());
        program
            .context_frames
            .items()
            .iter()
            .for_each(|&frame| is_profiled[frame] = true);
        let first_frame = |call: CallId| program.call_frames[call].first().copied();
        let calls: Vec<_> = program
            .calls
            .ids()
            .filter(|&call| first_frame(call).is_some_and(|own| is_profiled[own]))
            .collect();
        let candidate = |&call: &CallId| {
            let (Call { caller, callee, .. }, span) =
                (program.calls[call], program.call_frames.span(call));
            let candidate = Candidate {
                call,
                caller,
                callee,
                frames: span.len() as u32,
                first_frame: span.start as u32,
            };
            (program.call_frames.items()[span.start], candidate)
        };
        Lists::grouped(program.frames.len(), calls.iter().map(candidate))
    }
}

/// A call that could come next, after `depth` calls that lead up to `callee`.
#[derive(Clone, Copy)]
struct Step {
    candidate: Candidate,
    callee: FunctionId,
    depth: usize,
    /// The frames that are explained once it is taken.
    explained: usize,
}

struct Tracer<'a> {
    index: &'a CallIndex<'a>,
    tail_paths: Map<(FunctionId, FunctionId), TailPath>,
    /// The current allocation's chains, unsorted, with their places in `calls`.
    found: Vec<(Chain, Range<usize>)>,
    calls: Vec<CallId>,
    path: Vec<CallId>,
    pending: Vec<Step>,
    /// For each frame of the current context, where its candidates lie.
    spans: Vec<Range<usize>>,
}

impl<'a> Tracer<'a> {
    fn new(index: &'a CallIndex<'a>) -> Self {
        let (tail_paths, found, calls, path, pending, spans) = Default::default();
        Self {
            index,
            tail_paths,
            found,
            calls,
            path,
            pending,
            spans,
        }
    }

    fn trace_batch(&mut self, allocations: IdRange<AllocationId>) -> Batch {
        let mut batch = Batch::default();
        for id in allocations.ids() {
            let allocation = self.index.program.allocations[id];
            allocation
                .contexts
                .ids()
                .for_each(|context| self.trace_context(allocation.function, context));
            let calls = &self.calls;
            let order = |(chain, span): &(Chain, Range<usize>)| {
                (
                    &calls[span.clone()],
                    chain.end != End::Open,
                    chain.cold,
                    chain.context,
                )
            };
            self.found.sort_unstable_by(|a, b| order(a).cmp(&order(b)));
            let start = batch.chains.next_id();
            for (chain, span) in self.found.drain(..) {
                batch.chains.push(chain);
                batch.calls.push(calls[span].iter().copied());
            }
            batch.of_allocation.push(IdRange {
                start,
                end: batch.chains.next_id(),
            });
            self.calls.clear();
        }
        batch
    }

    /// Keeps the ways to run a context that explain the most of its frames.
    fn trace_context(&mut self, function: FunctionId, context: ContextId) {
        let program = self.index.program;
        let frames = &program.context_frames[context];
        let (first_chain, mut most_explained, mut ways) = (self.found.len(), 0, 0);
        let (mut at, mut explained) = (function, 0);
        self.path.clear();
        self.pending.clear();
        self.spans.clear();
        self.spans.extend(
            frames
                .iter()
                .map(|&frame| self.index.by_first_frame.span(frame)),
        );

        loop {
            if let Some(end) = self.offer_steps(at, frames, &mut explained) {
                if explained > most_explained {
                    self.found.truncate(first_chain);
                    most_explained = explained;
                }
                if explained == most_explained {
                    let span = self.calls.len()..self.calls.len() + self.path.len();
                    self.calls.extend_from_slice(&self.path);
                    self.found.push((
                        Chain {
                            context,
                            cold: program.contexts[context].cold,
                            end,
                        },
                        span,
                    ));
                }
                ways += 1;
            }
            let Some(step) = self.pending.pop().filter(|_| ways < MOST_WAYS) else {
                return;
            };
            let call = step.candidate;
            self.path.truncate(step.depth);
            if let Some(callee) = call.callee.filter(|&callee| callee != step.callee)
                && let TailPath::Unique(tail_calls) = &self.tail_paths[&(callee, step.callee)]
            {
                self.path.extend_from_slice(tail_calls);
            }
            self.path.push(call.call);
            (at, explained) = (call.caller, step.explained);
        }
    }

    /// Queues the calls that could have entered `at`, or says why there is none.
    fn offer_steps(
        &mut self,
        at: FunctionId,
        frames: &[FrameId],
        explained: &mut usize,
    ) -> Option<End> {
        let CallIndex {
            program,
            by_first_frame,
            is_called,
            tail_calls,
        } = self.index;
        loop {
            let rest = &frames[*explained..];
            let Some(&next) = rest.first() else {
                return Some(if is_called[at] { End::Open } else { End::Root });
            };
            let (queued, mut end) = (self.pending.len(), End::UnknownCall);
            for &candidate in &by_first_frame.items()[self.spans[*explained].clone()] {
                let own = &program.call_frames.items()[candidate.first_frame as usize..]
                    [..candidate.frames as usize];
                if own[1..].iter().zip(&rest[1..]).any(|(a, b)| a != b) {
                    continue;
                }
                let obstacle = match candidate.callee {
                    Some(callee) if callee == at => None,
                    Some(callee) => {
                        match self
                            .tail_paths
                            .entry((callee, at))
                            .or_insert_with(|| tail_calls.search(callee, at))
                        {
                            TailPath::Unique(_) => None,
                            TailPath::Ambiguous => Some(End::AmbiguousTailCalls),
                            TailPath::TooDeep => Some(End::TailCallsTooDeep),
                            TailPath::Absent => Some(End::UnknownCall),
                        }
                    }
                    None => Some(End::IndirectCall),
                };
                match obstacle {
                    Some(obstacle) => end = end.max(obstacle),
                    None => {
                        let explained = frames.len().min(*explained + own.len());
                        self.pending.push(Step {
                            candidate,
                            callee: at,
                            depth: self.path.len(),
                            explained,
                        });
                    }
                }
            }
            if self.pending.len() > queued {
                self.pending[queued..].sort_by_key(|step| step.explained);
                return None;
            }
            // A repeated frame that no call explains is recursion which the optimizer made a loop.
            if *explained == 0 || frames[*explained - 1] != next {
                return Some(end);
            }
            *explained += 1;
        }
    }
}
