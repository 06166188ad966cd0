//! LLVM's bitstream container, read and written.
//!
//! A stream is four bytes of magic and then nested blocks of records. A record is a code and a list of numbers.

mod bits;
mod reader;
mod scalar;
#[cfg(test)]
pub mod tests;
mod writer;

pub use bits::Bits;
pub use reader::{Block, Entry, Reader};
pub use writer::Writer;

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;
/// The width of entry ids outside any block.
const TOP_WIDTH: u32 = 2;
