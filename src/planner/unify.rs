//! Joins the versions of a recursive function that agree wherever both are decided. LLVM has no
//! such step.
//!
//! Planners make versions greedily, and in a cycle they must do so before they know all that is
//! needed. That leaves loops unrolled for no reason:
//!
//! ```text
//! main#1 ─► f.1 ─► f.2 ─► f.3 (cold)          main#1 ─► f.1 (cold), which calls f.1
//! main#2 ─► f (notcold), which calls f        main#2 ─► f (notcold), which calls f
//! ```
//!
//! The method is unification with union-find. Two versions can be joined if their hints agree and
//! the versions that their calls go to can be joined too. Joining `f.1` with `f.2` thus joins `f.2`
//! with `f.3`, and closes the loop. Joining `f` with `f.1` leads to `f` and `f.3`, whose hints
//! differ, so that whole attempt is undone.
//!
//! Every decided call still leads to the same hints afterwards.

use super::draft::{Decision, Draft};
use crate::arena::Lists;
use crate::plan::Version;
use crate::program::{CallGraph, VertexId};

/// Together these bound the sites that are compared. Attempts fail once the work is spent.
const BASE_WORK: usize = 2_000_000;
const WORK_PER_VERSION: usize = 4;

pub fn join_versions_in_cycles(graph: &CallGraph, draft: &mut Draft) {
    let candidates: Vec<VertexId> = (graph.vertices.ids())
        .filter(|&vertex| draft.versions[vertex] > 1 && graph.vertices[vertex].in_cycle)
        .collect();
    if candidates.is_empty() {
        return;
    }
    let is_reached = draft.reachable(graph);
    let mut unifier = Unifier {
        graph,
        sets: DisjointSets {
            parent: draft.version_table(|version| version),
        },
        draft,
        attempt: Attempt::default(),
        work_left: BASE_WORK + WORK_PER_VERSION * is_reached.items().len(),
    };
    for function in candidates {
        unifier.join_versions_of(function, &is_reached[function]);
    }

    let sets = unifier.sets;
    for (id, hop) in graph.hops.iter() {
        for target in draft.targets[id].decided_mut() {
            *target = sets.find(hop.callee, *target);
        }
    }
}

/// Union-find over each function's versions. Paths are not compressed, so that a union can be undone.
struct DisjointSets {
    parent: Lists<VertexId, Version>,
}

impl DisjointSets {
    fn find(&self, function: VertexId, mut version: Version) -> Version {
        let parent = &self.parent[function];
        while parent[version as usize] != version {
            version = parent[version as usize];
        }
        version
    }

    fn set_parent(&mut self, function: VertexId, version: Version, parent: Version) {
        self.parent[function][version as usize] = parent;
    }
}

/// One attempt to join two versions, with all that follows from it.
#[derive(Default)]
struct Attempt {
    /// Pairs of versions that are still to be joined.
    pending: Vec<(VertexId, Version, Version)>,
    /// The versions that were joined to another.
    joined: Vec<(VertexId, Version)>,
    /// The undecided sites that took the other version's decision.
    filled: Vec<(Decision, Version)>,
}

struct Unifier<'a> {
    graph: &'a CallGraph,
    draft: &'a mut Draft,
    sets: DisjointSets,
    attempt: Attempt,
    work_left: usize,
}

impl Unifier<'_> {
    /// Joins each version to the first earlier one that allows it.
    fn join_versions_of(&mut self, function: VertexId, is_reached: &[bool]) {
        let mut distinct: Vec<Version> = Vec::new();
        for version in 0..self.draft.versions[function] {
            if !is_reached[version as usize] || self.sets.find(function, version) != version {
                continue;
            }
            let was_joined = distinct
                .iter()
                .any(|&earlier| self.try_join(function, earlier, version));
            if !was_joined {
                distinct.push(version);
            }
        }
    }

    /// Changes nothing if it fails.
    fn try_join(&mut self, function: VertexId, a: Version, b: Version) -> bool {
        self.attempt.pending.clear();
        self.attempt.joined.clear();
        self.attempt.filled.clear();
        self.attempt.pending.push((function, a, b));
        while let Some((function, a, b)) = self.attempt.pending.pop() {
            if !self.join(function, a, b) {
                self.undo_attempt();
                return false;
            }
        }
        true
    }

    fn undo_attempt(&mut self) {
        for &(function, version) in &self.attempt.joined {
            self.sets.set_parent(function, version, version);
        }
        for &(decision, version) in &self.attempt.filled {
            self.draft[decision].unset(version);
        }
    }

    fn join(&mut self, function: VertexId, a: Version, b: Version) -> bool {
        let a = self.sets.find(function, a);
        let b = self.sets.find(function, b);
        if a == b {
            return true;
        }
        let hops = &self.graph.leaving[function];
        let allocations = self.graph.vertices[function].allocations;
        let work = 1 + hops.len() + allocations.len();
        if work > self.work_left {
            return false;
        }
        self.work_left -= work;

        // The lower number survives, so that an original stays one.
        let kept = a.min(b);
        let dropped = a.max(b);
        self.sets.set_parent(function, dropped, kept);
        self.attempt.joined.push((function, dropped));
        let hints = allocations.ids().map(Decision::Hint);
        let targets = hops.iter().copied().map(Decision::Target);
        hints
            .chain(targets)
            .all(|decision| self.join_site(decision, kept, dropped))
    }

    /// Fails if the two versions hint an allocation differently.
    fn join_site(&mut self, decision: Decision, kept: Version, dropped: Version) -> bool {
        let row = &mut self.draft[decision];
        let Some(in_dropped) = row.get(dropped) else {
            return true;
        };
        let Some(in_kept) = row.get(kept) else {
            row.set(kept, in_dropped);
            self.attempt.filled.push((decision, kept));
            return true;
        };
        if in_kept == in_dropped {
            return true;
        }
        match decision {
            Decision::Hint(_) => false,
            Decision::Target(hop) => {
                let callee = self.graph.hops[hop].callee;
                self.attempt.pending.push((callee, in_kept, in_dropped));
                true
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::draft::Row;
    use crate::planner::example::Example;
    use crate::program::AllocationId;

    #[test]
    fn an_unrolled_loop_is_closed() {
        let example = Example::new("main#1>f>f>f cold; main#2>f>f>f notcold");
        let graph = &example.chains.graph;
        let mut draft = Draft::new(graph);
        draft.versions[example.vertex("f")] = 4;
        draft.targets[example.hop("main#1")].set(0, 1);
        draft.targets[example.hop("f")] = Row::from_iter([Some(0), Some(2), Some(3), None]);
        draft.hints[AllocationId(0)] = Row::from_iter([Some(0), None, None, Some(1)]);

        join_versions_in_cycles(graph, &mut draft);
        assert_eq!(
            example.run(&draft.finish(&example.program, graph)),
            ["main#1>f.1>f.1>f.1 cold", "main#2>f>f>f notcold"]
        );
    }
}
