//! The context tree of a contextual profile as a graph.
