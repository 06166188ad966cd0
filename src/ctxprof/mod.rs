//! Contextual profiles: the tree, inlining, promotion and flattening.
