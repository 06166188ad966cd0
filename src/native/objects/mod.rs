//! Reads the relocatable objects and archives of a link, and finds out which functions are safe to copy.

pub mod archive;
pub mod bytes;
pub mod eh_frame;
pub mod elf;
pub mod function;
pub mod jump_tables;
pub mod references;
