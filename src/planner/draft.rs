//! A plan in the making, with entries that no context has decided.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use crate::arena::{Arena, Lists};
use crate::plan::{Plan, Version};
use crate::program::{AllocationId, CallGraph, HopId, Program, VertexId};

pub const UNDECIDED: u32 = u32::MAX;

/// One entry for each version: a target, or for an allocation 1 if cold. Missing entries are undecided.
pub type Row = SmallVec<[u32; 4]>;

/// What a row is for.
#[derive(Clone, Copy)]
pub enum Decision {
    Target(HopId),
    Hint(AllocationId),
}

pub struct Draft {
    pub versions: Arena<VertexId, u32>,
    pub targets: Arena<HopId, Row>,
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
    first: Arena<VertexId, u32>,
    pub count: usize,
}

impl Slots {
    pub fn new(versions: &Arena<VertexId, u32>) -> Self {
        let mut count = 0;
        let first = versions
            .rows()
            .iter()
            .map(|&own| (count, count += own).0)
            .collect();
        Self {
            first,
            count: count as usize,
        }
    }

    pub fn of(&self, vertex: VertexId, version: Version) -> usize {
        (self.first[vertex] + version) as usize
    }
}

impl Draft {
    pub fn new(graph: &CallGraph) -> Self {
        Self {
            versions: Arena::filled(1, graph.vertices.len()),
            targets: graph.hops.ids().map(|_| Row::new()).collect(),
            hints: graph.allocating.ids().map(|_| Row::new()).collect(),
        }
    }

    /// Marks the originals, and the clones that they lead to.
    pub fn reachable(&self, graph: &CallGraph, slots: &Slots) -> Vec<bool> {
        let mut reached = vec![false; slots.count];
        graph
            .vertices
            .ids()
            .for_each(|vertex| reached[slots.of(vertex, 0)] = true);
        let mut follow = |hop: HopId| {
            let (from, to) = (
                slots.of(graph.hops[hop].caller, 0),
                slots.of(graph.hops[hop].callee, 0),
            );
            let mut grew = false;
            for (version, &target) in self.targets[hop].iter().enumerate() {
                if target != UNDECIDED && reached[from + version] {
                    grew |= !std::mem::replace(&mut reached[to + target as usize], true);
                }
            }
            grew
        };
        let (mut pending, mut is_pending) = (Vec::new(), Arena::filled(true, graph.vertices.len()));
        let mut entries = graph.hops.iter().peekable();
        for component in graph.components() {
            while let Some((hop, _)) = entries.next_if(|(_, hop)| hop.callee < component.end) {
                follow(hop);
            }
            pending.extend(
                component
                    .ids()
                    .rev()
                    .filter(|&vertex| graph.vertices[vertex].in_cycle),
            );
            while let Some(vertex) = pending.pop() {
                is_pending[vertex] = false;
                for &hop in graph.leaving[vertex]
                    .iter()
                    .filter(|&&hop| graph.recursive[hop])
                {
                    let callee = graph.hops[hop].callee;
                    if follow(hop) && !std::mem::replace(&mut is_pending[callee], true) {
                        pending.push(callee);
                    }
                }
            }
        }
        reached
    }

    /// Drops the clones that nothing calls. An undecided entry keeps what the original has.
    pub fn finish(&self, program: &Program, graph: &CallGraph) -> Plan {
        let slots = Slots::new(&self.versions);
        let reached = self.reachable(graph, &slots);
        let mut renumbered = vec![0; slots.count];
        let mut kept = Lists::<VertexId, Version>::default();
        let mut versions = Arena::filled(1, program.functions.len());
        for (vertex, &count) in self.versions.iter() {
            kept.push((0..count).filter(|&version| reached[slots.of(vertex, version)]));
            for (new, &old) in kept[vertex].iter().enumerate() {
                renumbered[slots.of(vertex, old)] = new as Version;
            }
            versions[graph.vertices[vertex].function] = kept[vertex].len() as u32;
        }
        let settle = |row: &Row, vertex: VertexId, settled: &mut Vec<u32>| {
            settled.clear();
            let decided = |version| Some(entry(row, version)).filter(|&value| value != UNDECIDED);
            settled.extend(
                kept[vertex]
                    .iter()
                    .map(|&version| decided(version).or(decided(0)).unwrap_or(0)),
            );
            if settled.iter().all(|&value| value == 0) {
                settled.clear();
            }
        };
        let (mut settled, mut targets, mut cold) = (Vec::new(), Vec::new(), Lists::default());
        for (hop, row) in graph
            .hops
            .rows()
            .iter()
            .zip(self.targets.rows())
            .filter(|(_, row)| !row.is_empty())
        {
            settle(row, hop.caller, &mut settled);
            targets.extend(
                settled
                    .iter()
                    .map(|&target| (hop.call, renumbered[slots.of(hop.callee, target)])),
            );
        }
        for (id, row) in self.hints.iter() {
            settle(row, graph.allocating[id], &mut settled);
            cold.push(settled.iter().map(|&hint| hint == 1));
        }
        Plan {
            versions,
            targets: Lists::grouped(program.calls.len(), targets.iter().copied()),
            cold,
        }
    }
}

impl Index<Decision> for Draft {
    type Output = Row;

    fn index(&self, decision: Decision) -> &Row {
        match decision {
            Decision::Target(hop) => &self.targets[hop],
            Decision::Hint(allocation) => &self.hints[allocation],
        }
    }
}

impl IndexMut<Decision> for Draft {
    fn index_mut(&mut self, decision: Decision) -> &mut Row {
        match decision {
            Decision::Target(hop) => &mut self.targets[hop],
            Decision::Hint(allocation) => &mut self.hints[allocation],
        }
    }
}
