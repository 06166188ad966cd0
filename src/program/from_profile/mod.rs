//! The program that a profile implies.
