//! Writes a plan into copies of objects.

pub mod bypass;
mod clone;
pub mod description;
mod editor;
pub mod object;
pub mod prevail;
mod stubs;
pub mod tasks;
mod unwind;
