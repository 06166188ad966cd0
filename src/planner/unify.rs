//! Joins versions that agree wherever both are decided.
//!
//! Planners make versions greedily, and inside a cycle they must do so before they know all that is
//! needed. Joining two versions joins their targets too, so one attempt can close a whole unrolled loop.
//! Every decided entry still leads to the same hints afterwards.

use super::draft::{self, Decision, Draft, Slots, UNDECIDED};
use crate::plan::Version;
use crate::program::{CallGraph, VertexId};

/// Entries compared, beyond those of a few passes over the draft.
const SPARE_WORK: usize = 2_000_000;

struct Unifier<'a> {
    graph: &'a CallGraph,
    draft: &'a mut Draft,
    slots: Slots,
    /// The version that each one was joined to; its own number if none.
    joined_to: Vec<Version>,
    /// What the current attempt has changed.
    joins: Vec<(VertexId, Version)>,
    filled: Vec<(Decision, Version)>,
    pending: Vec<(VertexId, Version, Version)>,
    work_left: usize,
}

pub fn join_versions_in_cycles(graph: &CallGraph, draft: &mut Draft) {
    let is_candidate =
        |&vertex: &VertexId| draft.versions[vertex] > 1 && graph.vertices[vertex].in_cycle;
    let candidates: Vec<_> = graph.vertices.ids().filter(is_candidate).collect();
    if candidates.is_empty() {
        return;
    }
    let slots = Slots::new(&draft.versions);
    let reached = draft.reachable(graph, &slots);
    let joined_to = draft
        .versions
        .rows()
        .iter()
        .flat_map(|&count| 0..count)
        .collect();
    let work_left = SPARE_WORK + 4 * slots.count;
    let (joins, filled, pending) = Default::default();
    let mut unifier = Unifier {
        graph,
        draft,
        slots,
        joined_to,
        joins,
        filled,
        pending,
        work_left,
    };

    let mut distinct: Vec<Version> = Vec::new();
    for function in candidates {
        distinct.clear();
        for version in 0..unifier.draft.versions[function] {
            if reached[unifier.slots.of(function, version)]
                && unifier.find(function, version) == version
                && !distinct
                    .iter()
                    .any(|&earlier| unifier.try_join(function, earlier, version))
            {
                distinct.push(version);
            }
        }
    }
    let mut targets = std::mem::take(&mut unifier.draft.targets);
    for (hop, row) in graph.hops.rows().iter().zip(targets.rows_mut()) {
        row.iter_mut()
            .filter(|target| **target != UNDECIDED)
            .for_each(|own| *own = unifier.find(hop.callee, *own));
    }
    draft.targets = targets;
}

impl Unifier<'_> {
    fn find(&self, function: VertexId, mut version: Version) -> Version {
        while self.joined_to[self.slots.of(function, version)] != version {
            version = self.joined_to[self.slots.of(function, version)];
        }
        version
    }

    fn try_join(&mut self, function: VertexId, a: Version, b: Version) -> bool {
        self.joins.clear();
        self.filled.clear();
        self.pending.clear();
        self.pending.push((function, a, b));
        while let Some((function, a, b)) = self.pending.pop() {
            if !self.join(function, a, b) {
                for &(function, version) in &self.joins {
                    self.joined_to[self.slots.of(function, version)] = version;
                }
                while let Some((decision, version)) = self.filled.pop() {
                    draft::decide(&mut self.draft[decision], version, UNDECIDED);
                }
                return false;
            }
        }
        true
    }

    /// The lower number survives, so that an original stays one.
    fn join(&mut self, function: VertexId, a: Version, b: Version) -> bool {
        let (a, b) = (self.find(function, a), self.find(function, b));
        let (kept, dropped) = (a.min(b), a.max(b));
        if kept == dropped {
            return true;
        }
        let (hops, allocations) = (
            &self.graph.leaving[function],
            self.graph.vertices[function].allocations,
        );
        let Some(work_left) = self
            .work_left
            .checked_sub(1 + hops.len() + allocations.len())
        else {
            return false;
        };
        self.work_left = work_left;
        self.joined_to[self.slots.of(function, dropped)] = kept;
        self.joins.push((function, dropped));
        allocations
            .ids()
            .all(|allocation| self.join_entries(Decision::Hint(allocation), kept, dropped))
            && hops
                .iter()
                .all(|&hop| self.join_entries(Decision::Target(hop), kept, dropped))
    }

    fn join_entries(&mut self, decision: Decision, kept: Version, dropped: Version) -> bool {
        let row = &mut self.draft[decision];
        match (
            draft::entry(row, kept),
            draft::entry(row, dropped),
            decision,
        ) {
            (ours, theirs, _) if theirs == UNDECIDED || ours == theirs => {}
            (UNDECIDED, theirs, _) => {
                draft::decide(row, kept, theirs);
                self.filled.push((decision, kept));
            }
            (_, _, Decision::Hint(_)) => return false,
            (ours, theirs, Decision::Target(hop)) => {
                self.pending
                    .push((self.graph.hops[hop].callee, ours, theirs))
            }
        }
        true
    }
}
