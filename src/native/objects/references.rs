//! An object, with the tables that answer "what is in this section, and what points into it?".

use std::ops::Range;

use object::elf;

use super::bytes::Bytes;
use super::eh_frame::{self, CODE_POINTER, Fde};
use super::elf::{Object, Relocation, SectionId, SymbolId};
use crate::arena::Arena;
use crate::error::InputError;
use crate::native::symbols::{names_code, unversioned};

pub struct IndexedObject {
    pub object: Object,
    pub contents: Arena<SectionId, Contents>,
    /// The first `.eh_frame`.
    pub eh_frame: Option<SectionId>,
    /// The symbols of functions and fragments, sorted by name.
    functions: Vec<SymbolId>,
}

#[derive(Clone, Default)]
pub struct Contents {
    /// Sorted by value, and without the section's own symbol.
    pub symbols: Vec<SymbolId>,
    /// Sorted by offset.
    pub references: Vec<Reference>,
    pub fdes: Vec<Fde>,
}

/// A relocation, as the section that it points into sees it.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    /// Where it points. An entry of a position-independent jump table is off by its place in the table.
    pub offset: i64,
    pub from: SectionId,
    pub relocation: Relocation,
}

impl IndexedObject {
    pub fn parse(bytes: Bytes) -> Result<Self, InputError> {
        let object = Object::parse(bytes)?;
        let mut contents = Arena::filled(Contents::default(), object.sections.len());
        let mut functions = Vec::new();
        for (id, symbol) in object.symbols.iter() {
            if let Some(section) = symbol.section()
                && symbol.kind() != elf::STT_SECTION
            {
                contents[section].symbols.push(id);
                if names_code(symbol.kind(), object.symbol_name(id)) {
                    functions.push(id);
                }
            }
        }
        functions.sort_by_cached_key(|&symbol| unversioned(object.symbol_name(symbol)));

        let mut eh_frame = None;
        for (from, section) in object.sections.iter() {
            for relocation in &section.relocations {
                if let Some((section, offset)) = destination(&object, from, relocation) {
                    contents[section].references.push(Reference {
                        offset,
                        from,
                        relocation: *relocation,
                    });
                }
            }
            if eh_frame::is_eh_frame(&object, from) {
                eh_frame.get_or_insert(from);
                for fde in eh_frame::read(&object, from)?.fdes {
                    if let Some(code) = described_section(&object, &fde) {
                        contents[code].fdes.push(fde);
                    }
                }
            }
        }
        for contents in contents.rows_mut() {
            contents
                .references
                .sort_by_key(|reference| reference.offset);
            contents.symbols.sort_by_key(|&it| object.symbols[it].value);
        }
        Ok(Self {
            object,
            contents,
            eh_frame,
            functions,
        })
    }

    /// Linkers differ in whether they keep a version in the name, so none counts.
    pub fn functions_named(&self, name: &[u8]) -> &[SymbolId] {
        let name_of = |&symbol: &SymbolId| unversioned(self.object.symbol_name(symbol));
        let name = unversioned(name);
        let rest = &self.functions[self
            .functions
            .partition_point(|function| name_of(function) < name)..];
        &rest[..rest.partition_point(|function| name_of(function) == name)]
    }

    pub fn references_into(&self, section: SectionId, range: Range<u64>) -> &[Reference] {
        let all = &self.contents[section].references;
        let rest = &all[all.partition_point(|reference| reference.offset < range.start as i64)..];
        &rest[..rest.partition_point(|reference| reference.offset < range.end as i64)]
    }

    pub fn is_branch(&self, reference: &Reference) -> bool {
        let object = &self.object;
        object.sections[reference.from].is_code()
            && (object.machine).is_branch(object.data(reference.from), &reference.relocation)
    }

    /// Whether a symbol names any byte of the range.
    pub fn has_symbol_in(&self, section: SectionId, range: Range<u64>) -> bool {
        let all = &self.contents[section].symbols;
        let before_end = all.partition_point(|&it| self.object.symbols[it].value < range.end);
        all[..before_end].last().is_some_and(|&last| {
            let symbol = &self.object.symbols[last];
            symbol.value.saturating_add(symbol.size.max(1)) > range.start
        })
    }
}

/// The section and offset that a relocation points to, if this object defines its symbol.
pub fn destination(
    object: &Object,
    from: SectionId,
    relocation: &Relocation,
) -> Option<(SectionId, i64)> {
    let symbol = &object.symbols[relocation.symbol];
    let mut offset = relocation.addend.wrapping_add_unsigned(symbol.value);
    if object.sections[from].is_code() {
        offset = offset.wrapping_add(object.machine.addend_bias(relocation.kind));
    }
    Some((symbol.section()?, offset))
}

fn described_section(object: &Object, fde: &Fde) -> Option<SectionId> {
    let field = fde.range.start + CODE_POINTER;
    let relocations = object.sections[fde.section].relocations_in(field..field + 1);
    object.symbols[relocations.first()?.symbol].section()
}
