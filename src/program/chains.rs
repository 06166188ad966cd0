//! The direct calls by which each context runs.

use rayon::prelude::*;

use super::cycles::Cycles;
use super::tail_calls::{TailCalls, TailPath};
use super::{AllocationId, CallId, ContextId, FrameId, FunctionId, Program};
use crate::arena::{Arena, Id, IdRange, Lists};
use crate::hash::Map;

define_id!(ChainId);

/// Inlined copies of a call can give a context several ways to run; no more than these are tried.
const MOST_WAYS: usize = 64;
/// Allocations are traced in batches of about this many contexts.
const BATCH: usize = 4096;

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

/// An allocation's chains are sorted by calls, then open ones first, then notcold ones first.
/// The chains that share a way down to the allocation are therefore a range.
#[derive(Default)]
pub struct Chains {
    pub chains: Arena<ChainId, Chain>,
    /// Innermost first.
    pub calls: Lists<ChainId, CallId>,
    pub of_allocation: Arena<AllocationId, IdRange<ChainId>>,
    pub cycles: Cycles,
}

impl Chains {
    pub fn trace(program: &Program, tail_call_depth: u32) -> Self {
        let index = CallIndex::new(program, tail_call_depth);
        let allocations: Vec<AllocationId> = program.allocations.ids().collect();
        let batch_of = |allocation: &AllocationId| program.allocations[*allocation].contexts.start.index() / BATCH;
        let batches: Vec<Chains> = allocations
            .par_chunk_by(|a, b| batch_of(a) == batch_of(b))
            .map_init(|| Tracer::new(&index), |tracer, batch| tracer.trace_batch(batch))
            .collect();
        let mut all = Self::default();
        for batch in batches {
            let shift = |chain: ChainId| ChainId::new(chain.index() + all.chains.len());
            let ranges = batch.of_allocation.rows().iter();
            (all.of_allocation.rows_mut())
                .extend(ranges.map(|own| IdRange { start: shift(own.start), end: shift(own.end) }));
            all.chains.rows_mut().extend_from_slice(batch.chains.rows());
            all.calls.append(&batch.calls);
        }
        all.cycles = Cycles::among(program, all.calls.items());
        all
    }
}

struct CallIndex<'a> {
    program: &'a Program,
    by_first_frame: Lists<FrameId, CallId>,
    is_called: Arena<FunctionId, bool>,
    tail_calls: TailCalls<'a>,
}

impl<'a> CallIndex<'a> {
    fn new(program: &'a Program, tail_call_depth: u32) -> Self {
        let first_frames = program.call_frames.iter().filter_map(|(call, frames)| Some((*frames.first()?, call)));
        let (by_first_frame, (is_called, tail_calls)) = rayon::join(
            || Lists::grouped(program.frames.len(), first_frames),
            || {
                let mut is_called = Arena::filled(false, program.functions.len());
                program.calls.rows().iter().filter_map(|call| call.callee).for_each(|callee| is_called[callee] = true);
                (is_called, TailCalls::new(program, tail_call_depth))
            },
        );
        Self { program, by_first_frame, is_called, tail_calls }
    }
}

/// A call that could come next, after `depth` calls that lead up to `callee`.
#[derive(Clone, Copy)]
struct Step {
    call: CallId,
    callee: FunctionId,
    depth: usize,
    /// The frames that are explained once it is taken.
    explained: usize,
}

struct Tracer<'a> {
    index: &'a CallIndex<'a>,
    tail_paths: Map<(FunctionId, FunctionId), TailPath>,
    /// The current allocation's chains, unsorted, with their places in `calls`.
    found: Vec<(Chain, std::ops::Range<usize>)>,
    calls: Vec<CallId>,
    path: Vec<CallId>,
    pending: Vec<Step>,
}

impl<'a> Tracer<'a> {
    fn new(index: &'a CallIndex<'a>) -> Self {
        Self { index, tail_paths: Map::default(), found: vec![], calls: vec![], path: vec![], pending: vec![] }
    }

    fn trace_batch(&mut self, allocations: &[AllocationId]) -> Chains {
        let mut batch = Chains::default();
        for &id in allocations {
            let allocation = self.index.program.allocations[id];
            allocation.contexts.ids().for_each(|context| self.trace_context(allocation.function, context));
            let calls = &self.calls;
            let order = |(chain, span): &(Chain, std::ops::Range<usize>)| {
                (&calls[span.clone()], chain.end != End::Open, chain.cold, chain.context)
            };
            self.found.sort_unstable_by(|a, b| order(a).cmp(&order(b)));
            let start = batch.chains.next_id();
            for (chain, span) in self.found.drain(..) {
                batch.chains.push(chain);
                batch.calls.push(calls[span].iter().copied());
            }
            batch.of_allocation.push(IdRange { start, end: batch.chains.next_id() });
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
        loop {
            if let Some(end) = self.offer_steps(at, frames, &mut explained) {
                if explained > most_explained {
                    self.found.truncate(first_chain);
                    most_explained = explained;
                }
                if explained == most_explained {
                    let span = self.calls.len()..self.calls.len() + self.path.len();
                    self.calls.extend_from_slice(&self.path);
                    self.found.push((Chain { context, cold: program.contexts[context].cold, end }, span));
                }
                ways += 1;
            }
            let Some(step) = self.pending.pop().filter(|_| ways < MOST_WAYS) else { return };
            let call = program.calls[step.call];
            self.path.truncate(step.depth);
            if let Some(callee) = call.callee.filter(|&callee| callee != step.callee)
                && let TailPath::Unique(tail_calls) = &self.tail_paths[&(callee, step.callee)]
            {
                self.path.extend_from_slice(tail_calls);
            }
            self.path.push(step.call);
            (at, explained) = (call.caller, step.explained);
        }
    }

    /// Queues the calls that could have entered `at`, or says why there is none.
    fn offer_steps(&mut self, at: FunctionId, frames: &[FrameId], explained: &mut usize) -> Option<End> {
        let CallIndex { program, by_first_frame, is_called, tail_calls } = self.index;
        loop {
            let rest = &frames[*explained..];
            let Some(&next) = rest.first() else { return Some(if is_called[at] { End::Open } else { End::Root }) };
            let (queued, mut end) = (self.pending.len(), End::UnknownCall);
            for &call in &by_first_frame[next] {
                let own = &program.call_frames[call];
                if own.iter().zip(rest).any(|(a, b)| a != b) {
                    continue;
                }
                let obstacle = match program.calls[call].callee {
                    Some(callee) if callee == at => None,
                    Some(callee) => {
                        match self.tail_paths.entry((callee, at)).or_insert_with(|| tail_calls.search(callee, at)) {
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
                        self.pending.push(Step { call, callee: at, depth: self.path.len(), explained });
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
