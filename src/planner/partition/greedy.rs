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
//! any time, and does when its work is spent. A large program leaves work for few trials. The search
//! then hurries: each trial takes enough candidates to spend the budget in the trials that remain.

use super::bounds::{Bounds, Overrun};
use super::candidates::{self, Candidate, Prices};
use super::groups::{GroupId, Groups};
use super::index::Index;
use super::solver::solve;
use crate::plan::Plan;
use crate::planner::planned::Planned;

/// The work of one search, in the steps of [`solve`]: a few seconds, or more for a huge program.
const WORK: u64 = 80_000_000;
const LEAST_WORK_PER_SIZE: u64 = 128;
/// With work for fewer trials than this, the search hurries.
const FEW_TRIALS: u64 = 256;
/// A hurried trial may spend this many times its even share of the budget that is left.
const HURRIED_SHARES: f64 = 8.0;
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
    work_left: u64,
    /// How many trials like the latest there is work for.
    trials_left: u64,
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
            work_left: WORK.max(LEAST_WORK_PER_SIZE * index.size() as u64),
            trials_left: u64::MAX,
        }
    }

    /// Adds what it can of `others`. The result says which limits kept out the rest.
    pub fn run(mut self, others: &[GroupId]) -> Choice {
        for &group in others {
            let expenses = self.groups.expenses(self.index, group);
            (self.candidates).push(Candidate::new(self.groups, group, expenses));
        }
        self.update_candidates();
        while !self.candidates.is_empty() && self.work_left > 0 {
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

        self.candidates = candidates;
    }

    fn take_best_candidates(&mut self) -> Vec<Candidate> {
        let best = self.worth(&self.candidates[self.candidates.len() - 1]);
        let least = if self.is_hurried() {
            0.0
        } else {
            best * CLOSE_ENOUGH
        };
        let close = (self.candidates.iter().rev().take(self.stride))
            .take_while(|candidate| self.worth(candidate) >= least)
            .count();
        self.candidates.split_off(self.candidates.len() - close)
    }

    fn try_candidates(&mut self, mut tried: Vec<Candidate>) {
        let added = tried.iter().flat_map(|candidate| &candidate.groups);
        let selection = self.groups.select(self.choice.groups.iter().chain(added));
        let trial = solve(self.index, &selection, self.bounds);
        let work = trial.work + WORK_PER_CANDIDATE * self.candidates.len() as u64;
        self.work_left = self.work_left.saturating_sub(work);
        self.trials_left = self.work_left / work;

        match trial.within_all_limits() {
            Ok(plan) if self.is_good_value(&tried, &plan) || self.is_on_pace(&plan) => {
                self.accept(tried, plan)
            }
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

    fn is_hurried(&self) -> bool {
        self.trials_left < FEW_TRIALS
    }

    /// Whether a hurried search should take a plan, as it has no trials to spare for a better one.
    fn is_on_pace(&self, plan: &Plan) -> bool {
        let program = self.index.program;
        let before = &self.choice.planned.plan;
        let share = HURRIED_SHARES / self.trials_left.max(1) as f64;
        let is_within_share = |before: u64, after: u64, most: u64| {
            after.saturating_sub(before) as f64 <= share * (most - before) as f64
        };
        self.is_hurried()
            && is_within_share(
                before.function_clones(),
                plan.function_clones(),
                self.bounds.clones,
            )
            && is_within_share(
                before.growth(program).bytes(),
                plan.growth(program).bytes(),
                self.bounds.growth,
            )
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
    use super::*;
    use crate::planner::example::Example;
    use crate::planner::partition::testing::{FOLD, hinted, index_of, set_sizes};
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

    #[test]
    fn a_search_with_work_for_few_trials_still_spends_its_budget() {
        // Each further caller needs a further version of `f`, which no estimate foresees.
        let mut contexts = Vec::new();
        for caller in 0..512 {
            for allocation in 0..9 {
                let hint = if caller >> allocation & 1 == 1 {
                    "cold"
                } else {
                    "notcold"
                };
                contexts.push(format!(
                    "main#{caller}>f/{allocation} {hint} {}",
                    512 - caller
                ));
            }
        }
        let mut example = Example::new(&contexts.join(";"));
        set_sizes(&mut example.program, &[("f", 100)]);
        let index = index_of(&example);
        let groups = Groups::new(&index, &example.chains);
        let all: Vec<GroupId> = groups.ids().collect();
        let bounds = Bounds {
            growth: 30_000,
            ..Bounds::NONE
        };
        let nothing = solve(&index, &groups.select(&[]), bounds).planned.unwrap();
        let start = Choice {
            groups: Vec::new(),
            planned: nothing,
        };
        let prices = Prices {
            byte: 1.0,
            ..Prices::default()
        };

        let mut search = Search::new(&index, &groups, bounds, prices, start);
        search.work_left = 60 * solve(&index, &groups.select(&all), Bounds::NONE).work;
        let spent = search
            .run(&all)
            .planned
            .plan
            .growth(&example.program)
            .bytes();
        assert!((27_000..=30_000).contains(&spent), "{spent}");
    }
}
