//! A plan in the making, with entries that no context has decided.

use smallvec::SmallVec;

use crate::arena::{Arena, Id, Lists};
use crate::plan::{Plan, Version};
use crate::program::cycles::Cycles;
use crate::program::{AllocationId, CallId, FunctionId, Program};

pub const UNDECIDED: u32 = u32::MAX;

/// One entry for each version: a target, or for an allocation 1 if cold. Missing entries are undecided.
pub type Row = SmallVec<[u32; 4]>;

pub struct Draft {
    pub versions: Arena<FunctionId, u32>,
    pub targets: Arena<CallId, Row>,
    pub hints: Arena<AllocationId, Row>,
}

pub fn entry(row: &Row, version: Version) -> u32 {
    row.get(version as usize).copied().unwrap_or(UNDECIDED)
}

pub fn decide(row: &mut Row, version: Version, value: u32) {
    if row.len() <= version as usize {
        row.resize(version as usize + 1, UNDECIDED);
    }
    row[version as usize] = value;
}

/// Numbers the versions of all functions in one range.
pub struct Slots {
    first: Arena<FunctionId, u32>,
    pub count: usize,
}

impl Slots {
    pub fn new(versions: &Arena<FunctionId, u32>) -> Self {
        let mut count = 0;
        let first = versions.rows().iter().map(|&own| (count, count += own).0).collect();
        Self { first, count: count as usize }
    }

    pub fn of(&self, function: FunctionId, version: Version) -> usize {
        (self.first[function] + version) as usize
    }
}

impl Draft {
    pub fn new(program: &Program) -> Self {
        Self {
            versions: Arena::filled(1, program.functions.len()),
            targets: program.calls.ids().map(|_| Row::new()).collect(),
            hints: program.allocations.ids().map(|_| Row::new()).collect(),
        }
    }

    /// Marks the originals, and the clones that they lead to.
    pub fn reachable(&self, program: &Program, cycles: &Cycles, slots: &Slots) -> Vec<bool> {
        let mut reached = vec![false; slots.count];
        program.functions.ids().for_each(|function| reached[slots.of(function, 0)] = true);
        // Taken callers first, only a function in a cycle comes up twice.
        let mut pending: Vec<FunctionId> = cycles.callers_first.iter().rev().copied().collect();
        let mut is_pending = Arena::filled(true, program.functions.len());
        while let Some(function) = pending.pop() {
            is_pending[function] = false;
            for call in program.functions[function].calls.ids().filter(|&call| !self.targets[call].is_empty()) {
                let Some(callee) = program.calls[call].callee else { continue };
                let (from, to, mut grew) = (slots.of(function, 0), slots.of(callee, 0), false);
                for (version, &target) in self.targets[call].iter().enumerate() {
                    if target != UNDECIDED && reached[from + version] {
                        grew |= !std::mem::replace(&mut reached[to + target as usize], true);
                    }
                }
                if grew && !std::mem::replace(&mut is_pending[callee], true) {
                    pending.push(callee);
                }
            }
        }
        reached
    }

    /// Drops the clones that nothing calls. An undecided entry keeps what the original has.
    pub fn finish(&self, program: &Program, cycles: &Cycles) -> Plan {
        let slots = Slots::new(&self.versions);
        let reached = self.reachable(program, cycles, &slots);
        let mut renumbered = vec![0; slots.count];
        let mut kept = Lists::<FunctionId, Version>::default();
        for (function, &count) in self.versions.iter() {
            kept.push((0..count).filter(|&version| reached[slots.of(function, version)]));
            for (new, &old) in kept[function].iter().enumerate() {
                renumbered[slots.of(function, old)] = new as Version;
            }
        }
        let mut plan = Plan { versions: kept.iter().map(|(_, own)| own.len() as u32).collect(), ..Plan::default() };
        let mut settled = Vec::new();
        let settle = |row: &Row, function: &dyn Fn() -> FunctionId, settled: &mut Vec<u32>| {
            settled.clear();
            if !row.is_empty() {
                let decided = |version| Some(entry(row, version)).filter(|&value| value != UNDECIDED);
                settled.extend(kept[function()].iter().map(|&version| decided(version).or(decided(0)).unwrap_or(0)));
                if settled.iter().all(|&value| value == 0) {
                    settled.clear();
                }
            }
        };
        for (id, row) in self.targets.iter() {
            let call = &program.calls[id];
            settle(row, &|| call.caller, &mut settled);
            let callee = call.callee.unwrap_or(FunctionId::new(0));
            plan.targets.push(settled.iter().map(|&target| renumbered[slots.of(callee, target)]));
        }
        for (id, row) in self.hints.iter() {
            settle(row, &|| program.allocations[id].function, &mut settled);
            plan.cold.push(settled.iter().map(|&hint| hint == 1));
        }
        plan
    }
}
