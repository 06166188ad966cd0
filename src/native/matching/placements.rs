//! Decides, from the paths of all contexts, which allocations need a plan and what becomes of each context.

use super::known_hazards::KnownHazards;
use super::matches::Matches;
use super::sites::SiteId;
use crate::arena::Arena;
use crate::error::{Warning, WarningCode};
use crate::profile::{Classification, SampleId};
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
    classification: &Classification,
    matches: &Matches,
    hazards: &mut KnownHazards,
) -> Placements {
    let sites = &matches.sites;
    let mut types = Arena::filled(Types::default(), sites.len());
    let mut of_sample = Arena::default();
    for (sample, found) in matches.of_sample.iter() {
        let cold = classification.types[sample].is_cold();
        let allocations = || found.paths().iter().map(|path| path.sites[0]);
        let placement = if let Err(reason) = found.paths {
            reason
        } else if cold && !allocations().all(|site| hazards.allow_editing(sites[site].function)) {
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
    for (sample, found) in matches.of_sample.iter() {
        let mut paths = found.paths().iter();
        if of_sample[sample] == Placement::Settled
            && paths.any(|path| types[path.sites[0]].is_mixed())
        {
            of_sample[sample] = Placement::Planned;
        }
    }
    Placements { of_sample, types }
}

pub fn large_code_model(placements: &Placements) -> Option<Warning> {
    let message = "the target makes its calls through registers, as with -mcmodel=large, so none can be hinted or redirected";
    let remedy = "build with -mcmodel=medium or -mcmodel=small";
    let is_affected = placements
        .of_sample
        .rows()
        .contains(&Placement::IndirectAllocation);
    is_affected.then(|| Warning::new(WarningCode::LargeCodeModel, message, remedy))
}
