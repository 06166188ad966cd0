//! One run of the linker on a command of ours, which writes a map.

use std::path::{Path, PathBuf};
use std::process::Output;

use super::command::{Argument, LinkCommand, other_linker, unsupported};
use super::files::{self, Scratch};
use super::{driver, response};
use crate::error::{Code, InputError};
use crate::native::objects::bytes::Bytes;

/// A longer command goes in a response file. Linux takes at least 128 kB, the environment included.
const LONGEST_COMMAND: usize = 32 << 10;

pub struct Run {
    pub output: PathBuf,
    map: PathBuf,
    pub printed: Output,
}

impl Run {
    /// `command` names no output and no map. `name` sets the run's files apart from those of other runs.
    pub fn new(
        name: &str,
        command: &LinkCommand,
        output: PathBuf,
        temporary_folder: Option<&Path>,
        scratch: &Scratch,
    ) -> Result<Self, InputError> {
        let map = format!("{name}.map");
        let mut arguments: Vec<String> = command.words().cloned().collect();
        arguments.extend(scratch.map_option(&map).words);
        // The plain link is the judge of warnings. Ours may have more, such as for a symbol that has moved.
        arguments.extend(Argument::for_linker("--no-fatal-warnings").words);
        arguments.extend(["-o".into(), output.to_string_lossy().into_owned()]);

        if arguments.iter().map(|word| word.len() + 1).sum::<usize>() > LONGEST_COMMAND {
            let file = scratch.path().join(format!("{name}.arguments"));
            files::write(&file, response::join(&arguments).as_bytes())?;
            arguments = vec![format!("@{}", file.display())];
        }
        let words = [command.driver.clone(), arguments].concat();
        Ok(Self {
            output,
            map: scratch.path().join(map),
            printed: driver::run_words(&words, temporary_folder)?,
        })
    }

    /// For a link that the user did not write, whose failure is ours.
    pub fn require_success(self, what: &str) -> Result<Self, InputError> {
        if self.printed.status.success() {
            return Ok(self);
        }
        let messages = driver::messages_in_one_line(&self.printed);
        Err(InputError::new(
            Code::RewriteFailed,
            format!("{what} failed ({}): {messages}", self.printed.status),
            "unless a disk is full, report this as a bug in coldcall; --on-error plain works around it",
        ))
    }

    /// The output and the map.
    pub fn read(&self) -> Result<(Bytes, Bytes), InputError> {
        let Ok(output) = Bytes::map(&self.output) else {
            let remedy = "give the command that links the program";
            return Err(unsupported("it wrote no output", remedy));
        };
        Ok((output, Bytes::map(&self.map).map_err(|_| other_linker())?))
    }
}
