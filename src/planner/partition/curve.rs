//! The best plan for each budget of clones, such that a larger budget never hints less.
//!
//! A search that is steered by its budget can do worse with one clone more. So plans are proposed
//! by rules that do not know the budget. Each comes with the least budget that may take it, and a
//! budget takes the best of those that it may:
//!
//! ```text
//! proposed by                 least budget    hints    taken by the budgets
//! a search for 1 clone        1               600      1
//! a search for 2 clones       2               1100     2 and 3
//! the heaviest group          3               1000     none
//! the two heaviest groups     4               1600     4
//! ```
//!
//! There are two rules. Small budgets get a [search](super::budget) of their own, since there one
//! group more or less matters most: each up to 32, and a few up to 128. Besides, the starts of the
//! two rankings are proposed. Their lengths are found by halving, until neighbours differ little in
//! bytes or in clones. A longer start is only open to a budget that fits the shorter ones on the way
//! to it, so a small budget need not plan them.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::budget::Spender;
use super::groups::GroupId;
use super::hinted::ColdChains;
use super::ranking::Ranker;
use crate::plan::Plan;
use crate::planner::planned::Planned;
use crate::program::Chains;

/// Every budget up to this gets a search, and so do the larger ones below.
const SMALL_BUDGET: u64 = 32;
const LARGER_BUDGETS: [u64; 12] = [36, 40, 45, 50, 56, 63, 70, 80, 90, 100, 112, 128];
/// A large program gets only the first searches: as many as its size goes into this.
const SEARCH_WORK: usize = 10_000_000;
/// Neighbouring starts differ little if by one part in so many of all bytes, or of their clones.
const PARTS_OF_BYTES: u64 = 1000;
const PARTS_OF_CLONES: u64 = 50;

/// A plan that some budgets take.
pub struct Step {
    pub least_budget: u64,
    pub clones: u64,
    pub hinted_bytes: u64,
    groups: Vec<GroupId>,
}

pub struct Curve<'a> {
    spender: Spender<'a>,
    /// The plan without a budget of clones. It is the last step.
    whole: Planned,
    /// Both budgets and bytes rise.
    steps: Vec<Step>,
}

impl<'a> Curve<'a> {
    /// For the budgets up to `most`, and those that fit `whole`. `by_bytes` are the groups to choose from.
    pub(super) fn new(
        spender: Spender<'a>,
        chains: &Chains,
        whole: Planned,
        by_bytes: &[GroupId],
        most: u64,
    ) -> Self {
        let proposer = Proposer {
            spender,
            cold_chains: ColdChains::new(spender.index.program, chains),
            most: most.min(whole.plan.function_clones().saturating_sub(1)),
            few_bytes: spender.groups.bytes_of(by_bytes) / PARTS_OF_BYTES,
        };
        let last = proposer.step(0, Vec::new(), &whole.plan);
        let mut proposed = proposer.propose(by_bytes);
        proposed.retain(|step| step.least_budget < last.clones && step.least_budget <= most);
        // Where a limit has cost `whole` some bytes, a part of it can do better by luck.
        proposed.retain(|step| step.hinted_bytes <= last.hinted_bytes || step.clones == 0);
        proposed.sort_by_key(|step| (step.least_budget, Reverse(step.hinted_bytes), step.clones));

        let mut steps: Vec<Step> = Vec::new();
        for step in proposed {
            if (steps.last()).is_none_or(|best| step.hinted_bytes > best.hinted_bytes) {
                steps.push(step);
            }
        }
        steps.push(last);
        Self {
            spender,
            whole,
            steps,
        }
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn plan(&self, max_clones: u64) -> Planned {
        let open = (self.steps).partition_point(|step| step.least_budget <= max_clones);
        if open == self.steps.len() {
            return self.whole.clone();
        }
        let plan = self.spender.plan(&self.steps[open - 1].groups, u64::MAX);
        Planned {
            plan: plan.expect("it was planned before"),
            limited: false,
            over_budget: true,
            guard_capped: self.whole.guard_capped.clone(),
        }
    }
}

struct Proposer<'a> {
    spender: Spender<'a>,
    cold_chains: ColdChains<'a>,
    /// Plans that only a larger budget may take need not be proposed.
    most: u64,
    few_bytes: u64,
}

/// The first groups of a ranking.
#[derive(Clone, Copy)]
struct Start {
    length: usize,
    /// `u64::MAX` if it breaks a limit.
    least_budget: u64,
}

impl Proposer<'_> {
    fn step(&self, least_budget: u64, groups: Vec<GroupId>, plan: &Plan) -> Step {
        let clones = plan.function_clones();
        Step {
            least_budget: least_budget.max(clones),
            clones,
            hinted_bytes: self.cold_chains.bytes_hinted_by(plan),
            groups,
        }
    }

    fn propose(&self, by_bytes: &[GroupId]) -> Vec<Step> {
        let Spender { index, groups, .. } = self.spender;
        let ranker = Ranker::new(index, groups, by_bytes);
        let search = |budget: u64| {
            [&ranker.rank(budget), by_bytes].map(|ranking| {
                let (taken, plan) = self.spender.spend(ranking, budget);
                self.step(budget, taken, &plan)
            })
        };
        let mut budgets = Vec::from_iter((0..=SMALL_BUDGET).chain(LARGER_BUDGETS));
        budgets.truncate(1 + SEARCH_WORK / index.size());
        budgets.retain(|&budget| budget <= self.most);
        let mut steps: Vec<Step> = budgets.into_par_iter().flat_map_iter(search).collect();

        let (thrifty, heaviest) = rayon::join(
            || self.starts_of(&ranker.rank(u64::MAX)),
            || self.starts_of(by_bytes),
        );
        steps.extend(thrifty);
        steps.extend(heaviest);
        steps
    }

    fn starts_of(&self, ranking: &[GroupId]) -> Vec<Step> {
        let empty = Start {
            length: 0,
            least_budget: 0,
        };
        let beyond_the_end = Start {
            length: ranking.len() + 1,
            least_budget: u64::MAX,
        };
        self.starts_between(ranking, empty, beyond_the_end)
    }

    fn starts_between(&self, ranking: &[GroupId], short: Start, long: Start) -> Vec<Step> {
        let between = &ranking[short.length..long.length.min(ranking.len())];
        let few_clones = short.least_budget / PARTS_OF_CLONES;
        if short.least_budget > self.most
            || long.length - short.length < 2
            || long.least_budget <= short.least_budget + few_clones
            || self.spender.groups.bytes_of(between) <= self.few_bytes
        {
            return Vec::new();
        }
        let taken = &ranking[..(short.length + long.length) / 2];
        let plan = self.spender.plan(taken, u64::MAX);
        let step = plan.map(|plan| self.step(short.least_budget, taken.to_vec(), &plan));
        let middle = Start {
            length: taken.len(),
            least_budget: step.as_ref().map_or(u64::MAX, |step| step.least_budget),
        };
        let (mut steps, longer) = rayon::join(
            || self.starts_between(ranking, short, middle),
            || self.starts_between(ranking, middle, long),
        );
        steps.extend(step);
        steps.extend(longer);
        steps
    }
}

#[cfg(test)]
mod tests {
    use crate::planner::example::Example;
    use crate::planner::partition::testing::FOLD;
    use crate::planner::partition::{Budget, Planner};

    #[test]
    fn a_budget_takes_the_best_plan_that_is_open_to_it() {
        let example = Example::new(
            "main#1>a>b>deep cold 1000; main#2>a>b>deep notcold; \
             main#3>x cold 600; main#4>x notcold; main#5>y cold 500; main#6>y notcold",
        );
        let planner = Planner::new(&example.program, &example.chains, FOLD);
        let curve = planner.curve(Budget::default());
        let steps = curve.steps().iter();
        assert_eq!(
            Vec::from_iter(steps.map(|step| (step.least_budget, step.hinted_bytes))),
            [(0, 0), (1, 600), (2, 1100), (4, 1600), (5, 2100)]
        );
        assert_eq!(curve.plan(3).plan.function_clones(), 2);
    }
}
