//! Sets of answers, cold or notcold, to numbered questions.
//!
//! A question is one way down from a function or call to an allocation.

use smallvec::SmallVec;

/// Up to 64 answers.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Word {
    index: u32,
    cold: u64,
    notcold: u64,
}

/// The answers that a caller needs: few of the questions.
pub type Need = [Word];

/// Adds to the need that starts at `start`. Questions must ascend; where one repeats, notcold wins.
#[inline]
pub fn require(words: &mut Vec<Word>, start: usize, question: u32, cold: bool) {
    let index = question / 64;
    if words[start..].last().is_none_or(|word| word.index != index) {
        words.push(Word {
            index,
            ..Word::default()
        });
    }
    words
        .last_mut()
        .expect("just pushed")
        .require(question, cold);
}

impl Word {
    #[inline]
    fn require(&mut self, question: u32, cold: bool) {
        let bit = 1 << (question % 64);
        self.notcold |= if cold { 0 } else { bit };
        self.cold = (self.cold | bit) & !self.notcold;
    }
}

/// Makes needs from answers that come in any order.
#[derive(Default)]
pub struct Gatherer {
    words: Vec<Word>,
    /// Where each index was last put in `words`, by this need or an earlier one.
    places: Vec<usize>,
}

impl Gatherer {
    /// Where a question repeats, notcold wins.
    pub fn gather(&mut self, answers: impl Iterator<Item = (u32, bool)>) -> &Need {
        self.words.clear();
        for (question, cold) in answers {
            let index = question / 64;
            if self.places.len() <= index as usize {
                self.places.resize(index as usize + 1, 0);
            }
            let place = &mut self.places[index as usize];
            if self
                .words
                .get(*place)
                .is_none_or(|word| word.index != index)
            {
                *place = self.words.len();
                self.words.push(Word {
                    index,
                    ..Word::default()
                });
            }
            self.words[*place].require(question, cold);
        }
        &self.words
    }
}

pub fn size(need: &Need) -> u32 {
    need.iter()
        .map(|word| (word.cold | word.notcold).count_ones())
        .sum()
}

/// The answers that a version or a node has promised. Other questions are free.
#[derive(Clone, Default)]
pub struct Answers {
    /// Cold bits and notcold bits.
    words: SmallVec<[(u64, u64); 1]>,
}

impl Answers {
    pub fn free(questions: u32) -> Self {
        Self {
            words: SmallVec::from_elem((0, 0), questions.div_ceil(64) as usize),
        }
    }

    pub fn all_notcold(questions: u32) -> Self {
        Self {
            words: SmallVec::from_elem((0, u64::MAX), questions.div_ceil(64) as usize),
        }
    }

    #[inline]
    pub fn get(&self, question: u32) -> Option<bool> {
        let ((cold, notcold), bit) = (self.words[question as usize / 64], 1 << (question % 64));
        ((cold | notcold) & bit != 0).then_some(cold & bit != 0)
    }

    pub fn set_cold(&mut self, question: u32) {
        let ((cold, notcold), bit) = (
            &mut self.words[question as usize / 64],
            1 << (question % 64),
        );
        (*cold, *notcold) = (*cold | bit, *notcold & !bit);
    }

    /// How many answers this must learn to meet the need, or `None` if it contradicts one.
    #[inline]
    pub fn to_learn(&self, need: &Need) -> Option<u32> {
        let mut count = 0;
        for word in need {
            let (cold, notcold) = self.words[word.index as usize];
            if word.cold & notcold | word.notcold & cold != 0 {
                return None;
            }
            count += (word.cold & !cold | word.notcold & !notcold).count_ones();
        }
        Some(count)
    }

    /// How many of the need's cold answers this contradicts, or `None` if it contradicts a notcold one.
    pub fn cold_refused(&self, need: &Need) -> Option<u32> {
        need.iter().try_fold(0, |count, word| {
            let (cold, notcold) = self.words[word.index as usize];
            (word.notcold & cold == 0).then(|| count + (word.cold & notcold).count_ones())
        })
    }

    pub fn clashes(&self, need: &Need) -> u32 {
        let clashes = |word: &Word| {
            let (cold, notcold) = self.words[word.index as usize];
            (word.cold & notcold | word.notcold & cold).count_ones()
        };
        need.iter().map(clashes).sum()
    }

    /// Takes the need's answers to the questions that are still free, and says whether there were any.
    pub fn learn(&mut self, need: &Need) -> bool {
        let mut learnt = 0;
        for word in need {
            let (cold, notcold) = &mut self.words[word.index as usize];
            let free = !(*cold | *notcold);
            learnt |= (word.cold | word.notcold) & free;
            (*cold, *notcold) = (*cold | word.cold & free, *notcold | word.notcold & free);
        }
        learnt != 0
    }
}

/// The first of the candidates that contradict nothing and must learn least.
pub fn best_fit(candidates: &[Answers], need: &Need) -> Option<usize> {
    let mut best: Option<(u32, usize)> = None;
    for (index, answers) in candidates.iter().enumerate() {
        match answers.to_learn(need) {
            Some(0) => return Some(index),
            Some(count) if best.is_none_or(|(least, _)| count < least) => {
                best = Some((count, index))
            }
            _ => {}
        }
    }
    best.map(|(_, index)| index)
}
