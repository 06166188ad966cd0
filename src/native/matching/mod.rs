//! Matches a profile to a linked target, which makes the program that the planners read.
//!
//! ```text
//! disassembly   the functions that the profile names, with their calls
//! by_frames/    a matcher: for each context, the paths of `sites` by which it can run, as `matches`
//! placements    which allocations have both types, and what becomes of the other contexts
//! assemble      those allocations, and the `calls` on their paths, as a program
//! instructions  a plan for that program, as edits to the target
//! ```
//!
//! The steps after the matcher read only its `Matches`. Another matcher, such as one by address for a
//! profile of this very code, is therefore one more folder and a choice in `match_code`.

mod assemble;
mod by_frames;
mod calls;
mod coverage;
mod disassembly;
mod instructions;
mod known_hazards;
mod matches;
mod names;
mod placements;
mod sites;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;

pub use coverage::Matching;
pub use instructions::Instructions;
pub use known_hazards::HazardMet;

use super::debug::DebugInfo;
use super::hazard::Hazards;
use super::target::Target;
use crate::arena::Arena;
use crate::error::InputError;
use crate::profile::{AllocationFunction, Classification, Profile};
use crate::program::{Derived, Origin, Placement, Program};
use assemble::Matched;
use disassembly::Code;
use known_hazards::KnownHazards;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub classification: &'a Classification,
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
    let code = disassembly::read(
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
    let mut warnings = Vec::new();
    let Some(matches) = by_frames::find(code, profile, settings, &mut warnings) else {
        return undescribed(profile);
    };

    let classification = settings.classification;
    let mut hazards = KnownHazards::new(code, settings.hazards);
    let paths = matches
        .of_sample
        .rows()
        .iter()
        .flat_map(|found| found.paths());
    let allocations = paths.filter_map(|path| path.sites.first());
    hazards.prefetch(
        allocations
            .map(|&site| matches.sites[site].function)
            .collect(),
    );
    let placements = placements::place(classification, &matches, &mut hazards);
    let matched = Matched {
        profile,
        classification,
        code,
        matches: &matches,
        placements: &placements,
    };
    let (program, instructions) = assemble::assemble(&matched, &mut hazards);
    let matching = Matching::count(&classification.weights, &matches, &placements.of_sample);
    warnings.splice(..0, matching.warning());
    warnings.extend(placements::large_code_model(&placements));
    TargetProgram {
        derived: Derived {
            program,
            placements: placements.of_sample,
            warnings,
            ..Derived::default()
        },
        instructions,
        is_described: true,
        hazards: hazards.into_met(),
        matching,
    }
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
