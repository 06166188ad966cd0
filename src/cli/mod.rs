//! The command line.

mod analyze;
mod apply;
mod link;
mod measure;
#[cfg(feature = "service")]
mod service;
mod terminal;
mod test_mode;

use std::process::ExitCode;

use clap::Parser;

/// A command's exit code, or the error to print before exiting with 1.
type Outcome = Result<ExitCode, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Parser)]
#[allow(clippy::large_enum_variant, reason = "there is one for each process")]
#[command(name = "coldcall", version, about)]
enum Command {
    /// Run one job here, without a server
    Analyze(analyze::Arguments),
    /// Write a plan into distributed ThinLTO indexes
    Apply(apply::Arguments),
    /// Run a link command, and clone functions in the machine code on the way
    Link(link::Arguments),
    /// Run one or two commands, and report the memory that they touch
    Measure(measure::Arguments),
    #[cfg(feature = "service")]
    #[command(flatten)]
    Service(service::Command),
}

/// Runs `coldcall` with the process's arguments.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Analyze(arguments) => analyze::run(arguments),
        Command::Apply(arguments) => apply::run(arguments),
        Command::Link(arguments) => link::run(arguments),
        Command::Measure(arguments) => measure::run(arguments),
        #[cfg(feature = "service")]
        Command::Service(command) => service::run(command),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("coldcall: {error}");
        ExitCode::FAILURE
    })
}
