//! Sends the calls of an allocator's functions to the runtime.
//!
//! The linker's `--wrap` does that only for calls within the output. If the allocator is linked in, shared
//! libraries call it through the executable's exports, so the symbol itself must move:
//!
//! ```text
//! before    free:         push ...
//! after     free:         jmp __wrap_free
//!           __real_free:  push ...
//! ```
//!
//! The object still defines the same names, so the link takes the same members from each archive.

use object::elf;

use super::editor::Editor;
use super::stub;
use super::tasks::LABEL_PREFIX;
use super::unwind::Unwind;
use crate::error::InputError;
use crate::native::objects::bytes::Bytes;
use crate::native::objects::elf::{Home, Relocation, SymbolId};
use crate::native::objects::references::IndexedObject;

/// Returns the new object. It passes over a function that this one does not define.
pub fn divert(bytes: Bytes, functions: &[String]) -> Result<Vec<u8>, InputError> {
    let indexed = IndexedObject::parse(bytes)?;
    let mut editor = Editor::new(&indexed.object);
    let mut unwind = Unwind::new(&indexed);
    for name in functions {
        let mut symbols = indexed.functions_named(name.as_bytes()).iter();
        if let Some(&symbol) = symbols.find(|&&symbol| !editor.symbols[symbol].is_local()) {
            move_to_stub(&indexed, &mut editor, &mut unwind, name, symbol);
        }
    }
    Ok(editor.finish())
}

fn move_to_stub(
    indexed: &IndexedObject,
    editor: &mut Editor,
    unwind: &mut Unwind,
    name: &str,
    id: SymbolId,
) {
    let object = &indexed.object;
    let symbol = &object.symbols[id];
    let code = symbol.section().expect("a listed function has a section");
    let body = editor.define_label(format!("__real_{name}").as_bytes(), code, symbol.value);
    editor.symbols[body].info = elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC);
    editor.symbols[body].size = symbol.size;

    // The allocator's calls of itself have no cold block, and the compiler may know which registers they spare.
    for reference in &indexed.contents[code].references {
        let is_to_entry = reference.offset == symbol.value as i64;
        if reference.relocation.symbol == id && (indexed.is_branch(reference) || !is_to_entry) {
            let relocation = Relocation {
                symbol: body,
                ..reference.relocation
            };
            editor.relocate(reference.from, relocation);
        }
    }

    let stand_in = editor.hidden(format!("__wrap_{name}").as_bytes());
    let function = object.data(code).get(symbol.value as usize..);
    let jump = (object.machine).jump_stub(function.unwrap_or_default(), stand_in);
    let size = jump.code.len() as u64;
    let label = format!("{LABEL_PREFIX}diverted.{name}");
    let section_name = format!(".text.{label}");
    let attributes = stub::plain_code(object.machine);
    let (section, _) = stub::add(
        editor,
        unwind,
        section_name.as_bytes(),
        attributes,
        &label,
        jump,
    );
    let moved = &mut editor.symbols[id];
    moved.home = Home::Section(section);
    moved.value = 0;
    moved.size = size;
}
