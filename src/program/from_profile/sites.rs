//! Decides what each machine call of a profile calls.

use crate::arena::{Arena, Lists};
use crate::hash::{Guid, Map};
use crate::profile::{Callee, Location, LocationId, Profile, SampleId, shared_start};

define_id!(RunId);

#[derive(Clone, Copy, PartialEq)]
enum Seen {
    Nothing,
    One(Guid),
    Several,
}

impl Seen {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            _ if self == other => self,
            _ => Self::Several,
        }
    }
}

#[derive(Default)]
pub struct Sites<'a> {
    pub frames: Arena<RunId, &'a [LocationId]>,
    ids: Map<&'a [LocationId], RunId>,
    /// The functions found below each run.
    below: Arena<RunId, Seen>,
}

pub struct NeededCall {
    pub run: RunId,
    pub callee: Option<Guid>,
    /// Direct only as far as the stacks show.
    pub assumed: bool,
}

impl<'a> Sites<'a> {
    pub fn run(&mut self, frames: &'a [LocationId]) -> RunId {
        *self.ids.entry(frames).or_insert_with(|| {
            self.below.push(Seen::Nothing);
            self.frames.push(frames)
        })
    }

    /// The function whose machine code holds the run.
    pub fn owner(&self, profile: &Profile, run: RunId) -> Guid {
        owner(profile, self.frames[run])
    }

    /// Notes the callees in every context: one that is not planned can still show that a call is indirect.
    ///
    /// Returns, for each allocation, the calls that its contexts run through.
    pub fn observe(
        &mut self,
        profile: &'a Profile,
        allocations: &Arena<SampleId, Option<RunId>>,
    ) -> Lists<RunId, RunId> {
        let allocation_count = self.frames.len();
        let mut taken = Vec::new();
        let mut latest_taker = Arena::<RunId, Option<RunId>>::default();
        let mut previous: [&[LocationId]; 2] = [&[], &[]];
        for (sample, stack) in profile.stacks.iter() {
            // Stacks are sorted, so the inner calls have mostly been noted for the stack before.
            let allocation = allocations[sample];
            let shared = shared_start(
                std::mem::replace(&mut previous[usize::from(allocation.is_some())], stack),
                stack,
            );
            let start = stack[..shared]
                .iter()
                .rposition(|&frame| !profile.locations[frame].inlined)
                .unwrap_or(0);
            let mut runs = profile.runs(&stack[start..]);
            let Some(mut callee) = runs.next().map(|frames| owner(profile, frames)) else {
                continue;
            };
            for frames in runs {
                let run = self.run(frames);
                self.below[run] = self.below[run].and(Seen::One(callee));
                callee = owner(profile, frames);
                latest_taker.rows_mut().resize(self.frames.len(), None);
                if let Some(allocation) = allocation
                    && latest_taker[run].replace(allocation) != Some(allocation)
                {
                    taken.push((allocation, run));
                }
            }
        }
        Lists::grouped(allocation_count, taken.iter().copied())
    }

    pub fn needed_calls(
        &self,
        profile: &Profile,
        is_needed: &Arena<RunId, bool>,
    ) -> Vec<NeededCall> {
        let mut known: Arena<RunId, &[Callee]> = Arena::filled(&[], self.frames.len());
        for (site, callees) in profile.callees.nonempty() {
            if let Some(&run) = self.ids.get(&profile.sites[site]) {
                known[run] = callees;
            }
        }
        // All inlined copies of a virtual call are indirect, even one that happens to meet a single class.
        let source = |run: RunId| Location {
            inlined: false,
            ..profile.locations[self.frames[run][0]]
        };
        let mut by_source = Map::default();
        for (run, &seen) in self.below.iter() {
            by_source
                .entry(source(run))
                .and_modify(|all: &mut Seen| *all = all.and(seen))
                .or_insert(seen);
        }
        let mut calls = Vec::new();
        for run in is_needed.ids().filter(|&run| is_needed[run]) {
            let mut callees: Vec<_> = known[run].iter().map(|callee| callee.direct()).collect();
            callees.sort_unstable();
            callees.dedup();
            calls.extend(callees.iter().map(|&callee| NeededCall {
                run,
                callee,
                assumed: false,
            }));
            if callees.is_empty() {
                let callee = if let Seen::One(function) = by_source[&source(run)] {
                    Some(function)
                } else {
                    None
                };
                calls.push(NeededCall {
                    run,
                    callee,
                    assumed: callee.is_some(),
                });
            }
        }
        calls
    }
}

fn owner(profile: &Profile, run: &[LocationId]) -> Guid {
    profile.locations[run[run.len() - 1]].function
}
