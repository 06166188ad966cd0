//! Gives every context of the upload exactly one outcome, whether or not it is in the program.

use super::Outcome;
use crate::arena::{Arena, Id};
use crate::hash::Map;
use crate::profile::{LocationId, Obstacle, Profile, SampleId, Types, Weights};
use crate::program::{Context, ContextId, Placement, Program};

define_id!(
    /// The API's context id. The program's contexts come first, and keep their numbers.
    EntryId
);
define_id!(
    /// The API's allocation id, numbered likewise.
    SiteId
);

#[derive(Clone, Copy)]
pub struct Entry {
    pub bytes: u64,
    pub outcome: Outcome,
    pub site: SiteId,
    pub context: Option<ContextId>,
    pub sample: Option<SampleId>,
}

pub struct Ledger {
    pub entries: Arena<EntryId, Entry>,
    pub sites: usize,
}

/// All the contexts with one outcome.
pub struct Line {
    pub outcome: Outcome,
    pub bytes: u64,
    pub contexts: u64,
}

/// The frames of a context's allocation: those inlined into one machine call.
pub fn allocation_frames(profile: &Profile, sample: SampleId) -> &[LocationId] {
    profile
        .runs(&profile.stacks[sample])
        .next()
        .unwrap_or_default()
}

/// The outcomes of the profile's contexts that are not in the program, in order.
pub fn unplanned_outcomes(
    profile: &Profile,
    placements: &Arena<SampleId, Placement>,
    types: &Types,
) -> Vec<(SampleId, Outcome)> {
    let outcome = |(id, &placement): (SampleId, &Placement)| {
        let sample = profile.samples[id];
        let outcome = match (placement, sample.obstacle) {
            (Placement::Planned, _) => return None,
            _ if !types[id].is_cold() => Outcome::Notcold,
            (Placement::Settled, _) => Outcome::ColdWithoutCloning,
            (Placement::Unhintable(why), _) => why.into(),
            (Placement::IndirectAllocation, _) => Outcome::IndirectAllocation,
            (_, Some(Obstacle::Runtime)) => Outcome::Runtime,
            (_, Some(Obstacle::Unloaded)) => Outcome::UnloadedLibrary,
            (Placement::InAnotherModule, _) => Outcome::OutsideTarget,
            (Placement::NoMatchingSite, _) => Outcome::NoMatchingSite,
            (Placement::NotEditable, _) => Outcome::LeftAlone,
            (Placement::UnhintedFunction, _) | (_, Some(Obstacle::NotOperatorNew)) => {
                Outcome::NotOperatorNew
            }
            (_, Some(Obstacle::ModuleNotUploaded)) => Outcome::ModuleNotUploaded,
            (_, Some(Obstacle::NoDebugInfo)) => Outcome::NoDebugInfo,
            (_, None) => Outcome::NoMatchingAllocation,
        };
        Some((id, outcome))
    };
    placements.iter().filter_map(outcome).collect()
}

impl Ledger {
    pub fn new(
        program: &Program,
        outcomes: &Arena<ContextId, Outcome>,
        profile: Option<&Profile>,
        weights: &Weights,
        unplanned: &[(SampleId, Outcome)],
    ) -> Self {
        let mut entries = Arena::from(Vec::with_capacity(program.contexts.len() + unplanned.len()));
        for (id, allocation) in program.allocations.iter() {
            for context in allocation.contexts.ids() {
                let Context { bytes, sample, .. } = program.contexts[context];
                entries.push(Entry {
                    bytes,
                    outcome: outcomes[context],
                    site: SiteId(id.0),
                    context: Some(context),
                    sample,
                });
            }
        }
        let mut sites: Map<&[LocationId], SiteId> = Map::default();
        for &(sample, outcome) in unplanned {
            let profile = profile.expect("only a profile has contexts outside the program");
            let next = SiteId::new(program.allocations.len() + sites.len());
            let site = *sites
                .entry(allocation_frames(profile, sample))
                .or_insert(next);
            entries.push(Entry {
                bytes: weights[sample],
                outcome,
                site,
                context: None,
                sample: Some(sample),
            });
        }
        Self {
            entries,
            sites: program.allocations.len() + sites.len(),
        }
    }

    /// The outcomes that cold contexts have. Their bytes add up to the upload's cold bytes.
    pub fn lines(&self) -> Vec<Line> {
        let empty_line = |outcome| Line {
            outcome,
            bytes: 0,
            contexts: 0,
        };
        let mut lines: Vec<Line> = Outcome::all().map(empty_line).collect();
        for entry in self
            .entries
            .rows()
            .iter()
            .filter(|entry| entry.outcome.is_cold())
        {
            let line = &mut lines[entry.outcome as usize];
            line.bytes = line.bytes.saturating_add(entry.bytes);
            line.contexts += 1;
        }
        lines.retain(|line| line.contexts > 0);
        lines
    }

    pub fn bytes(&self, counts: impl Fn(Outcome) -> bool) -> u64 {
        let counted = self
            .entries
            .rows()
            .iter()
            .filter(|entry| counts(entry.outcome));
        counted.fold(0, |total, entry| total.saturating_add(entry.bytes))
    }
}
