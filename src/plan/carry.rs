//! Carries a plan over to another build of the same program.
//!
//! Functions are matched by GUID, calls by callee and frames, and allocations by frames, or by position
//! where those are unknown. What has no match goes to version 0 and is notcold.

use super::Plan;
use crate::arena::Id;
use crate::hash::{Guid, Map, StackHash};
use crate::program::{AllocationId, CallId, FrameId, FunctionId, Program};

impl Plan {
    pub fn carried_over(&self, from: &Program, to: &Program) -> Self {
        let old_functions: Map<Guid, FunctionId> = from
            .functions
            .iter()
            .map(|(id, function)| (function.guid, id))
            .collect();
        let mut plan = Self::default();
        for function in to.functions.rows() {
            let old = old_functions
                .get(&function.guid)
                .filter(|_| function.is_defined());
            plan.versions.push(old.map_or(1, |&old| self.versions[old]));
        }

        let old_targets: Map<_, _> = self
            .targets
            .nonempty()
            .map(|(call, targets)| (CallKey::of(from, call), targets))
            .collect();
        for (id, call) in to.calls.iter() {
            let is_cloned = call.callee.is_some_and(|callee| plan.versions[callee] > 1);
            let targets = if is_cloned {
                old_targets.get(&CallKey::of(to, id)).copied()
            } else {
                None
            };
            plan.targets
                .push(targets.unwrap_or_default().iter().copied());
        }

        for (id, allocation) in to.allocations.iter() {
            let old_function = old_functions.get(&to.functions[allocation.function].guid);
            let old = old_function.and_then(|&function| same_allocation(from, function, to, id));
            let hints = old.map_or(&[][..], |old| &self.hints[old]);
            plan.hints.push(hints.iter().copied());
        }
        plan
    }
}

#[derive(PartialEq, Eq, Hash)]
struct CallKey {
    caller: Guid,
    callee: Option<Guid>,
    frames: Vec<StackHash>,
}

impl CallKey {
    fn of(program: &Program, id: CallId) -> Self {
        let call = program.calls[id];
        Self {
            caller: program.functions[call.caller].guid,
            callee: call.callee.map(|callee| program.functions[callee].guid),
            frames: hashes(program, &program.call_frames[id]),
        }
    }
}

/// The allocation in an old function that a new one stands for.
fn same_allocation(
    from: &Program,
    old_function: FunctionId,
    to: &Program,
    new: AllocationId,
) -> Option<AllocationId> {
    let new_frames = hashes(to, &to.allocation_frames[new]);
    from.functions[old_function].allocations.ids().find(|&old| {
        let old_frames = &from.allocation_frames[old];
        if old_frames.is_empty() || new_frames.is_empty() {
            position(from, old) == position(to, new)
        } else {
            hashes(from, old_frames) == new_frames
        }
    })
}

/// Among its function's allocations.
fn position(program: &Program, allocation: AllocationId) -> usize {
    let function = &program.functions[program.allocations[allocation].function];
    allocation.index() - function.allocations.start.index()
}

fn hashes(program: &Program, frames: &[FrameId]) -> Vec<StackHash> {
    frames.iter().map(|&frame| program.frames[frame]).collect()
}
