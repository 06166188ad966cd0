//! Chooses the groups of leaves to hint with a given number of clones. LLVM has no budget.
//!
//! Groups share clones, so this is a budgeted maximum coverage problem, and NP-hard. Two rankings of
//! the groups are tried: by bytes, and by bytes for each clone ([`super::ranking`]). Of each, a binary
//! search finds how many fit, and then further groups are added one by one if they still do. With
//! two clones:
//!
//! ```text
//! group                     bytes    clones    by bytes    by bytes for each clone
//! main > a > b > deep       1000     3         -           -
//! main > x                  600      1         taken       taken
//! main > y                  500      1         taken       taken
//! ```
//!
//! Every selection is planned in full before it is accepted, so the bounds hold exactly.
//! [`super::curve`] compares the results with those for smaller budgets.

use super::bounds::Bounds;
use super::groups::{GroupId, Groups};
use super::index::Index;
use super::solver::solve;
use crate::plan::Plan;

/// Adding groups one by one stops after this many, or once the trial plans add up to this size.
const MOST_TOP_UPS: usize = 400;
const TOP_UP_WORK: usize = 1_000_000;

/// Plans any selection of a program's groups.
#[derive(Clone, Copy)]
pub struct Spender<'a> {
    pub index: &'a Index<'a>,
    pub groups: &'a Groups,
    /// Without a limit on clones.
    pub bounds: Bounds,
}

impl Spender<'_> {
    /// `None` if the plan breaks a limit.
    pub fn plan(self, taken: &[GroupId], max_clones: u64) -> Option<Plan> {
        let bounds = Bounds {
            clones: max_clones,
            ..self.bounds
        };
        let trial = solve(self.index, &self.groups.select(taken), bounds);
        trial.within_all_limits().ok()
    }

    /// Takes as much of a ranking's start as fits, and then what else it can.
    pub fn spend(self, ranking: &[GroupId], max_clones: u64) -> (Vec<GroupId>, Plan) {
        let nothing = self.plan(&[], max_clones);
        let mut best = nothing.expect("a plan that hints nothing keeps to any bounds");
        let mut fitting = 0;
        let mut too_many = ranking.len();
        while too_many - fitting > 1 {
            let middle = (fitting + too_many) / 2;
            match self.plan(&ranking[..middle], max_clones) {
                Some(plan) => {
                    best = plan;
                    fitting = middle;
                }
                None => too_many = middle,
            }
        }

        let mut taken = ranking[..fitting].to_vec();
        let top_ups = MOST_TOP_UPS.min(TOP_UP_WORK / self.index.size());
        for &group in ranking[too_many..].iter().take(top_ups) {
            taken.push(group);
            match self.plan(&taken, max_clones) {
                Some(plan) => best = plan,
                None => taken.truncate(taken.len() - 1),
            }
        }
        (taken, best)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::Planned;
    use crate::planner::example::Example;
    use crate::planner::partition::testing::{hinted, index_of};

    #[test]
    fn a_leaf_that_is_too_dear_is_passed_over() {
        let example = Example::new(
            "main#1>a>b>deep cold 1000; main#2>a>b>deep notcold; \
             main#3>x cold 600; main#4>x notcold; main#5>y cold 500; main#6>y notcold",
        );
        let index = &index_of(&example);
        let groups = &Groups::of_single_leaves(index);
        let spender = Spender {
            index,
            groups,
            bounds: Bounds::NONE,
        };
        let (_, plan) = spender.spend(&Vec::from_iter(groups.ids()), 2);
        assert_eq!(
            hinted(&example, &Planned::new(plan, false)),
            ["main#3>x.1 cold", "main#5>y.1 cold"]
        );
    }
}
