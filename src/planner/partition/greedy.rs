//! One greedy search: it grows a plan by the best [candidate](super::candidates), step by step.
//! [`super::budget`] says what for, and has the example.
//!
//! A candidate's cost is only an estimate, because groups that contradict each other need further
//! versions of a function. So the best one is planned on trial, with all that was taken before:
//!
//! | The trial plan | One group is | Several are |
//! | --- | --- | --- |
//! | costs no more than expected | taken | taken |
//! | costs more | ranked again, at its true cost | split in two |
//! | breaks a limit | dropped | split in two |
//!
//! So a group that is too dear, or that makes a cycle explode, costs no bytes but its own.
//!
//! A trial takes as long as planning the whole program, so a search has a fixed amount of work, which
//! is counted and not timed. To get through all candidates with it, light ones share a trial and are
//! not split for their cost. The *grain* says how light, and grows as the work runs out. The plan in
//! hand has always been checked against every limit, so a search can stop at any time.

use super::bounds::{Bounds, MOST_GUARDS, Overrun};
use super::candidates::{Candidate, Candidates, History, Order};
use super::cost::{Addition, Cost, Unit};
use super::groups::{GroupId, Groups};
use super::index::Index;
use super::solver::solve;
use crate::plan::Plan;
use crate::planner::planned::Planned;

/// The work of one search, in the steps of [`solve`]: about a second, or more for a huge program.
const WORK: u64 = 160_000_000;
const LEAST_WORK_PER_SIZE: u64 = 1000;
/// Lighter groups are left for the end of a search. They add few bytes, and often many versions.
const MOST_RANKED_BY_COST: usize = 1500;
/// What it costs to rank one candidate, in the same steps.
const WORK_PER_CANDIDATE: u64 = 20;
/// With splitting and ranking again, it takes about so many trials to get a grain of bytes.
const TRIALS_PER_GRAIN: u64 = 6;
const TRIALS_PER_GRAIN_BY_BYTES: u64 = 3;
/// A step gets a fork only if it has at least this share of the plan's bytes.
const LEAST_SHARE_FOR_FORK: f64 = 0.005;
/// A fork ends when it can hope for no more than this share of them.
const LEAST_HOPE_OF_FORK: f64 = 0.002;

/// Groups, with a plan that hints them within all limits.
#[derive(Clone)]
pub struct Choice {
    pub groups: Vec<GroupId>,
    /// It also names the limits that have kept other groups out.
    pub planned: Planned,
    /// The most that this plan, or any on the way to it, costs.
    pub peak_cost: Cost,
}

#[derive(Clone)]
pub struct Search<'a> {
    index: &'a Index<'a>,
    groups: &'a Groups,
    bounds: Bounds,
    choice: Choice,
    candidates: Candidates<'a>,
    /// For a fork: the most that it may spend, in its unit.
    cap: Option<u64>,
    grain: u64,
    work_left: u64,
    /// A moving average.
    work_per_trial: u64,
}

/// A candidate that has passed its trial.
struct Step {
    candidate: Candidate,
    plan: Plan,
}

impl<'a> Search<'a> {
    /// From a plan for `start`. `None` if that breaks a limit.
    pub fn new(
        index: &'a Index<'a>,
        groups: &'a Groups,
        bounds: Bounds,
        start: &[GroupId],
        unit: Unit,
        order: Order,
    ) -> Option<Self> {
        let trial = solve(index, &groups.select(start), bounds);
        let plan = trial.within_all_limits().ok()?;
        let size = index.size() as u64;
        let mut search = Self {
            index,
            groups,
            bounds,
            choice: Choice {
                groups: start.to_vec(),
                peak_cost: Cost::of_plan(index.program, &plan),
                planned: Planned::new(plan, false),
            },
            candidates: Candidates::new(index, groups, unit, order),
            cap: None,
            grain: 0,
            work_left: WORK.max(LEAST_WORK_PER_SIZE * size),
            work_per_trial: size,
        };
        search.restart(order);
        Some(search)
    }

    /// Takes all that it can, without forks.
    pub fn finish(mut self) -> Choice {
        while let Some(step) = self.find_step() {
            self.take(step);
        }
        self.choice.planned.limited |= self.is_cut_short();
        self.choice
    }

    /// Shows `visit` every plan that it or a fork reaches, and stops once it is over `budget`.
    /// Returns the last plan, for the limits that it names.
    pub fn explore(mut self, budget: Bounds, visit: &mut impl FnMut(&Choice)) -> Planned {
        visit(&self.choice);
        // Estimates that keep failing, as in a large cycle, use up work. The rest then goes by bytes alone.
        let second_half = self.work_left / 2;
        while budget.allows(self.choice.peak_cost) {
            let has_advanced = self.advance(visit);
            let is_spent = !has_advanced || self.work_left < second_half;
            if is_spent && self.candidates.order != Order::HeaviestGroup {
                self.restart(Order::HeaviestGroup);
            } else if !has_advanced {
                break;
            }
        }
        self.choice.planned.over_budget = !budget.allows(self.choice.peak_cost);
        self.choice.planned.limited |= self.is_cut_short();
        self.choice.planned
    }

    fn is_cut_short(&self) -> bool {
        !self.candidates.list.is_empty() && self.choice.planned.guard_capped.is_empty()
    }

    /// Makes candidates of the groups that are not taken.
    fn restart(&mut self, order: Order) {
        let mut taken = self.choice.groups.clone();
        taken.sort_unstable();
        self.candidates.order = order;
        self.candidates.list.clear();
        let takes_all = order == Order::HeaviestGroup || self.candidates.unit == Unit::Guards;
        let most = if takes_all {
            usize::MAX
        } else {
            MOST_RANKED_BY_COST
        };
        let others = (self.groups.ids()).filter(|group| taken.binary_search(group).is_err());
        for group in others.take(most) {
            (self.candidates).add(&[group], History::Untried, &self.choice.planned.plan);
        }
        self.update_candidates();
    }

    /// Takes a step, after its forks have run. Says whether there was one.
    fn advance(&mut self, visit: &mut impl FnMut(&Choice)) -> bool {
        let Some(step) = self.find_step() else {
            return false;
        };
        self.run_fork(&step, self.candidates.order, visit);
        if self.candidates.order == Order::Heaviest {
            // The room that heavy candidates leave is often best filled with bargains.
            self.run_fork(&step, Order::Cheapest, visit);
        }
        self.take(step);
        visit(&self.choice);
        true
    }

    /// A fork runs to its end under any budget, so that it always leaves the same work. It has a
    /// quarter of its parent's work at most, which keeps this recursion shallow.
    fn run_fork(&mut self, step: &Step, order: Order, visit: &mut impl FnMut(&Choice)) {
        let Some(mut fork) = self.fork_before(step) else {
            return;
        };
        fork.candidates.order = order;
        self.work_left -= fork.work_left;
        while fork.advance(visit) {}
        self.work_left += fork.work_left;
    }

    /// The search for the budgets that cannot pay for a step, unless they lose little without it.
    fn fork_before(&self, step: &Step) -> Option<Self> {
        let unit = self.candidates.unit;
        let with_step = Cost::of_plan(self.index.program, &step.plan).get(unit);
        let bytes = step.candidate.expected_bytes() as f64;
        let share = bytes / (bytes + self.bytes_taken());
        if with_step <= self.cost().get(unit) || share < LEAST_SHARE_FOR_FORK {
            return None;
        }
        let mut fork = self.clone();
        fork.cap = Some(with_step - 1);
        fork.bounds = self.bounds.with_most(unit, with_step - 1);
        fork.work_left = (self.work_left as f64 * (2.0 * share).min(0.25)) as u64;
        fork.split(&step.candidate, History::Dearer);
        fork.update_candidates();
        Some(fork)
    }

    /// Tries the best candidates until one costs no more than expected.
    fn find_step(&mut self) -> Option<Step> {
        while let Some(mut candidate) = self.next_candidate() {
            let plan = match self.plan_with(&candidate) {
                Ok(plan) => plan,
                Err(overrun) => {
                    self.reject(&candidate, overrun);
                    continue;
                }
            };
            let expected_worth = self.candidates.worth(&candidate);
            candidate.lacking =
                Addition::between(self.index.program, &self.choice.planned.plan, &plan);
            let worth = self.candidates.worth(&candidate);
            if worth >= expected_worth {
                return Some(Step { candidate, plan });
            }
            let next = self.candidates.list.last();
            if candidate.groups.len() > 1 && candidate.bytes > self.grain {
                self.split(&candidate, History::Dearer);
            } else if next.is_none_or(|next| worth >= self.candidates.worth(next)) {
                return Some(Step { candidate, plan });
            } else {
                candidate.history = candidate.history.max(History::Dearer);
                self.candidates.list.push(candidate);
            }
        }
        None
    }

    fn next_candidate(&mut self) -> Option<Candidate> {
        if self.work_left == 0 {
            return None;
        }
        let Some(cap) = self.cap else {
            self.grain = self.grain_for_work_left();
            return self.candidates.pop_best(self.grain);
        };
        let best = self.candidates.pop_best(self.grain)?;
        let room = cap - self.cost().get(self.candidates.unit);
        let hope = self.candidates.worth(&best) * (room + 1) as f64;
        (hope >= LEAST_HOPE_OF_FORK * self.bytes_taken()).then_some(best)
    }

    fn grain_for_work_left(&self) -> u64 {
        let trials_left = self.work_left / self.work_per_trial;
        if self.candidates.order == Order::HeaviestGroup {
            return self.candidates.bytes() / (1 + trials_left / TRIALS_PER_GRAIN_BY_BYTES);
        }
        let grain = self.candidates.bytes() / (1 + trials_left / TRIALS_PER_GRAIN);
        // Small budgets need a fine grain, whatever work that leaves for the large ones.
        grain.min(self.groups.bytes_of(&self.choice.groups) / 100)
    }

    fn plan_with(&mut self, candidate: &Candidate) -> Result<Plan, Overrun> {
        let selected = self.choice.groups.iter().chain(&candidate.groups);
        let trial = solve(self.index, &self.groups.select(selected), self.bounds);
        let work = trial.work + WORK_PER_CANDIDATE * self.candidates.list.len() as u64;
        self.work_per_trial = (15 * self.work_per_trial + work) / 16;
        self.work_left = self.work_left.saturating_sub(work);
        trial.within_all_limits()
    }

    fn take(&mut self, step: Step) {
        self.choice.groups.extend(step.candidate.groups);
        self.choice.planned.plan = step.plan;
        self.choice.peak_cost = self.choice.peak_cost.max(self.cost());
        self.update_candidates();
    }

    fn reject(&mut self, candidate: &Candidate, overrun: Overrun) {
        match overrun {
            Overrun::Budget if candidate.bytes <= self.grain => {}
            Overrun::Budget => self.split(candidate, History::Dearer),
            _ if candidate.groups.len() > 1 => self.split(candidate, History::Suspect),
            Overrun::Versions => self.choice.planned.limited = true,
            Overrun::Guards(functions) => self.choice.planned.note_guard_capped(functions),
        }
    }

    fn split(&mut self, candidate: &Candidate, history: History) {
        (self.candidates).add_halves(candidate, history, &self.choice.planned.plan);
    }

    /// Also drops the candidates that need no trial to show that they break a limit.
    fn update_candidates(&mut self) {
        let program = self.index.program;
        let spent = self.cost();
        let planned = &mut self.choice.planned;
        self.candidates.update(&planned.plan);

        let guards = planned.plan.guards(program);
        let full_function = |addition: &Addition| {
            let call = program.calls[addition.guarded_call()?];
            (call.callee).filter(|&callee| guards[callee] + u64::from(call.copies) > MOST_GUARDS)
        };
        self.candidates.list.retain(|candidate| {
            // In any other, it may be that only some of the groups need that guard.
            if candidate.history == History::Untried
                && let Some(function) = candidate.lacking.iter().find_map(full_function)
            {
                planned.note_guard_capped([function]);
                return false;
            }
            let added = Cost::of_additions(program, &candidate.lacking);
            self.bounds.allows(spent + added)
        });
    }

    fn cost(&self) -> Cost {
        Cost::of_plan(self.index.program, &self.choice.planned.plan)
    }

    fn bytes_taken(&self) -> f64 {
        self.groups.bytes_of(&self.choice.groups) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;
    use crate::planner::partition::testing::{FOLD, hinted, index_of, set_sizes};
    use crate::planner::partition::{Budget, Planner};

    #[test]
    fn groups_are_taken_by_bytes_for_their_cost_and_the_dear_ones_skipped() {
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
        let budget = Bounds {
            growth: 30_000,
            ..Bounds::NONE
        };

        let mut spent = 0;
        for order in [Order::Cheapest, Order::HeaviestGroup] {
            let search = Search::new(&index, &groups, Bounds::NONE, &[], Unit::Bytes, order);
            let mut search = search.unwrap();
            search.work_left = 60 * solve(&index, &groups.select(&all), Bounds::NONE).work;
            search.explore(budget, &mut |choice| {
                if budget.allows(choice.peak_cost) {
                    spent = spent.max(choice.peak_cost.bytes);
                }
            });
        }
        assert!((27_000..=30_000).contains(&spent), "{spent}");
    }
}
