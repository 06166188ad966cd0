//! Chooses the cold bytes to hint within `max_clones` and `max_growth`. LLVM has no budget.
//!
//! # The problem
//!
//! Each [group](super::groups) of cold bytes needs some clones and guards, and each of those has a
//! [cost](super::cost): in clones, and in bytes of code. Groups share them, so to get the most bytes
//! for a budget is a knapsack problem with shared items, and NP-hard. The usual answer is greedy: take
//! the group with the most bytes for its cost, and skip what does not fit. But that can do worse with a
//! larger budget, in which one dear group fits and crowds out several better ones.
//!
//! # The idea
//!
//! Run the [greedy search](super::greedy) for all budgets at once. It takes its steps as if there were
//! no budget. Before each step it *forks*: a copy goes on without that step, for the budgets that
//! cannot pay for it. Every plan on the way is noted, and a budget takes the best one that fits it.
//!
//! ```text
//! group                  bytes    clones
//! main > x               600      1         {} ─► {x} ─► {x, deep} ─► {x, deep, y}
//! main > a > b > deep    1500     3                │
//! main > y               400      1                └─► {x, y}      the fork for up to 3 clones
//! ```
//!
//! A bargain such as `x` can leave no room for a far heavier group, so another search takes the
//! heaviest first. It reaches `{deep}`. Together they give:
//!
//! ```text
//! max_clones    0    1      2         3         4            5
//! plan          {}   {x}    {x, y}    {deep}    {x, deep}    {x, deep, y}
//! bytes         0    600    1000      1500      2100         2500
//! ```
//!
//! Code with sizes is searched both in clones and in bytes, whichever budgets are given.
//!
//! # Why it is right
//!
//! - *A larger budget never hints less.* A budget steers no search: it only says when to stop one. So
//!   a larger budget, in either unit, sees every plan that a smaller one sees, and they all fit it.
//!   Plans are compared by the bytes that they [really hint](super::hinted).
//! - *Budgets and limits hold exactly.* Estimates only rank the groups. Each plan is made in full by
//!   the [solver](super::solver), and then measured.
//! - *Nothing is wrongly cold.* The solver is safe for any selection of groups.
//!
//! The result is not proved to be the best.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::bounds::Bounds;
use super::candidates::Order;
use super::cost::{Cost, Unit};
use super::greedy::{Choice, Search};
use super::groups::{GroupId, Groups};
use super::hinted::ColdChains;
use super::index::Index;
use super::solver::solve;
use crate::planner::planned::Planned;
use crate::program::{Chains, FunctionId, Origin};

const SEARCHES: [(Unit, Order); 4] = [
    (Unit::Clones, Order::Cheapest),
    (Unit::Clones, Order::HeaviestGroup),
    (Unit::Bytes, Order::Cheapest),
    (Unit::Bytes, Order::Heaviest),
];

/// A plan that some budgets take. It keeps only its groups, since a plan is as large as the program.
pub struct Point {
    /// The least `max_clones` that sees it.
    pub least_budget: u64,
    pub clones: u64,
    pub hinted_bytes: u64,
    growth: u64,
    groups: Vec<GroupId>,
}

/// The best plan for a budget, and for each that differs from it only by fewer clones.
pub struct Curve<'a> {
    index: &'a Index<'a>,
    groups: &'a Groups,
    limits: Bounds,
    /// Both budgets and bytes rise.
    points: Vec<Point>,
    /// The plan of the last point, if that is the one without a budget.
    whole: Option<Planned>,
    /// Whether a budget kept the last point from hinting more. If not, a limit did.
    over_budget: bool,
    limited: bool,
    guard_capped: Vec<FunctionId>,
}

impl<'a> Curve<'a> {
    /// `limits` hold for every plan, and `budget` adds the user's to them. `whole` is the plan without
    /// a budget, if that needs no search.
    pub(super) fn new(
        index: &'a Index<'a>,
        chains: &Chains,
        groups: &'a Groups,
        limits: Bounds,
        mut budget: Bounds,
        whole: Option<Planned>,
    ) -> Self {
        let cold_chains = ColdChains::new(index.program, chains);
        let point = |planned: &Planned, groups: &[GroupId], least_budget: u64| {
            let cost = Cost::of_plan(index.program, &planned.plan);
            Point {
                least_budget: least_budget.max(cost.clones),
                clones: cost.clones,
                hinted_bytes: cold_chains.bytes_hinted_by(&planned.plan),
                growth: cost.bytes,
                groups: groups.to_vec(),
            }
        };
        let last = whole.as_ref().map(|whole| point(whole, &[], 0));
        let most_bytes = last.as_ref().map_or(u64::MAX, |last| last.hinted_bytes);
        let has_whole = last.is_some();
        let last = last.filter(|last| last.growth <= budget.growth);
        if let Some(last) = &last {
            budget.clones = budget.clones.min(last.clones.saturating_sub(1));
        }

        let explore = |&(unit, order): &(Unit, Order)| {
            let search = Search::new(index, groups, limits, &[], unit, order);
            let search = search.expect("a plan that hints nothing keeps to any limits");
            let mut points = Vec::new();
            let end = search.explore(budget, &mut |choice: &Choice| {
                if budget.allows(choice.peak_cost) {
                    points.push(point(
                        &choice.planned,
                        &choice.groups,
                        choice.peak_cost.clones,
                    ));
                }
            });
            (points, end)
        };
        let has_sizes = index.program.origin == Origin::Target;
        let searches = (SEARCHES.par_iter()).filter(|(unit, _)| has_sizes || *unit == Unit::Clones);
        let (found, ends): (Vec<_>, Vec<_>) = searches.map(explore).unzip();

        let mut found = Vec::from_iter(found.into_iter().flatten());
        // Where a limit has cost `whole` some bytes, another plan can do better by luck.
        found.retain(|point| point.hinted_bytes <= most_bytes || point.groups.is_empty());
        let mut points = best_for_each_budget(found);
        let whole = whole.filter(|_| last.is_some());
        points.extend(last);

        let mut guard_capped =
            Vec::from_iter(ends.iter().flat_map(|end| &end.guard_capped).copied());
        guard_capped.sort_unstable();
        guard_capped.dedup();
        Self {
            index,
            groups,
            limits,
            points,
            whole,
            over_budget: has_whole || ends.iter().any(|end| end.over_budget),
            limited: ends.iter().any(|end| end.limited),
            guard_capped,
        }
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    pub fn plan(&self, max_clones: u64) -> Planned {
        let seen = (self.points).partition_point(|point| point.least_budget <= max_clones);
        let is_last = seen == self.points.len();
        if is_last && let Some(whole) = &self.whole {
            return whole.clone();
        }
        let selection = self.groups.select(&self.points[seen - 1].groups);
        let plan = solve(self.index, &selection, self.limits).within_all_limits();
        let over_budget = self.over_budget || !is_last;
        Planned {
            plan: plan.expect("it was planned before"),
            limited: self.limited && !over_budget,
            over_budget,
            guard_capped: self.guard_capped.clone(),
        }
    }
}

/// Keeps the plans that hint more than any which needs no larger a budget.
fn best_for_each_budget(mut found: Vec<Point>) -> Vec<Point> {
    found.sort_by_key(|point| {
        let most_bytes_first = Reverse(point.hinted_bytes);
        (
            point.least_budget,
            most_bytes_first,
            point.clones,
            point.growth,
        )
    });
    let mut best: Vec<Point> = Vec::new();
    for point in found {
        if (best.last()).is_none_or(|last| point.hinted_bytes > last.hinted_bytes) {
            best.push(point);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use crate::planner::example::Example;
    use crate::planner::partition::testing::FOLD;
    use crate::planner::partition::{Budget, Planner};

    #[test]
    fn a_budget_takes_the_best_plan_that_fits_it() {
        let example = Example::new(
            "main#1>x cold 600; main#2>x notcold; main#3>a>b>deep cold 1500; \
             main#4>a>b>deep notcold; main#5>y cold 400; main#6>y notcold",
        );
        let planner = Planner::new(&example.program, &example.chains, FOLD);
        let curve = planner.curve(Budget::default());
        let points = curve.points().iter();
        assert_eq!(
            Vec::from_iter(points.map(|point| (point.least_budget, point.hinted_bytes))),
            [(0, 0), (1, 600), (2, 1000), (3, 1500), (4, 2100), (5, 2500)]
        );
        assert_eq!(curve.plan(3).plan.function_clones(), 3);
    }
}
