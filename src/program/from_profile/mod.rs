//! The program that a profile implies.
//!
//! Each run of inlined frames is one machine call. Debug info says what it calls; without that, the stacks do.

mod sites;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use sites::{RunId, Sites};

use super::{Context, Derived, FrameId, FunctionId, Placement, Program, ProgramBuilder};
use crate::arena::{Arena, Lists};
use crate::error::{Warning, WarningCode};
use crate::hash::Guid;
use crate::profile::{AllocType, Classification, LocationId, Profile, SampleId, Types, Weights};

/// What one function's definition lists.
#[derive(Default)]
struct Body {
    calls: Vec<(Option<Guid>, RunId)>,
    tail_calls: Vec<Guid>,
    allocations: Vec<RunId>,
}

/// Lists the allocations that have both types, with the calls that their contexts run through.
pub fn derive(profile: &Profile, classification: &Classification) -> Derived {
    Deriver::new(profile, &classification.weights).derive(&classification.types)
}

/// Whether an allocation with these contexts has both types.
pub fn is_mixed(types: &Types, contexts: &[SampleId]) -> bool {
    contexts.iter().any(|&id| types[id] != types[contexts[0]])
}

/// What the stacks show of allocations and calls. It holds whatever the types are.
pub struct Deriver<'a> {
    profile: &'a Profile,
    weights: &'a Weights,
    sites: Sites<'a>,
    /// Of each allocation.
    contexts: Lists<RunId, SampleId>,
    calls_taken: Lists<RunId, RunId>,
}

impl<'a> Deriver<'a> {
    pub fn new(profile: &'a Profile, weights: &'a Weights) -> Self {
        let mut sites = Sites::default();
        let mut allocations = Arena::default();
        for (sample, stack) in profile.stacks.iter() {
            let is_hintable = profile.samples[sample].obstacle.is_none();
            let frames = profile.runs(stack).next().filter(|_| is_hintable);
            allocations.push(frames.map(|frames| sites.run(frames)));
        }
        let owned = (allocations.iter()).filter_map(|(sample, &run)| Some((run?, sample)));
        let contexts = Lists::grouped(sites.frames.len(), owned);
        let calls_taken = sites.observe(profile, &allocations);
        Self {
            profile,
            weights,
            sites,
            contexts,
            calls_taken,
        }
    }

    pub fn derive(&self, types: &Types) -> Derived {
        self.outline(types, |_| true)
    }

    /// Leaves out the frames of the contexts that `has_frames` refuses, which are most of a program.
    pub fn outline(&self, types: &Types, has_frames: impl Fn(SampleId) -> bool) -> Derived {
        self.assemble(types, &|contexts| is_mixed(types, contexts), &has_frames)
    }

    /// Lists the allocations that `is_listed` picks by their contexts, and calls no context cold.
    pub fn program_with(&self, is_listed: impl Fn(&[SampleId]) -> bool) -> Program {
        let types = Types::filled(AllocType::Notcold, self.profile.samples.len());
        self.assemble(&types, &is_listed, &|_| true).program
    }

    fn assemble(
        &self,
        types: &Types,
        is_listed: &dyn Fn(&[SampleId]) -> bool,
        has_frames: &dyn Fn(SampleId) -> bool,
    ) -> Derived {
        let Self {
            profile,
            weights,
            sites,
            contexts,
            calls_taken,
        } = self;
        let mut is_needed = Arena::filled(false, sites.frames.len());
        let mut bodies: BTreeMap<Guid, Body> = BTreeMap::new();
        let mut placements = Arena::filled(Placement::Obstructed, profile.samples.len());
        for (run, samples) in contexts.iter() {
            let is_planned = is_listed(samples);
            for &sample in samples.iter() {
                placements[sample] = if is_planned {
                    Placement::Planned
                } else {
                    Placement::Settled
                }
            }
            if is_planned {
                bodies
                    .entry(sites.owner(profile, run))
                    .or_default()
                    .allocations
                    .push(run);
                for &call in &calls_taken[run] {
                    is_needed[call] = true;
                }
            }
        }
        let calls = sites.needed_calls(profile, &is_needed);
        for call in &calls {
            bodies
                .entry(sites.owner(profile, call.run))
                .or_default()
                .calls
                .push((call.callee, call.run));
        }
        // A tail call that leads elsewhere is listed too, since it may make a chain ambiguous.
        for (caller, callee) in profile.tail_calls_from(
            calls
                .iter()
                .filter(|call| !call.assumed)
                .filter_map(|call| call.callee),
        ) {
            bodies.entry(caller).or_default().tail_calls.push(callee);
        }

        let mut writer = Writer {
            profile,
            builder: ProgramBuilder::default(),
            frames: Arena::filled(None, profile.locations.len()),
        };
        writer.builder.program.origin = super::Origin::Profile;
        let ids: Vec<_> = bodies.keys().map(|&guid| writer.function(guid)).collect();
        for (id, body) in ids.into_iter().zip(bodies.values()) {
            writer.builder.define(id);
            let calls = body
                .calls
                .iter()
                .map(|&(callee, run)| (callee, sites.frames[run]));
            for (callee, frames) in calls.chain(
                body.tail_calls
                    .iter()
                    .map(|&callee| (Some(callee), &[][..])),
            ) {
                let callee = callee.map(|guid| writer.function(guid));
                let frames = writer.frames(frames);
                writer.builder.call(callee, &frames);
            }
            for &run in &body.allocations {
                let inner = writer.frames(sites.frames[run]);
                writer.builder.allocation(inner.iter().copied());
                for &sample in &contexts[run] {
                    let bytes = weights[sample];
                    let callers = &profile.stacks[sample][inner.len()..];
                    let frames = writer.frames(if has_frames(sample) { callers } else { &[] });
                    writer.builder.context(
                        Context {
                            alloc_type: types[sample],
                            bytes,
                            sample: Some(sample),
                        },
                        frames,
                    );
                }
            }
        }
        let assumed = calls.iter().filter(|call| call.assumed).count();
        let warnings = Vec::from_iter(
            (assumed > 0 && profile.recording.is_none())
                .then(|| assumed_direct(assumed, calls.len(), profile)),
        );
        Derived {
            program: writer.builder.finish(),
            placements,
            is_upper_bound: true,
            warnings,
            ..Derived::default()
        }
    }
}

fn assumed_direct(assumed: usize, calls: usize, profile: &Profile) -> Warning {
    let message = format!(
        "{assumed} of {calls} calls were assumed direct, because the profile shows one callee for each"
    );
    let has_executable = profile
        .symbols
        .values()
        .any(|symbol| !symbol.file.is_empty());
    let remedy = if has_executable {
        "send the ThinLTO objects for the true calls, or use coldcall link"
    } else {
        "send the ThinLTO objects for the true calls, or the profiled executable for most of them"
    };
    Warning::new(WarningCode::CallsAssumedDirect, message, remedy)
}

struct Writer<'a> {
    profile: &'a Profile,
    builder: ProgramBuilder,
    /// Hashing is the costly part, so each location is hashed once, and only if it is used.
    frames: Arena<LocationId, Option<FrameId>>,
}

impl Writer<'_> {
    fn function(&mut self, guid: Guid) -> FunctionId {
        let id = self.builder.function(guid);
        let name = &mut self.builder.program.functions[id].name;
        if let Some(symbol) = self.profile.symbols.get(&guid).filter(|_| name.is_empty()) {
            *name = symbol.name.as_str().into();
        }
        id
    }

    fn frames(&mut self, locations: &[LocationId]) -> Vec<FrameId> {
        let frame = |&id| {
            *self.frames[id]
                .get_or_insert_with(|| self.builder.frame(self.profile.locations[id].stack_hash()))
        };
        locations.iter().map(frame).collect()
    }
}
