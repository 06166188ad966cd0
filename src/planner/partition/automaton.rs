//! The hint that each chain should get, as an automaton that reads a chain from its allocation
//! outwards. Its states are questions. [`super::questions`] builds it, and has an example.

use crate::arena::Arena;
use crate::program::{AllocationId, HopId, VertexId};

define_id!(QuestionId);
define_id!(
    /// Cold chains that share a path, and so are hinted together or not at all.
    LeafId
);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Answer {
    #[default]
    Notcold,
    Cold(LeafId),
    /// It depends on the callers: the answer is that of this question.
    Ask(QuestionId),
}

/// A path that both types take, so that the hint depends on who calls `function`.
#[derive(Clone, Copy)]
pub struct Question {
    /// The function at the outer end of the path.
    pub function: VertexId,
    /// The chains that come into the function by calls that cannot be redirected, if they are cold.
    /// The original must answer cold for them to be hinted.
    pub leaf_in_original: Option<LeafId>,
}

/// How a question is answered when its function is called by `hop`.
#[derive(Clone, Copy, Default)]
pub struct Transition {
    pub question: QuestionId,
    pub hop: HopId,
    pub answer: Answer,
}

#[derive(Default)]
pub struct Automaton {
    /// Where reading starts.
    pub hints: Arena<AllocationId, Answer>,
    pub questions: Arena<QuestionId, Question>,
    pub transitions: Vec<Transition>,
    /// The cold bytes of each leaf.
    pub leaves: Arena<LeafId, u64>,
}

impl Automaton {
    pub fn add_question(&mut self, function: VertexId) -> QuestionId {
        self.questions.push(Question {
            function,
            leaf_in_original: None,
        })
    }

    /// Adds the automaton of the allocations that come next.
    pub fn append(&mut self, other: Self) {
        let shift = Shift {
            questions: self.questions.len() as u32,
            leaves: self.leaves.len() as u32,
        };
        for &hint in other.hints.rows() {
            self.hints.push(shift.answer(hint));
        }
        for question in other.questions.rows() {
            self.questions.push(Question {
                function: question.function,
                leaf_in_original: question.leaf_in_original.map(|leaf| shift.leaf(leaf)),
            });
        }
        for transition in other.transitions {
            self.transitions.push(Transition {
                question: shift.question(transition.question),
                hop: transition.hop,
                answer: shift.answer(transition.answer),
            });
        }
        self.leaves.rows_mut().extend(other.leaves.rows());
    }
}

/// What appending adds to each id.
struct Shift {
    questions: u32,
    leaves: u32,
}

impl Shift {
    fn question(&self, id: QuestionId) -> QuestionId {
        QuestionId(id.0 + self.questions)
    }

    fn leaf(&self, id: LeafId) -> LeafId {
        LeafId(id.0 + self.leaves)
    }

    fn answer(&self, answer: Answer) -> Answer {
        match answer {
            Answer::Notcold => Answer::Notcold,
            Answer::Cold(leaf) => Answer::Cold(self.leaf(leaf)),
            Answer::Ask(question) => Answer::Ask(self.question(question)),
        }
    }
}
