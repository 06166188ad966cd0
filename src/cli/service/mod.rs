//! The commands that run or call a server.

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command) -> super::Outcome {
    match command {}
}
