//! Gives a recording's places their symbols and frames.
//!
//! The frames come from the same code that gives a link's calls theirs. So for the very code that was recorded,
//! each place is exactly one of the target's calls.

use super::document::{Document, Function};
use crate::error::InputError;
use crate::formats::Limits;
use crate::formats::symbols::{Binary, DebugFiles, SourceFrames, Unmangled};
use crate::hash::{self, Guid, Map};
use crate::profile::{Location, canonical_name};

/// `binary` is the module of these places, or its debug file.
pub fn symbolize(
    document: &mut Document,
    places: &[usize],
    binary: &Binary,
    files: DebugFiles,
    limits: Limits,
) -> Result<(), InputError> {
    let mut addresses = Vec::from_iter(places.iter().map(|&place| document.places[place].address));
    addresses.sort_unstable();
    addresses.dedup();
    let (symbols, mut found) = binary.describe(&addresses, files, limits)?;
    name_static_functions(&mut found, &symbols);

    let known = document.functions.iter().cloned().zip(0..);
    let mut indexes: Map<Function, usize> = known.collect();
    for &place in places {
        let place = &mut document.places[place];
        place.symbol = symbols.get(&place.address).cloned().unwrap_or_default();
        place.frames.clear();
        for frame in found.by_address.get(&place.address).into_iter().flatten() {
            let symbol = found
                .symbols
                .get(&frame.function)
                .cloned()
                .unwrap_or_default();
            let function = Function {
                id: format!("{:016x}", frame.function),
                name: symbol.name,
                file: symbol.file,
                first_line: symbol.first_line,
            };
            let index = *indexes.entry(function).or_insert_with_key(|function| {
                document.functions.push(function.clone());
                document.functions.len() - 1
            });
            let line_offset = Location::offset(frame.line, frame.first_line);
            place.frames.push((index, line_offset, frame.column));
        }
    }
    Ok(())
}

/// GCC's frames know a static C++ function by its file and line, which any edit above it changes. Its symbol lasts.
fn name_static_functions(found: &mut SourceFrames, symbols: &Map<u64, String>) {
    let mut named = std::collections::BTreeMap::<Guid, &str>::new();
    for (address, frames) in &found.by_address {
        if let (Some(outermost), Some(symbol)) = (frames.last(), symbols.get(address))
            && found.unmangled.get(&outermost.function) == Some(&Unmangled::FirstLine)
        {
            let stem = symbol.split('.').next().unwrap_or(symbol);
            let name = named.entry(outermost.function).or_insert(stem);
            *name = stem.min(*name);
        }
    }
    for frame in found.by_address.values_mut().flatten() {
        let Some(&name) = named.get(&frame.function) else {
            continue;
        };
        let mut symbol = found.symbols[&frame.function].clone();
        symbol.name = canonical_name(name).into();
        frame.function = hash::guid(&symbol.name);
        found.symbols.insert(frame.function, symbol);
    }
}
