//! The commands that run or call a server.

mod client;
mod daemon;
mod submit;

use std::process::ExitCode;

use super::Outcome;
use crate::jobs::runner;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the HTTP API, and run jobs
    Serve(Box<daemon::ServeArguments>),
    /// Run the jobs of a shared database, without the API
    Worker(Box<daemon::WorkerArguments>),
    /// Send files to a server as a job
    Submit(Box<submit::Arguments>),
    #[command(name = runner::COMMAND, hide = true)]
    RunJob,
}

pub fn run(command: Command) -> Outcome {
    match command {
        Command::Serve(arguments) => block_on(daemon::serve(*arguments)),
        Command::Worker(arguments) => block_on(daemon::work(*arguments)),
        Command::Submit(arguments) => block_on(submit::run(*arguments)),
        Command::RunJob => Ok(runner::run().map(|()| ExitCode::SUCCESS)?),
    }
}

fn block_on(command: impl Future<Output = Outcome>) -> Outcome {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds far sooner than aws-lc"
    )]
    rustls::crypto::ring::default_provider()
        .install_default()
        .expect("nothing has chosen a provider before");
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    // A view that is still being drawn must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
