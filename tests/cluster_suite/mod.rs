//! Tests that need a server or a disk of their own.

mod disk;
mod nginx;
mod silence;
