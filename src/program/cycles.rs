//! The recursion among the calls that contexts take.

use super::{CallId, FunctionId, Program};
use crate::arena::{Arena, Id, Lists};

#[derive(Default)]
pub struct Cycles {
    /// Callers come before callees, but for calls inside a cycle. A cycle's functions are adjacent.
    pub callers_first: Vec<FunctionId>,
    /// Equal for functions that reach each other: where the first of them stands in `callers_first`.
    pub component: Arena<FunctionId, u32>,
    /// Whether a call's callee can lead back to its caller.
    pub recursive: Arena<CallId, bool>,
}

impl Cycles {
    /// Two depth-first searches, after Kosaraju.
    pub fn among(program: &Program, calls: &[CallId]) -> Self {
        let count = program.functions.len();
        let mut recursive = Arena::filled(false, program.calls.len());
        calls.iter().for_each(|&call| recursive[call] = true);
        let taken = program.calls.iter().filter(|&(id, _)| recursive[id]);
        let edges: Vec<_> = taken.filter_map(|(_, call)| Some((call.caller, call.callee?))).collect();
        let callees = Lists::grouped(count, edges.iter().copied());
        let callers = Lists::grouped(count, edges.iter().map(|&(caller, callee)| (callee, caller)));

        let mut component = Arena::filled(u32::MAX, count);
        let (mut callers_first, mut pending) = (Vec::with_capacity(count), Vec::new());
        let order = reverse_postorder(&callees, program.functions.ids());
        for &first in &order {
            pending.push(first);
            let start = callers_first.len() as u32;
            while let Some(function) = pending.pop() {
                if component[function] == u32::MAX {
                    component[function] = start;
                    callers_first.push(function);
                    pending.extend(callers[function].iter().filter(|&&caller| component[caller] == u32::MAX));
                }
            }
        }
        // Inside a cycle too, most callers then come first.
        let mut filled = vec![0; count];
        for function in order {
            let start = component[function] as usize;
            callers_first[start + filled[start]] = function;
            filled[start] += 1;
        }
        for (id, call) in program.calls.iter() {
            recursive[id] =
                recursive[id] && call.callee.is_some_and(|callee| component[callee] == component[call.caller]);
        }
        Self { callers_first, component, recursive }
    }
}

/// What `roots` reach, ordered so that only the edges which close a cycle point backwards.
pub fn reverse_postorder<I: Id>(successors: &Lists<I, I>, roots: impl Iterator<Item = I>) -> Vec<I> {
    let mut seen = vec![false; successors.len()];
    let (mut order, mut stack) = (Vec::with_capacity(successors.len()), Vec::new());
    let mut discover = |node: I| !std::mem::replace(&mut seen[node.index()], true);
    for root in roots {
        if discover(root) {
            stack.push((root, successors[root].iter()));
        }
        while let Some((node, unvisited)) = stack.last_mut() {
            if let Some(&next) = unvisited.find(|&&next| discover(next)) {
                stack.push((next, successors[next].iter()));
            } else {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
