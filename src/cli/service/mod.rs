//! The commands that run or call a server.

pub mod baseline;
pub mod client;
mod daemon;
mod find;
pub mod jobs;
mod submit;
pub mod upload;

use std::process::ExitCode;

use super::{Fault, Outcome};
use crate::jobs::runner;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the HTTP API, and run jobs
    Serve(Box<daemon::ServeArguments>),
    /// Run the jobs of a shared database, without the API
    Worker(Box<daemon::WorkerArguments>),
    /// Send files to a server as a job
    Submit(Box<submit::Arguments>),
    /// Print the id of the job whose profile a link would take
    Find(Box<find::Arguments>),
    #[command(name = runner::COMMAND, hide = true)]
    RunJob,
}

pub fn run(command: Command) -> Outcome {
    match command {
        Command::Serve(arguments) => block_on(daemon::serve(*arguments)),
        Command::Worker(arguments) => block_on(daemon::work(*arguments)),
        Command::Submit(arguments) => block_on(submit::run(*arguments)),
        Command::Find(arguments) => block_on(find::run(*arguments)),
        Command::RunJob => Ok(runner::run().map(|()| ExitCode::SUCCESS)?),
    }
}

pub fn block_on<T>(command: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    // It fails only if an earlier call has installed the same.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds far sooner than aws-lc"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    // A view that is still being drawn must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
