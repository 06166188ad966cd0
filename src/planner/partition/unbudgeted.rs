//! The plan without a budget. It hints all cold bytes, unless that breaks a limit on versions or guards.

use super::automaton::LeafId;
use super::bounds::{Bounds, Overrun};
use super::candidates::Order;
use super::cost::Unit;
use super::greedy::Search;
use super::groups::{GroupId, Groups};
use super::index::Index;
use super::solver::solve;
use super::versions::{Goal, Selection};
use crate::planner::planned::Planned;
use crate::program::CallId;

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

/// For a linked target: hints every group, but for those that the cap on guards keeps out.
///
/// `None` if that needs too many versions. [`super::budget`] then finds the groups to hint.
pub fn keep_to_guard_cap(index: &Index, groups: &Groups, bounds: Bounds) -> Option<Planned> {
    let all: Vec<GroupId> = groups.ids().collect();
    let crowded = match solve(index, &groups.select(&all), bounds).within_all_limits() {
        Ok(plan) => return Some(Planned::new(plan, false)),
        Err(Overrun::Guards(crowded)) => crowded,
        Err(_) => return None,
    };

    // Only the groups that need guards at the crowded functions compete.
    let is_crowded = |call: CallId| {
        (index.program.calls[call].callee).is_some_and(|id| crowded.binary_search(&id).is_ok())
    };
    let mut safe = all;
    safe.retain(|&group| {
        let additions = groups.least_additions(index, group).iter();
        let mut guarded = additions.filter_map(|addition| addition.guarded_call());
        !guarded.any(is_crowded)
    });
    let search =
        |order| Some(Search::new(index, groups, bounds, &safe, Unit::Guards, order)?.finish());
    let (cheapest, heaviest) = rayon::join(|| search(Order::Cheapest), || search(Order::Heaviest));
    let both = heaviest.into_iter().chain(cheapest);
    let best = both.max_by_key(|choice| groups.bytes_of(&choice.groups))?;
    Some(best.planned)
}
