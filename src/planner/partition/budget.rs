//! Chooses the leaves to hint when there are not clones enough for all. LLVM has no budget.
//!
//! Leaves share clones, so this is a budgeted maximum coverage problem, and NP-hard. Two rankings of
//! the leaves are tried: by bytes, and by bytes for each clone ([`super::ranking`]). Of each, a binary
//! search finds how many fit, and then further leaves are added one by one if they still do. The
//! better result wins. With two clones:
//!
//! ```text
//! leaf                      bytes    clones    by bytes    by bytes for each clone
//! main > a > b > deep       1000     3         -           -
//! main > x                  600      1         taken       taken
//! main > y                  500      1         taken       taken
//! ```
//!
//! Every selection is planned in full before it is accepted, so the bounds hold exactly.

use std::cmp::Reverse;

use super::automaton::LeafId;
use super::bounds::Bounds;
use super::index::Index;
use super::ranking::rank_by_bytes_per_clone;
use super::solver::solve;
use super::versions::{Goal, Selection};
use crate::planner::planned::Planned;

/// The shares of the cold bytes that are given up in turn, until a plan is within bounds.
const PERCENTS_GIVEN_UP: [u128; 10] = [1, 3, 10, 25, 50, 75, 90, 97, 99, 100];
/// Adding leaves one by one stops after this many, or once the trial plans add up to this size.
const MOST_TOP_UPS: usize = 400;
const TOP_UP_WORK: usize = 1_000_000;

/// Hints every leaf if the bounds allow, and otherwise all but the lightest few percent of the bytes.
pub fn give_up_least(index: &Index, bounds: Bounds) -> Planned {
    let leaves = &index.leaves;
    let mut selection = Selection::filled(Goal::Cold, leaves.len());
    if let Ok(planned) = solve(index, &selection, bounds).planned {
        return planned;
    }

    let mut lightest_first: Vec<LeafId> = leaves.ids().collect();
    lightest_first.sort_by_key(|&leaf| leaves[leaf]);
    let total: u128 = leaves.rows().iter().copied().map(u128::from).sum();
    for percent in PERCENTS_GIVEN_UP {
        let mut so_far = 0;
        for &leaf in &lightest_first {
            so_far += u128::from(leaves[leaf]);
            if so_far * 100 <= total * percent {
                selection[leaf] = Goal::Either;
            }
        }
        if let Ok(mut planned) = solve(index, &selection, bounds).planned {
            planned.limited = true;
            return planned;
        }
    }
    unreachable!("a plan that hints nothing takes no clones")
}

/// For bounds that are too tight to hint every leaf.
pub fn spend(index: &Index, bounds: Bounds) -> Planned {
    let mut by_bytes: Vec<LeafId> = index.leaves.ids().collect();
    by_bytes.sort_by_key(|&leaf| Reverse(index.leaves[leaf]));
    let follow_bytes_per_clone = || {
        let ranking = rank_by_bytes_per_clone(index, &by_bytes, bounds.clones);
        follow(index, &ranking, bounds)
    };
    let (thrifty, heaviest) =
        rayon::join(follow_bytes_per_clone, || follow(index, &by_bytes, bounds));
    let best = if thrifty.merit(index) >= heaviest.merit(index) {
        thrifty
    } else {
        heaviest
    };
    Planned {
        over_budget: true,
        ..best.planned
    }
}

/// A selection that is within bounds, with its plan.
struct Choice {
    selection: Selection,
    planned: Planned,
}

impl Choice {
    fn new(index: &Index, selection: Selection, bounds: Bounds) -> Option<Self> {
        let planned = solve(index, &selection, bounds).planned.ok()?;
        Some(Self { selection, planned })
    }

    /// More bytes are better, then less code, then fewer clones.
    fn merit(&self, index: &Index) -> impl Ord + use<> {
        let selected = index
            .leaves
            .ids()
            .filter(|&leaf| self.selection[leaf] == Goal::Cold);
        let bytes: u128 = selected.map(|leaf| u128::from(index.leaves[leaf])).sum();
        let plan = &self.planned.plan;
        let code = plan.cloned_size(index.program);
        (bytes, Reverse(code), Reverse(plan.function_clones()))
    }
}

/// Takes as much of a ranking's start as fits, and then what else it can.
fn follow(index: &Index, ranking: &[LeafId], bounds: Bounds) -> Choice {
    let take_first = |count: usize| {
        let mut selection = Selection::filled(Goal::Either, index.leaves.len());
        for &leaf in &ranking[..count] {
            selection[leaf] = Goal::Cold;
        }
        Choice::new(index, selection, bounds)
    };
    let mut best = take_first(0).expect("a plan that hints nothing takes no clones");
    let mut fitting = 0;
    let mut too_many = ranking.len();
    while too_many - fitting > 1 {
        let middle = (fitting + too_many) / 2;
        match take_first(middle) {
            Some(choice) => {
                best = choice;
                fitting = middle;
            }
            None => too_many = middle,
        }
    }

    let top_ups = MOST_TOP_UPS.min(TOP_UP_WORK / index.size());
    for &leaf in ranking[too_many..].iter().take(top_ups) {
        let mut selection = best.selection.clone();
        selection[leaf] = Goal::Cold;
        if let Some(choice) = Choice::new(index, selection, bounds) {
            best = choice;
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;
    use crate::planner::partition::testing::{hinted, index_of};

    #[test]
    fn a_leaf_that_is_too_dear_is_passed_over() {
        let example = Example::new(
            "main#1>a>b>deep cold 1000; main#2>a>b>deep notcold; \
             main#3>x cold 600; main#4>x notcold; main#5>y cold 500; main#6>y notcold",
        );
        let bounds = Bounds {
            clones: 2,
            ..Bounds::NONE
        };
        let planned = spend(&index_of(&example), bounds);
        assert_eq!(
            hinted(&example, &planned),
            ["main#3>x.1 cold", "main#5>y.1 cold"]
        );
    }
}
