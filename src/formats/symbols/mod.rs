//! Executables, shared libraries and debug files.

mod elf;

pub use elf::{Binary, BuildId};
