//! Relates a program to a narrower one from the same profile, so that chains are found only once.
//!
//! Thresholds decide which allocations a profile's program lists, and it lists only the calls that
//! those need. A search for a context's chains that meets none of the missing calls runs the same in
//! both programs. Any other context is *doubtful*:
//!
//! ```text
//! the wide program's calls    in the narrow one     stack       meets a missing call
//! w in wrap                   yes                   w, m        no
//! m in main                   yes                   w, x        yes: doubtful
//! (w, x) in other             no
//! ```

use super::{AllocationId, CallId, CallKind, ContextId, End, FrameId, FunctionId, Program};
use crate::arena::{Arena, Lists};
use crate::hash::Map;

/// Gives the narrow program's ids for the wide one's.
pub struct Narrowing<'a> {
    pub wide: &'a Program,
    pub narrow: &'a Program,
    pub calls: Arena<CallId, Option<CallId>>,
    pub allocations: Arena<AllocationId, Option<AllocationId>>,
    pub contexts: Arena<ContextId, Option<ContextId>>,
    pub frames: Arena<FrameId, Option<FrameId>>,
    is_called: Arena<FunctionId, bool>,
}

impl<'a> Narrowing<'a> {
    /// `None` if the two differ in more than what is left out.
    pub fn new(wide: &'a Program, narrow: &'a Program) -> Option<Self> {
        let by_hash: Map<_, _> = narrow.frames.iter().map(|(id, &hash)| (hash, id)).collect();
        let frames = wide.frames.rows().iter();
        let mut narrowing = Self {
            wide,
            narrow,
            calls: match_calls(wide, narrow)?,
            allocations: Arena::filled(None, wide.allocations.len()),
            contexts: Arena::filled(None, wide.contexts.len()),
            frames: frames.map(|hash| by_hash.get(hash).copied()).collect(),
            is_called: narrow.called_functions(),
        };
        let first_sample = |program: &Program, id: AllocationId| {
            program.contexts[program.allocations[id].contexts.start].sample
        };
        let mut candidates = wide.allocations.ids();
        for (id, allocation) in narrow.allocations.iter() {
            let same =
                candidates.find(|&other| first_sample(wide, other) == first_sample(narrow, id))?;
            narrowing.allocations[same] = Some(id);
            let in_wide = wide.allocations[same].contexts.ids();
            for (from, to) in in_wide.zip(allocation.contexts.ids()) {
                narrowing.contexts[from] = Some(to);
            }
        }
        narrowing.keeps_tail_calls().then_some(narrowing)
    }

    /// Whether every search for tail calls finds the same in both programs.
    fn keeps_tail_calls(&self) -> bool {
        let mut is_reached = Arena::<FunctionId, bool>::filled(false, self.wide.functions.len());
        for (id, call) in self.wide.calls.iter() {
            if let Some(callee) = call.callee.filter(|_| self.calls[id].is_some()) {
                is_reached[callee] = true;
            }
        }
        self.wide.calls.iter().all(|(id, call)| {
            call.kind != CallKind::Tail || self.calls[id].is_some() || !is_reached[call.caller]
        })
    }

    /// By their ids in the narrow program.
    pub fn doubtful_contexts(&self) -> Vec<ContextId> {
        let wide = self.wide;
        let missing = (wide.call_frames.nonempty()).filter(|&(id, _)| self.calls[id].is_none());
        let by_first_frame = missing.map(|(id, frames)| (frames[0], id));
        let missing = Lists::grouped(wide.frames.len(), by_first_frame);
        let meets_missing_call = |stack: &[FrameId]| {
            stack.iter().enumerate().any(|(depth, &frame)| {
                let fits = |&call: &CallId| {
                    let mut pairs = wide.call_frames[call].iter().zip(&stack[depth..]);
                    pairs.all(|(a, b)| a == b)
                };
                missing[frame].iter().any(fits)
            })
        };
        let kept = (self.contexts.iter()).filter_map(|(from, &to)| Some((from, to?)));
        let doubtful = kept.filter(|&(from, _)| meets_missing_call(&wide.context_frames[from]));
        doubtful.map(|(_, to)| to).collect()
    }

    /// How a chain of the wide program ends in the narrow one, where its top function may have lost its callers.
    pub fn end(&self, end: End, top: FunctionId) -> End {
        match end {
            End::Open if !self.is_called[top] => End::Root,
            _ => end,
        }
    }
}

/// `None` unless the narrow program's calls are in the wide one, in the same order.
fn match_calls(wide: &Program, narrow: &Program) -> Option<Arena<CallId, Option<CallId>>> {
    let is_same = |in_wide: CallId, in_narrow: CallId| {
        let ends = |program: &Program, id: CallId| {
            let guid = |function: FunctionId| program.functions[function].guid;
            (
                guid(program.calls[id].caller),
                program.calls[id].callee.map(guid),
            )
        };
        let wide_frames = wide.call_frames[in_wide].iter();
        let narrow_frames = narrow.call_frames[in_narrow].iter();
        ends(wide, in_wide) == ends(narrow, in_narrow)
            && (wide_frames.map(|&id| wide.frames[id]))
                .eq(narrow_frames.map(|&id| narrow.frames[id]))
    };
    let mut calls = Arena::filled(None, wide.calls.len());
    let mut candidates = wide.calls.ids();
    for id in narrow.calls.ids() {
        let same = candidates.find(|&other| is_same(other, id))?;
        calls[same] = Some(id);
    }
    Some(calls)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::tests::{DEFAULT, profile};
    use crate::program::from_profile::Deriver;

    #[test]
    fn a_context_that_meets_a_missing_call_is_doubtful() {
        let profile = profile(&[
            ("make:1 wrap:1 main:1", true, 1),
            ("make:1 wrap:1 other:1", false, 2),
            ("rare:1 wrap:1+other:1", false, 4),
        ]);
        let weights = DEFAULT.classify(&profile).weights;
        let deriver = Deriver::new(&profile, &weights);
        let wide = deriver.program_with(|_| true);
        let narrow = deriver.program_with(|contexts| contexts.len() == 2);
        let doubtful = Narrowing::new(&wide, &narrow).unwrap().doubtful_contexts();
        let bytes = doubtful.iter().map(|&id| narrow.contexts[id].bytes);
        assert_eq!(Vec::from_iter(bytes), [2]);
    }
}
