//! Grows a plan by the groups that bring the most cold bytes for their price, while it keeps to
//! every limit.
//!
//! This is the greedy rule for budgeted maximum coverage, evaluated lazily. A candidate's price is
//! first estimated from the clones and guards that it lacks. The best is then planned for real,
//! together with all that was taken before, which shows what it does cost:
//!
//! | The trial plan | A candidate of one group is | A candidate of several is |
//! | --- | --- | --- |
//! | fits, at about the expected price | taken | taken |
//! | fits, but another candidate now looks better | put back at its true price | split in two |
//! | breaks a limit | dropped | split in two |
//!
//! So a group that is too dear, or that makes a cycle explode, costs no bytes but its own. With 500
//! bytes to spend:
//!
//! ```text
//! group                    cold bytes    clones of       size
//! main#1 > x               300           x               100     taken first
//! main#2 > huge            9000          huge            5000    dropped
//! main#4 > w > x           400           w, and x again  200     taken, as it lacks only w
//! main#6 > y               300           y               300     dropped: only 200 are left
//! ```
//!
//! The plan in hand is always one that was checked against every limit, so the search can stop at
//! any time, and does when its work is spent.

use super::bounds::{Bounds, Overrun};
use super::candidates::{self, Candidate, Prices};
use super::groups::{GroupId, Groups};
use super::index::Index;
use super::solver::solve;
use crate::plan::Plan;
use crate::planner::planned::Planned;

/// In the steps of [`solve`]. It bounds a search to a second or two.
const MOST_WORK: u64 = 200_000_000;
/// What it costs to rank one candidate, in the same steps.
const WORK_PER_CANDIDATE: u64 = 20;
/// A trial may cost this many times its estimate without being judged again.
const TOLERANCE: f64 = 1.25;
/// Candidates share a trial only if the worst is worth this share of the best.
const CLOSE_ENOUGH: f64 = 0.5;

/// Groups, with a plan that hints them within all limits.
#[derive(Clone)]
pub struct Choice {
    pub groups: Vec<GroupId>,
    pub planned: Planned,
}

pub struct Search<'a> {
    index: &'a Index<'a>,
    groups: &'a Groups,
    bounds: Bounds,
    prices: Prices,
    choice: Choice,
    /// The best is last, once they are ranked.
    candidates: Vec<Candidate>,
    /// How many candidates the next trial may take. It doubles while trials succeed, so that a
    /// program with thousands of independent groups does not need a trial for each.
    stride: usize,
    work: u64,
}

impl<'a> Search<'a> {
    pub fn new(
        index: &'a Index<'a>,
        groups: &'a Groups,
        bounds: Bounds,
        prices: Prices,
        start: Choice,
    ) -> Self {
        Self {
            index,
            groups,
            bounds,
            prices,
            choice: start,
            candidates: Vec::new(),
            stride: 1,
            work: 0,
        }
    }

    /// Adds what it can of `others`. The result says which limits kept out the rest.
    pub fn run(mut self, others: &[GroupId]) -> Choice {
        for &group in others {
            let expenses = self.groups.expenses(self.index, group);
            (self.candidates).push(Candidate::new(self.groups, group, expenses));
        }
        self.update_candidates();
        while !self.candidates.is_empty() && self.work < MOST_WORK {
            self.rank_candidates();
            let tried = self.take_best_candidates();
            self.try_candidates(tried);
        }

        let planned = &mut self.choice.planned;
        let has_met_limit = planned.over_budget || !planned.guard_capped.is_empty();
        planned.limited |= !self.candidates.is_empty() && !has_met_limit;
        planned.guard_capped.sort_unstable();
        planned.guard_capped.dedup();
        self.choice
    }

    /// Also drops the candidates whose first clones alone would break the budget.
    fn update_candidates(&mut self) {
        let program = self.index.program;
        let planned = &mut self.choice.planned;
        candidates::update(&mut self.candidates, &planned.plan);

        let bytes_left = self.bounds.growth - planned.plan.growth(program).bytes();
        let clones_left = self.bounds.clones - planned.plan.function_clones();
        let count_before = self.candidates.len();
        self.candidates.retain(|candidate| {
            candidate.lacking_clones(program).count() as u64 <= clones_left
                && candidate.lacking_clones(program).sum::<u64>() <= bytes_left
        });
        planned.over_budget |= self.candidates.len() < count_before;
    }

    fn expected_price(&self, candidate: &Candidate) -> f64 {
        candidate.expected_price(self.index.program, self.prices)
    }

    /// Cold bytes for each unit of price.
    fn worth(&self, candidate: &Candidate) -> f64 {
        candidate.bytes as f64 / self.expected_price(candidate)
    }

    fn rank_candidates(&mut self) {
        let mut candidates = std::mem::take(&mut self.candidates);
        // Positive floats sort as their bits do.
        candidates.sort_by_cached_key(|candidate| self.worth(candidate).to_bits());
        self.work += WORK_PER_CANDIDATE * candidates.len() as u64;
        self.candidates = candidates;
    }

    fn take_best_candidates(&mut self) -> Vec<Candidate> {
        let best = self.worth(&self.candidates[self.candidates.len() - 1]);
        let close = (self.candidates.iter().rev().take(self.stride))
            .take_while(|candidate| self.worth(candidate) >= best * CLOSE_ENOUGH)
            .count();
        self.candidates.split_off(self.candidates.len() - close)
    }

    fn try_candidates(&mut self, mut tried: Vec<Candidate>) {
        let added = tried.iter().flat_map(|candidate| &candidate.groups);
        let selection = self.groups.select(self.choice.groups.iter().chain(added));
        let trial = solve(self.index, &selection, self.bounds);
        self.work += trial.work;

        match trial.within_all_limits() {
            Ok(plan) if self.is_good_value(&tried, &plan) => self.accept(tried, plan),
            _ if tried.len() > 1 => {
                self.stride = tried.len() / 2;
                self.candidates.append(&mut tried);
            }
            Ok(plan) => {
                let mut candidate = tried.remove(0);
                candidate.add_surcharge(self.added_price(&plan) - self.expected_price(&candidate));
                self.put_back(candidate);
            }
            Err(_) if tried[0].groups.len() > 1 => self.put_back(tried.remove(0)),
            Err(overrun) => self.note_dropped(overrun),
        }
    }

    fn added_price(&self, plan: &Plan) -> f64 {
        let program = self.index.program;
        self.prices.of_plan(program, plan) - self.prices.of_plan(program, &self.choice.planned.plan)
    }

    /// Whether the price is as expected, or else still no worse than the next candidate's.
    fn is_good_value(&self, tried: &[Candidate], plan: &Plan) -> bool {
        let price = self.added_price(plan);
        let expected: f64 = tried.iter().map(|one| self.expected_price(one)).sum();
        let bytes: f64 = tried.iter().map(|one| one.bytes as f64).sum();
        let next_best = self.candidates.last().map_or(0.0, |next| self.worth(next));
        price <= expected * TOLERANCE || bytes / price >= next_best
    }

    fn accept(&mut self, tried: Vec<Candidate>, plan: Plan) {
        self.stride = 2 * tried.len();
        for candidate in tried {
            self.choice.groups.extend(candidate.groups);
        }
        self.choice.planned.plan = plan;
        self.update_candidates();
    }

    fn put_back(&mut self, candidate: Candidate) {
        self.stride = 1;
        if candidate.groups.len() > 1 {
            self.candidates.extend(candidate.split(self.groups));
        } else {
            self.candidates.push(candidate);
        }
    }

    fn note_dropped(&mut self, overrun: Overrun) {
        self.stride = 1;
        let planned = &mut self.choice.planned;
        match overrun {
            Overrun::Versions => planned.limited = true,
            Overrun::Budget => planned.over_budget = true,
            Overrun::Guards(functions) => planned.guard_capped.extend(functions),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::planner::example::Example;
    use crate::planner::partition::testing::{FOLD, hinted, set_sizes};
    use crate::planner::partition::{Budget, Planner};

    #[test]
    fn groups_are_taken_by_bytes_for_their_price_and_the_dear_ones_skipped() {
        let mut example = Example::new(
            "main#1>x cold 300; main#2>huge cold 9000; main#3>huge notcold; \
             main#4>w>x cold 400; main#5>w>x notcold; main#6>y cold 300; main#7>y notcold",
        );
        let sizes = [("x", 100), ("huge", 5000), ("w", 200), ("y", 300)];
        set_sizes(&mut example.program, &sizes);
        let planned = Planner::new(&example.program, &example.chains, FOLD).plan(Budget {
            max_clones: None,
            max_growth: Some(500),
        });
        assert_eq!(
            hinted(&example, &planned),
            ["main#1>x.1 cold", "main#4>w.1>x.1 cold"]
        );
        assert!(planned.over_budget && !planned.limited);
    }
}
