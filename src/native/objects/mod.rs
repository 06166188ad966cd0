//! Reads the relocatable objects and archives of a link, and finds out which functions are safe to copy.

pub mod archive;
pub mod bytes;
pub mod code;
pub mod elf;
pub mod frames;
pub mod function;
pub mod index;
pub mod jump_tables;
