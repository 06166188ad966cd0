//! The command line.

mod analyze;
mod apply;
mod gate;
mod link;
mod measure;
mod record;
mod remote;
mod service;
mod terminal;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::error::Fault;
use crate::error::text::printable;

/// A command's exit code, or the error to print before exiting with 1.
type Outcome = Result<ExitCode, Fault>;

#[derive(Parser)]
#[allow(clippy::large_enum_variant, reason = "there is one for each process")]
#[command(name = "coldcall", version, about)]
enum Command {
    /// Run a program, and record which of its memory is idle
    Record(record::Arguments),
    /// Run one job here, without a server
    Analyze(analyze::Arguments),
    /// Write a plan into distributed ThinLTO indexes
    Apply(apply::Arguments),
    /// Run a link command, and clone functions in the machine code on the way
    Link(link::Arguments),
    /// Print the CMake module, with coldcall_profile and coldcall_optimize
    Cmake,
    /// Run one or two commands, and report the memory that they touch
    Measure(measure::Arguments),
    #[command(flatten)]
    Service(service::Command),
}

/// Runs `coldcall` with the process's arguments.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Record(arguments) => record::run(arguments),
        Command::Analyze(arguments) => analyze::run(arguments),
        Command::Apply(arguments) => apply::run(arguments),
        Command::Link(arguments) => link::run(arguments),
        Command::Cmake => print_cmake_module(),
        Command::Measure(arguments) => measure::run(arguments),
        Command::Service(command) => service::run(command),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("coldcall: {}", printable(&error.to_string()));
        ExitCode::FAILURE
    })
}

fn print_cmake_module() -> Outcome {
    io::stdout().write_all(include_bytes!("Coldcall.cmake"))?;
    Ok(ExitCode::SUCCESS)
}
