//! Runs a user's link command, and variants of it.
//!
//! ```text
//! Link ┬ first ─► FirstLink ─ rewrite ─► Rewritten ─ link ─► SecondLink ─ read_back, compare_with, deliver
//!      ├ plain_aside ─► PlainLink ───────────────────────────────────────────────────────┘
//!      └ plain: the command as it is
//! ```
//!
//! The build's own files never change, and an old output stays until a new one is whole. The linker's
//! messages are those of the plain link, and they are printed once.

mod cleanup;
pub mod command;
mod compile;
mod definitions;
mod driver;
mod equivalence;
mod files;
mod first;
mod inputs;
mod libraries;
mod lto;
pub mod map;
mod options;
mod origins;
mod overloads;
mod plain;
mod read_back;
pub mod response;
mod rewritten;
mod run;
mod scripts;
mod second;
mod side_files;
#[cfg(test)]
mod tests;
mod trace;

use std::ffi::OsString;
use std::fs;

pub use definitions::{Definition, Definitions, Input, Symbols};
pub use driver::{LinkError, LinkerFailure};
pub use files::Scratch;
pub use first::{Additions, FirstLink};
pub use rewritten::Runtime;

use crate::error::{Code, InputError};
use command::LinkCommand;
use options::Role;
use plain::PlainLink;

pub struct Link {
    words: Vec<OsString>,
    /// A command that cannot be understood can still be run as it is.
    command: Result<LinkCommand, InputError>,
}

impl Link {
    /// `words` is not empty.
    pub fn new(words: Vec<OsString>) -> Self {
        let texts = words.iter().map(|word| word.to_string_lossy().into_owned());
        let read = |path: &str| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned());
        let command = LinkCommand::parse(&texts.collect::<Vec<_>>(), read);
        Self { words, command }
    }

    pub fn output_name(&self) -> String {
        match &self.command {
            Ok(command) => command.output().display().to_string(),
            Err(_) => "the output".into(),
        }
    }

    /// Why the command should just be run, if it makes nothing that could be rewritten.
    ///
    /// Completes "Linked plainly, because ...".
    pub fn nothing_to_rewrite(&self) -> Option<&'static str> {
        let command = self.command.as_ref().ok()?;
        if command.has(Role::NoLink) {
            Some("the command links no program")
        } else if command.has(Role::Relocatable) {
            Some("the output is an object for a later link")
        } else if !files::is_replaceable(command.output()) {
            Some("the output is not a file in a folder")
        } else {
            None
        }
    }

    pub fn first<'a>(
        &'a self,
        additions: Additions,
        scratch: &'a Scratch,
    ) -> Result<FirstLink<'a>, LinkError> {
        let command = self.command.as_ref().map_err(Clone::clone)?;
        command.check_supported()?;
        match FirstLink::run(command, additions, scratch) {
            // Only the user's own link shows whose failure it is.
            Err(error) if error.code == Code::RewriteFailed => {
                self.plain_aside()?;
                Err(error.into())
            }
            outcome => Ok(outcome?),
        }
    }

    /// Makes what the command alone gives, without touching the output.
    pub fn plain_aside(&self) -> Result<PlainLink<'_>, LinkError> {
        PlainLink::run(&self.words, self.command.as_ref().map_err(Clone::clone)?)
    }

    /// Runs the command exactly as the user gave it.
    pub fn plain(&self) -> Result<(), LinkError> {
        let run = || {
            let printed = driver::run_words(&self.words, None)?;
            if !printed.status.success() {
                return Err(LinkError::Linker(LinkerFailure(printed)));
            }
            driver::pass_on(&printed.stdout, &printed.stderr);
            Ok(())
        };
        match &self.command {
            Ok(command)
                if !command.has(Role::NoLink) && files::is_replaceable(command.output()) =>
            {
                files::replace(command.output(), run)
            }
            _ => run(),
        }
    }
}
