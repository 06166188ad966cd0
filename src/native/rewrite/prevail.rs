//! Lets the objects that LTO made come last in a link, and still provide the definitions that they did.
//!
//! lld chooses among weak definitions and COMDAT groups in the order of its inputs, bitcode included,
//! but lays the compiled bitcode out last. A link of the native objects has only one order for both.
//! LTO drops what lost, so what its objects still define must win:
//!
//! ```text
//! with bitcode:   a.bc {f}   b.o {f}                        a's f wins; b is laid out first
//! without:        claims {f} b.o {f}   a.lto.o f            b's group is dropped for the empty claim
//! ```

use std::collections::BTreeSet;

use object::write::{self, SymbolSection};
use object::{ComdatKind, SectionKind, elf};

use super::editor::Editor;
use crate::error::InputError;
use crate::hash::Set;
use crate::native::machine::{Machine, object_without_code};
use crate::native::objects::bytes::Bytes;
use crate::native::objects::elf::{Object, damaged};
use crate::native::symbols::unversioned;

pub struct Prevailing {
    /// An object that goes before all others.
    pub claims: Vec<u8>,
    pub compiled: Vec<Bytes>,
}

/// `compiled` are LTO's objects, and `native` the link's other ones.
///
/// LTO cannot drop a function that lost if it has an alias. `native_won` tells those by their names.
pub fn make_prevail(
    machine: &dyn Machine,
    compiled: &[Bytes],
    native: &[Object],
    native_won: impl Fn(&[u8]) -> bool,
) -> Result<Prevailing, InputError> {
    let groups = native.iter().flat_map(Object::comdat_groups);
    let native_groups: Set<&[u8]> = groups.map(|(_, signature)| signature).collect();
    let mut contested = contested_names(native, native_won);

    let compiled = compiled.iter().cloned().map(parse);
    let compiled = compiled.collect::<Result<Vec<Object>, _>>()?;
    let mut claimed = BTreeSet::new();
    let mut edited = Vec::new();
    for object in &compiled {
        let mut editor = Editor::new(object);
        for (group, signature) in object.comdat_groups() {
            // Without its flag the group is always kept, as lld keeps every group that LTO emits.
            editor.data_mut(group)[..size_of::<u32>()].fill(0);
            if native_groups.contains(signature) {
                claimed.insert(signature);
            }
        }
        for (id, symbol) in object.symbols.iter() {
            let is_weak = symbol.section().is_some() && symbol.info.st_bind() == elf::STB_WEAK;
            if is_weak && contested.remove(object.symbol_name(id)) {
                editor.symbols[id].info = elf::SymbolInfo::new(elf::STB_GLOBAL, symbol.kind());
            }
        }
        edited.push(Bytes::new(editor.finish()));
    }
    Ok(Prevailing {
        claims: write_claims(machine, &claimed).map_err(damaged)?,
        compiled: edited,
    })
}

/// Keeps the definitions with such names from being exported.
pub fn hide(compiled: Bytes, is_private: impl Fn(&[u8]) -> bool) -> Result<Bytes, InputError> {
    let object = parse(compiled)?;
    let mut editor = Editor::new(&object);
    for (id, symbol) in object.symbols.iter() {
        let name = unversioned(object.symbol_name(id));
        if !symbol.is_local() && symbol.section().is_some() && is_private(name) {
            editor.symbols[id].other = elf::SymbolOther(elf::STV_HIDDEN.0);
        }
    }
    Ok(Bytes::new(editor.finish()))
}

fn parse(compiled: Bytes) -> Result<Object, InputError> {
    Object::parse(compiled).map_err(|error| error.in_file("LTO's output"))
}

/// The names that LTO's objects must define strongly. lld takes the first of several weak
/// definitions, even if it drops that one's group. In a group, any copy is as good as another.
fn contested_names(objects: &[Object], native_won: impl Fn(&[u8]) -> bool) -> Set<&[u8]> {
    let mut weak = Set::default();
    let mut strong = Set::default();
    for object in objects {
        for (id, symbol) in object.symbols.iter() {
            let Some(section) = symbol.section() else {
                continue;
            };
            let is_grouped = object.sections[section].has(elf::SHF_GROUP);
            let name = object.symbol_name(id);
            match symbol.info.st_bind() {
                elf::STB_LOCAL => continue,
                elf::STB_GLOBAL => strong.insert(name),
                _ if is_grouped || !native_won(name) => weak.insert(name),
                _ => continue,
            };
        }
    }
    weak.retain(|name| !strong.contains(name));
    weak
}

fn write_claims(machine: &dyn Machine, signatures: &BTreeSet<&[u8]>) -> write::Result<Vec<u8>> {
    let mut file = object_without_code(machine);
    for signature in signatures {
        let section = file.add_section(Vec::new(), b".claim".to_vec(), SectionKind::Other);
        file.section_mut(section).flags = object::SectionFlags::Elf {
            sh_type: elf::SHT_PROGBITS,
            sh_flags: elf::SHF_EXCLUDE | elf::SHF_GROUP,
        };
        let symbol = file.add_symbol(write::Symbol {
            name: signature.to_vec(),
            value: 0,
            size: 0,
            kind: object::SymbolKind::Label,
            scope: object::SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(section),
            flags: object::SymbolFlags::None,
        });
        file.add_comdat(write::Comdat {
            kind: ComdatKind::Any,
            symbol,
            sections: vec![section],
        });
    }
    file.write()
}
