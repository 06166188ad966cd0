mod allocators;
mod build;
mod commands;
mod failures;
mod generated;
mod profiled;
mod programs;
