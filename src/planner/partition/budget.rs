//! Chooses the cold bytes to win when there are not clones enough for all.
//!
//! Prizes share clones, so the exact choice is a hard problem. Each of a few rankings is followed as far as
//! the budget allows, and the best result is topped up with whatever else still fits.

use std::cmp::Reverse;

use super::questions::{PrizeId, QuestionId};
use super::solver::{Bounds, Solver};
use crate::arena::{Arena, Id, Lists};
use crate::hash::Set;
use crate::planner::Planned;
use crate::program::FunctionId;

/// Only the largest prizes are ranked by what they cost.
const MOST_RANKED: usize = 1500;
/// Topping up stops once its trial plans add up to this size.
const TOP_UP_WORK: usize = 1_000_000;
const MOST_TOP_UPS: usize = 400;

struct Choice {
    chosen: Vec<bool>,
    bytes: u128,
    planned: Planned,
}

/// Wins every prize if the bounds allow, and otherwise all but the lightest few percent of the bytes.
pub fn give_up_least(solver: &Solver, bounds: Bounds) -> Planned {
    let prizes = solver.questions.prizes.rows();
    solver
        .solve(&vec![true; prizes.len()], bounds)
        .unwrap_or_else(|| {
            let mut lightest: Vec<usize> = (0..prizes.len()).collect();
            lightest.sort_by_key(|&prize| prizes[prize]);
            let total: u128 = prizes.iter().copied().map(u128::from).sum();
            let without = |percent: u128| {
                let (mut chosen, mut given_up) = (vec![true; prizes.len()], 0);
                for &prize in &lightest {
                    given_up += u128::from(prizes[prize]);
                    chosen[prize] = given_up * 100 > total * percent;
                }
                solver.solve(&chosen, bounds)
            };
            let planned = [1, 3, 10, 25, 50, 75, 90, 97, 99, 100]
                .into_iter()
                .find_map(without);
            Planned {
                limited: true,
                ..planned.expect("winning nothing takes no clones")
            }
        })
}

pub fn spend(solver: &Solver, bounds: Bounds) -> Planned {
    let prizes = &solver.questions.prizes;
    let mut by_bytes: Vec<PrizeId> = prizes.ids().collect();
    by_bytes.sort_by_key(|&prize| Reverse(prizes[prize]));
    let attempt = |chosen: Vec<bool>| {
        let planned = solver.solve(&chosen, bounds)?;
        let bytes = prizes
            .iter()
            .filter(|(id, _)| chosen[id.index()])
            .map(|(_, &bytes)| u128::from(bytes))
            .sum();
        Some(Choice {
            chosen,
            bytes,
            planned,
        })
    };
    let follow = |ranking: &[PrizeId]| {
        let first = |count: usize| {
            let mut chosen = vec![false; prizes.len()];
            ranking[..count]
                .iter()
                .for_each(|prize| chosen[prize.index()] = true);
            attempt(chosen)
        };
        let mut best = first(0).expect("winning nothing takes no clones");
        let (mut fits, mut too_many) = (0, ranking.len());
        while too_many - fits > 1 {
            let middle = (fits + too_many) / 2;
            match first(middle) {
                Some(choice) => (best, fits) = (choice, middle),
                None => too_many = middle,
            }
        }
        let rest = ranking[fits..]
            .iter()
            .skip(1)
            .take(MOST_TOP_UPS.min(TOP_UP_WORK / solver.size()));
        for prize in rest {
            let mut chosen = best.chosen.clone();
            chosen[prize.index()] = true;
            best = attempt(chosen).unwrap_or(best);
        }
        best
    };
    let (a, b) = rayon::join(
        || follow(&rank_by_value(solver, &by_bytes, bounds.clones)),
        || follow(&by_bytes),
    );
    let merit = |choice: &Choice| {
        let plan = &choice.planned.plan;
        (
            choice.bytes,
            Reverse(plan.cloned_size(solver.program)),
            Reverse(plan.function_clones()),
        )
    };
    if merit(&a) >= merit(&b) {
        a.planned
    } else {
        b.planned
    }
}

/// Puts first the prizes that bring the most bytes for each function that is not cloned yet.
fn rank_by_value(solver: &Solver, by_bytes: &[PrizeId], budget: u64) -> Vec<PrizeId> {
    let (largest, others) = by_bytes.split_at(by_bytes.len().min(MOST_RANKED));
    // Here a prize's id is its place in `largest`.
    let mut needs = Lists::<PrizeId, FunctionId>::default();
    largest
        .iter()
        .for_each(|&prize| _ = needs.push(functions_to_clone(solver, prize)));
    let bytes = |place: PrizeId| solver.questions.prizes[largest[place.index()]] as f64;
    let mut cost = clone_costs(solver);
    let (mut ranking, mut cloned) = (Vec::with_capacity(by_bytes.len()), 0);
    let mut waiting: Vec<PrizeId> = needs.iter().map(|(place, _)| place).collect();
    loop {
        let missing = |place: PrizeId| {
            needs[place]
                .iter()
                .copied()
                .filter(|&function| cost[function] > 0.0)
        };
        let free = waiting.extract_if(.., |place| missing(*place).next().is_none());
        ranking.extend(free.map(|place| largest[place.index()]));
        // Prizes that need the same functions come together, so they are valued together.
        let affordable = waiting
            .iter()
            .map(|&place| (missing(place).collect::<Vec<_>>(), place));
        let mut bundles: Vec<_> = affordable
            .filter(|(missing, _)| cloned + missing.len() as u64 <= budget)
            .collect();
        bundles.sort_unstable();
        let valued = bundles.chunk_by(|a, b| a.0 == b.0).map(|bundle| {
            let price: f64 = bundle[0].0.iter().map(|&function| cost[function]).sum();
            (
                bundle.iter().map(|&(_, place)| bytes(place)).sum::<f64>() / price,
                &bundle[0].0,
            )
        });
        let Some((_, functions)) = valued.max_by(|a, b| a.0.total_cmp(&b.0)) else {
            break;
        };
        cloned += functions.len() as u64;
        functions.iter().for_each(|&function| cost[function] = 0.0);
    }
    ranking.extend(
        waiting
            .iter()
            .map(|place| largest[place.index()])
            .chain(others.iter().copied()),
    );
    ranking
}

/// The budget counts clones, so size only tips the balance: a large function costs up to half as much again.
fn clone_costs(solver: &Solver) -> Arena<FunctionId, f64> {
    const LARGE: f64 = 1000.0;
    let sizes = solver
        .program
        .functions
        .rows()
        .iter()
        .map(|function| f64::from(function.size));
    sizes
        .map(|instructions| 1.0 + 0.5 * instructions / (instructions + LARGE))
        .collect()
}

fn functions_to_clone(solver: &Solver, prize: PrizeId) -> Vec<FunctionId> {
    let mut pending = solver.prize_askers[prize].to_vec();
    let mut seen: Set<QuestionId> = pending.iter().copied().collect();
    let mut functions = Vec::new();
    while let Some(question) = pending.pop() {
        functions
            .push(solver.graph.vertices[solver.questions.questions[question].function].function);
        pending.extend(
            solver.askers[question]
                .iter()
                .map(|asker| asker.question)
                .filter(|&asker| seen.insert(asker)),
        );
    }
    functions.sort_unstable();
    functions.dedup();
    functions
}
