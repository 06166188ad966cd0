mod allocators;
mod build;
mod commands;
mod failures;
mod generated;
#[cfg(feature = "service")]
mod nightly;
mod profiled;
mod programs;
#[cfg(feature = "service")]
mod served;
