//! The automaton, indexed once so that plans for many choices of leaves can be tried.

use super::automaton::{Answer, Automaton, LeafId, Question, QuestionId, Transition};
use crate::arena::{Arena, Lists};
use crate::program::{AllocationId, CallGraph, HopId, Program, VertexId};

pub struct Index<'a> {
    pub program: &'a Program,
    pub graph: &'a CallGraph,
    pub hints: Arena<AllocationId, Answer>,
    pub questions: Arena<QuestionId, Question>,
    /// The cold bytes of each leaf.
    pub leaves: Arena<LeafId, u64>,
    /// The questions that stand at each function.
    pub questions_at: Lists<VertexId, QuestionId>,
    /// A question's place among those at its function.
    pub number: Arena<QuestionId, u32>,
    /// The transitions of the questions at each function, sorted by hop and then by question.
    pub transitions_at: Lists<VertexId, Transition>,
    /// The transitions that lead to each question.
    pub predecessors: Lists<QuestionId, Transition>,
    /// A leaf that is a whole allocation has none.
    pub parent: Arena<LeafId, Option<Parent>>,
}

/// The question that a leaf answers.
#[derive(Clone, Copy)]
pub struct Parent {
    question: QuestionId,
    /// `None` for the leaf in the original.
    hop: Option<HopId>,
}

fn transitions_by_function(
    graph: &CallGraph,
    questions: &Arena<QuestionId, Question>,
    transitions: &[Transition],
) -> Lists<VertexId, Transition> {
    let by_function = (transitions.iter())
        .map(|&transition| (questions[transition.question].function, transition));
    let mut grouped = Lists::grouped(graph.vertices.len(), by_function);
    for function in graph.vertices.ids() {
        grouped[function].sort_unstable_by_key(|transition| (transition.hop, transition.question));
    }
    grouped
}

fn parents(
    leaves: usize,
    questions: &Arena<QuestionId, Question>,
    transitions: &[Transition],
) -> Arena<LeafId, Option<Parent>> {
    let mut parent = Arena::filled(None, leaves);
    for transition in transitions {
        if let Answer::Cold(leaf) = transition.answer {
            parent[leaf] = Some(Parent {
                question: transition.question,
                hop: Some(transition.hop),
            });
        }
    }
    for (id, question) in questions.iter() {
        if let Some(leaf) = question.leaf_in_original {
            parent[leaf] = Some(Parent {
                question: id,
                hop: None,
            });
        }
    }
    parent
}

impl<'a> Index<'a> {
    pub fn new(program: &'a Program, graph: &'a CallGraph, automaton: Automaton) -> Self {
        let Automaton {
            hints,
            questions,
            transitions,
            leaves,
        } = automaton;

        let by_function = questions.iter().map(|(id, asked)| (asked.function, id));
        let questions_at = Lists::grouped(graph.vertices.len(), by_function);
        let mut number = Arena::filled(0, questions.len());
        for (_, at_function) in questions_at.iter() {
            for (place, &question) in at_function.iter().enumerate() {
                number[question] = place as u32;
            }
        }

        let (transitions_at, (predecessors, parent)) = rayon::join(
            || transitions_by_function(graph, &questions, &transitions),
            || {
                let by_successor = transitions.iter().filter_map(|&t| match t.answer {
                    Answer::Ask(successor) => Some((successor, t)),
                    _ => None,
                });
                (
                    Lists::grouped(questions.len(), by_successor),
                    parents(leaves.len(), &questions, &transitions),
                )
            },
        );

        Self {
            program,
            graph,
            hints,
            questions,
            leaves,
            questions_at,
            number,
            transitions_at,
            predecessors,
            parent,
        }
    }

    /// Roughly the work of one plan. Never 0.
    pub fn size(&self) -> usize {
        let rows = self.program.functions.len() + self.program.calls.len();
        self.transitions_at.items().len() + rows.max(1)
    }

    pub fn function_size(&self, vertex: VertexId) -> u64 {
        self.program.functions[self.graph.vertices[vertex].function]
            .size
            .into()
    }

    pub fn question_count(&self, function: VertexId) -> u32 {
        self.questions_at[function].len() as u32
    }

    /// The transitions of a function's questions, in one slice for each call of the function.
    pub fn transitions_by_call(&self, function: VertexId) -> impl Iterator<Item = &[Transition]> {
        self.transitions_at[function].chunk_by(|a, b| a.hop == b.hop)
    }

    /// How a call answers a question, if any of the question's chains takes it.
    pub fn answer(&self, question: QuestionId, hop: HopId) -> Option<Answer> {
        let transitions = &self.transitions_at[self.questions[question].function];
        let place = transitions.binary_search_by_key(&(hop, question), |t| (t.hop, t.question));
        Some(transitions[place.ok()?].answer)
    }

    /// The calls at a leaf's own question that must go to a clone for it to be hinted.
    pub fn calls_redirected_for(&self, leaf: LeafId) -> Vec<HopId> {
        let Some(Parent { question, hop }) = self.parent[leaf] else {
            return Vec::new();
        };
        if let Some(hop) = hop {
            return vec![hop];
        }
        // The original answers cold, so it is the other callers that need a clone.
        let transitions = self.transitions_at[self.questions[question].function].iter();
        let others = transitions.filter(|t| t.question == question);
        others.map(|transition| transition.hop).collect()
    }

    /// Walks from some leaves back to their allocations. `discover` gets each question on the way,
    /// and says whether that is new.
    pub fn walk_ancestors(
        &self,
        leaves: impl Iterator<Item = LeafId>,
        mut discover: impl FnMut(QuestionId) -> bool,
    ) {
        let parents = leaves.filter_map(|leaf| self.parent[leaf]);
        let mut pending: Vec<QuestionId> = parents.map(|parent| parent.question).collect();
        while let Some(question) = pending.pop() {
            if discover(question) {
                let predecessors = self.predecessors[question].iter();
                pending.extend(predecessors.map(|transition| transition.question));
            }
        }
    }
}
