//! Remembers which instructions a program's calls and allocations are, and so turns a plan into edits.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::arena::Arena;
use crate::native::edits::{Change, Edits, FunctionEdits, Guard, SiteEdit};
use crate::plan::{Plan, Version};
use crate::profile::{AllocType, AllocationFunction};
use crate::program::{AllocationId, CallId, FunctionId};

/// Where a program lies in its target.
#[derive(Debug, Default)]
pub struct Instructions {
    pub(super) addresses: Arena<FunctionId, u64>,
    pub(super) calls: Arena<CallId, CallInstructions>,
    pub(super) allocations: Arena<AllocationId, AllocationInstructions>,
    /// The allocations that only cold contexts reach. They are not in the program.
    pub(super) always_cold: Vec<AllocationInstructions>,
}

#[derive(Debug, Default)]
pub(super) struct CallInstructions {
    pub caller: u64,
    /// `None` if no plan can redirect it.
    pub callee: Option<u64>,
    /// The offsets of the instructions that name the callee.
    pub direct: Vec<u32>,
    /// The offsets to which the callee returns when it was entered through a pointer.
    pub guarded: Vec<u32>,
    /// How many blocks were allocated through it, as a measure of how often it runs.
    pub allocations: u64,
}

#[derive(Debug)]
pub(super) struct AllocationInstructions {
    pub function: u64,
    pub allocator: &'static AllocationFunction,
    pub offsets: Vec<u32>,
}

impl Instructions {
    pub fn address(&self, function: FunctionId) -> u64 {
        self.addresses[function]
    }

    pub fn edits(&self, plan: &Plan) -> Edits {
        let mut functions = Functions::default();
        for (function, &versions) in plan.versions.iter().filter(|&(_, &count)| count > 1) {
            functions.at(self.addresses[function]).versions = versions;
        }
        for allocation in &self.always_cold {
            let versions = functions.at(allocation.function).versions;
            functions.hint(allocation, &vec![AllocType::Cold; versions as usize]);
        }
        for (allocation, hints) in plan.hints.nonempty() {
            if hints.contains(&AllocType::Cold) {
                functions.hint(&self.allocations[allocation], hints);
            }
        }
        let mut guards = Vec::new();
        for (call, targets) in plan.targets.nonempty() {
            let call = &self.calls[call];
            if let Some(callee) = call.callee
                && targets.iter().any(|&target| target != 0)
            {
                functions.redirect(call, callee, targets);
                let weighed = guards_for(call, callee, targets).into_iter();
                guards.extend(weighed.map(|guard| (call.allocations, guard)));
            }
        }
        // The guard that passes most often comes first.
        guards.sort_by_key(|(allocations, guard)| (guard.callee, Reverse(*allocations)));
        Edits {
            functions: functions.finish(),
            guards: guards.into_iter().map(|(_, guard)| guard).collect(),
        }
    }
}

fn guards_for(call: &CallInstructions, callee: u64, targets: &[Version]) -> Vec<Guard> {
    let mut guards = Vec::new();
    for (caller_version, &target) in targets.iter().enumerate() {
        if target != 0 {
            guards.extend(call.guarded.iter().map(|&return_offset| Guard {
                callee,
                target,
                caller: call.caller,
                caller_version: caller_version as Version,
                return_offset,
            }));
        }
    }
    guards
}

#[derive(Default)]
struct Functions(BTreeMap<u64, FunctionEdits>);

impl Functions {
    fn at(&mut self, address: u64) -> &mut FunctionEdits {
        self.0.entry(address).or_insert(FunctionEdits {
            address,
            versions: 1,
            sites: Vec::new(),
        })
    }

    fn hint(&mut self, allocation: &AllocationInstructions, hints: &[AllocType]) {
        for &offset in &allocation.offsets {
            let change = Change::Hint {
                function: allocation.allocator,
                cold: hints.iter().map(|hint| hint.is_cold()).collect(),
            };
            let sites = &mut self.at(allocation.function).sites;
            sites.push(SiteEdit { offset, change });
        }
    }

    fn redirect(&mut self, call: &CallInstructions, callee: u64, targets: &[Version]) {
        for &offset in &call.direct {
            let change = Change::Redirect {
                callee,
                targets: targets.to_vec(),
            };
            self.at(call.caller).sites.push(SiteEdit { offset, change });
        }
    }

    fn finish(self) -> Vec<FunctionEdits> {
        let mut functions: Vec<_> = self.0.into_values().collect();
        for function in &mut functions {
            function.sites.sort_by_key(|site| site.offset);
        }
        functions
    }
}
