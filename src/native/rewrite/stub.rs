//! Adds a few instructions to an object, in a section of their own.

use object::elf;

use super::editor::{Attributes, Editor};
use super::unwind::Unwind;
use crate::native::machine::{Machine, Stub};
use crate::native::objects::elf::{SectionId, SymbolId};

pub fn plain_code(machine: &dyn Machine) -> Attributes {
    Attributes {
        kind: elf::SHT_PROGBITS,
        flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR,
        alignment: machine.abi().function_alignment,
    }
}

/// Returns the new section, and the label at its start.
pub fn add(
    editor: &mut Editor,
    unwind: &mut Unwind,
    section_name: &[u8],
    attributes: Attributes,
    label: &str,
    stub: Stub,
) -> (SectionId, SymbolId) {
    let size = stub.code.len();
    let section = editor.add_section(section_name, attributes, stub.code);
    *editor.relocations_mut(section) = stub.relocations;
    let symbol = editor.define_label(label.as_bytes(), section, 0);
    unwind.describe_stub(editor, symbol, size);
    (section, symbol)
}
