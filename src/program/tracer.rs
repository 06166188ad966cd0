//! Matches a context's frames onto the program's calls (LLVM: `updateStackNodes`).
//!
//! A depth-first search climbs from the allocation. At each function it tries the calls that have the
//! next frames and lead there, directly or by one path of tail calls. An inlined call explains several
//! frames at once. The paths that explain the most frames are the context's chains.
//!
//! ```text
//! stack: w, m           new in make ◄─ call w in wrap ◄─ call m in main       one chain of two calls
//! with wrap inlined:    new in make ◄─ call (w, m) in main                    one chain of one call
//! ```
//!
//! Inlined copies of a call can give a context many chains. At [`MOST_CHAINS`] the search stops, and a
//! notcold context gets one more chain, which ends open where the untried calls begin. No planner
//! hints anything beyond that, so the calls that nobody looked at stay notcold. If a search of tail
//! calls gives up, that chain ends at the allocation itself.
//!
//! Where a chain ends because several paths of tail calls fit, a notcold context also gets an open chain
//! along each of them. Otherwise one of those calls could be sent to a clone for a cold context.

use std::ops::Range;

use super::tail_calls::{TailCalls, TailPath, Way};
use super::{AllocationId, CallId, ContextId, End, FrameId, FunctionId, Program};
use crate::arena::{Arena, IdRange, Lists};
use crate::hash::Map;
use crate::profile::AllocType;

/// The most paths that are tried for one context.
pub const MOST_CHAINS: usize = 64;

define_id!(ChainId);

#[derive(Clone, Copy, Debug)]
pub struct Chain {
    pub context: ContextId,
    pub alloc_type: AllocType,
    pub end: End,
}

/// The chains of some allocations, numbered from 0.
#[derive(Default)]
pub struct Batch {
    pub chains: Arena<ChainId, Chain>,
    pub calls: Lists<ChainId, CallId>,
    pub of_allocation: Vec<IdRange<ChainId>>,
    pub unfinished_contexts: usize,
}

pub struct CallIndex<'a> {
    program: &'a Program,
    by_first_frame: Lists<FrameId, CallId>,
    is_called: Arena<FunctionId, bool>,
    has_unclonable_functions: bool,
    tail_calls: TailCalls<'a>,
}

impl<'a> CallIndex<'a> {
    pub fn new(program: &'a Program, tail_call_depth: u32) -> Self {
        Self {
            program,
            by_first_frame: program.calls_by_first_frame(),
            is_called: program.called_functions(),
            has_unclonable_functions: program.has_unclonable_functions(),
            tail_calls: TailCalls::new(program, tail_call_depth),
        }
    }
}

/// A call that could come next, after `depth` calls that lead up to `entered`.
#[derive(Clone, Copy)]
struct Candidate {
    call: CallId,
    entered: FunctionId,
    depth: usize,
    /// The frames that are explained once it is taken.
    explained: usize,
}

pub struct Tracer<'a> {
    index: &'a CallIndex<'a>,
    tail_paths: Map<(FunctionId, FunctionId), TailPath>,
    tail_ways: Map<(FunctionId, FunctionId), Vec<Way>>,
    /// The calls that fit the next frame, and that reach the present function by tail calls which cannot be told.
    before_gap: Vec<CallId>,
    /// The current allocation's chains, unsorted, with their places in `found_calls`.
    found: Vec<(Chain, Range<usize>)>,
    found_calls: Vec<CallId>,
    /// The search's present path, and the calls that it has yet to try.
    path: Vec<CallId>,
    untried: Vec<Candidate>,
    has_unknown_tail_calls: bool,
}

impl<'a> Tracer<'a> {
    pub fn new(index: &'a CallIndex<'a>) -> Self {
        Self {
            index,
            tail_paths: Map::default(),
            tail_ways: Map::default(),
            before_gap: Vec::new(),
            found: Vec::new(),
            found_calls: Vec::new(),
            path: Vec::new(),
            untried: Vec::new(),
            has_unknown_tail_calls: false,
        }
    }

    pub fn trace_batch(&mut self, allocations: IdRange<AllocationId>) -> Batch {
        let mut batch = Batch::default();
        for id in allocations.ids() {
            let allocation = self.index.program.allocations[id];
            for context in allocation.contexts.ids() {
                self.trace_context(allocation.function, context);
                if let Some(depth) = self.unfinished_at() {
                    batch.unfinished_contexts += 1;
                    self.assume_the_worst(context, depth);
                }
            }
            self.move_found_into(&mut batch);
        }
        batch
    }

    fn move_found_into(&mut self, batch: &mut Batch) {
        let calls = &self.found_calls;
        let order = |(chain, span): &(Chain, Range<usize>)| {
            (
                &calls[span.clone()],
                chain.end != End::Open,
                chain.alloc_type,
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
        self.found_calls.clear();
    }

    /// Leaves calls in `untried` only if it met the limit.
    fn trace_context(&mut self, mut function: FunctionId, context: ContextId) {
        let program = self.index.program;
        let frames = &program.context_frames[context];
        let first_chain = self.found.len();
        let mut explained = 0;
        let mut most_explained = 0;
        let mut paths_tried = 0;
        self.path.clear();
        self.untried.clear();
        self.has_unknown_tail_calls = false;
        loop {
            if let Some(end) = self.list_candidates(function, frames, &mut explained) {
                paths_tried += 1;
                if explained > most_explained {
                    self.found.truncate(first_chain);
                    most_explained = explained;
                }
                if explained == most_explained {
                    self.keep_path(context, end);
                    self.keep_ways_through_gap(context, function);
                }
            }
            if paths_tried == MOST_CHAINS {
                return;
            }
            let Some(candidate) = self.untried.pop() else {
                return;
            };
            self.take(candidate);
            function = program.calls[candidate.call].caller;
            explained = candidate.explained;
        }
    }

    fn keep_path(&mut self, context: ContextId, mut end: End) {
        let mut calls = &self.path[..];
        if self.index.has_unclonable_functions
            && let Some(depth) = calls
                .iter()
                .position(|&call| self.index.program.enters_unclonable(call))
        {
            calls = &calls[..depth];
            end = End::Unclonable;
        }
        let start = self.found_calls.len();
        self.found_calls.extend_from_slice(calls);
        let alloc_type = self.index.program.contexts[context].alloc_type;
        self.found.push((
            Chain {
                context,
                alloc_type,
                end,
            },
            start..self.found_calls.len(),
        ));
    }

    fn keep_ways_through_gap(&mut self, context: ContextId, entered: FunctionId) {
        let program = self.index.program;
        if self.before_gap.is_empty() || program.contexts[context].alloc_type.is_cold() {
            return;
        }
        let depth = self.path.len();
        let mut known_ways = std::mem::take(&mut self.tail_ways);
        for call in std::mem::take(&mut self.before_gap) {
            let start = program.calls[call]
                .callee
                .expect("a gap follows a direct call");
            let search = || self.index.tail_calls.ways(start, entered);
            for way in known_ways
                .entry((start, entered))
                .or_insert_with(search)
                .iter()
            {
                self.path.extend_from_slice(&way.calls);
                self.path.extend(way.is_whole.then_some(call));
                self.keep_path(context, End::Open);
                self.path.truncate(depth);
            }
        }
        self.tail_ways = known_ways;
    }

    /// The depth in the present path beyond which the last search left something unseen.
    fn unfinished_at(&self) -> Option<usize> {
        if self.has_unknown_tail_calls {
            return Some(0);
        }
        // The first untried call is the innermost, so every other one lies beyond it.
        self.untried.first().map(|innermost| innermost.depth)
    }

    fn assume_the_worst(&mut self, context: ContextId, depth: usize) {
        if !self.index.program.contexts[context].alloc_type.is_cold() {
            self.path.truncate(depth);
            self.keep_path(context, End::Open);
        }
    }

    fn take(&mut self, candidate: Candidate) {
        self.path.truncate(candidate.depth);
        if let Some(callee) = self.index.program.calls[candidate.call].callee
            && callee != candidate.entered
            && let TailPath::Unique(tail_calls) = &self.tail_paths[&(callee, candidate.entered)]
        {
            self.path.extend_from_slice(tail_calls);
        }
        self.path.push(candidate.call);
    }

    /// Adds to `untried` the calls that could have entered a function, or says why there is none.
    fn list_candidates(
        &mut self,
        entered: FunctionId,
        frames: &[FrameId],
        explained: &mut usize,
    ) -> Option<End> {
        let CallIndex {
            program,
            by_first_frame,
            is_called,
            ..
        } = self.index;
        loop {
            self.before_gap.clear();
            let rest = &frames[*explained..];
            let Some(&next) = rest.first() else {
                return Some(if is_called[entered] {
                    End::Open
                } else {
                    End::Root
                });
            };
            let first_new = self.untried.len();
            let mut end = End::UnknownCall;
            for &call in &by_first_frame[next] {
                let call_frames = &program.call_frames[call];
                let length = call_frames.len().min(rest.len());
                if (1..length).any(|depth| call_frames[depth] != rest[depth]) {
                    continue;
                }
                match self.obstacle(call, entered) {
                    Some(obstacle) => end = end.max(obstacle),
                    None => self.untried.push(Candidate {
                        call,
                        entered,
                        depth: self.path.len(),
                        explained: *explained + length,
                    }),
                }
            }
            if self.untried.len() > first_new {
                self.untried[first_new..].sort_by_key(|candidate| candidate.explained);
                return None;
            }
            // A repeated frame that no call explains is recursion which the optimizer made a loop.
            if *explained == 0 || frames[*explained - 1] != next {
                return Some(end);
            }
            *explained += 1;
        }
    }

    /// Why a call cannot be followed down to a function, if it cannot.
    fn obstacle(&mut self, call: CallId, entered: FunctionId) -> Option<End> {
        let Some(callee) = self.index.program.calls[call].callee else {
            return Some(End::IndirectCall);
        };
        if callee == entered {
            return None;
        }
        let search = || self.index.tail_calls.search(callee, entered);
        let path = self
            .tail_paths
            .entry((callee, entered))
            .or_insert_with(search);
        if matches!(path, TailPath::Ambiguous | TailPath::TooDeep) {
            self.before_gap.push(call);
        }
        match path {
            TailPath::Unique(_) => None,
            TailPath::Ambiguous => Some(End::AmbiguousTailCalls),
            TailPath::TooDeep => Some(End::TailCallsTooDeep),
            TailPath::Absent => Some(End::UnknownCall),
            TailPath::Unknown => {
                self.has_unknown_tail_calls = true;
                Some(End::AmbiguousTailCalls)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::program::testing::Source;
    use crate::program::{ChainId, Chains};

    #[test]
    fn an_inlined_call_explains_several_frames() {
        let calls_in_chain = |source: &Source| {
            let chains = Chains::trace(&source.compile().0, 5);
            assert_eq!(chains.chains.len(), 1);
            chains.calls(ChainId(0)).len()
        };
        assert_eq!(calls_in_chain(&Source::spelt("main>wrap>make cold")), 2);
        let mut inlined = Source::spelt("main>make cold");
        inlined.sites[0].frames = vec!["w".into(), "m".into()];
        assert_eq!(calls_in_chain(&inlined), 1);
    }
}
