//! Results in the forms that viewers read.

pub mod context_tree;
pub mod folded;
pub mod pprof;
pub mod text;
