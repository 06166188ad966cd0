//! The object that gives the clones their debug info.

use object::elf;

use super::editor::{Attributes, Editor};
use super::tasks::{Label, Tasks};
use crate::error::InputError;
use crate::native::debug::{self, ClonedFunction, DebugInfo};
use crate::native::machine::Machine;
use crate::native::objects::bytes::Bytes;
use crate::native::objects::elf::Object;

/// A byte that the link must be told to keep. GNU ld's `--gc-sections` drops the debug info of an
/// object that adds nothing to the running program.
pub const ANCHOR: &str = "__coldcall.debug_info";

/// `None` if there are no clones.
pub fn describe(
    machine: &dyn Machine,
    debug_info: &DebugInfo,
    tasks: &Tasks,
) -> Result<Option<Vec<u8>>, InputError> {
    let mut labels = Vec::new();
    for (id, task) in tasks.iter() {
        for version in 1..task.versions {
            for (piece, (address, _)) in (0..).zip(task.clone_symbols(version)) {
                labels.push((address, Label::of_piece(id, version, piece).to_string()));
            }
        }
    }
    if labels.is_empty() {
        return Ok(None);
    }
    let clones = labels.iter().map(|(original, label)| ClonedFunction {
        original: *original,
        symbol: label.as_bytes(),
    });
    let bytes = debug::describe_clones(machine, debug_info, &clones.collect::<Vec<_>>())?;

    let object = Object::parse(Bytes::new(bytes))?;
    let mut editor = Editor::new(&object);
    let attributes = Attributes {
        kind: elf::SHT_PROGBITS,
        flags: elf::SHF_ALLOC,
        alignment: 1,
    };
    let section = editor.add_section(b".rodata", attributes, vec![0]);
    editor.define_label(ANCHOR.as_bytes(), section, 0);
    Ok(Some(editor.finish()))
}
