//! For every version of every function: the version that each call goes to, and each allocation's hint.

mod carry;
pub mod document;
pub mod growth;
mod validate;

use crate::arena::{Arena, Lists};
use crate::profile::AllocType;
use crate::program::{AllocationId, CallId, FunctionId, Program};

/// A copy of a function; 0 is the original.
pub type Version = u32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The original included.
    pub versions: Arena<FunctionId, u32>,
    /// One for each version of the caller; none if all go to version 0.
    pub targets: Lists<CallId, Version>,
    /// One for each version of the function; none if all are notcold.
    pub hints: Lists<AllocationId, AllocType>,
}

impl Plan {
    #[inline]
    pub fn target(&self, call: CallId, caller: Version) -> Version {
        self.targets[call]
            .get(caller as usize)
            .copied()
            .unwrap_or(0)
    }

    #[inline]
    pub fn hint(&self, allocation: AllocationId, version: Version) -> AllocType {
        self.hints[allocation]
            .get(version as usize)
            .copied()
            .unwrap_or(AllocType::Notcold)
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

    /// Whether a function has clones, a redirected call or a cold hint.
    #[inline]
    pub fn changes(&self, program: &Program, id: FunctionId) -> bool {
        let function = &program.functions[id];
        self.versions[id] > 1
            || !self.targets.items_of(function.calls).is_empty()
            || !self.hints.items_of(function.allocations).is_empty()
    }
}
