//! Results in the forms that viewers read.

pub mod context_tree;
pub mod folded;
pub mod graph;
pub mod names;
pub mod picture;
pub mod plan_json;
pub mod pprof;
pub mod text;
