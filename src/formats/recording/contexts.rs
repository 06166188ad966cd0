//! Adds recordings up to one profile.

use std::collections::BTreeSet;

use super::document::{Context, Document, Place, StackEnding};
use super::places::symbolize;
use crate::arena::{Arena, Id, Lists};
use crate::error::{InputError, Warning, WarningCode};
use crate::formats::symbols::{Binary, DebugFiles};
use crate::formats::{Limits, some_of};
use crate::hash::{self, Guid, Map};
use crate::profile::recording::{Growth, Recording, Run, Usage};
use crate::profile::{
    AddressId, AllocationFunction, Counters, Ending, Location, LocationId, Observation, Observed,
    Obstacle, Profile, ProfileBuilder, SampleId, SiteRole, Symbol, canonical_name,
};

/// `binaries` give frames to the modules that had no debug info when they were recorded.
pub fn profile(
    mut documents: Vec<Document>,
    binaries: &[Binary],
    debug_files: &DebugFiles,
    limits: Limits,
) -> Result<(Profile, Vec<Warning>), InputError> {
    // Sums of fractions depend on their order, which must not be that of the files.
    documents.sort_by_cached_key(|document| serde_json::to_vec(document).unwrap_or_default());
    let mut warnings = Vec::new();
    for document in &mut documents {
        add_debug_info(document, binaries, debug_files, limits)?;
        for warning in document
            .warnings
            .iter()
            .cloned()
            .chain(lacks_debug_info(document))
        {
            warnings.extend((!warnings.contains(&warning)).then_some(warning.cleaned()));
        }
    }
    warnings.extend(unused_binaries(&documents, binaries));

    let mut builder = ProfileBuilder::default();
    let mut frames = Lists::default();
    let mut stacks = Vec::new();
    for document in &documents {
        let first_place = frames.len();
        add_places(document, &mut builder, &mut frames)?;
        for context in &document.contexts {
            let stack = from_allocating_call(document, context).iter();
            stacks.push(Vec::from_iter(
                stack.map(|place| AddressId::new(first_place + place)),
            ));
        }
    }
    let contexts = || {
        (documents.iter())
            .flat_map(|document| document.contexts.iter().map(move |it| (document, it)))
    };
    let usage =
        Vec::from_iter(contexts().map(|(document, context)| document.steady_usage(context)));
    let observed =
        (contexts().zip(&stacks).zip(&usage)).map(|(((document, context), stack), usage)| {
            Observed {
                stack,
                counters: counters(usage),
                seen: observe(document, context),
            }
        });
    builder.observe(&frames, &Vec::from_iter(observed))?;

    let (mut profile, sample_of) = builder.finish_with_samples()?;
    let mut recording = Recording {
        usage: Arena::filled(Usage::default(), profile.samples.len()),
        growth: growth(&documents, &sample_of),
        runs: documents.iter().map(run).collect(),
        machine_functions: machine_functions(&documents),
    };
    for (&sample, usage) in sample_of.iter().zip(usage) {
        recording.usage[sample] += usage;
    }
    profile.recording = Some(recording);
    Ok((profile, warnings))
}

fn add_debug_info(
    document: &mut Document,
    binaries: &[Binary],
    debug_files: &DebugFiles,
    limits: Limits,
) -> Result<(), InputError> {
    for binary in binaries
        .iter()
        .filter(|it| it.has_debug_info && !it.build_id.is_empty())
    {
        let build_id = binary.build_id.to_string();
        for module in 0..document.modules.len() {
            let described = &mut document.modules[module];
            if described.build_id != build_id
                || std::mem::replace(&mut described.has_debug_info, true)
            {
                continue;
            }
            let places = 0..document.places.len();
            let places = Vec::from_iter(
                places.filter(|&place| document.places[place].module == Some(module)),
            );
            let files = DebugFiles {
                beside: limits.follows_paths.then(|| binary.name.clone().into()),
                ..debug_files.clone()
            };
            symbolize(document, &places, binary, files, limits)?;
        }
    }
    Ok(())
}

fn lacks_debug_info(document: &Document) -> Option<Warning> {
    let mut held = vec![0.0; document.modules.len()];
    for context in &document.contexts {
        let call = from_allocating_call(document, context).first();
        if let Some(module) = call.and_then(|&place| document.places[place].module) {
            held[module] += document.steady_usage(context).held_bytes();
        }
    }
    let least = held.iter().sum::<f64>() / 10.0;
    let modules = document.modules.iter().zip(held);
    let bare = modules
        .filter(|(module, held)| module.is_executable && !module.has_debug_info && *held > least);
    let names =
        some_of(bare.map(|(module, _)| format!("{} (build id {})", module.name, module.build_id)));
    (!names.is_empty()).then(|| {
        Warning::new(
            WarningCode::NoDebugInfo,
            format!("{names} had no debug info, so a link cannot find its calls"),
            "give its debug file or the unstripped file beside the recording, or record a build made with -g1",
        )
    })
}

fn unused_binaries(documents: &[Document], binaries: &[Binary]) -> Option<Warning> {
    let is_recorded = |binary: &&Binary| {
        let mut modules = documents.iter().flat_map(|document| &document.modules);
        modules.any(|module| {
            !module.build_id.is_empty() && module.build_id == binary.build_id.to_string()
        })
    };
    let unused = binaries.iter().filter(|binary| !is_recorded(binary));
    let names = some_of(unused.map(|binary| binary.name.clone()));
    (!names.is_empty()).then(|| {
        Warning::new(
            WarningCode::BinaryUnused,
            format!("made no use of {names}, because no recorded module has that build id"),
            "give the very file that was recorded, or its debug file",
        )
    })
}

/// Each place becomes the next of `frames`.
fn add_places(
    document: &Document,
    builder: &mut ProfileBuilder,
    frames: &mut Lists<AddressId, LocationId>,
) -> Result<(), InputError> {
    let mut guids = Vec::new();
    for function in &document.functions {
        let guid = u64::from_str_radix(&function.id, 16).expect("the document is checked");
        let symbol = Symbol {
            name: function.name.clone(),
            file: function.file.clone(),
            first_line: function.first_line,
        };
        builder.symbol(guid, symbol);
        guids.push(guid);
    }
    for place in &document.places {
        let locations = place.frames.iter().enumerate();
        let address = frames.push(locations.map(|(depth, &(function, line_offset, column))| {
            builder.location(Location {
                function: guids[function],
                line_offset,
                column,
                inlined: depth + 1 < place.frames.len(),
            })
        }));
        if !place.frames.is_empty() {
            builder.site(&frames[address], SiteRole::Call)?;
        }
    }
    Ok(())
}

/// `operator new` and `strdup` call `malloc`, but the hint goes on the call of them.
fn from_allocating_call<'a>(document: &Document, context: &'a Context) -> &'a [usize] {
    let is_allocator = |&&place: &&usize| {
        let Place { symbol, frames, .. } = &document.places[place];
        let name = symbol.strip_prefix("__").unwrap_or(symbol);
        // One with debug info is the program's own, and the link decides where its hint goes.
        frames.is_empty()
            && AllocationFunction::split_prefix(name).is_some_and(|(prefix, _)| prefix.is_empty())
    };
    &context.stack[context.stack.iter().take_while(is_allocator).count()..]
}

/// A context that holds nothing still counts, since its blocks must not get the hint by accident.
fn counters(usage: &Usage) -> Counters {
    Counters {
        allocations: (usage.small_blocks as u64).max(1),
        bytes: (usage.held_bytes() as u64).max(1),
        ..Counters::default()
    }
}

fn observe(document: &Document, context: &Context) -> Observation {
    let stack = from_allocating_call(document, context);
    let places = || stack.iter().map(|&place| &document.places[place]);
    let module_of = |place: &Place| place.module.map(|module| &document.modules[module]);
    let obstacle = match places()
        .next()
        .map(|call| (call.frames.is_empty(), module_of(call)))
    {
        Some((false, _)) => None,
        Some((true, Some(module))) if module.is_executable => Some(Obstacle::NoDebugInfo),
        Some((true, Some(_))) => Some(Obstacle::ModuleNotUploaded),
        Some((true, None)) | None => Some(Obstacle::Unloaded),
    };
    // Contexts that have lost their allocation's frame stay apart by their addresses.
    let mut identity = Vec::new();
    for place in places().filter(|_| obstacle.is_some()) {
        identity.extend(
            module_of(place)
                .map_or("", |module| &module.build_id)
                .bytes(),
        );
        identity.extend(place.address.to_le_bytes());
    }
    Observation {
        obstacle,
        ending: match context.ending {
            StackEnding::Whole => Ending::Whole,
            StackEnding::AtLimit => Ending::AtLimit,
            StackEnding::Broken => Ending::Broken,
        },
        identity: if obstacle.is_some() {
            hash::guid(identity)
        } else {
            0
        },
    }
}

/// Where several contexts have become one, their shares are averaged.
fn growth(documents: &[Document], sample_of: &[SampleId]) -> Vec<Growth> {
    let mut merged = Map::<SampleId, f64>::default();
    for &sample in sample_of {
        *merged.entry(sample).or_default() += 1.0;
    }
    let mut growth = Vec::new();
    let mut samples = sample_of;
    for document in documents {
        for (context, &from) in document.contexts.iter().zip(samples) {
            growth.extend(context.grows_into.iter().map(|&(to, share)| Growth {
                from,
                to: samples[to],
                share: share / merged[&from],
            }));
        }
        samples = &samples[document.contexts.len()..];
    }
    growth
}

fn machine_functions(documents: &[Document]) -> Vec<Guid> {
    let places = documents.iter().flat_map(|document| &document.places);
    let symbols = places.filter(|place| !place.frames.is_empty());
    let guids = symbols.map(|place| hash::guid(canonical_name(&place.symbol)));
    Vec::from_iter(BTreeSet::from_iter(guids))
}

fn run(document: &Document) -> Run {
    let executables = document
        .modules
        .iter()
        .filter(|module| module.is_executable);
    Run {
        command: document.command.clone(),
        build_ids: executables.map(|module| module.build_id.clone()).collect(),
        windows: document.windows.clone(),
    }
}
