//! Wraps DWARF in a relocatable x86-64 object.

use gimli::LittleEndian;
use gimli::write::{Dwarf, EndianVec, RelocateWriter, Relocation, RelocationTarget, Sections};
use object::write::{Object, Symbol, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope, elf,
};

use crate::error::{Code, InputError};
use crate::hash::Map;

#[derive(Clone)]
struct Section {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

/// The DWARF's addresses refer to `symbols` by index. The object leaves them undefined.
pub fn write(mut dwarf: Dwarf, symbols: &[&[u8]]) -> Result<Vec<u8>, InputError> {
    let mut sections = Sections::new(Section {
        bytes: EndianVec::new(LittleEndian),
        relocations: Vec::new(),
    });
    dwarf.write(&mut sections).map_err(unwritable)?;

    let mut object = object_without_code();
    let symbols: Vec<_> = symbols
        .iter()
        .map(|name| undefined_symbol(&mut object, name))
        .collect();
    let mut placed = Map::default();
    sections.for_each(|id, section| {
        let bytes = section.bytes.slice();
        if !bytes.is_empty() {
            let kind = match id {
                gimli::SectionId::DebugStr => SectionKind::DebugString,
                _ => SectionKind::Debug,
            };
            let output = object.add_section(Vec::new(), id.name().into(), kind);
            object.append_section_data(output, bytes, 1);
            placed.insert(id, output);
        }
        Ok::<_, InputError>(())
    })?;
    sections.for_each(|id, section| {
        for relocation in &section.relocations {
            let symbol = match relocation.target {
                RelocationTarget::Symbol(index) => symbols[index],
                RelocationTarget::Section(id) => object.section_symbol(placed[&id]),
            };
            let r_type = match relocation.size {
                8 => elf::R_X86_64_64,
                _ => elf::R_X86_64_32,
            };
            let relocation = object::write::Relocation {
                offset: relocation.offset as u64,
                symbol,
                addend: relocation.addend,
                flags: RelocationFlags::Elf { r_type },
            };
            object
                .add_relocation(placed[&id], relocation)
                .map_err(unwritable)?;
        }
        Ok::<_, InputError>(())
    })?;
    object.write().map_err(unwritable)
}

/// An object that lacked these notes would make the stack executable, and turn off CET for the whole link.
fn object_without_code() -> Object<'static> {
    let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
    object.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);
    object.add_elf_gnu_property_u32(
        elf::GNU_PROPERTY_X86_FEATURE_1_AND,
        elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK,
    );
    object
}

fn undefined_symbol(object: &mut Object, name: &[u8]) -> SymbolId {
    object.add_symbol(Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind: SymbolKind::Text,
        scope: SymbolScope::Linkage,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    })
}

fn unwritable(error: impl std::fmt::Display) -> InputError {
    InputError::new(
        Code::InvalidBinary,
        format!("the debug info cannot be repeated for the clones ({error})"),
        "lower max_growth, or build with -gmlt in place of -g",
    )
}
