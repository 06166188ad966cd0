//! Copies a function, with its fragments, its jump tables, its exception table and its FDE.
//!
//! The copies point at each other where the originals do. Everything else is shared, and that
//! includes the function's own address:
//!
//! ```text
//!  FDE ───► f ◄──► jump table             FDE' ───► f.memprof.1 ◄──► jump table'
//!   └► LSDA │                              └► LSDA'  │
//!           └────────► data, callees, and `&f` ◄─────┘
//! ```
//!
//! A copy is in no COMDAT group: the linker took the function from this object, and will again.

use std::ops::Range;

use object::elf;

use super::editor::{Attributes, Editor};
use super::sframe;
use super::tasks::{CLONE_INFIX, Label, TaskId};
use super::unwind::Unwind;
use crate::native::objects::elf::{Object, Relocation, SectionId, SymbolId, relocations_in};
use crate::native::objects::function::{Parts, is_sframe};
use crate::native::objects::references::{self, IndexedObject};
use crate::plan::Version;

/// Groups, link order and the like belong to the original.
const INHERITED_FLAGS: u64 = elf::SHF_ALLOC.0 | elf::SHF_WRITE.0 | elf::SHF_EXECINSTR.0;

/// A range of a section, and the new section that holds the same bytes.
struct Copied {
    original: SectionId,
    range: Range<u64>,
    copy: SectionId,
    label: SymbolId,
}

/// The function that is copied. Each of its pieces fills a section.
pub struct Original<'a> {
    pub indexed: &'a IndexedObject,
    pub parts: &'a Parts,
}

impl Original<'_> {
    /// Returns the sections of the clone's pieces.
    pub fn add_clone(
        &self,
        editor: &mut Editor,
        unwind: &mut Unwind,
        version: Version,
        task: TaskId,
    ) -> Vec<SectionId> {
        let object = &self.indexed.object;
        let whole = |section| 0..object.data(section).len() as u64;
        let mut copy = |original: SectionId, range: Range<u64>, label: String| {
            let suffix = format!("{CLONE_INFIX}{version}");
            let name = [object.section_name(original), suffix.as_bytes()].concat();
            let data = editor.data(original)[range.start as usize..range.end as usize].to_vec();
            let copy = editor.add_section(&name, attributes_like(object, original), data);
            Copied {
                original,
                range,
                copy,
                label: editor.define_label(label.as_bytes(), copy, 0),
            }
        };

        // The sections that tables and FDEs point into. The code comes first.
        let mut described = Vec::new();
        for (piece, &section) in (0..).zip(&self.parts.code) {
            let label = Label::of_piece(task, version, piece);
            described.push(copy(section, whole(section), label.to_string()));
        }
        let label = Label::Version(task, version);
        let mut jump_tables = Vec::new();
        for (number, table) in self.parts.jump_tables.iter().enumerate() {
            let label = format!("{label}.switch{number}");
            jump_tables.push(copy(table.section, table.range.clone(), label));
        }
        for (number, &table) in self.parts.exception_tables.iter().enumerate() {
            described.push(copy(table, whole(table), format!("{label}.lsda{number}")));
        }

        let (code, exception_tables) = described.split_at(self.parts.code.len());
        for piece in code {
            *editor.relocations_mut(piece.copy) =
                code_relocations(editor, object, piece, code, &jump_tables);
        }
        for table in jump_tables.iter().chain(exception_tables) {
            *editor.relocations_mut(table.copy) =
                table_relocations(object, table.original, &table.range, &described);
        }
        for piece in code {
            let contents = &self.indexed.contents[piece.original];
            for fde in &contents.fdes {
                let relocations = table_relocations(object, fde.section, &fde.range, &described);
                unwind.copy_fde(editor, fde, relocations);
            }
            for reference in contents
                .references
                .iter()
                .filter(|it| is_sframe(object, it.from))
            {
                let mut address = reference.relocation;
                piece.attract(object, &mut address);
                sframe::copy_entry(editor, reference.from, address);
            }
        }
        code.iter().map(|piece| piece.copy).collect()
    }
}

pub fn attributes_like(object: &Object, original: SectionId) -> Attributes {
    let section = &object.sections[original];
    let inherited = INHERITED_FLAGS | object.machine.abi().section_flags.0;
    Attributes {
        kind: elf::SHT_PROGBITS,
        flags: elf::SectionFlags(section.flags().0 & inherited),
        alignment: section.alignment(),
    }
}

/// A piece's relocations as they are now, with those for labels and jump tables moved to the copies.
fn code_relocations(
    editor: &Editor,
    object: &Object,
    piece: &Copied,
    code: &[Copied],
    jump_tables: &[Copied],
) -> Vec<Relocation> {
    let mut relocations = editor.relocations(piece.original).to_vec();
    for relocation in &mut relocations {
        let is_old_symbol = (relocation.symbol.0 as usize) < object.symbols.len();
        let destination =
            is_old_symbol.then(|| references::destination(object, piece.original, relocation));
        let Some((section, offset)) = destination.flatten() else {
            continue;
        };
        let is_entry = section == code[0].original && offset == 0;
        let other_piece = code
            .iter()
            .find(|other| other.original == section && !is_entry);
        let holds =
            |table: &&Copied| table.original == section && table.range.contains(&(offset as u64));
        if let Some(copied) = other_piece.or(jump_tables.iter().find(holds)) {
            copied.attract(object, relocation);
        }
    }
    relocations
}

/// The relocations of a table, counted from its start, with those into `pieces` moved to the copies.
fn table_relocations(
    object: &Object,
    section: SectionId,
    range: &Range<u64>,
    pieces: &[Copied],
) -> Vec<Relocation> {
    let all = &object.sections[section].relocations;
    let mut relocations = relocations_in(all, range.clone()).to_vec();
    for relocation in &mut relocations {
        relocation.offset -= range.start;
        let home = object.symbols[relocation.symbol].section();
        if let Some(piece) = pieces.iter().find(|piece| Some(piece.original) == home) {
            piece.attract(object, relocation);
        }
    }
    relocations
}

impl Copied {
    /// Makes a relocation that points into the original point to the same place in the copy.
    fn attract(&self, object: &Object, relocation: &mut Relocation) {
        let symbol = &object.symbols[relocation.symbol];
        let shift = symbol.value.wrapping_sub(self.range.start);
        relocation.addend = relocation.addend.wrapping_add_unsigned(shift);
        relocation.symbol = self.label;
    }
}
