//! Writes a plan into distributed ThinLTO indexes.
