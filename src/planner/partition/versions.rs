//! Makes function versions that answer the questions as each caller needs.
//!
//! A version is a set of answers to the questions that stand at its function. Callers go first: each call, in
//! each version of its caller, gets the callee version that contradicts none of its needs.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use super::questions::{Answer, QuestionId};
use super::solver::{Bounds, Solver};
use crate::arena::{Arena, Id, IdRange};
use crate::plan::Version;
use crate::planner::answers::{self, Answers, Need, Word};
use crate::planner::draft::{self, Draft, Row};
use crate::planner::{MOST_VERSIONS, Planned, unify};
use crate::program::{HopId, VertexId};

/// After this many steps, cycles get no hints and the remaining functions one clone at most.
const MOST_WORK: u64 = 1 << 29;
/// A sweep carries answers one call further round a cycle. After this many, they are chased the whole way.
const PATIENT_SWEEPS: usize = 64;

impl Solver<'_> {
    /// Plans to win the chosen prizes. The others may be won too, by luck.
    pub fn solve(&self, chosen: &[bool], bounds: Bounds) -> Option<Planned> {
        let mut live = Arena::filled(false, self.questions.questions.len());
        let chosen_prizes = self
            .prize_askers
            .iter()
            .filter(|(prize, _)| chosen[prize.index()]);
        let mut pending: Vec<QuestionId> = chosen_prizes
            .flat_map(|(_, askers)| askers)
            .copied()
            .collect();
        while let Some(question) = pending.pop() {
            if !std::mem::replace(&mut live[question], true) {
                pending.extend(self.askers[question].iter().map(|asker| asker.question));
            }
        }
        let versions = self
            .standing_at
            .iter()
            .map(|(_, own)| self.original(own, &live, chosen))
            .collect();
        let (words, demands, work, clones, limited) = Default::default();
        let draft = Draft::new(self.graph);
        let mut run = Run {
            solver: self,
            chosen,
            bounds,
            live,
            versions,
            draft,
            words,
            demands,
            work,
            clones,
            limited,
        };
        self.graph
            .components()
            .try_for_each(|cycle| run.settle(cycle))?;
        Some(run.finish()).filter(|planned| planned.plan.function_clones() <= bounds.clones)
    }

    /// Version 0 answers notcold unless only cold chains stop there, so that unprofiled callers stay safe.
    fn original(
        &self,
        own: &[QuestionId],
        live: &Arena<QuestionId, bool>,
        chosen: &[bool],
    ) -> Vec<Answers> {
        if !own.iter().any(|&question| live[question]) {
            return Vec::new();
        }
        let mut answers = Answers::all_notcold(own.len() as u32);
        for &question in own {
            if self.questions.questions[question]
                .cold_stop
                .is_some_and(|prize| chosen[prize.index()])
            {
                answers.set_cold(self.number[question]);
            }
        }
        vec![answers]
    }
}

/// What one call, in one version of its caller, needs of its callee.
struct Demand {
    hop: HopId,
    caller_version: Version,
    need: Range<usize>,
    size: u32,
}

struct Run<'a> {
    solver: &'a Solver<'a>,
    chosen: &'a [bool],
    bounds: Bounds,
    /// A question that leads to no chosen prize is always answered notcold.
    live: Arena<QuestionId, bool>,
    /// Empty for a function without live questions.
    versions: Arena<VertexId, Vec<Answers>>,
    draft: Draft,
    words: Vec<Word>,
    demands: Vec<Demand>,
    work: u64,
    clones: u64,
    limited: bool,
}

impl Run<'_> {
    /// Sweeps over the functions of one cycle until none learns anything, or the bounds are out of reach.
    fn settle(&mut self, cycle: IdRange<VertexId>) -> Option<()> {
        let graph = self.solver.graph;
        cycle
            .ids()
            .for_each(|function| _ = self.serve_callers(function, false));
        if self.versions[cycle.start].is_empty() && cycle.len() == 1
            || !graph.vertices[cycle.start].in_cycle
        {
            return self.has_hope().then_some(());
        }
        let (mut stale, mut cursor): (BTreeSet<VertexId>, _) = (cycle.ids().collect(), cycle.start);
        let mut sweeps = 0;
        while let Some(&next) = stale.range(cursor..).next().or(stale.first()) {
            if !self.has_hope() || self.versions[next].len() > self.bounds.versions_in_cycle {
                return None;
            }
            if self.work > MOST_WORK {
                self.give_up_on(cycle);
                break;
            }
            sweeps += usize::from(next < cursor);
            if next < cursor && sweeps > PATIENT_SWEEPS && self.chase(cycle) {
                stale.extend(cycle.ids());
            }
            stale.remove(&next);
            cursor = VertexId(next.0 + 1);
            if self.serve_callers(next, true) {
                let hops = graph.leaving[next]
                    .iter()
                    .filter(|&&hop| graph.recursive[hop]);
                stale.extend(hops.map(|&hop| graph.hops[hop].callee));
            }
        }
        Some(())
    }

    /// Joining versions afterwards seldom saves half of them.
    fn has_hope(&self) -> bool {
        self.clones / 2 <= self.bounds.clones.saturating_add(4)
    }

    /// Passes answers down the recursive calls that have targets, until one is contradicted. Says whether any was new.
    fn chase(&mut self, cycle: IdRange<VertexId>) -> bool {
        let Solver {
            graph,
            questions,
            askers,
            standing_at,
            number,
            ..
        } = self.solver;
        let (mut pending, mut need, mut learnt) = (Vec::new(), Vec::new(), false);
        for function in cycle.ids() {
            let asked = standing_at[function]
                .iter()
                .filter(|&&question| self.live[question]);
            let count = self.versions[function].len();
            for start in
                asked.flat_map(|&question| (0..count).map(move |version| (question, version)))
            {
                pending.push(start);
                while let Some((question, version)) = pending.pop() {
                    self.work += 1;
                    let answers = &self.versions[questions.questions[question].function][version];
                    let Some(cold) = answers.get(number[question]) else {
                        continue;
                    };
                    for asker in askers[question]
                        .iter()
                        .filter(|asker| graph.recursive[asker.hop])
                    {
                        let target =
                            draft::entry(&self.draft.targets[asker.hop], version as Version)
                                as usize;
                        let callee = questions.questions[asker.question].function;
                        need.clear();
                        answers::require(&mut need, 0, number[asker.question], cold);
                        if self.versions[callee]
                            .get_mut(target)
                            .is_some_and(|answers| answers.learn(&need))
                        {
                            pending.push((asker.question, target));
                            learnt = true;
                        }
                    }
                }
            }
        }
        learnt
    }

    /// Sends every recursive call to a version that hints nothing, which is always safe.
    fn give_up_on(&mut self, cycle: IdRange<VertexId>) {
        let Solver {
            graph,
            standing_at,
            entering,
            ..
        } = self.solver;
        self.limited = true;
        let asked: Vec<_> = cycle
            .ids()
            .filter(|&function| !self.versions[function].is_empty())
            .collect();
        asked.iter().for_each(|&own| {
            self.versions[own].push(Answers::all_notcold(standing_at[own].len() as u32))
        });
        for &function in &asked {
            let hops = entering[function]
                .chunk_by(|a, b| a.hop == b.hop)
                .map(|transitions| transitions[0].hop);
            for hop in hops.filter(|&hop| graph.recursive[hop]) {
                let callers = self.versions[graph.hops[hop].caller].len().max(1);
                self.draft.targets[hop] =
                    Row::from_elem(self.versions[function].len() as Version - 1, callers);
            }
        }
    }

    /// The hint that an answer comes to in one version of the function that gives it.
    #[inline]
    fn resolve(&self, answer: Answer, version: Option<&Answers>) -> Option<bool> {
        match answer {
            Answer::Cold(prize) => self.chosen[prize.index()].then_some(true),
            Answer::Ask(question) if self.live[question] => {
                version?.get(self.solver.number[question])
            }
            _ => Some(false),
        }
    }

    /// Says whether the function learnt anything.
    fn serve_callers(&mut self, function: VertexId, recursive_only: bool) -> bool {
        if self.versions[function].is_empty() {
            return false;
        }
        let Solver {
            graph,
            entering,
            number,
            ..
        } = self.solver;
        let (mut words, mut demands) = (
            std::mem::take(&mut self.words),
            std::mem::take(&mut self.demands),
        );
        for transitions in entering[function].chunk_by(|a, b| a.hop == b.hop) {
            let hop = transitions[0].hop;
            if recursive_only && !graph.recursive[hop] {
                continue;
            }
            let callers = &self.versions[graph.hops[hop].caller];
            // Where the caller has no say, the other versions keep the original's target.
            let has_say = transitions
                .iter()
                .any(|own| matches!(own.answer, Answer::Ask(outer) if self.live[outer]));
            for caller_version in 0..if has_say { callers.len() } else { 1 } {
                let start = words.len();
                for own in transitions.iter().filter(|own| self.live[own.question]) {
                    if let Some(cold) = self.resolve(own.answer, callers.get(caller_version)) {
                        answers::require(&mut words, start, number[own.question], cold);
                    }
                }
                self.work += transitions.len() as u64;
                if words.len() > start {
                    let (need, size) = (start..words.len(), answers::size(&words[start..]));
                    demands.push(Demand {
                        hop,
                        caller_version: caller_version as Version,
                        need,
                        size,
                    });
                }
            }
        }
        demands.sort_by_key(|demand| Reverse(demand.size));
        let mut learnt = false;
        for Demand {
            hop,
            caller_version,
            need,
            ..
        } in demands.drain(..)
        {
            let need = &words[need];
            let earlier = draft::entry(&self.draft.targets[hop], caller_version) as usize;
            let still_fits = self.versions[function]
                .get(earlier)
                .is_some_and(|answers| answers.to_learn(need).is_some());
            let version = if still_fits {
                earlier
            } else {
                self.find_version(function, need)
            };
            learnt |= self.versions[function][version].learn(need);
            draft::decide(
                &mut self.draft.targets[hop],
                caller_version,
                version as Version,
            );
        }
        words.clear();
        (self.words, self.demands) = (words, demands);
        learnt
    }

    fn find_version(&mut self, function: VertexId, need: &Need) -> usize {
        let versions = &mut self.versions[function];
        let questions = self.solver.standing_at[function].len() as u32;
        let room = if self.work < MOST_WORK {
            MOST_VERSIONS - 2
        } else {
            2
        };
        self.work += versions.len() as u64;
        if let Some(version) = answers::best_fit(versions, need) {
            return version;
        }
        if versions.len() < room {
            versions.push(Answers::free(questions));
            self.clones += 1;
            return versions.len() - 1;
        }
        // Notcold is always a safe answer, so only cold ones are given up.
        self.limited = true;
        let safe = versions
            .iter()
            .enumerate()
            .filter_map(|(index, answers)| Some((answers.cold_refused(need)?, index)));
        safe.min().map(|(_, index)| index).unwrap_or_else(|| {
            versions.push(Answers::all_notcold(questions));
            versions.len() - 1
        })
    }

    fn finish(mut self) -> Planned {
        let Solver {
            program,
            graph,
            questions,
            ..
        } = self.solver;
        for (function, versions) in self.versions.iter() {
            self.draft.versions[function] = versions.len().max(1) as u32;
        }
        for (allocation, &hint) in questions.hints.iter() {
            let function = graph.allocating[allocation];
            let hints = (0..self.draft.versions[function] as usize).map(|version| match hint {
                Answer::Cold(_) => 1,
                _ => self
                    .resolve(hint, self.versions[function].get(version))
                    .map_or(draft::UNDECIDED, u32::from),
            });
            self.draft.hints[allocation] = hints.collect();
        }
        unify::join_versions_in_cycles(graph, &mut self.draft);
        Planned {
            plan: self.draft.finish(program, graph),
            limited: self.limited,
        }
    }
}
