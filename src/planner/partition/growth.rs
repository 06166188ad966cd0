//! Plans for machine code, where clones have sizes and indirect calls need guards.
//!
//! A plan must keep to its budget, to the limits on versions, and to the cap on guards at each
//! function. There are three cases:
//!
//! 1. The plan for all [groups](super::groups) keeps to them, as it usually does.
//! 2. It only has too many guards. Then the groups that need guards at the crowded functions are
//!    taken out, and put back by their bytes for each guard. No other group is touched.
//! 3. Otherwise the plan is grown from nothing, by bytes for each byte of code.
//!
//! The greedy rule can spend a little on a bargain, and then lack the room for a far heavier group.
//! So each [search](super::greedy) also runs by bytes alone, and the better result is kept.

use std::cmp::Reverse;

use super::bounds::{Bounds, Overrun};
use super::candidates::Prices;
use super::greedy::{Choice, Search};
use super::groups::{Expense, GroupId, Groups};
use super::index::Index;
use super::solver::solve;
use crate::plan::Plan;
use crate::planner::planned::Planned;
use crate::program::{Chains, FunctionId};

/// Guards outweigh the least price of a candidate, so that what needs none comes first.
const BY_GUARDS: Prices = Prices {
    byte: 0.0,
    clone: 0.0,
    guard: 1e6,
};

pub struct GrowthPlanner {
    pub groups: Groups,
    /// The plan for all groups, with no budget.
    whole: Result<Plan, Overrun>,
}

impl GrowthPlanner {
    pub fn new(index: &Index, chains: &Chains, unbudgeted: Bounds) -> Self {
        let groups = Groups::new(index, chains);
        let all: Vec<GroupId> = groups.ids().collect();
        let whole = solve(index, &groups.select(&all), unbudgeted).within_all_limits();
        Self { groups, whole }
    }

    pub fn plan(&self, index: &Index, bounds: Bounds) -> Choice {
        let all: Vec<GroupId> = self.groups.ids().collect();
        match &self.whole {
            Ok(plan) if bounds.check(index.program, plan).is_ok() => {
                return Choice {
                    groups: all,
                    planned: Planned::new(plan.clone(), false),
                };
            }
            Err(Overrun::Guards(crowded)) => {
                if let Some(choice) = self.thin_out_guards(index, bounds, crowded) {
                    return choice;
                }
            }
            _ => {}
        }
        let grown = self.search(index, bounds, prices_of(bounds), Vec::new(), &all);
        let mut choice = grown.expect("a plan that hints nothing keeps to any bounds");
        if self.whole.is_ok() {
            // Whatever else the search met, a larger budget would hint everything.
            choice.planned = Planned {
                over_budget: true,
                ..Planned::new(choice.planned.plan, false)
            };
        }
        choice
    }

    /// `None` if the budget is in the way too.
    fn thin_out_guards(
        &self,
        index: &Index,
        bounds: Bounds,
        crowded: &[FunctionId],
    ) -> Option<Choice> {
        let is_crowded = |expense: &Expense| match *expense {
            Expense::Guard(call) => (index.program.calls[call].callee)
                .is_some_and(|callee| crowded.binary_search(&callee).is_ok()),
            Expense::Clone(_) => false,
        };
        let (competing, safe): (Vec<_>, Vec<_>) = (self.groups.ids())
            .partition(|&group| self.groups.expenses(index, group).iter().any(is_crowded));
        let choice = self.search(index, bounds, BY_GUARDS, safe, &competing)?;
        (!choice.planned.over_budget).then_some(choice)
    }

    /// Adds what it can of `others` to `start`. `None` if `start` itself is out of bounds.
    fn search(
        &self,
        index: &Index,
        bounds: Bounds,
        prices: Prices,
        start: Vec<GroupId>,
        others: &[GroupId],
    ) -> Option<Choice> {
        let groups = &self.groups;
        let trial = solve(index, &groups.select(&start), bounds);
        let start = Choice {
            groups: start,
            planned: Planned::new(trial.within_all_limits().ok()?, false),
        };
        let run = |prices| Search::new(index, groups, bounds, prices, start.clone()).run(others);
        let (by_price, by_bytes) = rayon::join(|| run(prices), || run(Prices::default()));

        let merit = |choice: &Choice| {
            let growth = choice.planned.plan.growth(index.program);
            (groups.bytes_of(&choice.groups), Reverse(growth.bytes()))
        };
        let best = if merit(&by_price) >= merit(&by_bytes) {
            by_price
        } else {
            by_bytes
        };
        Some(best)
    }
}

/// With two budgets, all of one is worth as much as all of the other.
fn prices_of(bounds: Bounds) -> Prices {
    let growth = bounds.growth.min(u32::MAX.into()) as f64;
    Prices {
        byte: 1.0,
        clone: growth / bounds.clones.max(1) as f64,
        guard: 0.0,
    }
}
