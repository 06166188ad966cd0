//! Turns stacks of addresses into contexts, and gives symbolized profiles their names and callees.

use super::matching::{Modules, as_warning, no_debug_info};
use super::observation::{Known, Observer};
use super::{Address, RawProfiles, Runs, check_one_kind_of_count};
use crate::arena::{Arena, Lists};
use crate::error::{Code, InputError, Warning, WarningCode};
use crate::formats::symbols::{
    Binary, DebugFiles, Request, Resolved, Symbolizer, missing_debug_files,
};
use crate::formats::{Limits, some_of};
use crate::hash::Set;
use crate::profile::{AddressId, Callee, LocationId, Observed, ProfileBuilder, SiteRole};

/// What one binary says of the profile's addresses in it.
struct Answer<'a> {
    binary: &'a Binary,
    addresses: Vec<(u64, AddressId)>,
    resolved: Resolved,
}

/// Adds the raw profiles to `builder`, which holds the symbolized ones if `has_others`.
pub fn symbolize(
    mut raw: RawProfiles,
    binaries: &[Binary],
    debug_files: &DebugFiles,
    has_others: bool,
    limits: Limits,
    builder: &mut ProfileBuilder,
) -> Result<Vec<Warning>, InputError> {
    raw.programs.values_mut().for_each(Runs::add_up);
    let modules = Modules::new(binaries);
    let (usable, mut warnings) = modules.select(&raw, has_others)?;
    check_one_kind_of_count(&usable)?;

    let mut symbolizer = Symbolizer::default();
    let functions = builder.functions();
    let mut answers = Vec::new();
    for binary in modules.distinct() {
        let module = raw
            .module_ids
            .get(&binary.build_id)
            .filter(|_| !binary.build_id.is_empty());
        let module =
            module.filter(|module| usable.iter().any(|runs| runs.modules.contains(module)));
        if module.is_none() && !has_others {
            continue;
        }
        if !binary.has_debug_info {
            warnings.push(as_warning(no_debug_info(binary), "took no frames from"));
        }
        let in_module = raw
            .addresses
            .iter()
            .filter_map(|(id, &address)| match address {
                Address::In(holder, offset) if Some(&holder) == module => Some((offset, id)),
                _ => None,
            });
        let mut in_module: Vec<_> = in_module.collect();
        in_module.sort_unstable();
        let addresses: Vec<_> = in_module.iter().map(|&(address, _)| address).collect();
        let request = Request {
            addresses: &addresses,
            functions: &functions,
        };
        let resolved = symbolizer.resolve(binary, debug_files, &request, limits)?;
        answers.push(Answer {
            binary,
            addresses: in_module,
            resolved,
        });
    }
    let allocating: Set<AddressId> = usable
        .iter()
        .flat_map(|runs| runs.contexts())
        .filter_map(|(stack, _)| stack.get(1).copied())
        .collect();
    for answer in &mut answers {
        warnings.extend(distrust_indirect_calls(answer, &allocating));
    }

    let mut missing_files = Vec::new();
    let mut known = Arena::filled(Known::default(), raw.addresses.len());
    let mut underdescribed = Vec::new();
    for Answer {
        binary,
        addresses,
        resolved,
    } in &answers
    {
        for (address, id) in addresses {
            let in_operator_new = resolved.in_operator_new.get(address).copied();
            known[*id] = Known {
                uploaded: true,
                point: resolved.points.get(address),
                in_operator_new,
            };
        }
        missing_files.extend_from_slice(&resolved.missing_files);
        if resolved.missing_files.is_empty()
            && resolved
                .points
                .values()
                .any(|point| point.lacks_profiling_info)
        {
            underdescribed.push(binary.name.clone());
        }
        if has_others {
            symbolizer.note_known_sites(resolved, builder)?;
        }
    }
    let has_frames = add_contexts(
        &raw,
        &usable,
        &known,
        &mut symbolizer,
        builder,
        &mut warnings,
    )?;
    if let Some(missing) = missing_debug_files(&missing_files) {
        if !has_frames && !has_others {
            return Err(InputError::new(
                Code::MissingProfilingInfo,
                missing.message,
                missing.remedy,
            ));
        }
        warnings.push(missing);
    }
    if !underdescribed.is_empty() {
        let cause = "its debug info leaves out functions or their first lines, so frames are lost or will match no call";
        let remedy = "compile every file with -gmlt -fdebug-info-for-profiling, and profile again";
        let error = InputError::new(Code::MissingProfilingInfo, cause, remedy)
            .in_file(&some_of(underdescribed));
        if !has_frames && !has_others {
            return Err(error);
        }
        warnings.push(as_warning(error, "made poor use of"));
    }
    warnings.extend(symbolizer.finish(builder));
    Ok(warnings)
}

/// With `-fno-plt` or `-mcmodel=large`, debug info calls a direct call indirect, because its instruction is.
///
/// It shows in the allocations, which programs seldom make through a pointer.
fn distrust_indirect_calls(answer: &mut Answer, allocating: &Set<AddressId>) -> Option<Warning> {
    let points = &mut answer.resolved.points;
    let allocations = answer
        .addresses
        .iter()
        .filter(|(_, id)| allocating.contains(id));
    let callees: Vec<Callee> = allocations
        .filter_map(|(address, _)| points.get(address)?.callee)
        .collect();
    let indirect = callees
        .iter()
        .filter(|&&callee| callee == Callee::Indirect)
        .count();
    if indirect == 0 || 2 * indirect < callees.len() {
        return None;
    }
    for point in points.values_mut() {
        point.callee.take_if(|callee| *callee == Callee::Indirect);
    }
    let message = format!(
        "{} calls its allocation functions through pointers, as with -fno-plt or -mcmodel=large, so its debug info cannot show which calls are indirect",
        answer.binary.name
    );
    Some(Warning::new(
        WarningCode::CallsThroughPointers,
        message,
        "leave those flags out of the profiled build; the optimized one may keep -fno-plt",
    ))
}

/// Says whether any context has frames.
fn add_contexts(
    raw: &RawProfiles,
    programs: &[&Runs],
    known: &Arena<AddressId, Known>,
    symbolizer: &mut Symbolizer,
    builder: &mut ProfileBuilder,
    warnings: &mut Vec<Warning>,
) -> Result<bool, InputError> {
    let frames = add_sites(programs, known, symbolizer, builder)?;
    let mut contexts = Vec::with_capacity(programs.iter().map(|runs| runs.sums.len()).sum());
    let mut unloaded = 0;
    for runs in programs {
        let observer = Observer::new(raw, runs, known, symbolizer);
        for (stack, counters) in runs.contexts() {
            unloaded += usize::from(observer.has_unloaded_frame(stack));
            contexts.push(Observed {
                stack,
                counters,
                seen: observer.observe(stack, counters),
            });
        }
    }
    if unloaded > 0 {
        let message = format!(
            "{unloaded} contexts run through code that no module had when the profile was written, such as a library that was unloaded"
        );
        let remedy = "skip dlclose in the profiled run, or link that library with -Wl,-z,nodelete";
        warnings.push(Warning::new(WarningCode::UnloadedLibrary, message, remedy));
    }
    builder.observe(&frames, &contexts)?;
    if let Some(run_ms) = programs.iter().map(|runs| runs.longest_run_ms).max() {
        let byte_times = programs.iter().flat_map(|runs| runs.byte_times());
        builder.note_holding(run_ms.into(), byte_times.collect());
    }
    Ok(!frames.items().is_empty())
}

/// Adds a site for each address that has frames, and returns those.
fn add_sites(
    programs: &[&Runs],
    known: &Arena<AddressId, Known>,
    symbolizer: &mut Symbolizer,
    builder: &mut ProfileBuilder,
) -> Result<Lists<AddressId, LocationId>, InputError> {
    let mut roles = Arena::filled(None, known.len());
    let has_frames = |address: AddressId| known[address].outermost().is_some();
    for (stack, _) in programs.iter().flat_map(|runs| runs.contexts()) {
        let Some(first) = stack.iter().position(|&address| has_frames(address)) else {
            continue;
        };
        roles[stack[first]] = roles[stack[first]].or(Some(SiteRole::Allocation));
        for &address in stack[first + 1..].iter() {
            roles[address] = Some(SiteRole::Call);
        }
    }
    let mut frames = Lists::default();
    for (address, role) in roles.iter() {
        let used = known[address]
            .point
            .zip(*role)
            .filter(|_| has_frames(address));
        frames.push(
            used.iter()
                .flat_map(|(point, _)| &point.frames)
                .map(|&frame| builder.location(frame)),
        );
        if let Some((point, role)) = used {
            let role = if role == SiteRole::Allocation && point.frames.len() == 1 {
                SiteRole::Unlisted
            } else {
                role
            };
            symbolizer.note_callee(builder.site(&frames[address], role)?, point);
        }
    }
    Ok(frames)
}
