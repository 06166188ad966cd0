//! The sites by which a context can have entered a function, from the surest to the least sure.

use smallvec::{SmallVec, smallvec};

use super::compare::{self, LOOP_PENALTY, TAIL_CALL_PENALTY, WINDOW};
use super::site_lookup::{Match, SiteIndex};
use super::spelling::ContextFrame;
use crate::native::matching::sites::{Callee, SiteId};

/// A search for missing tail calls that looks at more jumps than this finds none.
const MOST_JUMPS_SEARCHED: usize = 1024;

/// For a site that has frames beyond the end of a stack which seems whole.
const OVERHANG_PENALTY: u32 = 1;

/// How far a walk from the allocation outwards has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// What the next site must call: the allocator at first, then the function of the last site.
    pub callee: Callee,
    /// How many of the context's frames are explained.
    pub explained: usize,
    /// How many sites have been passed since a frame was last explained.
    pub frameless: u32,
}

impl State {
    pub const START: Self = Self {
        callee: Callee::Allocator,
        explained: 0,
        frameless: 0,
    };
}

#[derive(Clone, Debug)]
pub struct Step {
    /// Innermost first. There are several if tail jumps are missing, and none for a trip round a loop.
    pub sites: SmallVec<[SiteId; 2]>,
    pub next: State,
    pub penalty: u32,
}

pub type Steps = SmallVec<[Step; 1]>;

/// One context, and the sites that it is matched against.
#[derive(Clone, Copy)]
pub struct Stepper<'a> {
    pub index: &'a SiteIndex<'a>,
    pub stack: &'a [ContextFrame],
    pub is_cut_short: bool,
    pub tail_call_depth: u32,
}

impl Stepper<'_> {
    /// The sites that match exactly and lead here, and those that are known to leave no frame.
    pub fn exact(&self, state: State, matches: &[Match]) -> Steps {
        let mut steps = Steps::new();
        for found in matches {
            if self.can_call(found.site, state.callee) {
                let length = self.index.sites[found.site].frames.len();
                let overhangs = state.explained + length > found.end && !self.is_cut_short;
                let penalty = if overhangs { OVERHANG_PENALTY } else { 0 };
                steps.push(self.step(found.site, found.end, penalty));
            }
        }
        self.add_frameless(state, self.index.frameless(state.callee), &mut steps);
        steps
    }

    /// The sites that match exactly, and whose callees lead here by tail jumps that left no frame.
    pub fn through_tail_jumps(&self, state: State, matches: &[Match]) -> Steps {
        let mut steps = Steps::new();
        for found in matches {
            let mut pending: Vec<SmallVec<[SiteId; 2]>> = vec![smallvec![found.site]];
            let mut searched = 0;
            while let Some(path) = pending.pop() {
                if path.len() > 1 && self.can_call(path[0], state.callee) {
                    steps.push(Step {
                        sites: path.clone(),
                        ..self.step(found.site, found.end, TAIL_CALL_PENALTY)
                    });
                }
                let Callee::Function(function) = self.index.sites[path[0]].callee else {
                    continue;
                };
                if path.len() > self.tail_call_depth as usize {
                    continue;
                }
                for &jump in self.index.jumps_from(function) {
                    searched += 1;
                    if !path.contains(&jump) {
                        pending.push([jump].into_iter().chain(path.clone()).collect());
                    }
                }
                if searched > MOST_JUMPS_SEARCHED {
                    return Steps::new();
                }
            }
        }
        steps
    }

    /// The sites with this callee that match once the differences between the builds are allowed for.
    pub fn inexact(&self, callee: Callee, start: usize) -> Steps {
        let mut candidates = Vec::new();
        for (depth, frame) in self.stack[start..].iter().take(WINDOW).enumerate() {
            let function = frame.position.function;
            candidates.extend_from_slice(match depth {
                0 => self.index.mentioning(callee, function),
                _ => self.index.merged_in(callee, function),
            });
        }
        candidates.sort_unstable();
        candidates.dedup();

        let mut steps = Steps::new();
        for site in candidates {
            let frames = &self.index.sites[site].frames;
            if let Some(found) = compare::compare(frames, self.stack, start)
                && found.penalty > 0
            {
                steps.push(self.step(site, found.end, found.penalty));
            }
        }
        steps
    }

    /// Passes over a cycle of calls that the optimizer may have made a loop.
    pub fn round_a_loop(&self, state: State) -> Option<Step> {
        let length = compare::cycle_length(self.stack, state.explained)?;
        Some(Step {
            sites: SmallVec::new(),
            next: State {
                callee: state.callee,
                explained: state.explained + length,
                frameless: 0,
            },
            penalty: LOOP_PENALTY * length as u32,
        })
    }

    /// Where nothing matches: the sites that the context may run through, going by functions alone.
    pub fn guesses(&self, state: State, with_indirect: bool) -> Steps {
        let rest = &self.stack[state.explained..];
        let next = rest[0].position;
        let mut candidates = self.index.mentioning(state.callee, next.function).to_vec();
        let mut steps = Steps::new();
        if state.callee == Callee::Allocator {
            // The target may have inlined a library's function. Then the site has more inner frames.
            let has_frame = |site: &SiteId| self.index.sites[*site].positions.contains(&next);
            if candidates.iter().any(has_frame) {
                candidates.retain(has_frame);
            }
        } else {
            for frame in rest.iter().take(WINDOW).skip(1) {
                candidates.extend(self.index.mentioning(state.callee, frame.position.function));
            }
            if with_indirect {
                candidates.extend(self.index.mentioning(Callee::Indirect, next.function));
            }
            let is_unseen = |jump: &SiteId| {
                let mut frames = self.index.sites[*jump].frames.iter();
                frames.all(|frame| frame.may_be_missing)
            };
            let jumps = self.index.jumps_to(state.callee).iter().copied();
            self.add_frameless(state, &Vec::from_iter(jumps.filter(is_unseen)), &mut steps);
        }
        candidates.sort_unstable();
        candidates.dedup();

        for site in candidates {
            let outermost = self.index.sites[site].frames.last();
            let holder = outermost.map(|frame| frame.position.function);
            let is_holder = |frame: &ContextFrame| Some(frame.position.function) == holder;
            if let Some(depth) = rest.iter().position(is_holder) {
                steps.push(self.step(site, state.explained + depth + 1, 0));
            }
        }
        steps
    }

    fn add_frameless(&self, state: State, sites: &[SiteId], steps: &mut Steps) {
        if state.frameless >= self.tail_call_depth {
            return;
        }
        for &site in sites {
            let mut step = self.step(site, state.explained, 0);
            step.next.frameless = state.frameless + 1;
            steps.push(step);
        }
    }

    fn can_call(&self, site: SiteId, callee: Callee) -> bool {
        let called = self.index.sites[site].callee;
        called == callee || called == Callee::Indirect && callee != Callee::Allocator
    }

    fn step(&self, site: SiteId, explained: usize, penalty: u32) -> Step {
        Step {
            sites: smallvec![site],
            next: State {
                callee: Callee::Function(self.index.sites[site].function),
                explained,
                frameless: 0,
            },
            penalty,
        }
    }
}
