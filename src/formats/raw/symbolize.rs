//! Turns stacks of addresses into contexts, and gives symbolized profiles their names and callees.

use super::matching::{Modules, as_warning, no_debug_info};
use super::{RawProfiles, Runs};
use crate::arena::{Arena, Lists};
use crate::error::{Code, InputError, Warning};
use crate::formats::symbols::{Binary, Point, Request, Symbolizer};
use crate::formats::{Limits, some_of};
use crate::hash::{self, Guid, Set};
use crate::profile::{
    AddressId, Ending, LocationId, Observation, Observed, Obstacle, ProfileBuilder, SiteRole,
};

/// Where a whole stack ends, if the C library's debug info was sent or it is linked statically.
const THREAD_STARTS: [&str; 9] = [
    "_start",
    "__libc_start_main",
    "__libc_start_main_impl",
    "__libc_start_call_main",
    "start_thread",
    "clone",
    "__clone",
    "clone3",
    "__clone3",
];
/// Nobody sets `malloc_context_size` lower, so a shorter stack that stops early was broken.
const LEAST_LIMIT: usize = 8;

/// What is known of an address.
#[derive(Clone, Copy, Default)]
struct Known<'a> {
    uploaded: bool,
    point: Option<&'a Point>,
    in_operator_new: Option<bool>,
}

/// Adds the raw profiles to `builder`, which holds the symbolized ones if `has_others`.
pub fn symbolize(
    raw: RawProfiles,
    binaries: &[Binary],
    has_others: bool,
    limits: Limits,
    builder: &mut ProfileBuilder,
) -> Result<Vec<Warning>, InputError> {
    let modules = Modules::new(binaries);
    let (usable, mut warnings) = modules.select(&raw, has_others)?;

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
        let in_module = raw.addresses.iter().filter_map(|(id, address)| {
            address
                .filter(|placed| Some(&placed.0) == module)
                .map(|placed| (placed.1, id))
        });
        let mut in_module: Vec<_> = in_module.collect();
        in_module.sort_unstable();
        let addresses: Vec<_> = in_module.iter().map(|&(address, _)| address).collect();
        answers.push((
            binary,
            in_module,
            symbolizer.resolve(
                binary,
                &Request {
                    addresses: &addresses,
                    functions: &functions,
                },
                limits,
            )?,
        ));
    }

    let mut known = Arena::filled(Known::default(), raw.addresses.len());
    let mut underdescribed = Vec::new();
    for (binary, addresses, resolved) in &answers {
        for (address, id) in addresses {
            let in_operator_new = resolved.in_operator_new.get(address).copied();
            known[*id] = Known {
                uploaded: true,
                point: resolved.points.get(address),
                in_operator_new,
            };
        }
        if resolved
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
    let has_frames = add_contexts(&raw, &usable, &known, &mut symbolizer, builder)?;
    if !underdescribed.is_empty() {
        let cause = "its debug info leaves out functions or their first lines, so frames are lost or will match no call";
        let remedy = "compile every file with -gmlt -fdebug-info-for-profiling and without -gsplit-dwarf, and profile again";
        let error = InputError::new(Code::MissingProfilingInfo, cause, remedy)
            .in_file(&some_of(underdescribed));
        if !has_frames && !has_others {
            return Err(error);
        }
        warnings.push(as_warning(error, "made poor use of"));
    }
    if usable
        .iter()
        .flat_map(|runs| &runs.with_histograms)
        .collect::<Set<_>>()
        .len()
        > 1
    {
        let message = "some runs were built with -memprof-histogram and some without, and the two count accesses differently";
        warnings.push(Warning::new(
            "mixed_histograms",
            message,
            "send runs of one kind in a job",
        ));
    }
    warnings.extend(symbolizer.finish(builder));
    Ok(warnings)
}

/// Says whether any context has frames.
fn add_contexts(
    raw: &RawProfiles,
    programs: &[&Runs],
    known: &Arena<AddressId, Known>,
    symbolizer: &mut Symbolizer,
    builder: &mut ProfileBuilder,
) -> Result<bool, InputError> {
    let frames = add_sites(programs, known, symbolizer, builder)?;
    let (main, thread_starts) = (hash::guid("main"), THREAD_STARTS.map(hash::guid));
    let mut contexts = Vec::with_capacity(programs.iter().map(|runs| runs.counters.len()).sum());
    for runs in programs {
        let longest = runs
            .contexts()
            .map(|(stack, _)| stack.len())
            .max()
            .unwrap_or(0);
        for (stack, counters) in runs.contexts() {
            let obstacle = obstacle(stack, known, symbolizer);
            let seen = if stack.iter().all(|&address| frames[address].is_empty()) {
                Observation {
                    obstacle,
                    ending: Ending::Whole,
                    identity: identity(raw, stack),
                }
            } else {
                Observation {
                    obstacle,
                    ending: ending(raw, stack, longest, known, main, &thread_starts),
                    identity: 0,
                }
            };
            contexts.push(Observed {
                stack,
                counters,
                seen,
            });
        }
    }
    builder.observe(&frames, &contexts)?;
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

impl Known<'_> {
    fn outermost(&self) -> Option<Guid> {
        self.point?.frames.last().map(|frame| frame.function)
    }
}

/// A hint goes on the call at the stack's second address, and only if that calls `operator new` itself.
fn obstacle(
    stack: &[AddressId],
    known: &Arena<AddressId, Known>,
    symbolizer: &Symbolizer,
) -> Option<Obstacle> {
    let [allocator, caller] = [0, 1].map(|depth| stack.get(depth).map(|&address| known[address]));
    let callee = caller.and_then(|caller| caller.point?.callee);
    if allocator.is_some_and(|allocator| allocator.in_operator_new == Some(false))
        || callee.is_some_and(|callee| !symbolizer.is_operator_new(callee))
    {
        return Some(Obstacle::NotOperatorNew);
    }
    match caller {
        Some(caller) if caller.outermost().is_some() => None,
        Some(Known {
            uploaded: false, ..
        }) => Some(Obstacle::ModuleNotUploaded),
        _ => Some(Obstacle::NoDebugInfo),
    }
}

fn ending(
    raw: &RawProfiles,
    stack: &[AddressId],
    longest: usize,
    known: &Arena<AddressId, Known>,
    main: Guid,
    thread_starts: &[Guid],
) -> Ending {
    let last = stack[stack.len() - 1];
    if stack
        .iter()
        .rev()
        .find_map(|&address| known[address].outermost())
        == Some(main)
    {
        return Ending::Whole;
    }
    // A whole stack ends in the C library or in the runtime.
    let in_runtime = known[last].point.is_some_and(|point| point.in_runtime);
    let in_program = !in_runtime
        && known[last]
            .outermost()
            .is_some_and(|function| !thread_starts.contains(&function));
    let at_default = stack.len() == Ending::DEFAULT_LIMIT;
    let at_longest = stack.len() == longest && longest >= LEAST_LIMIT;
    if at_default && at_longest || in_program && (at_default || at_longest) {
        Ending::AtLimit
    } else if in_program || raw.addresses[last].is_none() {
        Ending::Broken
    } else {
        Ending::Whole
    }
}

/// The same for a stack in every run and every upload.
fn identity(raw: &RawProfiles, stack: &[AddressId]) -> u64 {
    let placed = stack.iter().filter_map(|&address| raw.addresses[address]);
    let bytes: Vec<_> = placed
        .flat_map(|(module, offset)| [raw.modules[module].bytes(), &offset.to_le_bytes()].concat())
        .collect();
    hash::guid(bytes)
}
