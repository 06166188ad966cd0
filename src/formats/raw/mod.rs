//! Raw profiles: what a program built with `-fmemory-profile` writes.

mod dump;

pub use dump::dumps;

pub const MAGIC: [u8; 8] = *b"\x81rforpm\xff";
