//! Joins versions that agree wherever both are decided.
//!
//! Planners make versions greedily, and inside a cycle they must do so before they know all that is
//! needed. Joining two versions joins their targets too, so one attempt can close a whole unrolled loop.
//! Every decided entry still leads to the same hints afterwards.

use super::draft::{self, Draft, Row, Slots, UNDECIDED};
use crate::arena::Lists;
use crate::plan::Version;
use crate::program::cycles::Cycles;
use crate::program::{AllocationId, CallId, FunctionId, Program};

/// Entries compared, beyond those of a few passes over the draft.
const SPARE_WORK: usize = 2_000_000;

#[derive(Clone, Copy)]
enum Site {
    Call(CallId),
    Allocation(AllocationId),
}

struct Unifier<'a> {
    program: &'a Program,
    draft: &'a mut Draft,
    slots: Slots,
    decided_calls: Lists<FunctionId, CallId>,
    /// The version that each one was joined to; its own number if none.
    joined_to: Vec<Version>,
    /// What the current attempt has changed.
    joins: Vec<(FunctionId, Version)>,
    filled: Vec<(Site, Version)>,
    pending: Vec<(FunctionId, Version, Version)>,
    work_left: usize,
}

pub fn join_versions_in_cycles(program: &Program, cycles: &Cycles, draft: &mut Draft) {
    let is_candidate = |&function: &FunctionId| {
        draft.versions[function] > 1 && program.functions[function].calls.ids().any(|call| cycles.recursive[call])
    };
    let candidates: Vec<_> = cycles.callers_first.iter().copied().filter(is_candidate).collect();
    if candidates.is_empty() {
        return;
    }
    let slots = Slots::new(&draft.versions);
    let decided = draft.targets.iter().filter(|(_, row)| !row.is_empty());
    let decided = decided.map(|(call, _)| (program.calls[call].caller, call));
    let (reached, decided_calls) =
        rayon::join(|| draft.reachable(program, cycles, &slots), || Lists::grouped(program.functions.len(), decided));
    let joined_to = draft.versions.rows().iter().flat_map(|&count| 0..count).collect();
    let work_left = SPARE_WORK + 4 * slots.count;
    let (joins, filled, pending) = Default::default();
    let mut unifier = Unifier { program, draft, slots, decided_calls, joined_to, joins, filled, pending, work_left };

    for function in candidates {
        let mut distinct: Vec<Version> = Vec::new();
        for version in 0..unifier.draft.versions[function] {
            if reached[unifier.slots.of(function, version)]
                && unifier.find(function, version) == version
                && !distinct.iter().any(|&earlier| unifier.try_join(function, earlier, version))
            {
                distinct.push(version);
            }
        }
    }
    for index in 0..unifier.decided_calls.items().len() {
        let call = unifier.decided_calls.items()[index];
        let mut row = std::mem::take(&mut unifier.draft.targets[call]);
        for (target, callee) in
            row.iter_mut().filter(|target| **target != UNDECIDED).zip(program.calls[call].callee.iter().cycle())
        {
            *target = unifier.find(*callee, *target);
        }
        unifier.draft.targets[call] = row;
    }
}

impl Unifier<'_> {
    fn find(&self, function: FunctionId, mut version: Version) -> Version {
        while self.joined_to[self.slots.of(function, version)] != version {
            version = self.joined_to[self.slots.of(function, version)];
        }
        version
    }

    fn row(&mut self, site: Site) -> &mut Row {
        match site {
            Site::Call(call) => &mut self.draft.targets[call],
            Site::Allocation(allocation) => &mut self.draft.hints[allocation],
        }
    }

    fn try_join(&mut self, function: FunctionId, a: Version, b: Version) -> bool {
        self.joins.clear();
        self.filled.clear();
        self.pending.clear();
        self.pending.push((function, a, b));
        while let Some((function, a, b)) = self.pending.pop() {
            if !self.join(function, a, b) {
                for &(function, version) in &self.joins {
                    self.joined_to[self.slots.of(function, version)] = version;
                }
                while let Some((site, version)) = self.filled.pop() {
                    draft::decide(self.row(site), version, UNDECIDED);
                }
                return false;
            }
        }
        true
    }

    /// The lower number survives, so that an original stays one.
    fn join(&mut self, function: FunctionId, a: Version, b: Version) -> bool {
        let (a, b) = (self.find(function, a), self.find(function, b));
        let (kept, dropped) = (a.min(b), a.max(b));
        if kept == dropped {
            return true;
        }
        let (calls, allocations) = (self.decided_calls.span(function), self.program.functions[function].allocations);
        let Some(work_left) = self.work_left.checked_sub(1 + calls.len() + allocations.len()) else { return false };
        self.work_left = work_left;
        self.joined_to[self.slots.of(function, dropped)] = kept;
        self.joins.push((function, dropped));
        allocations.ids().all(|allocation| self.join_entries(Site::Allocation(allocation), kept, dropped))
            && calls.into_iter().all(|at| self.join_entries(Site::Call(self.decided_calls.items()[at]), kept, dropped))
    }

    fn join_entries(&mut self, site: Site, kept: Version, dropped: Version) -> bool {
        let row = self.row(site);
        match (draft::entry(row, kept), draft::entry(row, dropped), site) {
            (ours, theirs, _) if theirs == UNDECIDED || ours == theirs => {}
            (UNDECIDED, theirs, _) => {
                draft::decide(row, kept, theirs);
                self.filled.push((site, kept));
            }
            (_, _, Site::Allocation(_)) => return false,
            (ours, theirs, Site::Call(call)) => {
                self.pending.extend(self.program.calls[call].callee.map(|callee| (callee, ours, theirs)));
            }
        }
        true
    }
}
