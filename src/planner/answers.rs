//! Decides whether a caller can share an existing clone (LLVM: `allocTypesMatchClone`).
//!
//! The paths from a site or function down to its allocations are numbered, and each is a question:
//! is that allocation cold? A caller has a [`Need`], which answers some questions. A clone has
//! [`Answers`]: all that its callers so far have needed. A caller can share a clone that contradicts
//! none of its answers, and the clone then learns those that it lacked.
//!
//! ```text
//! question     0        1        2
//! need         cold     -        notcold
//! clone 0      notcold  -        notcold    contradicts the need
//! clone 1      -        cold     -          must learn two answers
//! clone 2      cold     notcold  -          must learn one: the best fit
//! ```
//!
//! An answer never changes once it is learnt, so a clone stays right for its earlier callers.
//!
//! LLVM compares the types on a node's callee edges, one call down. We compare whole paths, because
//! two callers can agree on a callee edge and disagree beyond it.

use crate::profile::AllocType;

use smallvec::SmallVec;

const QUESTIONS_PER_WORD: u32 = u64::BITS;

/// The answers to 64 questions. A question that has neither bit is unanswered.
#[derive(Clone, Copy, Default)]
struct Word {
    cold: u64,
    notcold: u64,
}

impl Word {
    fn answered(self) -> u64 {
        self.cold | self.notcold
    }

    fn contradictions(self, other: Self) -> u64 {
        (self.cold & other.notcold) | (self.notcold & other.cold)
    }
}

fn word_index(question: u32) -> usize {
    (question / QUESTIONS_PER_WORD) as usize
}

fn bit(question: u32) -> u64 {
    1 << (question % QUESTIONS_PER_WORD)
}

/// The answers that one caller requires. They are few, so the set is sparse.
#[derive(Clone, Default)]
pub struct Need {
    /// The words that have answers, sorted by their index.
    words: SmallVec<[(usize, Word); 2]>,
}

impl Need {
    /// If a question is required both ways, notcold wins, since that is the safe hint.
    #[inline]
    pub fn require(&mut self, question: u32, answer: AllocType) {
        let word = self.word_mut(word_index(question));
        match answer {
            AllocType::Cold => word.cold |= bit(question),
            AllocType::Notcold => word.notcold |= bit(question),
        }
        word.cold &= !word.notcold;
    }

    #[inline]
    fn word_mut(&mut self, index: usize) -> &mut Word {
        let found = self.words.binary_search_by_key(&index, |word| word.0);
        let place = found.unwrap_or_else(|place| {
            self.words.insert(place, (index, Word::default()));
            place
        });
        &mut self.words[place].1
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// How many questions it answers.
    pub fn len(&self) -> u32 {
        let words = self.words.iter();
        words.map(|(_, word)| word.answered().count_ones()).sum()
    }
}

/// From questions, each with its answer.
impl FromIterator<(u32, AllocType)> for Need {
    fn from_iter<I: IntoIterator<Item = (u32, AllocType)>>(answers: I) -> Self {
        let mut need = Self::default();
        for (question, answer) in answers {
            need.require(question, answer);
        }
        need
    }
}

/// The answers that a node or a function version gives.
#[derive(Clone, Default)]
pub struct Answers {
    words: SmallVec<[Word; 1]>,
}

impl Answers {
    pub fn unanswered(questions: u32) -> Self {
        Self::filled(Word::default(), questions)
    }

    pub fn all_notcold(questions: u32) -> Self {
        let notcold = u64::MAX;
        Self::filled(Word { cold: 0, notcold }, questions)
    }

    fn filled(word: Word, questions: u32) -> Self {
        let length = questions.div_ceil(QUESTIONS_PER_WORD) as usize;
        Self {
            words: SmallVec::from_elem(word, length),
        }
    }

    #[inline]
    pub fn get(&self, question: u32) -> Option<AllocType> {
        let word = self.words[word_index(question)];
        let is_answered = word.answered() & bit(question) != 0;
        is_answered.then_some(AllocType::cold_if(word.cold & bit(question) != 0))
    }

    /// How many questions it answers. It grows whenever it learns.
    pub fn count(&self) -> u32 {
        let words = self.words.iter();
        words.map(|word| word.answered().count_ones()).sum()
    }

    /// For setting up an original, before any caller relies on it.
    pub fn set_cold(&mut self, question: u32) {
        let word = &mut self.words[word_index(question)];
        word.cold |= bit(question);
        word.notcold &= !bit(question);
    }

    /// How many answers this must learn to meet the need, or `None` if it contradicts one.
    #[inline]
    pub fn to_learn(&self, need: &Need) -> Option<u32> {
        let mut count = 0;
        for &(index, needed) in &need.words {
            let given = self.words[index];
            if needed.contradictions(given) != 0 {
                return None;
            }
            count += (needed.answered() & !given.answered()).count_ones();
        }
        Some(count)
    }

    /// How many cold answers of the need would be lost here, or `None` if a notcold one would.
    pub fn cold_answers_lost(&self, need: &Need) -> Option<u32> {
        let mut count = 0;
        for &(index, needed) in &need.words {
            let given = self.words[index];
            if needed.notcold & given.cold != 0 {
                return None;
            }
            count += (needed.cold & given.notcold).count_ones();
        }
        Some(count)
    }

    pub fn contradictions(&self, need: &Need) -> u32 {
        let mut count = 0;
        for &(index, needed) in &need.words {
            count += needed.contradictions(self.words[index]).count_ones();
        }
        count
    }

    /// Takes the need's answers to the unanswered questions, and says whether there were any.
    pub fn learn(&mut self, need: &Need) -> bool {
        let mut has_learnt = false;
        for &(index, needed) in &need.words {
            let given = &mut self.words[index];
            let new = needed.answered() & !given.answered();
            given.cold |= needed.cold & new;
            given.notcold |= needed.notcold & new;
            has_learnt |= new != 0;
        }
        has_learnt
    }
}

/// The first of the clones that contradict nothing and must learn least.
pub fn best_fit(clones: &[Answers], need: &Need) -> Option<usize> {
    let mut best = None;
    let mut least = u32::MAX;
    for (index, answers) in clones.iter().enumerate() {
        match answers.to_learn(need) {
            Some(0) => return Some(index),
            Some(count) if count < least => {
                best = Some(index);
                least = count;
            }
            _ => {}
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::AllocType::{Cold, Notcold};

    fn clone_with(answers: [(u32, AllocType); 2]) -> Answers {
        let mut clone = Answers::unanswered(3);
        clone.learn(&Need::from_iter(answers));
        clone
    }

    #[test]
    fn a_caller_shares_the_clone_that_must_learn_least() {
        let need = Need::from_iter([(0, Cold), (2, Notcold)]);
        let mut clones = [
            clone_with([(0, Notcold), (2, Notcold)]),
            clone_with([(1, Cold), (1, Cold)]),
            clone_with([(0, Cold), (1, Notcold)]),
        ];
        let to_learn = clones.each_ref().map(|clone| clone.to_learn(&need));
        assert_eq!(to_learn, [None, Some(2), Some(1)]);
        assert_eq!(best_fit(&clones, &need), Some(2));

        assert!(clones[2].learn(&need));
        let answers = [0, 1, 2].map(|question| clones[2].get(question));
        assert_eq!(answers, [Some(Cold), Some(Notcold), Some(Notcold)]);
    }

    #[test]
    fn notcold_wins_in_any_order() {
        let need = Need::from_iter([
            (200, Cold),
            (3, Notcold),
            (70, Cold),
            (200, Notcold),
            (3, Cold),
        ]);
        let mut clone = Answers::unanswered(201);
        clone.learn(&need);
        let answers = [3, 70, 71, 200].map(|question| clone.get(question));
        assert_eq!(answers, [Some(Notcold), Some(Cold), None, Some(Notcold)]);
    }
}
