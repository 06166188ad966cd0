//! Indexed profiles: what `llvm-profdata merge` writes and clang reads.

mod read;
mod stack_array;
mod write;

pub use read::read;
pub use write::write;

pub const MAGIC: [u8; 8] = *b"\xfflprofi\x81";
/// Set in the container's version word.
const HAS_MEMPROF: u64 = 1 << 62;
const FRAME_SIZE: usize = 17;
