//! Finds the records of `.eh_frame`. An FDE describes one function's frame, and points back to a CIE.

use std::ops::Range;

use super::elf::{Object, SectionId, damaged};
use crate::error::InputError;

/// A record starts with its length. An FDE goes on with the distance back to its CIE, then its code's address.
pub const CIE_POINTER: u64 = 4;
pub const CODE_POINTER: u64 = 8;

#[derive(Clone, Debug)]
pub struct Fde {
    pub section: SectionId,
    pub range: Range<u64>,
    /// The offset of its CIE in the same section.
    pub cie: u64,
}

pub struct Records {
    pub fdes: Vec<Fde>,
    /// Where the last record ends, and a terminator may follow.
    pub end: u64,
}

pub fn is_eh_frame(object: &Object, section: SectionId) -> bool {
    object.section_name(section) == b".eh_frame"
}

pub fn read(object: &Object, section: SectionId) -> Result<Records, InputError> {
    let data = object.data(section);
    let word_at = |offset: u64| {
        let word = data.get(offset as usize..)?.first_chunk()?;
        Some(u64::from(u32::from_le_bytes(*word)))
    };
    let fault = |offset| damaged("a record of .eh_frame is out of range").at_byte(offset);

    let mut fdes = Vec::new();
    let mut start = 0;
    while data[start as usize..].iter().any(|&byte| byte != 0) {
        let length = word_at(start).ok_or_else(|| fault(start))?;
        let end = start + CIE_POINTER + length;
        if end < start + CODE_POINTER || end > data.len() as u64 {
            return Err(fault(start));
        }
        let distance = word_at(start + CIE_POINTER).ok_or_else(|| fault(start))?;
        if distance != 0 {
            let cie = (start + CIE_POINTER).checked_sub(distance);
            fdes.push(Fde {
                section,
                range: start..end,
                cie: cie.ok_or_else(|| fault(start))?,
            });
        }
        start = end;
    }
    Ok(Records { fdes, end: start })
}
