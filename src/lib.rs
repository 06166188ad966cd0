//! Context disambiguation for LLVM heap profiles.
//!
//! The product is the `coldcall` binary and its HTTP API; `docs/architecture.md` has the code map.

#[macro_use]
mod arena;
mod demangle;
mod error;
mod hash;
mod processes;

mod ctxprof;
mod plan;
mod profile;
mod program;

mod formats;
mod planner;
mod replay;

mod native;
mod thinlto;

mod analysis;
mod gate;
mod link;
mod measure;
mod record;
mod store;
mod views;

mod api;
mod cli;
mod jobs;
mod ui;

#[cfg(fuzzing)]
pub mod fuzzing;

pub use cli::main;
