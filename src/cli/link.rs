//! `coldcall link`.

use std::ffi::OsString;
use std::process::ExitCode;

use super::test_mode::TestMode;
use crate::native::link::{Link, LinkError};

#[derive(clap::Args)]
#[command(mut_arg("clone_everything", |flag| flag.required(true)))]
pub struct Arguments {
    /// The compiler driver's link command
    #[arg(last = true, required = true, value_name = "LINK COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    test_mode: TestMode,
}

pub fn run(arguments: Arguments) -> super::Outcome {
    let link = Link::new(arguments.command);
    let outcome = match link.nothing_to_rewrite() {
        Some(reason) => link
            .plain()
            .map(|()| eprintln!("coldcall: linked plainly, because {reason}")),
        None => arguments.test_mode.run(&link),
    };
    match outcome {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(LinkError::Linker(failure)) => Ok(failure.pass_on().into()),
        Err(LinkError::Input(error)) => Err(error.into()),
    }
}
