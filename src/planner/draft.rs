//! A plan in the making, and its last step (LLVM: `updateCall` and `updateAllocationCall`).
//!
//! A planner decides a site only in the versions that some context runs it in, and may abandon a
//! clone that it made. A plan must decide every site in every version, and should have no clone
//! that nothing calls. So [`Draft::finish`] drops the clones that no original leads to, numbers the
//! others anew, and gives an undecided site what it has in the original.
//!
//! ```text
//! draft                                     plan
//! main#1 calls f.2                          main#1 calls f.1
//!          f/0       f/1                             f/0       f/1
//! f        notcold   cold                   f        notcold   cold
//! f.1      cold      notcold
//! f.2      cold      undecided              f.1      cold      cold
//! ```
//!
//! Every decision that an original leads to has the same effect afterwards.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use crate::arena::{Arena, Lists};
use crate::plan::{Plan, Version};
use crate::profile::AllocType;
use crate::program::{AllocationId, CallGraph, HopId, Program, VertexId};

/// A site, by what must be decided for it.
#[derive(Clone, Copy)]
pub enum Decision {
    Target(HopId),
    Hint(AllocationId),
}

/// What one site does in each version of its function: the version that it calls, or for an
/// allocation 1 if it is cold and 0 if not.
#[derive(Clone, Default)]
pub struct Row(SmallVec<[u32; 4]>);

impl Row {
    const UNDECIDED: u32 = u32::MAX;

    #[inline]
    pub fn get(&self, version: Version) -> Option<u32> {
        let value = *self.0.get(version as usize)?;
        (value != Self::UNDECIDED).then_some(value)
    }

    #[inline]
    pub fn set(&mut self, version: Version, value: u32) {
        if self.0.len() <= version as usize {
            self.0.resize(version as usize + 1, Self::UNDECIDED);
        }
        self.0[version as usize] = value;
    }

    pub fn unset(&mut self, version: Version) {
        self.set(version, Self::UNDECIDED);
    }

    pub fn decided_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.0.iter_mut().filter(|value| **value != Self::UNDECIDED)
    }

    /// Its values in these versions, with the gaps filled. A plan leaves out a row of zeros.
    fn completed(&self, versions: &[Version]) -> impl Iterator<Item = u32> {
        let in_original = self.get(0).unwrap_or(0);
        let values = versions
            .iter()
            .map(move |&version| self.get(version).unwrap_or(in_original));
        let is_all_zero = values.clone().all(|value| value == 0);
        values.take(if is_all_zero { 0 } else { versions.len() })
    }
}

impl FromIterator<Option<u32>> for Row {
    fn from_iter<I: IntoIterator<Item = Option<u32>>>(values: I) -> Self {
        let values = values.into_iter();
        Self(
            values
                .map(|value| value.unwrap_or(Self::UNDECIDED))
                .collect(),
        )
    }
}

pub struct Draft {
    /// The original included.
    pub versions: Arena<VertexId, u32>,
    pub targets: Arena<HopId, Row>,
    pub hints: Arena<AllocationId, Row>,
}

impl Draft {
    /// Without clones or decisions.
    pub fn new(graph: &CallGraph) -> Self {
        Self {
            versions: Arena::filled(1, graph.vertices.len()),
            targets: graph.hops.ids().map(|_| Row::default()).collect(),
            hints: graph.allocating.ids().map(|_| Row::default()).collect(),
        }
    }

    /// A side table with a value for every version of every function.
    pub fn version_table<T>(&self, value: impl Fn(Version) -> T) -> Lists<VertexId, T> {
        let mut table = Lists::default();
        for &count in self.versions.rows() {
            table.push((0..count).map(&value));
        }
        table
    }

    /// Marks the originals, and the clones that they lead to.
    pub fn reachable(&self, graph: &CallGraph) -> Lists<VertexId, bool> {
        let mut is_reached = self.version_table(|version| version == 0);
        // Every original runs, so all their calls are followed, in the order in which they are stored.
        let mut pending = Vec::new();
        for (hop, row) in self.targets.iter() {
            if row.get(0).unwrap_or(0) == 0 {
                continue;
            }
            pending.push((hop, 0));
            while let Some((hop, version)) = pending.pop() {
                let callee = graph.hops[hop].callee;
                let target = self.targets[hop].get(version).unwrap_or(0);
                if target != 0 && !is_reached[callee][target as usize] {
                    is_reached[callee][target as usize] = true;
                    pending.extend(graph.leaving[callee].iter().map(|&next| (next, target)));
                }
            }
        }
        is_reached
    }

    pub fn finish(&self, program: &Program, graph: &CallGraph) -> Plan {
        let mut kept = Lists::<VertexId, Version>::default();
        let mut new_number = self.version_table(|_| 0);
        let mut versions = Arena::filled(1, program.functions.len());
        for (vertex, is_reached) in self.reachable(graph).iter() {
            let all = 0..self.versions[vertex];
            kept.push(all.filter(|&version| is_reached[version as usize]));
            for (new, &old) in kept[vertex].iter().enumerate() {
                new_number[vertex][old as usize] = new as Version;
            }
            versions[graph.vertices[vertex].function] = kept[vertex].len() as u32;
        }

        let find_targets = || {
            let mut targets = Vec::new();
            for (id, hop) in graph.hops.iter() {
                for target in self.targets[id].completed(&kept[hop.caller]) {
                    targets.push((hop.call, new_number[hop.callee][target as usize]));
                }
            }
            Lists::grouped(program.calls.len(), targets.iter().copied())
        };
        let find_hints = || {
            let mut all = Lists::default();
            for (allocation, row) in self.hints.iter() {
                let hints = row.completed(&kept[graph.allocating[allocation]]);
                all.push(hints.map(|hint| AllocType::cold_if(hint == 1)));
            }
            all
        };
        let (targets, hints) = rayon::join(find_targets, find_hints);
        Plan {
            versions,
            targets,
            hints,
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;

    #[test]
    fn uncalled_clones_go_and_undecided_sites_follow_the_original() {
        let example = Example::new("main#1>f/0 cold; main#1>f/1 cold");
        let graph = &example.chains.graph;
        let mut draft = Draft::new(graph);
        draft.versions[example.vertex("f")] = 3;
        draft.targets[example.hop("main#1")].set(0, 2);
        draft.hints[AllocationId(0)] = Row::from_iter([Some(0), Some(1), Some(1)]);
        draft.hints[AllocationId(1)] = Row::from_iter([Some(1), Some(0), None]);

        let plan = draft.finish(&example.program, graph);
        assert_eq!(plan.function_clones(), 1);
        assert_eq!(
            example.run(&plan),
            ["main#1>f/0.1 cold", "main#1>f/1.1 cold"]
        );
    }
}
