//! The program in ThinLTO objects, with or without a profile.

mod allocation_frames;
mod assemble;
mod attach;
mod claims;
mod hosts;
mod salvage;
mod spelling;
mod stacks;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use spelling::Spelling;

use super::Objects;
use super::linking::Linking;
use super::objects::ARCHIVE_REMEDY;

use crate::error::{Code, InputError, Warning, WarningCode};
use crate::hash::{Map, Set};
use crate::profile::{Classification, Profile};
use crate::program::{Derived, FrameId, Origin, Program};

/// The prevailing functions, with every allocation of their summaries in order. With a profile the allocations have
/// its whole contexts, as they were classified; without one, the trimmed contexts that clang left in the objects.
pub fn derive(
    mut objects: Objects,
    profile: Option<&Profile>,
    classification: &Classification,
) -> Result<Derived, InputError> {
    if objects.modules.is_empty() {
        let (cause, remedy) = match objects.links.is_empty() {
            true => (
                "no member of the archive has a ThinLTO summary",
                "compile with -flto=thin",
            ),
            false => (
                "an index has no names and no contexts",
                "send the objects that were linked as well",
            ),
        };
        let file = objects
            .links
            .first()
            .map(|link| &link.name)
            .or(objects.left_out.first());
        return Err(InputError {
            file: file.cloned(),
            ..InputError::new(Code::NoObjects, cause, remedy)
        });
    }
    let linking = Linking::new(&objects, &Map::default());
    let assembled = assemble::assemble(&mut objects, &linking);
    let mut derived = Derived {
        warnings: link_warnings(&objects, &assembled),
        is_upper_bound: !objects.have_instructions(),
        ..Derived::default()
    };
    derived.program = assembled.program;
    derived.program.origin = Origin::Objects;
    let calls = claims::prevailing_calls(&objects, &assembled.origins);
    match profile {
        Some(profile) => {
            let allocations: Vec<_> = calls.iter().map(|(_, call)| &call.frames[..]).collect();
            let Spelling { hashes, warnings } = spelling::spell(
                &mut derived.program,
                &allocations,
                profile,
                &classification.types,
            );
            derived.warnings.extend(warnings);
            attach::attach(
                &mut derived,
                &objects,
                &assembled.origins,
                profile,
                &hashes,
                classification,
            );
            claims::check_profile(&mut derived, profile, &hashes, &calls);
        }
        None => {
            let mut sizes = derived
                .program
                .contexts
                .rows()
                .iter()
                .map(|context| context.bytes);
            if sizes
                .try_fold(0, u64::checked_add)
                .is_none_or(|total| total > i64::MAX as u64)
            {
                let cause =
                    "the sizes of the objects' contexts add up to more than any memory holds";
                return Err(InputError::new(
                    Code::BadBitcode,
                    cause,
                    "build the objects again",
                ));
            }
            derived.warnings.extend(warnings_without_profile(&objects));
        }
    }
    claims::mark_listed(&mut derived.program, &objects, &calls);
    derived.warnings.extend(indirect_target_warning(
        &derived.program,
        &assembled.doubtful_calls,
    ));
    Ok(derived)
}

fn link_warnings(objects: &Objects, assembled: &assemble::Assembled) -> Vec<Warning> {
    let foreign = objects.links.iter().filter(|link| {
        link.modules
            .iter()
            .any(|&hash| objects.module_with(hash).is_none())
    });
    let lists = [
        (
            WarningCode::NoSummary,
            objects.left_out.clone(),
            "these files have no ThinLTO summary and were left out",
            "compile with -flto=thin all the code that cold contexts run through",
        ),
        (
            WarningCode::ForeignIndex,
            foreign.map(|link| link.name.clone()).collect(),
            "these indexes name objects that were not sent",
            "send all the objects, with the indexes of a link of those same files",
        ),
        (
            WarningCode::ArchivedObjects,
            archived_objects(objects),
            "the link took these objects from static libraries, and clang's back end cannot read them there",
            ARCHIVE_REMEDY,
        ),
        (
            WarningCode::LocalNameCollision,
            assembled.shadowed.clone(),
            "these local functions were left out, because another object has one of the same name and source path",
            "compile from one working directory, so that different source files have different paths",
        ),
    ];
    let mut warnings: Vec<_> = (lists.into_iter().filter(|(_, names, ..)| !names.is_empty()))
        .map(|(code, names, message, remedy)| {
            Warning::new(code, format!("{message}: {}", some_of(&names)), remedy)
        })
        .collect();
    if assembled.program.allocations.is_empty() {
        warnings.push(Warning::new(
            WarningCode::NoAllocations,
            "no allocation in the objects has both cold and notcold contexts, so there is nothing to clone for",
            "compile with -fmemory-profile-use=PROFILE, and with cold thresholds that some contexts meet",
        ));
    }
    warnings
}

fn archived_objects(objects: &Objects) -> Vec<String> {
    let members = objects.links.iter().flat_map(|link| &link.archive_members);
    Vec::from_iter(BTreeSet::from_iter(members.cloned()))
}

fn indirect_target_warning(program: &Program, doubtful_calls: &Set<FrameId>) -> Option<Warning> {
    let contexts = program
        .contexts
        .iter()
        .filter(|(_, context)| !doubtful_calls.is_empty() && context.alloc_type.is_cold());
    let count = contexts
        .filter(|&(id, _)| {
            program.context_frames[id]
                .iter()
                .any(|frame| doubtful_calls.contains(frame))
        })
        .count();
    let message = format!(
        "{count} cold contexts run through indirect calls whose profiled targets are in other modules: the plan counts \
         on those calls, but clang redirects them only if the thin link imports the target"
    );
    (count > 0).then(|| {
        Warning::new(
            WarningCode::IndirectTargets,
            message,
            "send the *.thinlto.bc indexes too",
        )
    })
}

fn warnings_without_profile(objects: &Objects) -> Vec<Warning> {
    let contexts = || {
        objects
            .modules
            .rows()
            .iter()
            .flat_map(|module| module.contexts.rows())
    };
    let mut warnings = Vec::new();
    if contexts().next().is_some() {
        warnings.push(Warning::new(
            WarningCode::PrunedContexts,
            "clang prunes most notcold contexts from objects and collapses direct recursion, so \
             the plan may hint such contexts cold, and the score cannot count them",
            "send the profile with the objects, or compile with -mllvm -memprof-keep-all-not-cold-contexts",
        ));
    }
    if contexts().any(|context| context.alloc_type.is_cold() && context.bytes == 0) {
        warnings.push(Warning::new(
            WarningCode::NoSizes,
            "some contexts in the objects have no size, and count as one byte each",
            "send the profile with the objects, or compile with -mllvm -memprof-report-hinted-sizes",
        ));
    }
    warnings
}

/// Such as `a, b, c and 4 more`.
fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 3;
    match names.split_at_checked(SHOWN) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
