//! The program that a linked target and a profile make together.
//!
//! ```text
//! code        disassemble the functions that the profile names, and look up their frames
//! frames      spell the frames of both builds alike
//! moves       if the source was edited, find the profile's frames again, by alignment
//! sites       join twins, and resolve callees
//! identity    is the profile of this target at all?
//! search      for each context, the paths of sites by which it can run
//! placements  which allocations have both types, and what becomes of the other contexts
//! assemble    those allocations and their paths as a program
//! edits       a plan for that program, as changes to instructions
//! ```

mod alignment;
mod assemble;
mod calls;
mod code;
mod compare;
mod edits;
mod frames;
mod hazards;
mod identity;
mod index;
mod matching;
mod moves;
mod names;
mod placements;
mod search;
mod sites;
mod steps;
#[cfg(test)]
mod tests;

use rayon::prelude::*;

pub use edits::Instructions;
pub use hazards::HazardMet;
pub use matching::Matching;

use super::debug::DebugInfo;
use super::hazard::Hazards;
use super::target::Target;
use crate::arena::{Arena, Id};
use crate::error::{InputError, Warning};
use crate::profile::{AllocationFunction, Profile, SampleId, Thresholds};
use crate::program::{Derived, Origin, Placement, Program};
use assemble::Matched;
use code::Code;
use frames::Frames;
use hazards::KnownHazards;
use index::SiteIndex;
use search::{Found, MOST_PATHS, Search};

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub thresholds: Thresholds,
    /// How many tail calls in a row the profile may lack the frames of.
    pub tail_call_depth: u32,
    /// The functions whose calls are allocations that can be hinted.
    pub allocators: &'a [&'static AllocationFunction],
    /// What may be done to the function at an address.
    pub hazards: &'a (dyn Fn(u64) -> Hazards + Sync),
}

#[derive(Debug, Default)]
pub struct TargetProgram {
    pub derived: Derived,
    /// Turns a plan for the program into edits.
    pub instructions: Instructions,
    /// If not, the profile is of another program: nothing is placed, and there are no edits.
    pub is_described: bool,
    /// Sorted by address.
    pub hazards: Vec<HazardMet>,
    pub matching: Matching,
}

/// Lists the allocations that have both types, with the calls that their contexts run through.
pub fn derive(
    target: &Target,
    debug_info: &DebugInfo,
    profile: &Profile,
    settings: Settings,
) -> Result<TargetProgram, InputError> {
    let mut warnings = Vec::new();
    let code = code::read(
        target,
        debug_info,
        profile,
        settings.allocators,
        &mut warnings,
    )?;
    let mut program = match_code(&code, profile, settings);
    program.derived.warnings.splice(..0, warnings);
    Ok(program)
}

fn match_code(code: &Code, profile: &Profile, settings: Settings) -> TargetProgram {
    let frames = Frames::new(profile, code, settings.allocators);
    let sites = sites::collect(code, &frames, settings.allocators);
    let (is_described, index) = rayon::join(
        || identity::is_described(profile, code, &frames, &sites),
        || SiteIndex::new(&sites),
    );
    if !is_described {
        return undescribed(profile);
    }
    let found = find_paths(profile, &frames, &index, settings);

    let thresholds = settings.thresholds;
    let mut hazards = KnownHazards::new(code, settings.hazards);
    let paths = found.rows().iter().flat_map(|found| &found.paths);
    let allocations = paths.filter_map(|path| path.sites.first());
    hazards.prefetch(allocations.map(|&site| sites[site].function).collect());
    let placements = placements::place(profile, thresholds, &frames, &index, &found, &mut hazards);
    let matched = Matched {
        profile,
        thresholds,
        code,
        frames: &frames,
        sites: &sites,
        found: &found,
        placements: &placements,
    };
    let (program, instructions) = assemble::assemble(&matched, &mut hazards);
    let matching = Matching::count(profile, &frames, &found, &placements.of_sample);
    let warnings = [
        matching.warning(),
        too_many_paths(&found),
        placements::large_code_model(&placements),
    ];
    TargetProgram {
        derived: Derived {
            program,
            placements: placements.of_sample,
            warnings: warnings.into_iter().flatten().collect(),
            ..Derived::default()
        },
        instructions,
        is_described,
        hazards: hazards.into_met(),
        matching,
    }
}

fn find_paths(
    profile: &Profile,
    frames: &Frames,
    index: &SiteIndex,
    settings: Settings,
) -> Arena<SampleId, Found> {
    let samples = profile.samples.rows().par_iter().enumerate();
    let found = samples.map(|(number, sample)| {
        let stack = frames.stack(SampleId::new(number));
        let cold = settings.thresholds.is_cold(&sample.counters);
        Search::new(index, &stack, settings.tail_call_depth).run(cold, sample.obstacle)
    });
    found.collect::<Vec<_>>().into()
}

fn undescribed(profile: &Profile) -> TargetProgram {
    let derived = Derived {
        program: Program {
            origin: Origin::Target,
            ..Program::default()
        },
        placements: Arena::filled(Placement::NoMatchingSite, profile.samples.len()),
        ..Derived::default()
    };
    TargetProgram {
        derived,
        ..TargetProgram::default()
    }
}

fn too_many_paths(found: &Arena<SampleId, Found>) -> Option<Warning> {
    let is_abandoned = |found: &&Found| found.paths.iter().any(|path| path.is_abandoned);
    let count = found.rows().iter().filter(is_abandoned).count();
    (count > 0).then(|| {
        Warning::new(
            "too_many_paths",
            format!(
                "{count} contexts can run through more than {MOST_PATHS} sequences of calls, so their outer frames were ignored"
            ),
            "profile the same source, built with -fno-optimize-sibling-calls",
        )
    })
}
