//! Decides, from the paths of all contexts, which allocations need a plan and what becomes of each context.

use super::frames::{ContextFrame, Frames};
use super::hazards::KnownHazards;
use super::index::SiteIndex;
use super::search::Found;
use super::sites::SiteId;
use crate::arena::Arena;
use crate::hash;
use crate::profile::{C_ALLOCATORS, Obstacle, Profile, SampleId, Thresholds};
use crate::program::Placement;

/// The types of the contexts that reach an allocation.
#[derive(Clone, Copy, Default)]
pub struct Types {
    cold: bool,
    notcold: bool,
}

impl Types {
    pub fn is_mixed(self) -> bool {
        self.cold && self.notcold
    }

    pub fn is_only_cold(self) -> bool {
        self.cold && !self.notcold
    }
}

pub struct Placements {
    pub of_sample: Arena<SampleId, Placement>,
    pub types: Arena<SiteId, Types>,
}

pub fn place(
    profile: &Profile,
    thresholds: Thresholds,
    frames: &Frames,
    index: &SiteIndex,
    found: &Arena<SampleId, Found>,
    hazards: &mut KnownHazards,
) -> Placements {
    let mut types = Arena::filled(Types::default(), index.sites.len());
    let mut of_sample = Arena::default();
    for (sample, found) in found.iter() {
        let cold = thresholds.is_cold(&profile.samples[sample].counters);
        let allocations = || found.paths.iter().map(|path| path.sites[0]);
        let placement = if found.paths.is_empty() {
            let stack = frames.stack(sample);
            let is_in_target = stack
                .frames
                .first()
                .is_some_and(|frame| index.has_function(frame.position.function));
            let is_elsewhere = found.is_elsewhere || !is_in_target;
            if found.is_elsewhere && starts_at_c_allocator(index, &stack.frames) {
                Placement::UnhintedFunction
            } else {
                why_unmatched(profile.samples[sample].obstacle, is_elsewhere)
            }
        } else if cold
            && !allocations().all(|site| hazards.allow_editing(index.sites[site].function))
        {
            Placement::NotEditable
        } else {
            for site in allocations() {
                types[site].cold |= cold;
                types[site].notcold |= !cold;
            }
            Placement::Settled
        };
        of_sample.push(placement);
    }
    for (sample, found) in found.iter() {
        let mut paths = found.paths.iter();
        if of_sample[sample] == Placement::Settled
            && paths.any(|path| types[path.sites[0]].is_mixed())
        {
            of_sample[sample] = Placement::Planned;
        }
    }
    Placements { of_sample, types }
}

/// An indexed profile does not say which function allocated, but the target's call does.
fn starts_at_c_allocator(index: &SiteIndex, stack: &[ContextFrame]) -> bool {
    let allocators = C_ALLOCATORS.map(|name| Some(hash::guid(name)));
    let matches = index.exact_matches(stack, 0);
    let mut sites = matches.iter().map(|found| &index.sites[found.site]);
    sites.any(|site| site.allocator.is_none() && allocators.contains(&site.callee_name))
}

fn why_unmatched(obstacle: Option<Obstacle>, is_elsewhere: bool) -> Placement {
    match obstacle {
        Some(Obstacle::NotOperatorNew | Obstacle::NoDebugInfo) => Placement::Obstructed,
        Some(Obstacle::ModuleNotUploaded) => Placement::InAnotherModule,
        None if is_elsewhere => Placement::InAnotherModule,
        None => Placement::NoMatchingSite,
    }
}
