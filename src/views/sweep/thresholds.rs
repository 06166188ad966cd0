//! What the job would give with other thresholds.
//!
//! Thresholds decide nothing but which contexts are cold. So pairs that make the same contexts cold
//! share one plan:
//!
//! ```text
//! contexts live for 1 s and 300 s     cold_lifetime    0       100       200       400
//!                                     cold             both    second    second    none
//!                                     plan             1st     2nd       2nd       3rd
//! ```

use rayon::prelude::*;
use serde::Serialize;

use super::Gain;
use crate::analysis::{HeapAnalysis, classify, scoring};
use crate::hash::Map;
use crate::profile::{Obstacle, Profile, SampleId, Thresholds, Types, Weights};
use crate::program::{Origin, Placement};
use crate::replay::Outcome;
use crate::replay::ledger::{Ledger, allocation_frames};

#[derive(Serialize)]
pub struct Cell {
    cold_lifetime: f64,
    cold_density: f64,
    #[serde(flatten)]
    yields: Yield,
}

#[derive(Clone, Copy, Serialize)]
struct Yield {
    /// Of the whole upload.
    cold_bytes: u64,
    cold_without_cloning_bytes: u64,
    #[serde(flatten)]
    gain: Gain,
    /// A rerun may differ, because it reads the objects or the target again.
    is_estimate: bool,
}

fn bytes(weights: &Weights, samples: impl Iterator<Item = SampleId>) -> u64 {
    samples.map(|id| weights[id]).sum()
}

/// `own` is the gain of the job itself.
pub fn sweep(
    analysis: &HeapAnalysis,
    ledger: &Ledger,
    profile: &Profile,
    own: Gain,
    grid: &[Thresholds],
) -> Vec<Cell> {
    let own_types = analysis.classification.types.clone();
    let own = Yield {
        cold_bytes: ledger.bytes(Outcome::is_cold),
        cold_without_cloning_bytes: ledger.bytes(|outcome| outcome == Outcome::ColdWithoutCloning),
        gain: own,
        is_estimate: false,
    };
    let mut distinct = vec![own_types];
    let mut places = Vec::new();
    for &thresholds in grid {
        let types = classify::at_thresholds(profile, &analysis.options, thresholds);
        let place = distinct.iter().position(|other| *other == types);
        places.push(place.unwrap_or(distinct.len()));
        distinct.extend(place.is_none().then_some(types));
    }

    let mut yields = vec![own];
    if analysis.program.origin == Origin::Profile {
        yields.extend(from_the_profile(analysis, profile, &distinct[1..]));
    } else {
        yields.extend(from_the_program(analysis, profile, &distinct[1..]));
    }
    let cell = |(thresholds, place): (&Thresholds, usize)| Cell {
        cold_lifetime: thresholds.lifetime,
        cold_density: thresholds.density,
        yields: yields[place],
    };
    grid.iter().zip(places).map(cell).collect()
}

fn cold_bytes(profile: &Profile, weights: &Weights, types: &Types) -> u64 {
    let is_own = |id| profile.samples[id].obstacle != Some(Obstacle::Runtime);
    bytes(
        weights,
        types.ids().filter(|&id| types[id].is_cold() && is_own(id)),
    )
}

fn from_the_profile(analysis: &HeapAnalysis, profile: &Profile, all: &[Types]) -> Vec<Yield> {
    let weights = &analysis.classification.weights;
    scoring::score_each(
        profile,
        weights,
        &analysis.options,
        all,
        |types, score, placements| {
            let is_settled =
                |&id: &SampleId| types[id].is_cold() && placements[id] == Placement::Settled;
            Yield {
                cold_bytes: cold_bytes(profile, weights, types),
                cold_without_cloning_bytes: bytes(weights, types.ids().filter(is_settled)),
                gain: score.into(),
                is_estimate: false,
            }
        },
    )
}

/// A program from objects or a target keeps its allocations, and only its contexts change their types.
fn from_the_program(analysis: &HeapAnalysis, profile: &Profile, all: &[Types]) -> Vec<Yield> {
    let weights = &analysis.classification.weights;
    let mut unplanned: Map<_, Vec<(SampleId, Outcome)>> = Map::default();
    for &(id, outcome) in &analysis.unplanned {
        if profile.samples[id].obstacle.is_none() {
            let of_allocation = unplanned.entry(allocation_frames(profile, id));
            of_allocation.or_default().push((id, outcome));
        }
    }
    // What kept the hint from an allocation does so at any thresholds.
    unplanned.retain(|_, contexts| !contexts.iter().any(|(_, outcome)| outcome.is_miss()));

    let yield_of = |types: &Types| {
        let mut program = analysis.program.clone();
        for context in program.contexts.rows_mut() {
            context.alloc_type = context
                .sample
                .map_or(context.alloc_type, |sample| types[sample]);
        }
        let is_cold =
            |contexts: &&Vec<(SampleId, _)>| contexts.iter().all(|&(id, _)| types[id].is_cold());
        let settled = unplanned.values().filter(is_cold).flatten();
        Yield {
            cold_bytes: cold_bytes(profile, weights, types),
            cold_without_cloning_bytes: bytes(weights, settled.map(|&(id, _)| id)),
            gain: scoring::score(&program, &analysis.options).into(),
            is_estimate: true,
        }
    };
    all.par_iter().map(yield_of).collect::<Vec<_>>()
}
