//! States the hint that each chain should get, before any function is cloned.
//!
//! An allocation's chains form a trie with the allocation at its root, as in LLVM's `CallStackTrie`.
//! A node of the trie is a path from some function down to the allocation. If only one type takes
//! that path, the hint is settled there. If both do, it depends on who calls the function, and the
//! node is a *question* that stands at that function. Each call of the function answers it: with
//! cold, with notcold, or by passing the question on to its own callers.
//!
//! ```text
//! main#1 > a > wrap    cold              q0 at wrap ─┬─ called by a ─► q1 at a
//! main#2 > a > wrap    notcold                       └─ called by b ─► cold
//! main#3 > b > wrap    cold              q1 at a ────┬─ called by main#1 ─► cold
//!                                                    └─ called by main#2 ─► notcold
//! ```
//!
//! So `wrap` and `a` need a version for each answer, while `b` and `main` need no clone.
//!
//! The questions are the states of an [`Automaton`]. With recursion unrolled it is the trie itself.
//! With recursion folded, [`super::collapse`] turns the calls of a cycle into loops among its
//! questions. Either way, reading a notcold chain never ends in cold, unless `min_cold_percent` asks
//! for that. Any plan that follows the automaton is therefore safe.

use std::ops::Range;

use rayon::prelude::*;

use super::automaton::{Answer, Automaton, QuestionId, Transition};
use super::suffix::{self, Suffix};
use super::{collapse, fold};
use crate::arena::IdRange;
use crate::profile::AllocType;
use crate::program::{AllocationId, CallGraph, Chains, HopId, Program, VertexId};

#[derive(Clone, Copy)]
pub struct Settings {
    pub fold_recursion: bool,
    pub min_cold_percent: f64,
    /// Whether an original may answer cold to a question that other callers need answered notcold.
    pub allow_cold_originals: bool,
}

pub fn ask(program: &Program, chains: &Chains, settings: Settings) -> Automaton {
    let build_batch = |batch: IdRange<AllocationId>| {
        let mut builder = Builder {
            graph: &chains.graph,
            settings,
            automaton: Automaton::default(),
            suffixes: Vec::new(),
            pending: Vec::new(),
        };
        for allocation in batch.ids() {
            builder.add_allocation(program, chains, allocation);
        }
        builder.automaton
    };
    let batches: Vec<Automaton> = chains.batches().map(build_batch).collect();
    let mut automaton = Automaton::default();
    for batch in batches {
        automaton.append(batch);
    }
    automaton
}

/// A question whose transitions are still to be made.
struct Pending {
    question: QuestionId,
    /// The chains that reach it, among [`Builder::suffixes`].
    chains: Range<usize>,
    /// When folding, the calls of its function's cycle that were read on the way to it.
    calls_read: Vec<HopId>,
}

struct Builder<'a> {
    graph: &'a CallGraph,
    settings: Settings,
    automaton: Automaton,
    /// The current allocation's chains. Those of one question are adjacent, and sorted.
    suffixes: Vec<Suffix<'a>>,
    pending: Vec<Pending>,
}

impl<'a> Builder<'a> {
    fn add_allocation(&mut self, program: &Program, chains: &'a Chains, allocation: AllocationId) {
        let ids = chains.of_allocation[allocation].ids();
        self.suffixes.clear();
        (self.suffixes).extend(ids.map(|id| Suffix::whole(program, chains, id)));

        let function = self.graph.allocating[allocation];
        let hint = self.answer_for(0..self.suffixes.len(), function, Vec::new());
        self.automaton.hints.push(hint);
        while let Some(pending) = self.pending.pop() {
            if self.have_all_ended(&pending) {
                // No caller needs another answer, so this is no more a cold original than a leaf is.
                self.add_ended_chains(pending.question, pending.chains);
            } else if self.must_fold(&pending) {
                self.add_folded_transitions(pending);
            } else {
                self.add_transitions(pending.question, pending.chains, &pending.calls_read);
            }
        }
    }

    /// The answer for chains that have been read as far as `function`: a hint, or a new question.
    fn answer_for(
        &mut self,
        chains: Range<usize>,
        function: VertexId,
        calls_read: Vec<HopId>,
    ) -> Answer {
        let suffixes = &self.suffixes[chains.clone()];
        let all = suffix::tally(suffixes);
        let open = suffix::tally_open_ends(suffixes);
        match all.settled_hint(open, self.settings.min_cold_percent) {
            Some(AllocType::Cold) => Answer::Cold(self.automaton.leaves.push(all.cold_bytes())),
            Some(AllocType::Notcold) => Answer::Notcold,
            None => {
                let question = self.automaton.add_question(function);
                self.pending.push(Pending {
                    question,
                    chains,
                    calls_read,
                });
                Answer::Ask(question)
            }
        }
    }

    /// Gives a question one transition for each call that its chains take next.
    fn add_transitions(&mut self, question: QuestionId, chains: Range<usize>, read: &[HopId]) {
        let mut start = chains.start;
        while start < chains.end {
            let next_call = self.suffixes[start].next_call();
            let length = self.suffixes[start..chains.end]
                .iter()
                .take_while(|suffix| suffix.next_call() == next_call)
                .count();
            let alike = start..start + length;
            start = alike.end;
            match next_call {
                Some(hop) => self.add_transition(question, hop, alike, read),
                None if self.settings.allow_cold_originals => {
                    self.add_ended_chains(question, alike)
                }
                None => {}
            }
        }
    }

    fn add_transition(
        &mut self,
        question: QuestionId,
        hop: HopId,
        chains: Range<usize>,
        calls_read: &[HopId],
    ) {
        for suffix in &mut self.suffixes[chains.clone()] {
            suffix.hops = &suffix.hops[1..];
            suffix.depth_left = suffix.depth_left.saturating_sub(1);
        }
        let calls_read = if self.settings.fold_recursion && self.graph.recursive[hop] {
            [calls_read, &[hop]].concat()
        } else {
            Vec::new()
        };
        let answer = self.answer_for(chains, self.graph.hops[hop].caller, calls_read);
        self.automaton.transitions.push(Transition {
            question,
            hop,
            answer,
        });
    }

    /// Chains that end at a question run in the original of its function, unless they are open.
    fn add_ended_chains(&mut self, question: QuestionId, chains: Range<usize>) {
        let closed = self.suffixes[chains].iter().filter(|suffix| !suffix.open);
        let tally = suffix::tally(closed);
        let hint = tally.hint(self.settings.min_cold_percent);
        if hint.is_cold() {
            let leaf = self.automaton.leaves.push(tally.cold_bytes());
            self.automaton.questions[question].leaf_in_original = Some(leaf);
        }
    }

    fn have_all_ended(&self, pending: &Pending) -> bool {
        let mut suffixes = self.suffixes[pending.chains.clone()].iter();
        suffixes.all(|suffix| suffix.hops.is_empty() && !suffix.open)
    }

    fn must_fold(&self, pending: &Pending) -> bool {
        let mut suffixes = self.suffixes[pending.chains.clone()].iter();
        self.settings.fold_recursion
            && suffixes.any(|suffix| suffix.next_recursive_call(self.graph).is_some())
    }

    /// Asks the question at every function that its chains loop through. The looping calls pass it
    /// on unchanged, and only the call by which a chain leaves the loops is read.
    fn add_folded_transitions(&mut self, pending: Pending) {
        let start = self.automaton.questions[pending.question].function;
        let suffixes = &mut self.suffixes[pending.chains.clone()];
        if pending.calls_read.is_empty() {
            fold::choose_calls_to_read(self.graph, suffixes);
        }
        let collapsed = collapse::skip_loops(self.graph, start, suffixes, &pending.calls_read);

        let mut questions = Vec::with_capacity(collapsed.members.len());
        for member in &collapsed.members {
            let question = if member.function == start {
                pending.question
            } else {
                self.automaton.add_question(member.function)
            };
            questions.push(question);
            let offset = pending.chains.start;
            let leaving = offset + member.leaving.start..offset + member.leaving.end;
            self.add_transitions(question, leaving, &pending.calls_read);
        }

        for &hop in &collapsed.looping_calls {
            let caller = collapsed.place_of(self.graph.hops[hop].caller);
            let callee = collapsed.place_of(self.graph.hops[hop].callee);
            let answer = if collapsed.members[caller].has_open_notcold_end {
                Answer::Notcold
            } else {
                Answer::Ask(questions[caller])
            };
            self.automaton.transitions.push(Transition {
                question: questions[callee],
                hop,
                answer,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;

    fn transitions(contexts: &str) -> Vec<String> {
        let example = Example::new(contexts);
        let settings = Settings {
            fold_recursion: true,
            min_cold_percent: 100.0,
            allow_cold_originals: true,
        };
        let automaton = ask(&example.program, &example.chains, settings);
        let name = |id: QuestionId| {
            let function = example.function_name(automaton.questions[id].function);
            format!("q{} at {function}", id.0)
        };
        let mut lines = Vec::new();
        for transition in &automaton.transitions {
            let answer = match transition.answer {
                Answer::Notcold => "notcold".into(),
                Answer::Cold(_) => "cold".into(),
                Answer::Ask(question) => name(question),
            };
            let call = example.hop_name(transition.hop);
            lines.push(format!(
                "{}, by {call}: {answer}",
                name(transition.question)
            ));
        }
        lines.sort();
        lines
    }

    #[test]
    fn a_path_with_both_types_is_a_question_for_its_callers() {
        let contexts = "main#1>a>wrap cold; main#2>a>wrap notcold; main#3>b>wrap cold";
        let expected = [
            "q0 at wrap, by a: q1 at a",
            "q0 at wrap, by b: cold",
            "q1 at a, by main#1: cold",
            "q1 at a, by main#2: notcold",
        ];
        assert_eq!(transitions(contexts), expected);
    }

    /// The example in `collapse.rs`.
    #[test]
    fn the_calls_of_a_collapsed_cycle_pass_the_question_on() {
        let contexts = "main#1>f>g>f>g>f cold; main#2>f>g>f notcold";
        let expected = [
            "q0 at f, by g: q1 at g",
            "q0 at f, by main#1: cold",
            "q0 at f, by main#2: notcold",
            "q1 at g, by f: q0 at f",
        ];
        assert_eq!(transitions(contexts), expected);
    }
}
