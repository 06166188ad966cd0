//! The program in ThinLTO objects, with or without a profile.
