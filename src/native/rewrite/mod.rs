//! Writes a plan into copies of objects.

pub mod bypass;
mod clone;
pub mod description;
pub mod divert;
mod editor;
#[cfg(any(test, fuzzing))]
pub mod exercise;
pub mod object;
pub mod prevail;
mod sframe;
mod stub;
pub mod tasks;
#[cfg(test)]
mod tests;
mod unwind;
