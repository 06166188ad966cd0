//! Wraps DWARF in a relocatable object.

use gimli::LittleEndian;
use gimli::write::{Dwarf, EndianVec, RelocateWriter, Relocation, RelocationTarget, Sections};
use object::write::{Object, Symbol, SymbolId, SymbolSection};
use object::{RelocationFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope};

use crate::error::{Code, InputError};
use crate::hash::Map;
use crate::native::machine::{Effect, Machine, object_without_code};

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
pub fn write(
    machine: &dyn Machine,
    mut dwarf: Dwarf,
    symbols: &[&[u8]],
) -> Result<Vec<u8>, InputError> {
    let mut sections = Sections::new(Section {
        bytes: EndianVec::new(LittleEndian),
        relocations: Vec::new(),
    });
    dwarf.write(&mut sections).map_err(unwritable)?;

    let mut object = object_without_code(machine);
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
            let r_type = machine.relocation_for(Effect::Address(relocation.size));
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
