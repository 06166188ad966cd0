//! Lists clones in an object's SFrame section, which stack tracers read in place of `.eh_frame`.
//!
//! The section has a header, an entry for each function, and the rows that the entries point to. A row counts
//! from its function's start, so a clone's entry is a copy of the original's with another address.
//!
//! ```text
//! header │ f │ g │ rows        becomes        header │ f │ g │ f.memprof.1 │ rows
//! ```

use super::editor::Editor;
use crate::native::objects::elf::{Relocation, SectionId};

const MAGIC: [u8; 2] = [0xe2, 0xde];
// Offsets in the header, which versions 1 to 3 share.
const AUXILIARY_LENGTH: usize = 7;
const ENTRY_COUNT: usize = 8;
const ENTRIES_OFFSET: usize = 20;
const ROWS_OFFSET: usize = 24;
const HEADER_SIZE: usize = 28;

/// `address` is the relocation at the start of the original's entry, made to point to the clone.
///
/// With another layout than GNU as writes, the clone gets no entry, and a tracer stops at it.
pub fn copy_entry(editor: &mut Editor, section: SectionId, address: Relocation) -> Option<()> {
    let data = editor.data(section);
    let word = |offset: usize| Some(u32::from_le_bytes(*data.get(offset..)?.first_chunk()?));
    let (count, table_size) = (word(ENTRY_COUNT)?, word(ROWS_OFFSET)?);
    if !data.starts_with(&MAGIC) || word(ENTRIES_OFFSET)? != 0 {
        return None;
    }
    let entry_size = table_size.checked_div(count)?;
    let end = HEADER_SIZE + usize::from(data[AUXILIARY_LENGTH]) + table_size as usize;
    let entry = data
        .get(..end)?
        .get(address.offset as usize..)?
        .get(..entry_size as usize)?
        .to_vec();

    let data = editor.data_mut(section);
    data.splice(end..end, entry);
    for (offset, value) in [
        (ENTRY_COUNT, count.checked_add(1)?),
        (ROWS_OFFSET, table_size + entry_size),
    ] {
        data[offset..offset + size_of::<u32>()].copy_from_slice(&value.to_le_bytes());
    }
    let offset = end as u64;
    editor.relocate(section, Relocation { offset, ..address });
    Some(())
}
