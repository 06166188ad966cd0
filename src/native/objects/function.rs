//! Decides whether a function can be copied, and lists what must be copied with it.
//!
//! A copy of a section behaves like the section if it has the same relocations and nothing depends
//! on where its inside lies. So the function must fill its section, and every reference into that
//! section must be either to the entry or from a table that is copied too:
//!
//! ```text
//! vtable, callers ──► entry ┌─────────┐ ◄── FDE ──► exception table      copied
//!                           │ .text.f │ ◄── jump table                   copied
//!                           │         │ ◄─► jumps to and from f.cold     copied
//!                           └─────────┘ ◄── probe, `&&label`             a hazard
//! ```
//!
//! A function is given as its pieces: its own code, and then the fragments that were split off it.

use std::ops::Range;

use object::elf;

use super::eh_frame;
use super::elf::{Object, SectionId};
use super::jump_tables::{self, JumpTable};
use super::references::{IndexedObject, Reference};
use crate::native::hazard::{Hazard, Hazards};
use crate::native::machine::{Effect, Inspection, SelfReference};
use crate::native::symbols::function_of_fragment;

/// Sections that list functions by their entry, for something that then reads or patches their code.
const INSTRUMENTATION: [&[u8]; 7] = [
    b"__patchable_function_entries",
    b"__mcount_loc",
    b"__return_loc",
    b"xray_instr_map",
    b".llvm_stackmaps",
    b".llvm_faultmaps",
    b".probes",
];
/// Functions with these names before their own are data: a type's hash for kCFI, or padding.
const PREFIX_SYMBOLS: [&[u8]; 2] = [b"__cfi_", b"__pfx_"];

/// Where a piece of a function lies in its object.
#[derive(Clone, Debug, PartialEq)]
pub struct Extent {
    pub section: SectionId,
    pub range: Range<u64>,
}

/// What a clone needs besides the function's bytes, relocations and FDE.
#[derive(Debug, Default)]
pub struct Parts {
    /// The sections of its pieces.
    pub code: Vec<SectionId>,
    /// In the first of those.
    pub self_references: Vec<SelfReference>,
    pub jump_tables: Vec<JumpTable>,
    /// The sections of its LSDA, unless other functions keep theirs in the same one.
    pub exception_tables: Vec<SectionId>,
}

impl Parts {
    /// Whether a reference comes from a table that is copied with the function.
    pub fn include(&self, indexed: &IndexedObject, reference: &Reference) -> bool {
        let holds = |table: &JumpTable| table.holds(reference.from, reference.relocation.offset);
        self.jump_tables.iter().any(holds)
            || self.exception_tables.contains(&reference.from)
            || eh_frame::is_eh_frame(&indexed.object, reference.from)
            || is_sframe(&indexed.object, reference.from)
    }
}

pub fn is_sframe(object: &Object, section: SectionId) -> bool {
    object.section_name(section) == b".sframe"
}

pub fn hazards(indexed: &IndexedObject, pieces: &[Extent]) -> Hazards {
    match inspect_all(&indexed.object, pieces) {
        Err(hazard) => Hazards::all(hazard),
        Ok(code) => match find_parts(indexed, pieces, code) {
            Err(hazard) => Hazards::except_editing(hazard),
            Ok(_) => Hazards::default(),
        },
    }
}

pub fn parts(indexed: &IndexedObject, pieces: &[Extent]) -> Result<Parts, Hazard> {
    find_parts(indexed, pieces, inspect_all(&indexed.object, pieces)?)
}

fn inspect_all(object: &Object, pieces: &[Extent]) -> Result<Vec<(SectionId, Inspection)>, Hazard> {
    let inspected = |piece: &Extent| Ok((piece.section, inspect(object, piece)?));
    pieces.iter().map(inspected).collect()
}

/// Fails if not even the function's calls can be changed.
fn inspect(object: &Object, extent: &Extent) -> Result<Inspection, Hazard> {
    let Extent { section, range } = extent.clone();
    let relocations = &object.sections[section].relocations;
    let mut code = object
        .machine
        .inspect(object.data(section), range, relocations)?;
    if may_count_from_entry(object, extent, &code) {
        code.hazard.get_or_insert(Hazard::InnerLabel);
    }
    Ok(code)
}

/// A label can lie at the entry too, and then looks like the function's address. The large code
/// model finds the GOT from such a label, and a computed goto can add distances to one.
fn may_count_from_entry(object: &Object, extent: &Extent, code: &Inspection) -> bool {
    let mut self_references = code.self_references.iter();
    let mut takes_entry = self_references.any(|reference| !reference.is_call);
    for relocation in object.sections[extent.section].relocations_in(extent.range.clone()) {
        if object.machine.effect(relocation.kind) == Effect::DistanceToGot {
            return true;
        }
        let symbol = &object.symbols[relocation.symbol];
        takes_entry |=
            symbol.kind() == elf::STT_SECTION && symbol.section() == Some(extent.section);
    }
    takes_entry && code.jumps_through_register
}

fn find_parts(
    indexed: &IndexedObject,
    pieces: &[Extent],
    code: Vec<(SectionId, Inspection)>,
) -> Result<Parts, Hazard> {
    let sections: Vec<SectionId> = pieces.iter().map(|piece| piece.section).collect();
    if is_fragment(indexed, sections[0]) {
        return Err(Hazard::Split);
    }
    for piece in pieces {
        check_section(indexed, piece)?;
    }
    let parts = Parts {
        jump_tables: jump_tables::find(indexed, &code),
        exception_tables: exception_tables(indexed, &sections),
        self_references: code[0].1.self_references.clone(),
        code: sections,
    };
    for &section in parts.code.iter().chain(&parts.exception_tables) {
        check_is_whole(indexed, section, &parts.code)?;
    }
    for (number, (section, code)) in code.iter().enumerate() {
        let is_entry = number == 0;
        for reference in &indexed.contents[*section].references {
            let is_inner_jump =
                parts.code.contains(&reference.from) && indexed.is_branch(reference);
            if !is_inner_jump && !parts.include(indexed, reference) {
                check_reference(indexed, reference, is_entry)?;
            }
        }
        if let Some(hazard) = code.hazard {
            return Err(hazard);
        }
        if !is_entry && !code.self_references.is_empty() {
            return Err(Hazard::InnerLabel);
        }
    }
    Ok(parts)
}

/// The piece must be all that its section holds.
fn check_section(indexed: &IndexedObject, extent: &Extent) -> Result<(), Hazard> {
    let object = &indexed.object;
    let section = &object.sections[extent.section];
    for &id in &indexed.contents[extent.section].symbols {
        let symbol = &object.symbols[id];
        if symbol.kind() == elf::STT_GNU_IFUNC && symbol.value == extent.range.start {
            return Err(Hazard::IfuncResolver);
        }
        let name = object.symbol_name(id);
        if PREFIX_SYMBOLS.iter().any(|prefix| name.starts_with(prefix)) {
            return Err(Hazard::DataBeforeEntry);
        }
        if symbol.value != extent.range.start {
            if symbol.kind() == elf::STT_FUNC {
                return Err(Hazard::SharesSection);
            }
            // Another object could refer to it.
            if !symbol.is_local() {
                return Err(Hazard::InnerLabel);
            }
        }
    }
    if extent.range.start != 0 {
        return Err(Hazard::DataBeforeEntry);
    }
    if extent.range.end != section.size() {
        return Err(Hazard::SharesSection);
    }
    // The program may look at such a section as a whole, or run its pieces one after another.
    let name = object.section_name(extent.section);
    let is_text = name.starts_with(b".text") || name.starts_with(b".ltext");
    if !is_text || !section.is_code() || section.has(elf::SHF_WRITE) {
        return Err(Hazard::NamedSection);
    }
    Ok(())
}

/// A section must lead to no fragment but the function's own `pieces`.
fn check_is_whole(
    indexed: &IndexedObject,
    section: SectionId,
    pieces: &[SectionId],
) -> Result<(), Hazard> {
    let object = &indexed.object;
    let is_foreign = |home| !pieces.contains(&home) && is_fragment(indexed, home);
    for relocation in &object.sections[section].relocations {
        let symbol = &object.symbols[relocation.symbol];
        if symbol.is_local() && symbol.section().is_some_and(is_foreign) {
            return Err(Hazard::Split);
        }
    }
    Ok(())
}

/// Whether a section starts with blocks that the compiler moved out of a function.
fn is_fragment(indexed: &IndexedObject, id: SectionId) -> bool {
    let section = &indexed.object.sections[id];
    let first = indexed.contents[id].symbols.first();
    let name = first.map(|&first| indexed.object.symbol_name(first));
    section.is_code() && section.size() > 0 && name.and_then(function_of_fragment).is_some()
}

fn exception_tables(indexed: &IndexedObject, pieces: &[SectionId]) -> Vec<SectionId> {
    let object = &indexed.object;
    let mut tables = Vec::new();
    let fdes = pieces
        .iter()
        .flat_map(|&piece| &indexed.contents[piece].fdes);
    let is_own = |reference: &Reference| {
        let offset = reference.relocation.offset;
        fdes.clone()
            .any(|fde| fde.section == reference.from && fde.range.contains(&offset))
    };
    for fde in fdes.clone() {
        for relocation in object.sections[fde.section].relocations_in(fde.range.clone()) {
            let Some(id) = object.symbols[relocation.symbol].section() else {
                continue;
            };
            let table = &object.sections[id];
            // Offsets in an LSDA count from the function's start, so a clone can read the original's.
            // But the linker drops a table with its function, if the two are tied together.
            let is_tied = table.has(elf::SHF_GROUP) || table.has(elf::SHF_LINK_ORDER);
            let is_shared = !indexed.contents[id].references.iter().all(is_own);
            if !table.is_code() && (is_tied || !is_shared) && !tables.contains(&id) {
                tables.push(id);
            }
        }
    }
    tables
}

/// `is_entry` says that it points into the function's first piece.
fn check_reference(
    indexed: &IndexedObject,
    reference: &Reference,
    is_entry: bool,
) -> Result<(), Hazard> {
    let from = &indexed.object.sections[reference.from];
    let name = indexed.object.section_name(reference.from);
    if !from.has(elf::SHF_ALLOC) || from.has(elf::SHF_LINK_ORDER) || INSTRUMENTATION.contains(&name)
    {
        Err(Hazard::Instrumented)
    } else if is_entry && reference.offset == 0 {
        Ok(())
    } else if is_fragment(indexed, reference.from) && indexed.is_branch(reference) {
        Err(Hazard::Split)
    } else {
        Err(Hazard::InnerLabel)
    }
}
