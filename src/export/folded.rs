//! Folded stacks, for flame graphs.
