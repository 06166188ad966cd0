//! What each chain should get, as an automaton that reads a chain from its allocation outwards.
//!
//! A question is a way down to an allocation that both types take, so that its callers must answer it.
//! It stands at the function that the way has climbed to. Without folding, the questions form a trie.

use std::ops::Range;

use rayon::prelude::*;

use super::{Settings, fold};
use crate::arena::Arena;
use crate::hash::Set;
use crate::planner::tally::Tally;
use crate::program::{AllocationId, CallGraph, Chains, End, Hop, HopId, Program, VertexId};

define_id!(QuestionId);
define_id!(
    /// Cold bytes that are won or lost together.
    PrizeId
);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Answer {
    #[default]
    Notcold,
    Cold(PrizeId),
    /// Whatever this question's answer is.
    Ask(QuestionId),
}

#[derive(Clone, Copy)]
pub struct Question {
    pub function: VertexId,
    /// Cold chains alone stop here, so version 0 may answer cold.
    pub cold_stop: Option<PrizeId>,
}

/// How a question is answered when its function is entered by a call.
#[derive(Clone, Copy, Default)]
pub struct Transition {
    pub question: QuestionId,
    pub hop: HopId,
    pub answer: Answer,
}

#[derive(Default)]
pub struct Questions {
    pub hints: Arena<AllocationId, Answer>,
    pub questions: Arena<QuestionId, Question>,
    pub transitions: Vec<Transition>,
    pub prizes: Arena<PrizeId, u64>,
}

/// The part of a chain that has not been read yet.
#[derive(Clone, Copy)]
pub struct Rest<'a> {
    pub hops: &'a [HopId],
    pub bytes: u64,
    pub cold: bool,
    pub open: bool,
    /// How many more different calls of the current cycle are told apart.
    pub trusted: u8,
    /// A call of the current cycle, beyond those, that only cold chains take.
    pub telltale: Option<HopId>,
}

pub fn tally<'a, 'b: 'a>(chains: impl IntoIterator<Item = &'a Rest<'b>>) -> Tally {
    Tally::of(chains.into_iter().map(|rest| (rest.cold, rest.bytes)))
}

/// The open chains that end here, which sort first.
fn open_ends<'a, 'b>(chains: &'a [Rest<'b>]) -> impl Iterator<Item = &'a Rest<'b>> {
    chains
        .iter()
        .take_while(|rest| rest.open && rest.hops.is_empty())
}

impl Questions {
    pub fn ask(program: &Program, chains: &Chains, settings: Settings) -> Self {
        let batches = chains.batches().map(|batch| {
            let (out, rests, pending) = Default::default();
            let mut builder = Builder {
                program,
                chains,
                graph: &chains.graph,
                settings,
                out,
                rests,
                pending,
            };
            batch.ids().for_each(|allocation| builder.add(allocation));
            builder.out
        });
        let mut all = Self::default();
        batches
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|batch| all.append(batch));
        all
    }

    fn append(&mut self, other: Self) {
        let (questions, prizes) = (self.questions.len() as u32, self.prizes.len() as u32);
        let question = |id: QuestionId| QuestionId(id.0 + questions);
        let prize = |id: PrizeId| PrizeId(id.0 + prizes);
        let answer = |answer| match answer {
            Answer::Notcold => answer,
            Answer::Cold(id) => Answer::Cold(prize(id)),
            Answer::Ask(id) => Answer::Ask(question(id)),
        };
        self.hints
            .rows_mut()
            .extend(other.hints.rows().iter().copied().map(answer));
        let shifted = other.questions.rows().iter().map(|own| Question {
            cold_stop: own.cold_stop.map(prize),
            ..*own
        });
        self.questions.rows_mut().extend(shifted);
        let shift = |own: Transition| Transition {
            question: question(own.question),
            answer: answer(own.answer),
            ..own
        };
        self.transitions
            .extend(other.transitions.into_iter().map(shift));
        self.prizes
            .rows_mut()
            .extend_from_slice(other.prizes.rows());
    }
}

/// A question whose transitions are still to be made, with the chains that ask it, sorted.
struct Pending {
    question: QuestionId,
    rests: Range<usize>,
    /// The trusted calls by which it was reached, in the cycle that it stands in.
    taken: Vec<HopId>,
}

struct Builder<'a> {
    program: &'a Program,
    chains: &'a Chains,
    graph: &'a CallGraph,
    settings: Settings,
    out: Questions,
    rests: Vec<Rest<'a>>,
    pending: Vec<Pending>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, allocation: AllocationId) {
        self.rests.clear();
        self.rests
            .extend(self.chains.of_allocation[allocation].ids().map(|id| {
                let chain = self.chains.chains[id];
                let bytes = self.program.contexts[chain.context].bytes;
                Rest {
                    hops: &self.chains.hops[id],
                    bytes,
                    cold: chain.cold,
                    open: chain.end == End::Open,
                    trusted: 0,
                    telltale: None,
                }
            }));

        let hint = self.answer(
            0..self.rests.len(),
            self.graph.allocating[allocation],
            Vec::new(),
        );
        self.out.hints.push(hint);
        while let Some(Pending {
            question,
            rests,
            taken,
        }) = self.pending.pop()
        {
            if self.settings.fold_recursion
                && self.rests[rests.clone()]
                    .iter()
                    .any(|rest| self.recurses(rest))
            {
                if taken.is_empty() {
                    fold::choose_trusted_calls(self.graph, &mut self.rests[rests.clone()]);
                }
                self.split_in_cycle(question, rests, &taken);
            } else {
                self.split(question, rests, &taken);
            }
        }
    }

    fn recurses(&self, rest: &Rest) -> bool {
        rest.hops
            .first()
            .is_some_and(|&hop| self.graph.recursive[hop])
    }

    fn answer(&mut self, rests: Range<usize>, function: VertexId, taken: Vec<HopId>) -> Answer {
        let chains = &self.rests[rests.clone()];
        let all = tally(chains);
        match all.verdict(tally(open_ends(chains)), self.settings.min_cold_percent) {
            Some(true) => Answer::Cold(self.out.prizes.push(all.cold.unwrap_or(0))),
            Some(false) => Answer::Notcold,
            None => {
                let question = self.out.questions.push(Question {
                    function,
                    cold_stop: None,
                });
                self.pending.push(Pending {
                    question,
                    rests,
                    taken,
                });
                Answer::Ask(question)
            }
        }
    }

    /// Gives the question one transition for each call that the chains take next.
    fn split(&mut self, question: QuestionId, rests: Range<usize>, taken: &[HopId]) {
        let mut start = rests.start;
        while start < rests.end {
            let next = self.rests[start].hops.first().copied();
            let length = self.rests[start..rests.end]
                .iter()
                .take_while(|rest| rest.hops.first() == next.as_ref())
                .count();
            let run = start..start + length;
            start = run.end;
            let Some(hop) = next else {
                let stopped = tally(self.rests[run].iter().filter(|rest| !rest.open));
                if stopped.is_cold(self.settings.min_cold_percent) {
                    self.out.questions[question].cold_stop =
                        Some(self.out.prizes.push(stopped.cold.unwrap_or(0)));
                }
                continue;
            };
            for rest in &mut self.rests[run.clone()] {
                (rest.hops, rest.trusted) = (&rest.hops[1..], rest.trusted.saturating_sub(1));
            }
            let stays = self.settings.fold_recursion && self.graph.recursive[hop];
            let taken = if stays {
                [taken, &[hop]].concat()
            } else {
                Vec::new()
            };
            let answer = self.answer(run, self.graph.hops[hop].caller, taken);
            self.out.transitions.push(Transition {
                question,
                hop,
                answer,
            });
        }
    }

    /// Makes the chains' way through a cycle one unit, with a question at each of its functions. Only the call
    /// by which a chain leaves the unit counts: one that entered the cycle, a trusted one or a telltale.
    fn split_in_cycle(&mut self, question: QuestionId, rests: Range<usize>, taken: &[HopId]) {
        let home = self.out.questions[question].function;
        let (mut loop_hops, mut exits) = (Vec::new(), Vec::with_capacity(rests.len()));
        let folded = self.rests[rests.clone()]
            .iter()
            .filter(|rest| rest.trusted == 0);
        let telltales: Set<HopId> = folded.filter_map(|rest| rest.telltale).collect();
        let loops = |hop, trusted| {
            if trusted == 0 {
                !telltales.contains(&hop)
            } else {
                taken.contains(&hop)
            }
        };
        for mut rest in self.rests[rests.clone()].iter().copied() {
            let mut function = home;
            while self.recurses(&rest) && loops(rest.hops[0], rest.trusted) {
                loop_hops.push(rest.hops[0]);
                (function, rest.hops) = (self.graph.hops[rest.hops[0]].caller, &rest.hops[1..]);
            }
            exits.push((function, rest));
        }
        loop_hops.sort_unstable();
        loop_hops.dedup();
        exits.sort_by_key(|&(function, rest)| (function, rest.hops, !rest.open, rest.cold));
        self.rests[rests.clone()]
            .iter_mut()
            .zip(&exits)
            .for_each(|(slot, exit)| *slot = exit.1);

        let mut functions: Vec<_> = loop_hops
            .iter()
            .map(|&hop| self.graph.hops[hop].caller)
            .chain([home])
            .collect();
        functions.sort_unstable();
        functions.dedup();
        let (mut unit, mut start) = (Vec::with_capacity(functions.len()), 0);
        for &function in &functions {
            let end = start
                + exits[start..]
                    .iter()
                    .take_while(|exit| exit.0 == function)
                    .count();
            let own = rests.start + start..rests.start + end;
            start = end;
            let asked = if function == home {
                question
            } else {
                self.out.questions.push(Question {
                    function,
                    cold_stop: None,
                })
            };
            // A notcold stack that ends in the cycle may be running in any version of that function.
            let is_blocked = tally(open_ends(&self.rests[own.clone()])).notcold.is_some();
            unit.push((
                asked,
                if is_blocked {
                    Answer::Notcold
                } else {
                    Answer::Ask(asked)
                },
            ));
            self.split(asked, own, taken);
        }
        let at = |function| unit[functions.partition_point(|&earlier| earlier < function)];
        for hop in loop_hops {
            let Hop { caller, callee, .. } = self.graph.hops[hop];
            self.out.transitions.push(Transition {
                question: at(callee).0,
                hop,
                answer: at(caller).1,
            });
        }
    }
}
