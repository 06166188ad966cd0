//! For every version of every function: the version that each call goes to, and each allocation's hint.

mod carry;
pub mod document;

use crate::arena::{Arena, Lists};
use crate::program::{AllocationId, Body, Call, CallId, FunctionId, Program};

/// A copy of a function; 0 is the original.
pub type Version = u32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The original included.
    pub versions: Arena<FunctionId, u32>,
    /// One for each version of the caller; none if all go to version 0.
    pub targets: Lists<CallId, Version>,
    /// One for each version of the function; none if all are notcold.
    pub cold: Lists<AllocationId, bool>,
}

impl Plan {
    pub fn target(&self, call: CallId, caller: Version) -> Version {
        self.targets[call]
            .get(caller as usize)
            .copied()
            .unwrap_or(0)
    }

    pub fn is_cold(&self, allocation: AllocationId, version: Version) -> bool {
        self.cold[allocation]
            .get(version as usize)
            .copied()
            .unwrap_or(false)
    }

    pub fn function_clones(&self) -> u64 {
        self.versions
            .rows()
            .iter()
            .map(|&count| u64::from(count - 1))
            .sum()
    }

    /// The sizes of all clones, where the program gives them.
    pub fn cloned_size(&self, program: &Program) -> u64 {
        let cloned = |(id, &count): (FunctionId, &u32)| {
            u64::from(count - 1) * u64::from(program.functions[id].size)
        };
        self.versions.iter().map(cloned).sum()
    }

    /// Says what keeps a compiler from building this plan.
    pub fn check(&self, program: &Program) -> Result<(), String> {
        let sizes = [self.versions.len(), self.targets.len(), self.cold.len()];
        if sizes
            != [
                program.functions.len(),
                program.calls.len(),
                program.allocations.len(),
            ]
        {
            return Err("it is for another program".into());
        }
        let guid = |function: FunctionId| program.functions[function].guid;
        let is_impossible = |&(id, &count): &(_, &u32)| {
            count == 0 || count > 1 && program.functions[id].body != Body::Clonable
        };
        if let Some((function, count)) = self.versions.iter().find(is_impossible) {
            return Err(format!(
                "function {} cannot have {count} versions",
                guid(function)
            ));
        }
        let check_row = |function: FunctionId, entries: usize| match self.versions[function] {
            count if count as usize == entries => Ok(()),
            count => Err(format!(
                "function {} has {count} versions and a row of {entries}",
                guid(function)
            )),
        };
        for (call, targets) in self.targets.nonempty() {
            let Call { caller, callee, .. } = program.calls[call];
            check_row(caller, targets.len())?;
            let available = callee.map_or(1, |callee| self.versions[callee]);
            if let Some(missing) = targets.iter().find(|&&target| target >= available) {
                return Err(format!(
                    "function {} calls a version {missing} that nobody defines",
                    guid(caller)
                ));
            }
        }
        self.cold
            .nonempty()
            .try_for_each(|(id, hints)| check_row(program.allocations[id].function, hints.len()))
    }
}
