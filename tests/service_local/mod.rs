//! Tests that the choice of stores does not bear on.

mod access;
mod operations;
mod peers;
mod recordings;
mod requests;
mod reruns;
mod submit;
mod targets;
mod upgrade;
