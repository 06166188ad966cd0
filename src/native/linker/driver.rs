//! Runs the compiler driver.

use std::ffi::OsStr;
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output};

use super::cleanup;
use crate::error::{Code, Fault, InputError};

const ERASE_STATUS_LINE: &[u8] = b"\r\x1b[2K";
/// What shells add to the number of the signal that ended a program.
const SIGNAL_STATUS: i32 = 128;

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error(transparent)]
    Linker(LinkerFailure),
    #[error(transparent)]
    Input(#[from] InputError),
}

impl LinkError {
    pub fn into_fault(self) -> Fault {
        match self {
            Self::Linker(failure) => failure.into(),
            Self::Input(error) => error.into(),
        }
    }
}

/// The user's own link failed. Its messages have not been printed yet.
#[derive(Debug, thiserror::Error)]
#[error("the link failed")]
pub struct LinkerFailure(pub(super) Output);

impl LinkerFailure {
    /// Prints what the linker printed, and returns the status to exit with.
    pub fn pass_on(&self) -> u8 {
        pass_on(&self.0.stdout, &self.0.stderr);
        let status = self.0.status;
        let killed = || SIGNAL_STATUS + status.signal().unwrap_or(0);
        status.code().unwrap_or_else(killed) as u8
    }
}

/// What a tool printed on stderr, for an error, whose cause is one line.
pub fn messages_in_one_line(printed: &Output) -> String {
    let messages = String::from_utf8_lossy(&printed.stderr);
    Vec::from_iter(messages.split_whitespace()).join(" ")
}

/// A closed pipe is no reason to fail a link.
pub fn pass_on(stdout: &[u8], stderr: &[u8]) {
    if io::stderr().is_terminal() {
        let _ = io::stderr().write_all(ERASE_STATUS_LINE);
    }
    let _ = io::stdout().write_all(stdout);
    let _ = io::stderr().write_all(stderr);
}

/// `words` is not empty.
pub fn run_words(
    words: &[impl AsRef<OsStr>],
    temporary_folder: Option<&Path>,
) -> Result<Output, InputError> {
    let program = words[0].as_ref();
    let mut command = Command::new(program);
    command.args(&words[1..]);
    command.envs(temporary_folder.map(|folder| ("TMPDIR", folder)));
    cleanup::run(&mut command).map_err(|error| {
        let cause = format!("cannot run it: {error}");
        InputError::new(Code::UnsupportedLink, cause, "check the command after --")
            .in_file(&program.to_string_lossy())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tools_lines_are_joined_and_not_escaped() {
        let printed = Output {
            status: ExitStatusExt::from_raw(1),
            stdout: Vec::new(),
            stderr: b"ld: undefined symbol: f\r\n>>> referenced by\tmain.o\n".into(),
        };
        assert_eq!(
            messages_in_one_line(&printed),
            "ld: undefined symbol: f >>> referenced by main.o"
        );
    }
}
