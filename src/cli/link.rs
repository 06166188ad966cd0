//! `coldcall link`.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::native::link::everything::clone_everything;
use crate::native::link::{Additions, Link, LinkError, Scratch};

#[derive(clap::Args)]
pub struct Arguments {
    /// Test coldcall on a program: clone every function that seems safe, and call only the clones
    #[arg(long, required = true)]
    clone_everything: bool,
    /// With --clone-everything, also guard each function for this many indirect calls near it
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        requires = "clone_everything"
    )]
    guard_everything: usize,
    /// The compiler driver's link command
    #[arg(last = true, required = true, value_name = "LINK COMMAND")]
    command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> super::Outcome {
    let link = Link::new(arguments.command);
    let outcome = match link.nothing_to_rewrite() {
        Some(reason) => link
            .plain()
            .map(|()| eprintln!("coldcall: linked plainly, because {reason}")),
        None => link_with_everything_cloned(&link, arguments.guard_everything),
    };
    match outcome {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(LinkError::Linker(failure)) => Ok(failure.pass_on().into()),
        Err(LinkError::Input(error)) => Err(error.into()),
    }
}

fn link_with_everything_cloned(link: &Link, guards_each: usize) -> Result<(), LinkError> {
    let scratch = Scratch::new()?;
    let additions = Additions {
        arguments: Vec::new(),
        allocation_functions: Vec::new(),
    };
    let first = link.first(additions, &scratch)?;
    let target = first.read_target()?;
    let hazards = |address| first.hazards(&target, address);
    let everything = clone_everything(&target, hazards, guards_each);
    first.finish(&target, &everything.edits, 0)?;

    eprintln!(
        "coldcall: cloned {} of {} functions, with {} guards",
        everything.cloned,
        target.functions().len(),
        everything.edits.guards.len()
    );
    for (hazard, count) in everything.left_alone {
        eprintln!(
            "{count:8} left alone: {}; {}",
            hazard.reason(),
            hazard.remedy()
        );
    }
    Ok(())
}
