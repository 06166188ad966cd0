//! Reads the part of the target that a profile's contexts can run through.
//!
//! That is the functions which the profile names, and those which it would not name because they end in
//! a tail call: what the named ones call, what jumps on from there, and thunks.

use rayon::prelude::*;

use super::names;
use crate::error::{self, InputError, Warning, WarningCode};
use crate::formats::some_of;
use crate::formats::symbols::{
    DebugInfo, SourceFrame, SourceFrames, Unmangled, missing_debug_files,
};
use crate::hash::{self, Guid, Map, Set};
use crate::native::debug::site_address;
use crate::native::target::{Destination, Function, Site, Target, Transfer};
use crate::profile::{AllocationFunction, Profile, Symbol};

/// Calls to names that start so neither allocate nor call back, and often share their frames with one that does.
const IGNORED_CALLEES: [&str; 6] = ["_Zdl", "_Zda", "_Unwind_", "memcpy", "memmove", "memset"];

/// Plain data, so that matching needs no ELF file.
#[derive(Default)]
pub struct Code<'a> {
    /// Sorted by address.
    pub functions: Vec<Disassembly<'a>>,
    /// The linkage name of each function in a frame.
    pub names: Map<Guid, String>,
    pub compiled_by_gcc: Map<Guid, Symbol>,
    /// Those of GCC's functions that have only a plain name.
    pub unmangled: Map<Guid, Unmangled>,
    pub function_alignment: u64,
}

pub struct Disassembly<'a> {
    pub function: Function<'a>,
    /// Each with its frames, innermost first. An allocation function is always an import here.
    pub sites: Vec<(Site<'a>, Vec<SourceFrame>)>,
}

pub fn read<'a>(
    target: &Target<'a>,
    debug_info: &DebugInfo,
    profile: &Profile,
    allocators: &[&'static AllocationFunction],
    warnings: &mut Vec<Warning>,
) -> Result<Code<'a>, InputError> {
    let named = named_functions(target, profile);
    let mut functions = disassemble_around(target, &named, allocators, warnings);
    functions.sort_by_key(|disassembly| disassembly.function.address);

    let mut addresses = Vec::new();
    for Disassembly { function, sites } in &functions {
        addresses.extend(sites.iter().map(|(site, _)| site_address(function, site)));
    }
    addresses.sort_unstable();
    let mut frames = debug_info
        .frames(&addresses)
        .map_err(|error| error.in_file(&target.name))?;
    let faults = debug_info_faults(&frames);
    // A build's other outputs, such as its probes of the compiler, need no debug info.
    let is_usable = |frame: &SourceFrame| frame.first_line != 0;
    if !frames.by_address.values().flatten().any(is_usable)
        && named.iter().any(|function| is_distinctive(function))
    {
        let Warning {
            message, remedy, ..
        } = faults.into_iter().next().unwrap_or_else(no_debug_info);
        return Err(
            InputError::new(error::Code::NoDebugInfo, message, remedy).in_file(&target.name)
        );
    }
    warnings.extend(faults);

    for Disassembly { function, sites } in &mut functions {
        for (site, site_frames) in sites {
            let address = site_address(function, site);
            *site_frames = frames.by_address.remove(&address).unwrap_or_default();
            // GCC describes no thunk, although a profile has its frame. Line 0 fits that, wherever it is.
            if site_frames.is_empty() && names::is_thunk(function.names[0]) {
                let guid = hash::guid(function.names[0]);
                site_frames.push(SourceFrame {
                    function: guid,
                    first_line: 0,
                    line: 0,
                    column: 0,
                });
                frames.names.insert(
                    guid,
                    String::from_utf8_lossy(function.names[0]).into_owned(),
                );
            }
        }
    }
    // A context drops the frames of code without debug info, as it does a library's.
    functions.retain(|disassembly| {
        let mut sites = disassembly.sites.iter();
        sites.clone().any(|(_, frames)| !frames.is_empty())
            || sites.all(|(site, _)| site.transfer == Transfer::Jump)
    });
    Ok(Code {
        functions,
        names: frames.names,
        unmangled: frames.unmangled,
        compiled_by_gcc: frames.compiled_by_gcc,
        function_alignment: target.machine.abi().function_alignment,
    })
}

fn named_functions<'t, 'a>(target: &'t Target<'a>, profile: &Profile) -> Vec<&'t Function<'a>> {
    let locations = profile.locations.rows().iter();
    let in_frames: Set<Guid> = locations.map(|location| location.function).collect();
    let mut named = in_frames.clone();
    if let Some(recording) = &profile.recording {
        named.extend(&recording.machine_functions);
    }
    for &(caller, callee) in &profile.tail_calls {
        if in_frames.contains(&callee) {
            named.insert(caller);
        }
    }
    let is_named = |name: &&[u8]| {
        names::is_thunk(name)
            || names::spellings(name)
                .iter()
                .any(|guid| named.contains(guid))
    };
    let functions = target.functions().par_iter();
    functions
        .filter(|function| function.names.iter().any(is_named))
        .collect()
}

/// The named functions, their callees, and whatever those reach by jumps.
fn disassemble_around<'a>(
    target: &Target<'a>,
    named: &[&Function<'a>],
    allocators: &[&'static AllocationFunction],
    warnings: &mut Vec<Warning>,
) -> Vec<Disassembly<'a>> {
    let mut seen: Set<u64> = named.iter().map(|function| function.address).collect();
    let mut found = Vec::new();
    let mut undecodable = Vec::new();
    let mut round = named.to_vec();
    let mut is_first_round = true;
    while !round.is_empty() {
        let decoded = round
            .par_iter()
            .map(|function| disassemble(target, function, allocators))
            .collect::<Vec<_>>();
        let mut next = Vec::new();
        for (function, disassembly) in round.into_iter().zip(decoded) {
            let Some(disassembly) = disassembly else {
                if is_first_round {
                    undecodable.push(String::from_utf8_lossy(function.names[0]).into_owned());
                }
                continue;
            };
            for (site, _) in &disassembly.sites {
                if let Destination::Function(callee) = site.destination
                    && (is_first_round || site.transfer == Transfer::Jump)
                    && seen.insert(callee)
                {
                    next.extend(target.function_at(callee));
                }
            }
            found.push(disassembly);
        }
        round = next;
        is_first_round = false;
    }
    if !undecodable.is_empty() {
        warnings.push(Warning::new(
            WarningCode::UndecodableFunction,
            format!(
                "these functions hold bytes that are not instructions, so they are left alone: {}",
                some_of(undecodable)
            ),
            "move the data of their inline assembly to a section of its own",
        ));
    }
    found
}

fn disassemble<'a>(
    target: &Target<'a>,
    function: &Function<'a>,
    allocators: &[&'static AllocationFunction],
) -> Option<Disassembly<'a>> {
    let mut sites = Vec::new();
    for mut site in target.sites(function).ok()? {
        let callee_names = match &site.destination {
            Destination::Function(callee) => &target.function_at(*callee)?.names[..],
            Destination::Import(name) => std::slice::from_ref(name),
            Destination::Indirect | Destination::Elsewhere => &[],
        };
        let is_ignored = |name: &&[u8]| {
            let mut prefixes = IGNORED_CALLEES.iter();
            prefixes.any(|prefix| name.starts_with(prefix.as_bytes()))
        };
        if callee_names.iter().any(is_ignored) {
            continue;
        }
        let mut symbols = allocators.iter().map(|known| known.symbol.as_bytes());
        if let Some(symbol) = symbols.find(|symbol| callee_names.contains(symbol)) {
            site.destination = Destination::Import(symbol);
        }
        sites.push((site, Vec::new()));
    }
    Some(Disassembly {
        function: function.clone(),
        sites,
    })
}

/// Whether a function of this name would hardly be in an unrelated program.
fn is_distinctive(function: &Function) -> bool {
    let name = function.names[0];
    let is_reserved = name.starts_with(b"_") && !name.starts_with(b"_Z");
    !(name == b"main"
        || is_reserved
        || names::is_standard(name)
        || names::is_thunk(name)
        || AllocationFunction::has_overload(name))
}

fn no_debug_info() -> Warning {
    Warning::new(
        WarningCode::NoDebugInfo,
        "the functions that the profile names have no debug info, so no call can be matched",
        "compile with -gmlt -fdebug-info-for-profiling -ffunction-sections",
    )
}

fn debug_info_faults(frames: &SourceFrames) -> Vec<Warning> {
    let mut warnings = Vec::new();
    warnings.extend(missing_debug_files(&frames.missing_files));
    if frames.lacks_first_lines {
        warnings.push(Warning::new(
            WarningCode::MissingProfilingInfo,
            "the target's debug info leaves out the first lines of some functions, so their calls match no frame",
            "compile every file with -gmlt -fdebug-info-for-profiling",
        ));
    }
    warnings
}
