//! Carries a plan over to another build of the same program.

use super::Plan;
use crate::arena::Id;
use crate::hash::{Map, StackHash};
use crate::program::{AllocationId, CallId, FrameId, FunctionId, Program};

fn hashes(program: &Program, frames: &[FrameId]) -> Vec<StackHash> {
    frames.iter().map(|&frame| program.frames[frame]).collect()
}

impl Plan {
    /// Functions are matched by GUID, calls by callee and frames, and allocations by frames, or by position
    /// where those are unknown. What has no match goes to version 0 and is notcold.
    pub fn carried_over(&self, from: &Program, to: &Program) -> Self {
        let by_guid: Map<_, _> = from
            .functions
            .iter()
            .map(|(id, function)| (function.guid, id))
            .collect();
        let counterpart = |function: FunctionId| by_guid.get(&to.functions[function].guid).copied();
        let count = |(id, function): (FunctionId, &crate::program::Function)| {
            counterpart(id)
                .filter(|_| function.is_defined())
                .map_or(1, |own| self.versions[own])
        };
        let mut plan = Self {
            versions: to.functions.iter().map(count).collect(),
            ..Self::default()
        };

        let call_key = |program: &Program, id: CallId| {
            let (call, guid) = (program.calls[id], |function| {
                program.functions[function].guid
            });
            (
                guid(call.caller),
                call.callee.map(guid),
                hashes(program, &program.call_frames[id]),
            )
        };
        let redirected: Map<_, _> = self
            .targets
            .nonempty()
            .map(|(id, row)| (call_key(from, id), row))
            .collect();
        for (id, call) in to.calls.iter() {
            let is_cloned = call.callee.is_some_and(|callee| plan.versions[callee] > 1);
            let row = is_cloned
                .then(|| redirected.get(&call_key(to, id)))
                .flatten();
            plan.targets
                .push(row.into_iter().flat_map(|row| row.iter().copied()));
        }

        for (id, allocation) in to.allocations.iter() {
            let own = hashes(to, &to.allocation_frames[id]);
            let position = id.index() - to.functions[allocation.function].allocations.start.index();
            let is_same =
                |&(index, other): &(usize, AllocationId)| match &from.allocation_frames[other] {
                    frames if frames.is_empty() || own.is_empty() => index == position,
                    frames => hashes(from, frames) == own,
                };
            let same = counterpart(allocation.function).and_then(|function| {
                from.functions[function]
                    .allocations
                    .ids()
                    .enumerate()
                    .find(is_same)
            });
            plan.cold.push(
                same.into_iter()
                    .flat_map(|(_, other)| self.cold[other].iter().copied()),
            );
        }
        plan
    }
}
