//! Decides, from the paths of all contexts, which allocations need a plan and what becomes of each context.

use super::frames::{ContextFrame, Frames};
use super::hazards::KnownHazards;
use super::index::SiteIndex;
use super::search::Found;
use super::sites::{Callee, SiteId, Sites};
use crate::arena::Arena;
use crate::error::Warning;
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
    let is_large_model = has_large_code_model(index.sites);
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
            let obstacle = profile.samples[sample].obstacle;
            if found.is_elsewhere && starts_at_c_allocator(index, &stack.frames) {
                Placement::UnhintedFunction
            } else if is_large_model
                && is_in_target
                && matches!(obstacle, None | Some(Obstacle::NotOperatorNew))
            {
                Placement::IndirectAllocation
            } else {
                why_unmatched(obstacle, is_elsewhere)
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

/// With `-mcmodel=large` every call goes through a register. No other build has nine in ten such calls.
fn has_large_code_model(sites: &Sites) -> bool {
    let indirect = sites
        .rows()
        .iter()
        .filter(|site| site.callee == Callee::Indirect)
        .count();
    indirect > 0 && 10 * indirect >= 9 * sites.len()
}

pub fn large_code_model(placements: &Placements) -> Option<Warning> {
    let message = "the target makes its calls through registers, as with -mcmodel=large, so none can be hinted or redirected";
    let remedy = "build with -mcmodel=medium or -mcmodel=small";
    let is_affected = placements
        .of_sample
        .rows()
        .contains(&Placement::IndirectAllocation);
    is_affected.then(|| Warning::new("large_code_model", message, remedy))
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
        Some(
            Obstacle::NotOperatorNew
            | Obstacle::NoDebugInfo
            | Obstacle::Unloaded
            | Obstacle::Runtime,
        ) => Placement::Obstructed,
        Some(Obstacle::ModuleNotUploaded) => Placement::InAnotherModule,
        None if is_elsewhere => Placement::InAnotherModule,
        None => Placement::NoMatchingSite,
    }
}
