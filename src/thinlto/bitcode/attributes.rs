//! The attributes of calls and functions that decide whether clang hints an allocation.
//!
//! A record names a list of attributes by its number, from 1. A list is some groups, one of which is
//! about the function itself and the others about its result and parameters.

use crate::error::InputError;
use crate::formats::bitstream::{Block, Entry, Reader};
use crate::hash::Map;

const OF_THE_FUNCTION: u64 = u32::MAX as u64;

/// How an attribute is written in a group.
mod form {
    pub const KEY: u64 = 0;
    pub const KEY_AND_NUMBER: u64 = 1;
    pub const TEXT: u64 = 3;
    pub const TEXT_AND_VALUE: u64 = 4;
}

const NO_BUILTIN: u64 = 10;
const BUILTIN: u64 = 35;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Attributes {
    /// On the call of a new-expression.
    pub builtin: bool,
    /// On the declaration of `operator new`, which a program may replace.
    pub no_builtin: bool,
    /// The profile matched this allocation.
    pub is_profiled: bool,
    /// All its contexts were cold.
    pub is_cold: bool,
}

#[derive(Default)]
pub struct AttributeLists {
    /// Only those that say anything.
    groups: Map<u64, Attributes>,
    lists: Vec<Attributes>,
}

impl AttributeLists {
    pub fn read_groups(&mut self, reader: &mut Reader, block: Block) -> Result<(), InputError> {
        for_each_record(reader, block, |operands| {
            if let &[id, OF_THE_FUNCTION, ref attributes @ ..] = operands {
                let found = parse(attributes);
                if found != Attributes::default() {
                    self.groups.insert(id, found);
                }
            }
        })
    }

    pub fn read_lists(&mut self, reader: &mut Reader, block: Block) -> Result<(), InputError> {
        for_each_record(reader, block, |groups| {
            let found = groups.iter().find_map(|id| self.groups.get(id));
            self.lists.push(found.copied().unwrap_or_default());
        })
    }

    pub fn get(&self, number: u64) -> Attributes {
        let list = self.lists.get((number as usize).wrapping_sub(1));
        list.copied().unwrap_or_default()
    }

    pub fn any(&self, has: impl Fn(&Attributes) -> bool) -> bool {
        self.groups.values().any(has)
    }
}

pub fn for_each_record(
    reader: &mut Reader,
    block: Block,
    mut take: impl FnMut(&[u64]),
) -> Result<(), InputError> {
    reader.enter(block);
    loop {
        match reader.next()? {
            Entry::Record(_) => take(reader.operands()),
            Entry::Block(_) => {}
            Entry::End => return Ok(()),
        }
    }
}

/// The other forms hold types and ranges, which only results and parameters have.
fn parse(mut rest: &[u64]) -> Attributes {
    let mut found = Attributes::default();
    while let Some(&form) = rest.split_off_first() {
        match form {
            form::KEY => {
                let key = rest.split_off_first();
                found.builtin |= key == Some(&BUILTIN);
                found.no_builtin |= key == Some(&NO_BUILTIN);
            }
            form::KEY_AND_NUMBER => rest = rest.get(2..).unwrap_or_default(),
            form::TEXT => drop(take_text(&mut rest)),
            form::TEXT_AND_VALUE => {
                let key = take_text(&mut rest);
                let value = take_text(&mut rest);
                if key == b"memprof" {
                    found.is_profiled = true;
                    found.is_cold = value == b"cold";
                }
            }
            _ => break,
        }
    }
    found
}

/// Takes the bytes up to a zero, and that.
fn take_text(rest: &mut &[u64]) -> Vec<u8> {
    let bytes = std::iter::from_fn(|| rest.split_off_first());
    bytes
        .take_while(|&&byte| byte != 0)
        .map(|&byte| byte as u8)
        .collect()
}
