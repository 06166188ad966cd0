//! Finds a function's jump tables, which a clone needs copies of.
//!
//! A jump table has no symbol, and GCC puts those of many functions in one section. So a table is
//! known by its relocations: the function points at its start, and each entry points back.
//!
//! ```text
//! .text.f                                .rodata
//!   lea  .rodata+8(%rip), %rcx ───┐        0  a constant
//!   ...                           └──►     8  .text.f + 0x20  ┐ one table
//!   jmp  *%rax                            12  .text.f + 0x31  ┘
//!                                         16  .text.g + 0x10    another function's
//! ```
//!
//! Tables of one function that touch are taken as one. What fails any test here is not a jump table,
//! and then counts as a reference to a label, which keeps the function from being cloned.

use std::ops::Range;

use object::elf;

use super::elf::{Relocation, SectionId};
use super::references::{self, IndexedObject};
use crate::native::machine::{Effect, Inspection};

#[derive(Clone, Debug, PartialEq)]
pub struct JumpTable {
    pub section: SectionId,
    pub range: Range<u64>,
}

impl JumpTable {
    pub fn holds(&self, section: SectionId, offset: u64) -> bool {
        self.section == section && self.range.contains(&offset)
    }
}

/// `pieces` are the sections of one function, each with what its code shows.
pub fn find(indexed: &IndexedObject, pieces: &[(SectionId, Inspection)]) -> Vec<JumpTable> {
    let object = &indexed.object;
    let mut starts = Vec::new();
    for &(piece, _) in pieces {
        for relocation in &object.sections[piece].relocations {
            if let Some((id, offset)) = references::destination(object, piece, relocation) {
                let section = &object.sections[id];
                let is_constant = !section.is_code() && !section.has(elf::SHF_WRITE);
                if is_constant && !section.relocations.is_empty() && offset >= 0 {
                    starts.push((id, offset as u64));
                }
            }
        }
    }
    starts.sort_unstable();

    let mut tables: Vec<JumpTable> = Vec::new();
    for (section, start) in starts {
        if !tables
            .last()
            .is_some_and(|table| table.holds(section, start))
        {
            tables.extend(table_at(indexed, pieces, section, start));
        }
    }
    tables
}

fn table_at(
    indexed: &IndexedObject,
    pieces: &[(SectionId, Inspection)],
    section: SectionId,
    start: u64,
) -> Option<JumpTable> {
    let object = &indexed.object;
    let code_of = |section| pieces.iter().find(|(piece, _)| *piece == section);
    // GCC sends the cases that cannot happen to a fragment without code.
    let is_empty = |id: SectionId| object.sections[id].is_code() && object.sections[id].size() == 0;
    let points_back = |entry: &Relocation| {
        let home = object.symbols[entry.symbol].section();
        home.is_some_and(|home| code_of(home).is_some() || is_empty(home))
    };
    let entries = object.sections[section].relocations_in(start..u64::MAX);
    let kind = entries.first()?.kind;
    let (entry_size, holds_addresses) = match object.machine.effect(kind) {
        Effect::Distance(size) => (u64::from(size), false),
        Effect::Address(8) => (8, true),
        _ => return None,
    };

    let mut end = start;
    for entry in entries {
        if entry.offset != end || entry.kind != kind {
            break;
        }
        if !points_back(entry) {
            // Unless something else starts here, the table goes on into another section.
            let is_start = !indexed.references_into(section, end..end + 1).is_empty()
                || indexed.has_symbol_in(section, end..end + 1);
            if !is_start {
                return None;
            }
            break;
        }
        end += entry_size;
    }
    let is_whole = start < end && end <= object.data(section).len() as u64;
    if !is_whole || indexed.has_symbol_in(section, start..end) {
        return None;
    }

    for reference in indexed.references_into(section, start..end) {
        // A computed goto's table holds whole addresses too, but the program can keep what it loads.
        let field = reference.relocation.offset;
        let (_, code) = code_of(reference.from)?;
        let may_escape = holds_addresses && !code.table_operands.contains(&field);
        if may_escape {
            return None;
        }
    }
    Some(JumpTable {
        section,
        range: start..end,
    })
}
