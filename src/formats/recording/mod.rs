//! Recordings: what `coldcall record` writes. docs/recording-format.md describes the file.
//!
//! ```text
//! document   the file, and the checks on it
//! places     frames for the addresses in its stacks
//! contexts   any number of them as one profile
//! ```

mod contexts;
mod document;
mod places;

pub use contexts::profile;
pub use document::*;
pub use places::symbolize;
