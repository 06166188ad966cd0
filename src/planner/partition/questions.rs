//! What each chain should get, as an automaton that reads a chain from its allocation outwards.
//!
//! A question is a way down to an allocation that both types take, so that its callers must answer it.
//! It stands at the function that the way has climbed to. Without folding, the questions form a trie.

use std::ops::Range;

use rayon::prelude::*;

use super::{Settings, fold};
use crate::arena::{Arena, Id};
use crate::planner::tally::Tally;
use crate::program::{AllocationId, CallId, Chains, End, FunctionId, Program};

define_id!(QuestionId);
define_id!(
    /// Cold bytes that are won or lost together.
    PrizeId
);

/// Allocations are handled in batches of about this many chains.
const BATCH: usize = 4096;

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
    pub function: FunctionId,
    /// Cold chains alone stop here, so version 0 may answer cold.
    pub cold_stop: Option<PrizeId>,
}

/// How a question is answered when its function is entered by a call.
#[derive(Clone, Copy, Default)]
pub struct Transition {
    pub question: QuestionId,
    pub call: CallId,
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
    pub calls: &'a [CallId],
    pub bytes: u64,
    pub cold: bool,
    pub open: bool,
    /// How many more calls of the current cycle are told apart before the cycle is folded.
    pub trusted: u8,
}

pub fn tally<'a, 'b: 'a>(chains: impl IntoIterator<Item = &'a Rest<'b>>) -> Tally {
    Tally::of(chains.into_iter().map(|rest| (rest.cold, rest.bytes)))
}

/// The open chains that end here, which sort first.
fn open_ends<'a, 'b>(chains: &'a [Rest<'b>]) -> impl Iterator<Item = &'a Rest<'b>> {
    chains.iter().take_while(|rest| rest.open && rest.calls.is_empty())
}

impl Questions {
    pub fn ask(program: &Program, chains: &Chains, settings: Settings) -> Self {
        let allocations: Vec<AllocationId> = program.allocations.ids().collect();
        let batch_of = |allocation: &AllocationId| chains.of_allocation[*allocation].start.index() / BATCH;
        let batches = allocations.par_chunk_by(|a, b| batch_of(a) == batch_of(b)).map(|batch| {
            let (out, rests, pending) = Default::default();
            let mut builder = Builder { program, chains, settings, out, rests, pending };
            batch.iter().for_each(|&allocation| builder.add(allocation));
            builder.out
        });
        let mut all = Self::default();
        batches.collect::<Vec<_>>().into_iter().for_each(|batch| all.append(batch));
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
        self.hints.rows_mut().extend(other.hints.rows().iter().copied().map(answer));
        let shifted = other.questions.rows().iter().map(|own| Question { cold_stop: own.cold_stop.map(prize), ..*own });
        self.questions.rows_mut().extend(shifted);
        let shift =
            |own: Transition| Transition { question: question(own.question), answer: answer(own.answer), ..own };
        self.transitions.extend(other.transitions.into_iter().map(shift));
        self.prizes.rows_mut().extend_from_slice(other.prizes.rows());
    }
}

/// A question whose transitions are still to be made, with the chains that ask it, sorted.
struct Pending {
    question: QuestionId,
    rests: Range<usize>,
    /// It was reached by a call of the cycle that it stands in.
    inside_cycle: bool,
}

struct Builder<'a> {
    program: &'a Program,
    chains: &'a Chains,
    settings: Settings,
    out: Questions,
    rests: Vec<Rest<'a>>,
    pending: Vec<Pending>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, allocation: AllocationId) {
        self.rests.clear();
        self.rests.extend(self.chains.of_allocation[allocation].ids().map(|id| {
            let chain = self.chains.chains[id];
            let bytes = self.program.contexts[chain.context].bytes;
            Rest { calls: &self.chains.calls[id], bytes, cold: chain.cold, open: chain.end == End::Open, trusted: 0 }
        }));
        let hint = self.answer(0..self.rests.len(), self.program.allocations[allocation].function, false);
        self.out.hints.push(hint);
        while let Some(Pending { question, rests, inside_cycle }) = self.pending.pop() {
            if self.settings.fold_recursion && self.rests[rests.clone()].iter().any(|rest| self.recurses(rest)) {
                if !inside_cycle {
                    fold::choose_trusted_calls(&mut self.rests[rests.clone()], &self.chains.cycles.recursive);
                }
                self.split_in_cycle(question, rests);
            } else {
                self.split(&[question], rests);
            }
        }
    }

    fn recurses(&self, rest: &Rest) -> bool {
        rest.calls.first().is_some_and(|&call| self.chains.cycles.recursive[call])
    }

    fn answer(&mut self, rests: Range<usize>, function: FunctionId, inside_cycle: bool) -> Answer {
        let chains = &self.rests[rests.clone()];
        let all = tally(chains);
        match all.verdict(tally(open_ends(chains)), self.settings.min_cold_percent) {
            Some(true) => Answer::Cold(self.out.prizes.push(all.cold.unwrap_or(0))),
            Some(false) => Answer::Notcold,
            None => {
                let question = self.out.questions.push(Question { function, cold_stop: None });
                self.pending.push(Pending { question, rests, inside_cycle });
                Answer::Ask(question)
            }
        }
    }

    /// Gives `questions` one transition for each call that the chains take next.
    fn split(&mut self, questions: &[QuestionId], rests: Range<usize>) {
        let mut start = rests.start;
        while start < rests.end {
            let next = self.rests[start].calls.first().copied();
            let length =
                self.rests[start..rests.end].iter().take_while(|rest| rest.calls.first() == next.as_ref()).count();
            let run = start..start + length;
            start = run.end;
            let Some(call) = next else {
                let stopped = tally(self.rests[run].iter().filter(|rest| !rest.open));
                if stopped.is_cold(self.settings.min_cold_percent) {
                    let prize = self.out.prizes.push(stopped.cold.unwrap_or(0));
                    questions.iter().for_each(|&question| self.out.questions[question].cold_stop = Some(prize));
                }
                continue;
            };
            for rest in &mut self.rests[run.clone()] {
                (rest.calls, rest.trusted) = (&rest.calls[1..], rest.trusted.saturating_sub(1));
            }
            let answer = self.answer(run, self.program.calls[call].caller, self.chains.cycles.recursive[call]);
            self.out.transitions.extend(questions.iter().map(|&question| Transition { question, call, answer }));
        }
    }

    /// Tells the trusted calls apart. For the other chains the cycle becomes one unit, with a question at each
    /// of its functions, in which only the call that entered the cycle counts.
    fn split_in_cycle(&mut self, question: QuestionId, rests: Range<usize>) {
        let chains = &mut self.rests[rests.clone()];
        if !tally(chains.iter().filter(|rest| rest.trusted == 0)).is_mixed() {
            return self.split(&[question], rests);
        }
        chains.sort_by_key(|rest| rest.trusted > 0);
        let folded = rests.start..rests.start + chains.partition_point(|rest| rest.trusted == 0);
        let first_trusted = self.out.transitions.len();
        self.split(&[question], folded.end..rests.end);
        let trusted: Vec<CallId> = self.out.transitions[first_trusted..].iter().map(|own| own.call).collect();

        let home = self.out.questions[question].function;
        let (mut cycle_calls, mut exits) = (Vec::new(), Vec::with_capacity(folded.len()));
        for mut rest in self.rests[folded.clone()].iter().copied() {
            let mut function = home;
            while self.recurses(&rest) {
                cycle_calls.push(rest.calls[0]);
                (function, rest.calls) = (self.program.calls[rest.calls[0]].caller, &rest.calls[1..]);
            }
            exits.push((function, rest));
        }
        cycle_calls.sort_unstable();
        cycle_calls.dedup();
        exits.sort_by_key(|&(function, rest)| (function, rest.calls, !rest.open, rest.cold));
        self.rests[folded.clone()].iter_mut().zip(&exits).for_each(|(slot, exit)| *slot = exit.1);

        let mut functions: Vec<_> =
            cycle_calls.iter().map(|&call| self.program.calls[call].caller).chain([home]).collect();
        functions.sort_unstable();
        functions.dedup();
        let (mut unit, mut start) = (Vec::with_capacity(functions.len()), 0);
        for &function in &functions {
            let end = start + exits[start..].iter().take_while(|exit| exit.0 == function).count();
            let own = folded.start + start..folded.start + end;
            start = end;
            // A notcold stack that ends in the cycle may be running in any version of that function.
            let blocked = tally(open_ends(&self.rests[own.clone()])).notcold.is_some();
            let looping = match function == home && trusted.is_empty() {
                _ if blocked => None,
                true => Some(question),
                false => Some(self.out.questions.push(Question { function, cold_stop: None })),
            };
            unit.push(looping);
            let first = (function == home && looping != Some(question)).then_some(question);
            self.split(&first.into_iter().chain(looping).collect::<Vec<_>>(), own);
        }
        let looping = |function| functions.binary_search(&function).ok().and_then(|index| unit[index]);
        for call in cycle_calls {
            let (caller, callee) = (self.program.calls[call].caller, self.program.calls[call].callee);
            let answer = looping(caller).map_or(Answer::Notcold, Answer::Ask);
            let inside = callee.and_then(looping);
            let is_first = callee == Some(home) && inside != Some(question) && trusted.binary_search(&call).is_err();
            let asked = is_first.then_some(question).into_iter().chain(inside);
            self.out.transitions.extend(asked.map(|question| Transition { question, call, answer }));
        }
    }
}
