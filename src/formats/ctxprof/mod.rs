//! Contextual profiles and inlining decisions as files.
