//! Makes function versions that answer the questions as each caller needs. It takes the place of
//! LLVM's `identifyClones`, `mergeClones` and `assignFunctions` together.
//!
//! A version is a set of answers to the questions that stand at its function. Each call of the
//! function, in each version of its caller, needs certain answers: those of its transitions, where a
//! question that it passes on has the answer of the caller's version. Largest need first, each gets
//! the version that contradicts none of them and must learn fewest, or else a new version.
//!
//! ```text
//! caller    needs f/0   needs f/1     gets
//! main#1    cold        cold          f.1, which is new
//! main#2    notcold     cold          f.2, which is new
//! main#3    notcold     notcold       f, the original
//! main#4    cold        -             f.1
//! ```
//!
//! A version never changes an answer, so every call that was served stays right. The original
//! answers notcold, which keeps callers that the profile never saw safe. It answers cold only for
//! cold chains that cannot be redirected.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::automaton::{Answer, LeafId, QuestionId, Transition};
use super::index::Index;
use crate::arena::Arena;
use crate::hash::Map;
use crate::plan::Version;
use crate::planner::answers::{self, Answers, Need};
use crate::planner::draft::{Draft, Row};
use crate::planner::planned::MOST_VERSIONS;
use crate::profile::AllocType;
use crate::program::{HopId, VertexId};

/// After this many steps, cycles get no hints and the remaining functions one clone at most.
const MOST_WORK: u64 = 1 << 29;
/// Room that is kept for versions that hint nothing: one for callers, and one for a cycle.
const FALLBACK_VERSIONS: usize = 2;

/// The hint that a plan is to give a leaf.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Cold,
    Notcold,
    /// Whichever comes of serving the others.
    Either,
}

/// The *selected* leaves are those whose goal is cold.
pub type Selection = Arena<LeafId, Goal>;

/// What one call, in one version of its caller, needs of its callee.
struct Request {
    hop: HopId,
    caller_version: Version,
    need: Need,
    need_len: u32,
}

impl Request {
    /// `None` if nothing is needed.
    fn new(hop: HopId, caller_version: Version, need: Need) -> Option<Self> {
        (!need.is_empty()).then(|| Self {
            hop,
            caller_version,
            need_len: need.len(),
            need,
        })
    }
}

pub struct Versions<'a> {
    index: &'a Index<'a>,
    selection: &'a Selection,
    /// Whether a question leads to a selected leaf. The others are always answered notcold.
    pub is_live: Arena<QuestionId, bool>,
    /// The versions of each function. There are none for a function without live questions.
    pub answers: Arena<VertexId, Vec<Answers>>,
    pub draft: Draft,
    /// For a recursive call: how many answers each version of its caller had when it was last served.
    /// With no more than that, it needs nothing new.
    served_with: Map<HopId, Row>,
    pub work: u64,
    pub clones: u64,
    pub clone_bytes: u64,
    /// Some cold answer was given up for lack of room or time.
    pub limited: bool,
}

impl<'a> Versions<'a> {
    /// With the originals alone, and no call served yet.
    pub fn new(index: &'a Index<'a>, selection: &'a Selection) -> Self {
        let mut is_live = Arena::filled(false, index.questions.len());
        let selected = selection
            .ids()
            .filter(|&leaf| selection[leaf] == Goal::Cold);
        index.walk_ancestors(selected, |question| {
            let is_new = !is_live[question];
            is_live[question] = true;
            is_new
        });

        let mut answers = Arena::filled(Vec::new(), index.graph.vertices.len());
        for (function, questions) in index.questions_at.nonempty() {
            if questions.iter().any(|&question| is_live[question]) {
                answers[function] = vec![original(index, selection, function)];
            }
        }
        Self {
            index,
            selection,
            is_live,
            answers,
            draft: Draft::new(index.graph),
            served_with: Map::default(),
            work: 0,
            clones: 0,
            clone_bytes: 0,
            limited: false,
        }
    }

    pub fn is_out_of_time(&self) -> bool {
        self.work > MOST_WORK
    }

    /// Gives a target to each wanted call of a function. Says whether the function learnt anything.
    pub fn serve_calls(&mut self, callee: VertexId, is_wanted: impl Fn(HopId) -> bool) -> bool {
        if self.answers[callee].is_empty() {
            return false;
        }
        let mut requests = Vec::new();
        for transitions in self.index.transitions_by_call(callee) {
            if is_wanted(transitions[0].hop) {
                self.add_requests(transitions, &mut requests);
            }
        }
        requests.sort_by_key(|request| Reverse(request.need_len));

        let mut has_learnt = false;
        for request in &requests {
            let version = match self.target_that_still_fits(callee, request) {
                Some(version) => version,
                None => self.find_or_add_version(callee, &request.need),
            };
            has_learnt |= self.answers[callee][version].learn(&request.need);
            self.draft.targets[request.hop].set(request.caller_version, version as Version);
        }
        has_learnt
    }

    /// Adds what one call needs, given its transitions.
    fn add_requests(&mut self, transitions: &[Transition], requests: &mut Vec<Request>) {
        let index = self.index;
        let hop = transitions[0].hop;
        let mut in_every_version = Need::default();
        // A question of the callee's, and the caller's that answers it.
        let mut passed_on = SmallVec::<[(u32, u32); 16]>::new();
        let mut depends_on_caller = false;
        for transition in transitions {
            let number = index.number[transition.question];
            let is_live = self.is_live[transition.question];
            if let Answer::Ask(asked) = transition.answer
                && self.is_live[asked]
            {
                depends_on_caller = true;
                passed_on.extend(is_live.then(|| (number, index.number[asked])));
            } else if is_live && let Some(answer) = self.resolve(transition.answer, None) {
                in_every_version.require(number, answer);
            }
        }

        if !depends_on_caller {
            // The caller's clones are left undecided, and so follow its original.
            self.work += transitions.len() as u64;
            return requests.extend(Request::new(hop, 0, in_every_version));
        }
        let caller_versions = &self.answers[index.graph.hops[hop].caller];
        self.work += (caller_versions.len() * transitions.len()) as u64;
        let may_recur = index.graph.recursive[hop] && !self.limited;
        let mut served_with = may_recur.then(|| self.served_with.entry(hop).or_default());
        for (version, answers) in (0..).zip(caller_versions) {
            if let Some(served_with) = &mut served_with {
                let known = answers.count();
                if served_with.get(version) == Some(known) {
                    continue;
                }
                served_with.set(version, known);
            }
            let mut need = in_every_version.clone();
            for &(question, asked) in &passed_on {
                if let Some(answer) = answers.get(asked) {
                    need.require(question, answer);
                }
            }
            requests.extend(Request::new(hop, version, need));
        }
    }

    /// What an answer comes to in one version of the function that gives it; `None` if either will do.
    #[inline]
    fn resolve(&self, answer: Answer, version: Option<&Answers>) -> Option<AllocType> {
        match answer {
            Answer::Cold(leaf) => match self.selection[leaf] {
                Goal::Cold => Some(AllocType::Cold),
                Goal::Notcold => Some(AllocType::Notcold),
                Goal::Either => None,
            },
            Answer::Ask(question) if self.is_live[question] => {
                version?.get(self.index.number[question])
            }
            Answer::Ask(_) | Answer::Notcold => Some(AllocType::Notcold),
        }
    }

    /// In a cycle a call is served again when its need has grown.
    fn target_that_still_fits(&self, callee: VertexId, request: &Request) -> Option<usize> {
        let target = self.draft.targets[request.hop].get(request.caller_version)? as usize;
        let fits = self.answers[callee][target]
            .to_learn(&request.need)
            .is_some();
        fits.then_some(target)
    }

    fn find_or_add_version(&mut self, function: VertexId, need: &Need) -> usize {
        let room = if self.work < MOST_WORK {
            MOST_VERSIONS - FALLBACK_VERSIONS
        } else {
            2
        };
        let versions = &mut self.answers[function];
        self.work += versions.len() as u64;
        if let Some(version) = answers::best_fit(versions, need) {
            return version;
        }
        if versions.len() < room {
            versions.push(Answers::unanswered(self.index.question_count(function)));
            self.clones += 1;
            self.clone_bytes += self.index.function_size(function);
            return versions.len() - 1;
        }

        // Notcold is always a safe answer, so only cold ones are given up.
        self.limited = true;
        let safe_versions = (versions.iter().enumerate())
            .filter_map(|(version, answers)| Some((answers.cold_answers_lost(need)?, version)));
        match safe_versions.min() {
            Some((_, version)) => version,
            None => self.add_notcold_version(function),
        }
    }

    pub fn add_notcold_version(&mut self, function: VertexId) -> usize {
        let versions = &mut self.answers[function];
        versions.push(Answers::all_notcold(self.index.question_count(function)));
        versions.len() - 1
    }

    /// Once all calls are served, fills in the allocations' hints.
    pub fn into_draft(mut self) -> Draft {
        for (function, versions) in self.answers.iter() {
            self.draft.versions[function] = versions.len().max(1) as u32;
        }
        for (allocation, &hint) in self.index.hints.iter() {
            let function = self.index.graph.allocating[allocation];
            let in_version = |version: Version| match hint {
                Answer::Cold(_) => Some(AllocType::Cold),
                _ => self.resolve(hint, self.answers[function].get(version as usize)),
            };
            let versions = 0..self.draft.versions[function];
            let hints = versions.map(|version| Some(u32::from(in_version(version)?.is_cold())));
            self.draft.hints[allocation] = hints.collect();
        }
        self.draft
    }
}

fn original(index: &Index, selection: &Selection, function: VertexId) -> Answers {
    let mut answers = Answers::all_notcold(index.question_count(function));
    for &question in &index.questions_at[function] {
        let leaf = index.questions[question].leaf_in_original;
        if leaf.is_some_and(|leaf| selection[leaf] == Goal::Cold) {
            answers.set_cold(index.number[question]);
        }
    }
    answers
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;
    use crate::planner::partition::testing::index_of;

    #[test]
    fn callers_share_a_version_unless_their_needs_contradict() {
        let example = Example::new(
            "main#1>f/0 cold; main#1>f/1 cold; main#2>f/0 notcold; main#2>f/1 cold; \
             main#3>f/0 notcold; main#3>f/1 notcold; main#4>f/0 cold",
        );
        let index = index_of(&example);
        let selection = Selection::filled(Goal::Cold, index.leaves.len());
        let mut versions = Versions::new(&index, &selection);
        versions.serve_calls(example.vertex("f"), |_| true);

        let plan = versions.into_draft().finish(index.program, index.graph);
        let expected = [
            "main#1>f/0.1 cold",
            "main#1>f/1.1 cold",
            "main#2>f/0.2 notcold",
            "main#2>f/1.2 cold",
            "main#3>f/0 notcold",
            "main#3>f/1 notcold",
            "main#4>f/0.1 cold",
        ];
        assert_eq!(example.run(&plan), expected);
    }
}
