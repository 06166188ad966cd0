//! Fills the gap that tail calls leave in a stack.
//!
//! A stack shows a call of `start`, and next a frame in `goal`. The two shortest paths of tail calls
//! between them say all that matters: whether there is a path within the depth, and whether it is
//! the only one. A breadth-first search finds both if it enters each function twice at most, so it
//! needs no limit.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::arena::{Arena, Lists};
use crate::hash::Map;
use crate::program::{CallId, CallKind, End, FunctionId, Program};

/// The only tail calls that fit, innermost first, or why a chain ends here.
pub type Gap = Result<SmallVec<[CallId; 4]>, End>;

pub struct TailCalls<'a> {
    program: &'a Program,
    leaving: Lists<FunctionId, CallId>,
    is_target: Arena<FunctionId, bool>,
}

define_id!(PathId);

/// A path from the start, as its last call and the path before that.
#[derive(Clone, Copy)]
struct Path {
    reaches: FunctionId,
    length: u32,
    last: Option<(CallId, PathId)>,
}

impl<'a> TailCalls<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut is_target = Arena::filled(false, program.functions.len());
        let mut tail_calls = Vec::new();
        for (id, call) in program.calls.iter() {
            if let (CallKind::Tail, Some(callee)) = (call.kind, call.callee) {
                is_target[callee] = true;
                tail_calls.push((call.caller, id));
            }
        }
        let leaving = Lists::grouped(program.functions.len(), tail_calls.iter().copied());
        Self {
            program,
            leaving,
            is_target,
        }
    }

    /// A function's direct tail calls, with their callees.
    pub fn leaving(&self, function: FunctionId) -> impl Iterator<Item = (CallId, FunctionId)> {
        self.leaving[function]
            .iter()
            .filter_map(|&call| Some((call, self.program.calls[call].callee?)))
    }

    pub fn fill_gap(&self, start: FunctionId, goal: FunctionId, depth: u32) -> Gap {
        if !self.is_target[goal] {
            return Err(End::UnknownCall);
        }
        let mut paths = Arena::default();
        let shortest = self.two_shortest_paths(start, goal, depth, &mut paths);
        match shortest[..] {
            [] => Err(End::UnknownCall),
            [first, ..] if first.length > depth => Err(End::TailCallsTooDeep),
            [_, second] if second.length <= depth => Err(End::AmbiguousTailCalls),
            [only, ..] => {
                let steps = std::iter::successors(only.last, |&(_, before)| paths[before].last);
                Ok(steps.map(|(call, _)| call).collect())
            }
        }
    }

    /// A second path is looked for only within the depth.
    fn two_shortest_paths(
        &self,
        start: FunctionId,
        goal: FunctionId,
        depth: u32,
        paths: &mut Arena<PathId, Path>,
    ) -> Vec<Path> {
        let mut found = Vec::new();
        let mut times_entered: Map<FunctionId, u32> = Map::from_iter([(start, 1)]);
        let mut queue = VecDeque::from([paths.push(Path {
            reaches: start,
            length: 0,
            last: None,
        })]);
        while let Some(id) = queue.pop_front() {
            let path = paths[id];
            if !found.is_empty() && path.length >= depth {
                break;
            }
            for (call, callee) in self.leaving(path.reaches) {
                let longer = Path {
                    reaches: callee,
                    length: path.length + 1,
                    last: Some((call, id)),
                };
                let entered = times_entered.entry(callee).or_default();
                // Twins are different paths.
                for _ in 0..self.program.calls[call].copies.min(2 - *entered) {
                    *entered += 1;
                    if callee == goal {
                        found.push(longer);
                    } else {
                        queue.push_back(paths.push(longer));
                    }
                }
                if found.len() == 2 {
                    return found;
                }
            }
        }
        found
    }
}
