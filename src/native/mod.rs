//! Puts a plan into a program at link time, by copying functions in its machine code.
//!
//! ```text
//! objects ─ first link ─ target ─┬─ program ─ planner ─ plan ─ edits
//!                      profile ──┘                               └─ rewrite ─ second link
//! ```

pub mod allocator;
pub mod debug;
pub mod edits;
pub mod facts;
pub mod hazard;
pub mod link;
pub mod objects;
pub mod program;
pub mod rewrite;
pub mod target;
