//! The questions, indexed once so that plans for many choices of prizes can be tried.

use super::questions::{Answer, PrizeId, QuestionId, Questions, Transition};
use crate::arena::{Arena, Lists};
use crate::program::{CallGraph, Program, VertexId};

/// What a trial plan must keep to.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub versions_in_cycle: usize,
    pub clones: u64,
}

pub struct Solver<'a> {
    pub program: &'a Program,
    pub graph: &'a CallGraph,
    pub questions: Questions,
    /// The transitions that ask this question, and the questions that can be answered with this prize.
    pub askers: Lists<QuestionId, Transition>,
    pub prize_askers: Lists<PrizeId, QuestionId>,
    pub standing_at: Lists<VertexId, QuestionId>,
    /// A question's place among those at its function.
    pub number: Arena<QuestionId, u32>,
    /// Sorted by hop, then question.
    pub entering: Lists<VertexId, Transition>,
}

impl<'a> Solver<'a> {
    pub fn new(program: &'a Program, graph: &'a CallGraph, mut questions: Questions) -> Self {
        let transitions = std::mem::take(&mut questions.transitions);
        let (functions, all) = (graph.vertices.len(), &questions.questions);
        let standing_at = Lists::grouped(
            functions,
            all.iter().map(|(id, question)| (question.function, id)),
        );
        let mut number = Arena::filled(0, all.len());
        for (_, own) in standing_at.iter() {
            own.iter()
                .enumerate()
                .for_each(|(index, &id)| number[id] = index as u32);
        }
        let mut entering = Lists::grouped(
            functions,
            transitions
                .iter()
                .map(|own| (all[own.question].function, *own)),
        );
        for function in graph.vertices.ids() {
            entering[function].sort_unstable_by_key(|own| (own.hop, own.question));
        }
        let asks = transitions.iter().filter_map(|own| match own.answer {
            Answer::Ask(outer) => Some((outer, *own)),
            _ => None,
        });
        let wins = transitions.iter().filter_map(|own| match own.answer {
            Answer::Cold(prize) => Some((prize, own.question)),
            _ => None,
        });
        let stops = all
            .iter()
            .filter_map(|(id, question)| Some((question.cold_stop?, id)));
        let (askers, prize_askers) = (
            Lists::grouped(all.len(), asks),
            Lists::grouped(questions.prizes.len(), wins.chain(stops)),
        );
        Self {
            program,
            graph,
            questions,
            askers,
            prize_askers,
            standing_at,
            number,
            entering,
        }
    }

    /// Roughly the work of one plan.
    pub fn size(&self) -> usize {
        self.entering.items().len() + self.program.functions.len() + self.program.calls.len()
    }
}
