//! Finds the paths of a context: the sequences of sites by which the target can run it.
//!
//! The two builds inline differently, so a context's frames must be cut into sites anew. The walk starts
//! at an allocation, and each further site must have the next frames and call the function of the one
//! before. Here `make` exists out of line, and is also inlined into `load`:
//!
//! ```text
//! context    make:1  load:2  main:3
//!
//! make       call new    make:1              a dead end: no site has load:2 and calls make
//! load       call new    make:1  load:2  ◄─┐
//! main       call load   main:3  ──────────┘ the one path
//! ```
//!
//! The paths that leave the fewest frames unexplained are kept, and of those the ones with the least
//! penalty. Inexact matches are looked for only where they could win. The best way on from a function and
//! a frame does not depend on how the walk got there, so it is worked out once.
//!
//! A path that stops early claims that its last function runs as the original. That would be wrong if the
//! unmatched call were redirected for another context's sake. So a notcold context also gets a path through
//! every site that it *may* run through: whatever it really does, one of its paths covers it.

use super::compare::WINDOW;
use super::site_lookup::{Match, SiteIndex};
use super::spelling::Stack;
use super::steps::{State, Step, Stepper, Steps};
use crate::hash::Map;
use crate::native::matching::sites::{Callee, SiteId};
use crate::profile::{AllocType, Obstacle};

/// A context with more paths is followed only as far as it has this many.
pub const MOST_PATHS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    /// The allocation, then the calls from the inside out.
    pub sites: Vec<SiteId>,
    /// How many of the context's frames they explain.
    pub explained: usize,
    /// The search gave up here, so any version of the last function may be running.
    pub is_abandoned: bool,
}

#[derive(Debug, Default)]
pub struct Found {
    pub paths: Vec<Path>,
    /// No allocation matches. Any paths are guesses.
    pub is_unmatched: bool,
    /// The paths stop at a frame that the target should have had.
    pub is_dead_end: bool,
    /// The memory is allocated by code outside the target, or by a function that takes no hint.
    pub is_elsewhere: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    unexplained: usize,
    penalty: u32,
}

/// The best that can be done from a state.
#[derive(Clone, Default)]
struct Best {
    cost: Cost,
    /// Empty if the walk stops here.
    steps: Steps,
    /// It stops, here or further out, at a frame that the target should have had.
    is_dead_end: bool,
    /// The call into a library that must have called back, or that reached the function through the PLT.
    exit: Option<Match>,
}

impl Best {
    /// Whether a step that is not exact could do better. Each has a penalty of at least 1.
    fn may_be_beaten(&self) -> bool {
        self.steps.is_empty() || self.is_dead_end || self.cost.penalty > 1
    }
}

pub struct Search<'a> {
    stepper: Stepper<'a>,
    best: Map<State, Best>,
}

impl<'a> Search<'a> {
    pub fn new(index: &'a SiteIndex, stack: &'a Stack, tail_call_depth: u32) -> Self {
        let mut best = Map::default();
        best.reserve(stack.frames.len());
        Self {
            stepper: Stepper {
                index,
                stack: &stack.frames,
                is_cut_short: stack.is_cut_short,
                tail_call_depth,
            },
            best,
        }
    }

    pub fn run(mut self, alloc_type: AllocType, obstacle: Option<Obstacle>) -> Found {
        let mut found = Found::default();
        if self.stepper.stack.is_empty() {
            found.is_unmatched = true;
            return found;
        }
        let matches = self.stepper.index.exact_matches(self.stepper.stack, 0);
        let mut best = Best::default();
        // With any other obstacle, the allocation's own frame is lost.
        let has_allocation = matches!(obstacle, None | Some(Obstacle::NotOperatorNew));
        if has_allocation {
            self.consider(&mut best, self.stepper.exact(State::START, &matches));
        }
        if best.may_be_beaten() {
            found.is_elsewhere = self.starts_at_another_call(&matches, obstacle);
            if has_allocation {
                let mut steps = self.stepper.through_tail_jumps(State::START, &matches);
                if !found.is_elsewhere {
                    steps.extend(self.stepper.inexact(Callee::Allocator, 0));
                }
                self.consider(&mut best, steps);
            }
        }
        found.is_unmatched = best.steps.is_empty();
        found.is_dead_end = best.is_dead_end;
        if !alloc_type.is_cold() && !found.is_elsewhere && (found.is_unmatched || best.is_dead_end)
        {
            for guess in self.stepper.guesses(State::START, false) {
                if best.steps.iter().all(|step| step.sites != guess.sites) {
                    best.steps.push(guess);
                }
            }
        }
        found.paths = self.paths(best.steps, !alloc_type.is_cold());
        found
    }

    /// Whether the target has the context's first call, and it is no allocation that can be hinted.
    fn starts_at_another_call(&self, matches: &[Match], obstacle: Option<Obstacle>) -> bool {
        let Stepper { index, stack, .. } = self.stepper;
        let callee = |found: &Match| index.sites[found.site].callee;
        if matches
            .iter()
            .any(|found| callee(found) == Callee::Allocator)
            && obstacle.is_none()
        {
            return false;
        }
        if matches
            .iter()
            .any(|found| callee(found) != Callee::Allocator)
        {
            return true;
        }
        // A library without frame pointers hides its caller's frame, and the target may have inlined that.
        let first = stack[0].position;
        let outside = index.mentioning(Callee::Outside, first.function);
        let mut outside = outside.iter().map(|&site| &index.sites[site]);
        if outside.any(|site| site.positions.contains(&first)) {
            return true;
        }
        // The profiled build may have inlined a library's function that the target calls.
        let calls_inlined_function = |start: usize| {
            index.exact_matches(stack, start).iter().any(|found| {
                let name = index.sites[found.site].callee_name;
                callee(found) == Callee::Outside && name == Some(stack[start - 1].position.function)
            })
        };
        let mut inlined =
            (1..stack.len().min(WINDOW)).take_while(|&start| stack[start - 1].inlined);
        inlined.any(calls_inlined_function)
            || obstacle.is_some() && !self.stepper.inexact(Callee::Outside, 0).is_empty()
    }

    fn solve(&mut self, state: State) -> &Best {
        if !self.best.contains_key(&state) {
            let best = self.work_out(state);
            self.best.insert(state, best);
        }
        &self.best[&state]
    }

    fn work_out(&mut self, state: State) -> Best {
        let Stepper { index, stack, .. } = self.stepper;
        let mut best = Best::default();
        let Some(next) = stack.get(state.explained) else {
            return best;
        };
        let matches = index.exact_matches(stack, state.explained);
        self.consider(&mut best, self.stepper.exact(state, &matches));
        if !best.may_be_beaten() {
            return best;
        }
        let is_exit = |found: &Match| index.sites[found.site].callee == Callee::Outside;
        let exit = matches.iter().copied().find(is_exit);
        let mut steps = self.stepper.through_tail_jumps(state, &matches);
        steps.extend(self.stepper.inexact(state.callee, state.explained));
        if exit.is_none() {
            steps.extend(self.stepper.inexact(Callee::Indirect, state.explained));
            steps.extend(self.stepper.round_a_loop(state));
        }
        self.consider(&mut best, steps);
        if best.steps.is_empty() {
            best.cost.unexplained = stack.len() - state.explained;
            best.is_dead_end = exit.is_none() && index.has_function(next.position.function);
            best.exit = exit;
        }
        best
    }

    /// Keeps the cheapest of these steps and of those that `best` has.
    fn consider(&mut self, best: &mut Best, steps: Steps) {
        for step in steps {
            let after = self.solve(step.next);
            // Only an exact match needs no confirming by what comes after it.
            let stops = after.steps.is_empty() && after.cost.unexplained > 0;
            if stops && (step.next.frameless > 0 || step.penalty > 0 && after.is_dead_end) {
                continue;
            }
            let cost = Cost {
                unexplained: after.cost.unexplained,
                penalty: after.cost.penalty + step.penalty,
            };
            if best.steps.is_empty() || cost < best.cost {
                best.steps.clear();
                best.cost = cost;
                best.is_dead_end = after.is_dead_end;
            }
            if cost == best.cost {
                best.steps.push(step);
            }
        }
    }

    /// Follows all paths one step at a time, so that they can be abandoned together.
    fn paths(&mut self, first_steps: Steps, with_guesses: bool) -> Vec<Path> {
        let mut finished = Vec::new();
        let mut open = Vec::new();
        extend(Vec::new(), first_steps, &mut open);
        while !open.is_empty() {
            let mut steps_on = Vec::with_capacity(open.len());
            let mut count = finished.len();
            for (_, state) in &open {
                let (steps, stops) = self.steps_on(*state, with_guesses);
                count += steps.len() + usize::from(stops);
                steps_on.push((steps, stops));
            }
            if count > MOST_PATHS.max(finished.len() + open.len()) {
                finished.extend(open.into_iter().map(|(sites, state)| Path {
                    sites,
                    explained: state.explained,
                    is_abandoned: true,
                }));
                break;
            }
            for ((sites, state), (steps, stops)) in
                std::mem::take(&mut open).into_iter().zip(steps_on)
            {
                if stops {
                    finished.push(self.stopped(sites.clone(), state));
                }
                extend(sites, steps, &mut open);
            }
        }
        finished
    }

    /// The steps from a state, and whether a path stops there.
    fn steps_on(&mut self, state: State, with_guesses: bool) -> (Steps, bool) {
        let stepper = self.stepper;
        let best = self.solve(state);
        if !best.steps.is_empty() {
            return (best.steps.clone(), false);
        }
        if with_guesses && best.cost.unexplained > 0 {
            return (stepper.guesses(state, best.exit.is_none()), true);
        }
        (Steps::new(), true)
    }

    fn stopped(&self, mut sites: Vec<SiteId>, state: State) -> Path {
        let exit = self.best[&state].exit;
        sites.extend(exit.map(|exit| exit.site));
        Path {
            sites,
            explained: exit.map_or(state.explained, |exit| exit.end),
            is_abandoned: false,
        }
    }
}

/// Adds to `open` one continuation of these sites for each step.
fn extend(sites: Vec<SiteId>, steps: Steps, open: &mut Vec<(Vec<SiteId>, State)>) {
    let copies = std::iter::repeat_n(sites, steps.len());
    for (
        mut sites,
        Step {
            sites: more, next, ..
        },
    ) in copies.zip(steps)
    {
        sites.extend(more);
        open.push((sites, next));
    }
}
