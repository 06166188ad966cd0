//! Makes a whole plan for a selection of leaves, by serving the calls of every function.
//!
//! What a call needs depends on the answers of its caller's version, so callers go first. In a cycle
//! there is no first. Its functions are served again whenever a caller has learnt something, until a
//! fixed point is reached:
//!
//! ```text
//! main#1 > f > g > f   cold        1. main#1 needs cold of f, and gets f.1
//! main#2 > f > g > f   notcold     2. f.1 needs cold of g, and gets g.1
//!                                  3. g.1 needs cold of f, and gets f.1, which learns nothing
//! ```
//!
//! Versions only ever gain answers, and their number is bounded, so this ends. Then every call, in
//! every version of its caller, goes to a version that meets its need.

use std::collections::BTreeSet;

use super::automaton::QuestionId;
use super::bounds::{Bounds, Overrun};
use super::index::Index;
use super::versions::{Selection, Versions};
use crate::arena::IdRange;
use crate::plan::{Plan, Version};
use crate::planner::answers::Need;
use crate::planner::planned::Planned;
use crate::planner::unify;
use crate::program::VertexId;

/// A sweep over a cycle may carry an answer just one call further. After this many, answers are
/// propagated the whole way before each sweep.
const PLAIN_SWEEPS: usize = 64;
/// A plan is not given up early for so few clones.
const SPARE_CLONES: u64 = 4;

/// A plan for one selection, or the reason why there is none.
pub struct Trial {
    pub planned: Result<Planned, Overrun>,
    /// Roughly the steps that it took.
    pub work: u64,
}

impl Trial {
    /// The plan, unless some selected leaf was given up for it.
    pub fn within_all_limits(self) -> Result<Plan, Overrun> {
        let planned = self.planned?;
        if planned.limited {
            return Err(Overrun::Versions);
        }
        Ok(planned.plan)
    }
}

pub fn solve(index: &Index, selection: &Selection, bounds: Bounds) -> Trial {
    let mut solver = Solver {
        index,
        bounds,
        versions: Versions::new(index, selection),
    };
    let served = solver.serve_all_calls();
    let work = solver.versions.work + index.size() as u64;
    let planned = served.and_then(|()| solver.finish());
    Trial { planned, work }
}

struct Solver<'a> {
    index: &'a Index<'a>,
    bounds: Bounds,
    versions: Versions<'a>,
}

impl Solver<'_> {
    fn serve_all_calls(&mut self) -> Result<(), Overrun> {
        for component in self.index.graph.components() {
            self.solve_component(component)?;
        }
        Ok(())
    }

    fn finish(self) -> Result<Planned, Overrun> {
        let Index { program, graph, .. } = self.index;
        let limited = self.versions.limited;
        let mut draft = self.versions.into_draft();
        unify::join_versions_in_cycles(graph, &mut draft);
        let plan = draft.finish(program, graph);
        self.bounds.check(program, &plan)?;
        Ok(Planned::new(plan, limited))
    }

    fn solve_component(&mut self, component: IdRange<VertexId>) -> Result<(), Overrun> {
        for function in component.ids() {
            self.versions.serve_calls(function, |_| true);
        }
        let first = component.start;
        let has_nothing_to_ask = component.len() == 1 && self.versions.answers[first].is_empty();
        if self.index.graph.vertices[first].in_cycle && !has_nothing_to_ask {
            return self.iterate_cycle(component);
        }
        self.check_budget_in_reach()
    }

    /// Joining versions afterwards seldom saves half of them, so a plan with more is given up early.
    fn check_budget_in_reach(&self) -> Result<(), Overrun> {
        let Some(least_clones) = (self.versions.clones / 2).checked_sub(SPARE_CLONES) else {
            return Ok(());
        };
        let least_bytes = self.versions.clone_bytes / 2;
        if least_clones > self.bounds.clones || least_bytes > self.bounds.growth {
            return Err(Overrun::Budget);
        }
        Ok(())
    }

    /// Sweeps over a cycle's functions in order, serving those whose callers have learnt something.
    fn iterate_cycle(&mut self, cycle: IdRange<VertexId>) -> Result<(), Overrun> {
        let graph = self.index.graph;
        let mut worklist: BTreeSet<VertexId> = cycle.ids().collect();
        let mut cursor = cycle.start;
        let mut sweeps = 0;
        while let Some(&function) = worklist.range(cursor..).next().or(worklist.first()) {
            self.check_budget_in_reach()?;
            if self.versions.answers[function].len() > self.bounds.versions_in_cycle {
                return Err(Overrun::Versions);
            }
            if self.versions.is_out_of_time() {
                self.give_up_on(cycle);
                break;
            }
            let starts_sweep = function < cursor;
            if starts_sweep {
                sweeps += 1;
                if sweeps > PLAIN_SWEEPS && self.propagate_all(cycle) {
                    worklist.extend(cycle.ids());
                }
            }
            worklist.remove(&function);
            cursor = VertexId(function.0 + 1);

            if (self.versions).serve_calls(function, |hop| graph.recursive[hop]) {
                let calls = graph.leaving[function].iter();
                let recursive_calls = calls.filter(|&&hop| graph.recursive[hop]);
                worklist.extend(recursive_calls.map(|&hop| graph.hops[hop].callee));
            }
        }
        Ok(())
    }

    /// Propagates every answer in the cycle. Says whether any version learnt something.
    fn propagate_all(&mut self, cycle: IdRange<VertexId>) -> bool {
        let mut has_learnt = false;
        for function in cycle.ids() {
            for &question in &self.index.questions_at[function] {
                if !self.versions.is_live[question] {
                    continue;
                }
                for version in 0..self.versions.answers[function].len() {
                    has_learnt |= self.propagate(question, version as Version);
                }
            }
        }
        has_learnt
    }

    /// Passes one answer down the recursive calls that have targets, for as long as it is new.
    fn propagate(&mut self, question: QuestionId, version: Version) -> bool {
        let index = self.index;
        let versions = &mut self.versions;
        let mut has_learnt = false;
        let mut pending = vec![(question, version)];
        while let Some((question, version)) = pending.pop() {
            versions.work += 1;
            let caller = index.questions[question].function;
            let answers = &versions.answers[caller][version as usize];
            let Some(answer) = answers.get(index.number[question]) else {
                continue;
            };
            for transition in &index.predecessors[question] {
                if !index.graph.recursive[transition.hop] {
                    continue;
                }
                let Some(target) = versions.draft.targets[transition.hop].get(version) else {
                    continue;
                };
                let callee = index.questions[transition.question].function;
                let need = Need::from_iter([(index.number[transition.question], answer)]);
                if versions.answers[callee][target as usize].learn(&need) {
                    pending.push((transition.question, target));
                    has_learnt = true;
                }
            }
        }
        has_learnt
    }

    /// Sends every recursive call to a version that hints nothing, which is always safe.
    fn give_up_on(&mut self, cycle: IdRange<VertexId>) {
        let graph = self.index.graph;
        self.versions.limited = true;
        let mut fallbacks = Vec::new();
        for function in cycle.ids() {
            if !self.versions.answers[function].is_empty() {
                let version = self.versions.add_notcold_version(function);
                fallbacks.push((function, version as Version));
            }
        }
        for (function, fallback) in fallbacks {
            for transitions in self.index.transitions_by_call(function) {
                let hop = transitions[0].hop;
                if graph.recursive[hop] {
                    let caller_versions = self.versions.answers[graph.hops[hop].caller].len();
                    let targets = std::iter::repeat_n(Some(fallback), caller_versions.max(1));
                    self.versions.draft.targets[hop] = targets.collect();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;
    use crate::planner::partition::testing::index_of;
    use crate::planner::partition::versions::Goal;

    #[test]
    fn a_cycle_is_served_until_nothing_is_learnt() {
        let example = Example::new("main#1>f>g>f cold; main#2>f>g>f notcold");
        let index = index_of(&example);
        let selection = Selection::filled(Goal::Cold, index.leaves.len());
        let planned = solve(&index, &selection, Bounds::NONE).planned.unwrap();
        assert_eq!(
            example.run(&planned.plan),
            ["main#1>f.1>g.1>f.1 cold", "main#2>f>g>f notcold"]
        );
    }
}
