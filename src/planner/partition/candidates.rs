//! The groups that a [search](super::greedy) has yet to take, ranked by what they are worth.
//!
//! A group is expected to cost the clones and guards that the plan so far lacks for it. Groups that
//! lack the same are one candidate, so that many light ones can together be worth a large function.
//! In clones:
//!
//! ```text
//! group             bytes    lacks    worth    once x has a clone, lacks    worth
//! main#1 > x        60       x        60
//! main#2 > w > x    50       w, x     25       w                            50
//! main#4 > y        20       y        40       y                            40
//! main#5 > y        20       y        (one candidate with the group above)
//! ```

use std::cmp::Reverse;

use super::cost::{Addition, Cost, Unit};
use super::groups::{GroupId, Groups};
use super::index::Index;
use crate::plan::Plan;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// The most bytes for their cost first.
    Cheapest,
    /// The most bytes first.
    Heaviest,
    /// Likewise, but every group stands alone, so that no light one comes along with a heavy one.
    HeaviestGroup,
}

#[derive(Clone)]
pub struct Candidate {
    pub groups: Vec<GroupId>,
    pub bytes: u64,
    /// Of the other candidates that lack the same. They may follow it for free.
    bytes_alike: u64,
    /// What it is expected to add to the plan so far, sorted.
    pub lacking: Vec<Addition>,
    pub history: History,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum History {
    Untried,
    /// It cost more than was expected, so it is not joined with its like again.
    Dearer,
    /// It may be what broke a limit, so it is tried alone.
    Suspect,
}

impl Candidate {
    /// Those alike count half, since they are apart only because they were dearer together.
    pub fn expected_bytes(&self) -> u64 {
        self.bytes.saturating_add(self.bytes_alike / 2)
    }

    fn absorb(&mut self, other: &mut Self) {
        self.groups.append(&mut other.groups);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

#[derive(Clone)]
pub struct Candidates<'a> {
    index: &'a Index<'a>,
    groups: &'a Groups,
    pub unit: Unit,
    pub order: Order,
    /// The best is last, once they are ranked.
    pub list: Vec<Candidate>,
}

impl<'a> Candidates<'a> {
    pub fn new(index: &'a Index<'a>, groups: &'a Groups, unit: Unit, order: Order) -> Self {
        Self {
            index,
            groups,
            unit,
            order,
            list: Vec::new(),
        }
    }

    /// Adds one candidate of these groups, which lacks their first clones and guards.
    pub fn add(&mut self, members: &[GroupId], history: History, plan: &Plan) {
        let mut lacking = Vec::new();
        for &group in members {
            let additions = self.groups.least_additions(self.index, group).iter();
            lacking.extend(additions.filter(|addition| !addition.is_in(plan)));
        }
        lacking.sort_unstable();
        lacking.dedup();
        self.list.push(Candidate {
            groups: members.to_vec(),
            bytes: self.groups.bytes_of(members),
            bytes_alike: 0,
            lacking,
            history,
        });
    }

    /// Adds a candidate's heaviest groups, with about half of its bytes, and the others apart.
    /// A single group is dropped.
    pub fn add_halves(&mut self, candidate: &Candidate, history: History, plan: &Plan) {
        let mut members = candidate.groups.clone();
        if members.len() == 1 {
            return;
        }
        members.sort_unstable();
        let mut heavy = 1;
        let mut heavy_bytes = self.groups.bytes[members[0]];
        while heavy < members.len() / 2 && heavy_bytes < candidate.bytes / 2 {
            heavy_bytes = heavy_bytes.saturating_add(self.groups.bytes[members[heavy]]);
            heavy += 1;
        }
        let history = history.max(candidate.history);
        self.add(&members[..heavy], history, plan);
        self.add(&members[heavy..], history, plan);
    }

    /// Strikes out what a plan has, and joins the candidates that then lack the same.
    pub fn update(&mut self, plan: &Plan) {
        for candidate in &mut self.list {
            candidate.lacking.retain(|addition| !addition.is_in(plan));
        }
        if self.order == Order::HeaviestGroup {
            return;
        }
        (self.list).sort_by(|a, b| (a.history, &a.lacking).cmp(&(b.history, &b.lacking)));
        self.list.dedup_by(|next, kept| {
            let is_alike = next.history == History::Untried && next.lacking == kept.lacking;
            if is_alike {
                kept.absorb(next);
            }
            is_alike
        });
    }

    pub fn bytes(&self) -> u64 {
        let bytes = self.list.iter().map(|candidate| candidate.bytes);
        bytes.fold(0, u64::saturating_add)
    }

    pub fn cost(&self, additions: &[Addition]) -> Cost {
        Cost::of_additions(self.index.program, additions)
    }

    pub fn worth(&self, candidate: &Candidate) -> f64 {
        if self.order != Order::Cheapest {
            return candidate.bytes as f64;
        }
        // Nothing counts as free, so that what lacks nothing is still ranked by its bytes.
        let least_cost = match self.unit {
            Unit::Clones => 0.1,
            Unit::Bytes => 32.0,
            Unit::Guards => 0.0001,
        };
        let cost = self.cost(&candidate.lacking).get(self.unit) as f64;
        candidate.expected_bytes() as f64 / (least_cost + cost)
    }

    /// The best candidate, joined with the next best while they have no more bytes than `grain`.
    pub fn pop_best(&mut self, grain: u64) -> Option<Candidate> {
        self.rank();
        let mut best = self.list.pop()?;
        while let Some(next) = self.list.last_mut()
            && best.bytes.saturating_add(next.bytes) <= grain
            && best.history.max(next.history) != History::Suspect
        {
            best.absorb(next);
            best.lacking.append(&mut next.lacking);
            self.list.pop();
        }
        best.lacking.sort_unstable();
        best.lacking.dedup();
        Some(best)
    }

    /// Of two that are worth the same, the heavier wins, and then the one with less code.
    fn rank(&mut self) {
        if self.order == Order::Cheapest {
            self.count_bytes_alike();
        }
        let mut list = std::mem::take(&mut self.list);
        list.sort_by_cached_key(|candidate| {
            // Positive floats sort as their bits do.
            let worth = self.worth(candidate).to_bits();
            let code = self.cost(&candidate.lacking).bytes;
            (worth, candidate.bytes, Reverse(code))
        });
        self.list = list;
    }

    fn count_bytes_alike(&mut self) {
        self.list.sort_by(|a, b| a.lacking.cmp(&b.lacking));
        for alike in self.list.chunk_by_mut(|a, b| a.lacking == b.lacking) {
            let paying = alike.iter().filter(|one| !one.lacking.is_empty());
            let total = paying.map(|one| one.bytes).fold(0, u64::saturating_add);
            for candidate in alike {
                candidate.bytes_alike = total.saturating_sub(candidate.bytes);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;
    use crate::planner::partition::bounds::Bounds;
    use crate::planner::partition::solver::solve;
    use crate::planner::partition::testing::index_of;

    #[test]
    fn a_group_rises_once_some_of_its_clones_are_paid_for() {
        let example = Example::new(
            "main#1>x cold 60; main#2>w>x cold 50; main#3>w>x notcold; \
             main#4>y cold 20; main#5>y cold 20; main#6>y notcold",
        );
        let index = index_of(&example);
        let groups = Groups::of_single_leaves(&index);
        let plan_for = |taken: &[GroupId]| {
            let trial = solve(&index, &groups.select(taken), Bounds::NONE);
            trial.within_all_limits().unwrap()
        };
        let ranking = |mut candidates: Candidates| {
            Vec::from_iter(std::iter::from_fn(|| Some(candidates.pop_best(0)?.bytes)))
        };
        let mut candidates = Candidates::new(&index, &groups, Unit::Clones, Order::Cheapest);
        let nothing = plan_for(&[]);
        for group in groups.ids() {
            candidates.add(&[group], History::Untried, &nothing);
        }
        candidates.update(&nothing);
        assert_eq!(ranking(candidates.clone()), [60, 40, 50]);

        let first = candidates.pop_best(0).unwrap();
        candidates.update(&plan_for(&first.groups));
        assert_eq!(ranking(candidates), [50, 40]);
    }
}
