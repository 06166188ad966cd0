//! `coldcall link`: links once, plans for the result, and links again with the plan in it.
//!
//! `steps` lists what happens, in order. This file decides what becomes of a link that cannot take
//! those steps. The plan comes from a [`PlanSource`]: profiles in files, a server, or the test mode.

mod census;
mod everything;
mod local;
mod recordable;
mod source;
mod steps;

use std::path::PathBuf;

pub use everything::CloneEverything;
pub use local::LocalFiles;
pub use recordable::Recordable;
pub use source::{Account, Answer, PlanSource, Planned, Request};

use crate::analysis::{Options, Progress};
use crate::error::Fault;
use crate::gate::Gate;
use crate::native::allocator::Allocator;
use crate::native::linker::{Link, LinkError, LinkerFailure};
use steps::Outcome;

pub struct Settings<'a> {
    pub options: Options,
    pub allocator: Option<Allocator>,
    pub cold_hint: u8,
    pub on_error: OnError,
    /// Whether it is an error that the profile does not describe this output.
    pub expects_match: bool,
    /// Where to write these, as JSON.
    pub plan: Option<PathBuf>,
    pub report: Option<PathBuf>,
    /// Gives the gate, if one is set. It may have to ask a server for its baseline.
    pub gate: Option<&'a dyn Fn() -> Result<Gate, Fault>>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum OnError {
    /// Write no output, and exit with 1
    Fail,
    /// Warn, and deliver what the link command alone gives, unless a gate is set
    Plain,
}

/// How a link ended, unless coldcall failed.
pub enum Ending {
    /// The output has the plan in it.
    Delivered(Box<Planned>),
    /// The output is what the command alone gives. The reason completes "linked plainly, because ...".
    Plain(String),
    /// There is no output, and a sentence for each gate that failed.
    Withheld(Option<Box<Planned>>, Vec<String>),
    /// The user's own command fails.
    LinkerFailed(LinkerFailure),
}

pub fn run(
    link: &Link,
    source: &mut dyn PlanSource,
    settings: &Settings,
    progress: &Progress,
) -> Result<Ending, Fault> {
    if let Some(reason) = link.nothing_to_rewrite() {
        return link_plainly(link, reason.into());
    }
    match steps::link_with_plan(link, source, settings, progress) {
        Ok(Outcome::Delivered(planned)) => Ok(Ending::Delivered(planned)),
        Ok(Outcome::Withheld(planned, shortfalls)) => {
            Ok(Ending::Withheld(Some(planned), shortfalls))
        }
        Ok(Outcome::NothingToDo(reason)) => go_without_plan(link, settings, reason),
        Err(fault) => match fault.downcast::<LinkerFailure>() {
            Ok(failure) => Ok(Ending::LinkerFailed(*failure)),
            Err(fault) if settings.on_error == OnError::Fail => Err(fault),
            Err(fault) => go_without_plan(link, settings, format!("of this error: {fault}")),
        },
    }
}

/// A plain link hints nothing, and a gate that could not be checked has not passed.
fn go_without_plan(link: &Link, settings: &Settings, reason: String) -> Result<Ending, Fault> {
    if settings.gate.is_none() {
        return link_plainly(link, reason);
    }
    let shortfall = format!("no gate can be met, because {reason}");
    Ok(Ending::Withheld(None, vec![shortfall]))
}

fn link_plainly(link: &Link, reason: String) -> Result<Ending, Fault> {
    match link.plain() {
        Ok(()) => Ok(Ending::Plain(reason)),
        Err(LinkError::Linker(failure)) => Ok(Ending::LinkerFailed(failure)),
        Err(LinkError::Input(error)) => Err(error.into()),
    }
}
