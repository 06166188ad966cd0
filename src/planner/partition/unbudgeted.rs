//! The plan without a budget, for a program that is not machine code.

use super::automaton::LeafId;
use super::bounds::Bounds;
use super::index::Index;
use super::solver::solve;
use super::versions::{Goal, Selection};
use crate::planner::planned::Planned;

/// The shares of the cold bytes that are given up in turn, until a plan is within bounds.
const PERCENTS_GIVEN_UP: [u128; 10] = [1, 3, 10, 25, 50, 75, 90, 97, 99, 100];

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
