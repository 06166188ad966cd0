//! ThinLTO summaries, in objects and in distributed indexes.

mod allocation_calls;
mod attributes;
mod codes;
mod debug_names;
pub mod index;
mod metadata;
mod module;
mod stacks;
mod summary;
#[cfg(test)]
pub mod synthetic;
#[cfg(test)]
mod tests;

pub use codes::hint;
use codes::{MAGIC, block};
use object::{Object as _, ObjectSection};

use crate::error::{Code, InputError};
use crate::formats::archive::{self, Member};
use crate::formats::bitstream::{Block, Entry, Reader};
use crate::thinlto::Objects;

const APPLE_WRAPPER: &[u8] = b"\xde\xc0\x17\x0b";

const SEND_WHOLE: &str = "send the file whole, as clang or the linker wrote it";

/// Whether a file that starts so is bitcode, bare or in Apple's wrapper, or an `ar` archive.
pub fn recognizes(head: &[u8]) -> bool {
    head.starts_with(&MAGIC) || head.starts_with(APPLE_WRAPPER) || archive::recognizes(head)
}

/// The bitcode that `-ffat-lto-objects` leaves in a native object.
pub fn embedded_bitcode(elf: &[u8]) -> Option<&[u8]> {
    object::File::parse(elf)
        .ok()?
        .section_by_name(".llvm.lto")?
        .data()
        .ok()
}

impl Objects {
    /// Reads an object, thin-link bitcode, an archive of them, or a distributed index.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<(), InputError> {
        if !archive::recognizes(bytes) {
            return self
                .add_bitcode(name, bytes)
                .map_err(|error| error.in_file(name));
        }
        let members = archive::members(bytes).map_err(|error| error.in_file(name))?;
        if members.is_empty() {
            self.left_out.push(name.into());
        }
        for Member {
            name: member,
            bytes,
        } in members
        {
            let name = format!("{name}({member})");
            match self.add_bitcode(&name, bytes) {
                // Libraries often mix ThinLTO objects with assembly and other native code.
                Err(error) if error.code == Code::NoSummary => self.left_out.push(name),
                outcome => outcome.map_err(|error| error.in_file(&name))?,
            }
        }
        Ok(())
    }

    fn add_bitcode(&mut self, name: &str, bytes: &[u8]) -> Result<(), InputError> {
        let bytes = unwrap(bytes)?;
        let (modules, strings) = top_level(bytes)?;
        // Of the two modules of a split LTO unit, one has the summary.
        for block in modules {
            match module::read(name, bytes, block, strings)? {
                module::Found::Summary(module) => return self.push(*module),
                module::Found::Index => {
                    self.links.push(index::Index::read(bytes)?.link(name));
                    return Ok(());
                }
                module::Found::Nothing => {}
            }
        }
        Err(no_summary("the bitcode has no ThinLTO summary"))
    }
}

fn no_summary(cause: &str) -> InputError {
    InputError::new(Code::NoSummary, cause, "compile with -flto=thin")
}

fn reader(bytes: &[u8]) -> Reader<'_> {
    Reader::new(bytes, Code::BadBitcode, SEND_WHOLE)
}

/// The bitstream itself, out of whatever holds it.
fn unwrap(bytes: &[u8]) -> Result<&[u8], InputError> {
    let inner = if bytes.starts_with(APPLE_WRAPPER) {
        let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        let inner = word(8)
            .zip(word(12))
            .and_then(|(offset, size)| bytes.get(offset..)?.get(..size));
        inner.ok_or_else(|| {
            InputError::new(
                Code::BadBitcode,
                "the wrapped bitcode is cut short",
                SEND_WHOLE,
            )
            .at_byte(8)
        })?
    } else {
        embedded_bitcode(bytes).unwrap_or(bytes)
    };
    if inner.starts_with(&MAGIC) {
        Ok(inner)
    } else {
        Err(no_summary("the file is not LLVM bitcode"))
    }
}

/// The module blocks, and the table of names that follows them.
fn top_level(bytes: &[u8]) -> Result<(Vec<Block>, &[u8]), InputError> {
    let mut reader = reader(bytes);
    let mut modules = Vec::new();
    while let Entry::Block(block) = reader.next()? {
        match block.id {
            block::MODULE => modules.push(block),
            block::STRINGS => {
                reader.enter(block);
                while !matches!(reader.next()?, Entry::End) {}
                return Ok((modules, reader.blob()));
            }
            _ => {}
        }
    }
    Err(reader.fault("the file is cut short: it ends before its table of names"))
}

/// Enters a summary block and returns its version.
fn open_summary(reader: &mut Reader, block: Block) -> Result<u64, InputError> {
    reader.enter(block);
    match (reader.next()?, reader.operands()) {
        (Entry::Record(codes::summary::VERSION), &[version @ 10..=14]) => Ok(version),
        (Entry::Record(codes::summary::VERSION), &[version]) => Err(InputError {
            code: Code::UnsupportedVersion,
            remedy: "build with clang 19 to 23, which write versions 10 to 14".into(),
            ..reader.fault(format!(
                "ThinLTO summary version {version} is not supported"
            ))
        }),
        _ => Err(reader.fault("the summary does not start with its version")),
    }
}

/// From version 12 on, 64-bit ids are written as a high and a low half.
fn join_halves(high: u64, low: u64) -> u64 {
    high << 32 | low & 0xffff_ffff
}

/// The value id and GUID of a `VALUE_GUID` record.
fn value_guid(operands: &[u64]) -> Option<(u64, u64)> {
    match *operands {
        [value, guid] => Some((value, guid)),
        [value, high, low] => Some((value, join_halves(high, low))),
        _ => None,
    }
}

fn module_hash(reader: &Reader) -> Result<[u32; 5], InputError> {
    let words = <[u64; 5]>::try_from(reader.operands())
        .map_err(|_| reader.fault("a module hash is not five words"))?;
    Ok(words.map(|word| word as u32))
}

/// A record's operands that have not been taken yet. Every method gives `None` when too few are left.
struct Operands<'a>(&'a [u64]);

impl<'a> Operands<'a> {
    fn one(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    fn many(&mut self, count: u64) -> Option<&'a [u64]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    /// A count, then that many.
    fn counted(&mut self) -> Option<&'a [u64]> {
        let count = self.one()?;
        self.many(count)
    }
}
