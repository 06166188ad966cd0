//! ThinLTO summaries, in objects and in distributed indexes.
