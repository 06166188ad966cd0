//! What the job would give with other budgets of clones, and the fewest clones that reach a target.

use rayon::prelude::*;
use serde::Serialize;

use super::Gain;
use crate::analysis::HeapAnalysis;
use crate::planner::partition::{self, Curve};
use crate::program::Chains;
use crate::replay::Checker;

/// The default budgets, as shares of the clones that the plan makes without one.
const PERCENTS_OF_CLONES: [u64; 6] = [0, 3, 10, 25, 50, 100];

#[derive(Serialize)]
pub struct Point {
    max_clones: u32,
    #[serde(flatten)]
    gain: Gain,
}

pub struct Budgets {
    pub points: Vec<Point>,
    /// `None` if no plan reaches it, or none was asked for.
    pub target: Option<Point>,
}

pub fn sweep(
    analysis: &HeapAnalysis,
    checker: &Checker,
    budgets: Option<Vec<u32>>,
    target_percent: Option<f64>,
) -> Budgets {
    let HeapAnalysis {
        options, program, ..
    } = analysis;
    let chains = Chains::trace(program, options.tail_call_depth);
    let planner = partition::Planner::new(program, &chains, options.partition());
    let largest = budgets.iter().flatten().copied().max();
    let curve = planner.curve(partition::Budget {
        max_clones: largest.filter(|_| target_percent.is_none()),
        ..options.budget(program)
    });
    let point = |max_clones: u32| Point {
        max_clones,
        gain: checker
            .replay(&curve.plan(max_clones.into()).plan)
            .score
            .into(),
    };
    let mut budgets = budgets.unwrap_or_else(|| default_budgets(&curve, options.max_clones));
    budgets.dedup();
    let points: Vec<Point> = budgets.into_par_iter().map(point).collect();

    let target = target_percent.and_then(|percent| {
        let ceiling = points[0].gain.ceiling_bytes;
        let reaches = |hinted: u64| 100.0 * hinted as f64 >= percent * ceiling as f64;
        let mut enough = Vec::from_iter(curve.points());
        enough.retain(|found| reaches(found.hinted_bytes));
        enough.sort_by_key(|found| found.clones);
        // The planner's own count only proposes. Replay decides.
        let mut proposed = enough.iter().map(|found| point(found.least_budget as u32));
        proposed.find(|point| reaches(point.gain.hinted_bytes))
    });
    Budgets { points, target }
}

fn default_budgets(curve: &Curve, own: Option<u32>) -> Vec<u32> {
    let all = curve.points().last().map_or(0, |found| found.clones);
    let share = |percent: u64| (all * percent).div_ceil(100) as u32;
    let mut budgets = Vec::from(PERCENTS_OF_CLONES.map(share));
    budgets.extend(own.filter(|&own| u64::from(own) < all));
    budgets.sort_unstable();
    budgets
}
