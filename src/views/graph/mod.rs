//! The graph of allocations and calls at one stage of planning: what to draw, and what to call it.

mod describe;
mod merges;
mod render;
mod select;
