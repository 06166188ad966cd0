//! The commands that run or call a server.

mod accept;
mod daemon;
mod find;
mod submit;

use std::process::ExitCode;

use super::Outcome;
use super::remote::block_on;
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
    /// Make a job the profile and baseline of its labels, whatever its gates said
    Accept(Box<accept::Arguments>),
    #[command(name = runner::COMMAND, hide = true)]
    RunJob,
}

pub fn run(command: Command) -> Outcome {
    match command {
        Command::Serve(arguments) => block_on(daemon::serve(*arguments)),
        Command::Worker(arguments) => block_on(daemon::work(*arguments)),
        Command::Submit(arguments) => block_on(submit::run(*arguments)),
        Command::Find(arguments) => block_on(find::run(*arguments)),
        Command::Accept(arguments) => block_on(accept::run(*arguments)),
        Command::RunJob => Ok(runner::run().map(|()| ExitCode::SUCCESS)?),
    }
}
