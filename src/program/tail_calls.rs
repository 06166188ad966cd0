//! Recovers the frames that tail calls leave out of a stack (LLVM: `findProfiledCalleeThroughTailCalls`).
//!
//! A function that leaves by a jump has no frame, so the stack shows a call whose callee is not the
//! function below it. The search follows that callee's tail calls level by level. Only if exactly one
//! path arrives within the depth can its calls be cloned through.
//!
//! ```text
//! main ─► t ┄► u ┄► make        one path: t and u are spliced in
//!
//! main ─► t ┄► u ┄► make        two paths: the chain ends at make
//!         └┄┄► v ┄┄┄┘
//! ```
//!
//! A notcold context may have taken either of the two, so [`TailCalls::ways`] lists them for it.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::{CallId, CallKind, FunctionId, Program};
use crate::arena::Lists;
use crate::hash::{Map, Set};

/// A search gives up when it has looked at more tail calls than this.
const MOST_CALLS_SEARCHED: usize = 100_000;

/// After so many steps back through one gap, the remaining ways are listed only as far as they are known.
const MOST_STEPS_BACK: usize = 32;

/// Tail calls that lead to the goal of a search, innermost first.
pub struct Way {
    pub calls: Vec<CallId>,
    /// Whether they leave from its start.
    pub is_whole: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TailPath {
    /// Innermost first.
    Unique(SmallVec<[CallId; 4]>),
    Ambiguous,
    TooDeep,
    Absent,
    /// The search gave up.
    Unknown,
}

/// Every function's direct tail calls.
pub struct TailCalls<'a> {
    program: &'a Program,
    from: Lists<FunctionId, CallId>,
    is_target: Vec<bool>,
    depth: u32,
}

/// The ways to arrive at a function in a given number of tail calls.
struct Arrival {
    function: FunctionId,
    several: bool,
    /// The last call of the first way found, and the arrival that it left from.
    call: CallId,
    previous: usize,
}

impl<'a> TailCalls<'a> {
    pub fn new(program: &'a Program, depth: u32) -> Self {
        let mut is_target = vec![false; program.functions.len()];
        let mut tail_calls = Vec::new();
        for (id, call) in program.calls.iter() {
            if let Some(callee) = call.callee.filter(|_| call.kind == CallKind::Tail) {
                is_target[callee.0 as usize] = true;
                tail_calls.push((call.caller, id));
            }
        }
        Self {
            program,
            from: Lists::grouped(program.functions.len(), tail_calls.iter().copied()),
            is_target,
            depth,
        }
    }

    /// Counts ways level by level instead of listing them, so that dense tail calls cannot explode.
    pub fn search(&self, start: FunctionId, goal: FunctionId) -> TailPath {
        if !self.is_target[goal.0 as usize] {
            return TailPath::Absent;
        }
        let mut arrivals = vec![Arrival {
            function: start,
            several: false,
            call: CallId(0),
            previous: 0,
        }];
        let mut level = 0..1;
        let mut found = None;
        let mut searched = 0;
        let mut next_level: Map<FunctionId, usize> = Map::default();
        for _ in 0..self.depth {
            next_level.clear();
            for previous in level.clone() {
                let Arrival {
                    function, several, ..
                } = arrivals[previous];
                searched += self.from[function].len();
                if searched > MOST_CALLS_SEARCHED {
                    return TailPath::Unknown;
                }
                for (call, callee) in self.callees(function) {
                    let several = several || self.program.calls[call].copies > 1;
                    if callee == goal {
                        if several || found.replace((call, previous)).is_some() {
                            return TailPath::Ambiguous;
                        }
                    } else if let Some(&earlier) = next_level.get(&callee) {
                        arrivals[earlier].several = true;
                    } else {
                        next_level.insert(callee, arrivals.len());
                        arrivals.push(Arrival {
                            function: callee,
                            several,
                            call,
                            previous,
                        });
                    }
                }
            }
            level = level.end..arrivals.len();
        }
        let Some((last, mut at)) = found else {
            let frontier = arrivals[level]
                .iter()
                .map(|arrival| arrival.function)
                .collect();
            return if self.reaches(frontier, goal) {
                TailPath::TooDeep
            } else {
                TailPath::Absent
            };
        };
        let mut path = SmallVec::from_slice(&[last]);
        while at != 0 {
            path.push(arrivals[at].call);
            at = arrivals[at].previous;
        }
        TailPath::Unique(path)
    }

    /// Every path of tail calls from `start` to `goal`, of any length, is one of these or ends in one.
    ///
    /// It walks back from `goal`, breadth first. From `t` to `make` in this module's second example, the ways
    /// are `[u ┄► make, t ┄► u]` and `[v ┄► make, t ┄► v]`. A cycle has no last way, so the walk is cut off, and
    /// the paths that it was still following are listed as not whole.
    pub fn ways(&self, start: FunctionId, goal: FunctionId) -> Vec<Way> {
        let entering = self.calls_behind(start);
        let mut ways = Vec::new();
        let mut pending = VecDeque::from([(goal, Vec::new())]);
        for _ in 0..MOST_STEPS_BACK {
            let Some((function, calls)) = pending.pop_front() else {
                break;
            };
            for &call in entering.get(&function).into_iter().flatten() {
                let longer = [&calls[..], &[call]].concat();
                pending.push_back((self.program.calls[call].caller, longer));
            }
            if function == start {
                ways.push(Way {
                    calls,
                    is_whole: true,
                });
            }
        }
        let unfinished = pending.into_iter();
        ways.extend(unfinished.map(|(_, calls)| Way {
            calls,
            is_whole: false,
        }));
        ways
    }

    /// The tail calls that can follow a call of `start`, by their callees.
    fn calls_behind(&self, start: FunctionId) -> Map<FunctionId, Vec<CallId>> {
        let mut entering = Map::from_iter([(start, Vec::new())]);
        let mut pending = vec![start];
        while let Some(function) = pending.pop() {
            for (call, callee) in self.callees(function) {
                let on_first_visit = || {
                    pending.push(callee);
                    Vec::new()
                };
                entering
                    .entry(callee)
                    .or_insert_with(on_first_visit)
                    .push(call);
            }
        }
        entering
    }

    fn callees(&self, function: FunctionId) -> impl Iterator<Item = (CallId, FunctionId)> {
        self.from[function]
            .iter()
            .filter_map(|&call| Some((call, self.program.calls[call].callee?)))
    }

    fn reaches(&self, mut pending: Vec<FunctionId>, goal: FunctionId) -> bool {
        let mut seen = Set::default();
        let mut searched = 0;
        while let Some(function) = pending.pop().filter(|_| searched < MOST_CALLS_SEARCHED) {
            searched += self.from[function].len();
            pending.extend(
                self.callees(function)
                    .map(|(_, callee)| callee)
                    .filter(|&callee| seen.insert(callee)),
            );
            if seen.contains(&goal) {
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::testing::{Source, function_named};

    #[test]
    fn only_a_single_path_is_spliced_in() {
        let search = |runs| {
            let program = Source::spelt(runs).compile().0;
            let [start, goal] = ["t", "make"].map(|name| function_named(&program, name));
            TailCalls::new(&program, 5).search(start, goal)
        };
        assert!(
            matches!(search("main>t~>u~>make cold"), TailPath::Unique(calls) if calls.len() == 2)
        );
        assert_eq!(
            search("main>t~>u~>make cold; main>t~>v~>make cold"),
            TailPath::Ambiguous
        );
    }
}
