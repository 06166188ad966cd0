//! Decides whether a function can be copied, and lists what must be copied with it.
//!
//! A copy of a section behaves like the section if it has the same relocations and nothing depends
//! on where its inside lies. So the function must fill its section, and every reference into that
//! section must be either to the entry or from a table that is copied too:
//!
//! ```text
//! vtable, callers ──► entry ┌─────────┐ ◄── FDE ──► exception table      copied
//!                           │ .text.f │ ◄── jump table                   copied
//!                           └─────────┘ ◄── probe, `&&label`, f.cold     a hazard
//! ```

use std::ops::Range;

use object::elf;

use super::eh_frame;
use super::elf::{Object, SectionId};
use super::jump_tables::{self, JumpTable};
use super::references::{IndexedObject, Reference};
use crate::native::hazard::{Hazard, Hazards};
use crate::native::machine::{Effect, Inspection, SelfReference};

/// Sections that list functions by their entry, for something that then reads or patches their code.
const INSTRUMENTATION: [&[u8]; 8] = [
    b"__patchable_function_entries",
    b"__mcount_loc",
    b"__return_loc",
    b"xray_instr_map",
    b".llvm_stackmaps",
    b".llvm_faultmaps",
    b".probes",
    b".sframe",
];

/// Where a function lies in its object.
#[derive(Clone, Debug, PartialEq)]
pub struct Extent {
    pub section: SectionId,
    pub range: Range<u64>,
}

/// What a clone needs besides the function's bytes, relocations and FDE.
#[derive(Debug, Default)]
pub struct Parts {
    pub self_references: Vec<SelfReference>,
    pub jump_tables: Vec<JumpTable>,
    /// The sections of its LSDA, unless other functions keep theirs in the same one.
    pub exception_tables: Vec<SectionId>,
}

impl Parts {
    /// Whether a reference comes from something that is copied with the function.
    pub fn include(&self, indexed: &IndexedObject, reference: &Reference) -> bool {
        let holds = |table: &JumpTable| table.holds(reference.from, reference.relocation.offset);
        self.jump_tables.iter().any(holds)
            || self.exception_tables.contains(&reference.from)
            || eh_frame::is_eh_frame(&indexed.object, reference.from)
    }
}

pub fn hazards(indexed: &IndexedObject, extent: &Extent) -> Hazards {
    match inspect(&indexed.object, extent) {
        Err(hazard) => Hazards::all(hazard),
        Ok(code) => match find_parts(indexed, extent, code) {
            Err(hazard) => Hazards::except_editing(hazard),
            Ok(_) => Hazards::default(),
        },
    }
}

pub fn parts(indexed: &IndexedObject, extent: &Extent) -> Result<Parts, Hazard> {
    let code = inspect(&indexed.object, extent)?;
    find_parts(indexed, extent, code)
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

fn find_parts(indexed: &IndexedObject, extent: &Extent, code: Inspection) -> Result<Parts, Hazard> {
    check_section(indexed, extent)?;
    check_not_split(indexed, extent.section)?;
    let parts = Parts {
        jump_tables: jump_tables::find(indexed, extent.section, &code),
        exception_tables: exception_tables(indexed, extent.section),
        self_references: code.self_references,
    };
    for &table in &parts.exception_tables {
        check_not_split(indexed, table)?;
    }
    for reference in &indexed.contents[extent.section].references {
        if !parts.include(indexed, reference) {
            check_reference(indexed, reference)?;
        }
    }
    code.hazard.map_or(Ok(parts), Err)
}

/// The function must be all that its section holds.
fn check_section(indexed: &IndexedObject, extent: &Extent) -> Result<(), Hazard> {
    let object = &indexed.object;
    let section = &object.sections[extent.section];
    for &id in &indexed.contents[extent.section].symbols {
        let symbol = &object.symbols[id];
        if symbol.kind() == elf::STT_GNU_IFUNC && symbol.value == extent.range.start {
            return Err(Hazard::IfuncResolver);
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

/// A section must neither be a part of a split function nor lead to one.
fn check_not_split(indexed: &IndexedObject, section: SectionId) -> Result<(), Hazard> {
    let object = &indexed.object;
    if is_fragment(indexed, section) {
        return Err(Hazard::Split);
    }
    for relocation in &object.sections[section].relocations {
        let symbol = &object.symbols[relocation.symbol];
        if symbol.is_local()
            && symbol
                .section()
                .is_some_and(|section| is_fragment(indexed, section))
        {
            return Err(Hazard::Split);
        }
    }
    Ok(())
}

/// Whether a section starts with blocks that the compiler moved out of a function.
///
/// Those are entered by a jump, with the function's frame in place. LLVM's `f.cold.1` is a real function.
fn is_fragment(indexed: &IndexedObject, section: SectionId) -> bool {
    let object = &indexed.object;
    let Some(&first) = indexed.contents[section].symbols.first() else {
        return false;
    };
    let name = object.symbol_name(first);
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit());
    let unnumbered = &name[..name.len() - digits.count()];
    object.sections[section].is_code()
        && (name.ends_with(b".cold") || name.ends_with(b".eh") || unnumbered.ends_with(b".__part."))
}

fn exception_tables(indexed: &IndexedObject, function: SectionId) -> Vec<SectionId> {
    let object = &indexed.object;
    let mut tables = Vec::new();
    for fde in &indexed.contents[function].fdes {
        for relocation in object.sections[fde.section].relocations_in(fde.range.clone()) {
            let Some(id) = object.symbols[relocation.symbol].section() else {
                continue;
            };
            let table = &object.sections[id];
            // Offsets in an LSDA count from the function's start, so a clone can read the original's.
            // But the linker drops a table with its function, if the two are tied together.
            let is_tied = table.has(elf::SHF_GROUP) || table.has(elf::SHF_LINK_ORDER);
            let is_shared = indexed.contents[id].references.len() > 1;
            if !table.is_code() && (is_tied || !is_shared) && !tables.contains(&id) {
                tables.push(id);
            }
        }
    }
    tables
}

fn check_reference(indexed: &IndexedObject, reference: &Reference) -> Result<(), Hazard> {
    let from = &indexed.object.sections[reference.from];
    let name = indexed.object.section_name(reference.from);
    if !from.has(elf::SHF_ALLOC) || from.has(elf::SHF_LINK_ORDER) || INSTRUMENTATION.contains(&name)
    {
        Err(Hazard::Instrumented)
    } else if reference.offset == 0 {
        Ok(())
    } else if is_fragment(indexed, reference.from) {
        Err(Hazard::Split)
    } else {
        Err(Hazard::InnerLabel)
    }
}
