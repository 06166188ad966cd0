//! Puts a plan into a build through ThinLTO.
//!
//! ```text
//! objects ─ bitcode ─ summaries ─ program ─ (planner) ─ plan ─ apply ─ indexes for clang
//! ```

pub mod apply;
pub mod bitcode;
mod linking;
mod objects;
pub mod program;

pub use objects::Objects;
