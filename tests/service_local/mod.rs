//! Tests that the choice of stores does not bear on.

mod access;
mod operations;
mod requests;
mod submit;
mod targets;
mod upgrade;
