//! Context disambiguation for LLVM heap profiles.
//!
//! The product is the `coldcall` binary and its HTTP API; `docs/architecture.md` has the code map.
#![cfg_attr(
    not(feature = "service"),
    allow(
        dead_code,
        unused_imports,
        reason = "only the service stores and lists"
    )
)]

#[macro_use]
mod arena;
mod demangle;
mod error;
mod hash;
mod parallel;
mod sorting;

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
mod measure;
mod store;
mod views;

#[cfg(feature = "service")]
mod api;
mod cli;
#[cfg(feature = "service")]
mod jobs;
#[cfg(feature = "service")]
mod ui;

#[cfg(fuzzing)]
pub mod fuzzing;

pub use cli::main;
