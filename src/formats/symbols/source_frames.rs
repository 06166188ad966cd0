//! The frames at the addresses of a linked target's calls.

use std::path::PathBuf;

use gimli::UnitRef;

use super::names::{Names, producer, unmangled_id};
use super::scan::{Extent, scan};
use super::unit::rows;
use super::{Request, Slice};
use crate::hash::{Guid, Map, Set};
use crate::profile::Symbol;

/// A frame, with the lines that a profile's line offset is the difference of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceFrame {
    pub function: Guid,
    pub first_line: u32,
    /// 0 where the compiler merged code from several lines.
    pub line: u32,
    /// 0 where it merged code from several columns.
    pub column: u32,
}

/// What the line of a function without a linkage name is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unmangled {
    FirstLine,
    /// GCC gives a lambda no line either. So each line of its code stands for a function of its own.
    LineOfCall,
}

#[derive(Default)]
pub struct SourceFrames {
    /// Innermost first. An address without debug info is absent.
    pub by_address: Map<u64, Vec<SourceFrame>>,
    /// The linkage name of each function in those frames.
    pub names: Map<Guid, String>,
    /// The same, with where each is defined.
    pub symbols: Map<Guid, Symbol>,
    /// Those of them in GCC's code, whose frames are not quite those of clang.
    pub compiled_by_gcc: Map<Guid, Symbol>,
    /// Those that GCC gave no linkage name. Each has an id of its own, and its plain name.
    pub unmangled: Map<Guid, Unmangled>,
    /// Some function lacks its first line, as without `-fdebug-info-for-profiling`.
    pub lacks_first_lines: bool,
    /// The debug files that were needed, and are missing or of another build.
    pub missing_files: Vec<PathBuf>,
}

impl SourceFrames {
    /// Adds those of a later unit.
    pub(super) fn add(&mut self, found: Self) {
        // GNU ld lets the units of discarded copies describe the kept one. The first counts.
        for (address, frames) in found.by_address {
            self.by_address.entry(address).or_insert(frames);
        }
        self.names.extend(found.names);
        self.symbols.extend(found.symbols);
        self.unmangled.extend(found.unmangled);
        self.compiled_by_gcc.extend(found.compiled_by_gcc);
        self.lacks_first_lines |= found.lacks_first_lines;
    }
}

/// GCC splits `f.part.0` off `f`, and may inline it again. That shows as a call of `f` from its own first line.
fn is_call_of_rest(outer: &SourceFrame, inner: &SourceFrame) -> bool {
    outer.function == inner.function && outer.line == outer.first_line
}

pub(super) fn unit_frames<'a>(
    unit: UnitRef<Slice<'a>>,
    names: &mut Names<'a>,
    addresses: &[u64],
) -> gimli::Result<SourceFrames> {
    let request = Request {
        addresses,
        functions: &Set::default(),
    };
    let scan = scan(unit, &request, Extent::Addresses, names)?;
    let scopes = scan.scopes_at(addresses);
    let rows = rows(unit, addresses)?;

    let is_gccs = producer(unit.dwarf, &unit).is_some_and(|name| name.starts_with(b"GNU "));
    let mut found = SourceFrames::default();
    for ((&address, scope), row) in addresses.iter().zip(scopes).zip(rows) {
        let Some(scope) = scope else { continue };
        let mut frames = Vec::new();
        for (function, row) in scan.frames(scope, row, names)? {
            found.lacks_first_lines |= function.lacks_line && row.line != 0;
            let mut frame = SourceFrame {
                function: function.guid,
                first_line: function.first_line,
                line: row.line,
                column: row.column,
            };
            if let Some(name) = names
                .unmangled
                .get(&function.guid)
                .filter(|_| function.first_line == 0)
            {
                let symbol = Symbol {
                    name: name.clone(),
                    file: names.path(unit.unit, row.file).unwrap_or_default(),
                    first_line: row.line,
                };
                (frame.function, frame.first_line) = (unmangled_id(&symbol), row.line);
                found
                    .unmangled
                    .insert(frame.function, Unmangled::LineOfCall);
                names.symbols.push((frame.function, symbol));
            }
            frames.push(frame);
        }
        if is_gccs {
            frames.dedup_by(|outer, inner| is_call_of_rest(outer, inner));
        }
        if !frames.is_empty() {
            found.by_address.insert(address, frames);
        }
    }
    found.lacks_first_lines &= !names.has_first_lines;
    let unmangled = names.unmangled.keys();
    found
        .unmangled
        .extend(unmangled.map(|&guid| (guid, Unmangled::FirstLine)));
    for (guid, symbol) in names.symbols.drain(..) {
        if is_gccs {
            found.compiled_by_gcc.insert(guid, symbol.clone());
        }
        found.names.insert(guid, symbol.name.clone());
        found.symbols.insert(guid, symbol);
    }
    Ok(found)
}
