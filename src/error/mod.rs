//! What a user is told about bad or doubtful input.

mod code;
pub mod text;
mod warning;

use std::{fmt, io};

pub use code::Code;
use text::shown;
pub use warning::{Warning, WarningCode};

use serde::{Deserialize, Serialize};

/// Any error that ends a command, and is only printed.
pub type Fault = Box<dyn std::error::Error + Send + Sync>;

/// Why some work failed, and whose fault that is.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    /// The machine's fault, not the input's.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Input that cannot be used. Trying again with the same files will not help.
///
/// One that is read from the database has its code as a `String`, since a later release may have
/// written it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputError<C = Code> {
    pub code: C,
    pub file: Option<String>,
    /// Such as `byte 0x1c40` or `line 12`.
    pub position: Option<String>,
    pub cause: String,
    pub remedy: String,
}

impl InputError {
    /// Each part may quote any text of a user's, since it is kept only as [`shown`].
    pub fn new(code: Code, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            code,
            file: None,
            position: None,
            cause: shown(&cause.into()),
            remedy: shown(&remedy.into()),
        }
    }

    pub fn at(self, position: impl Into<String>) -> Self {
        Self {
            position: Some(shown(&position.into())),
            ..self
        }
    }

    pub fn at_byte(self, offset: u64) -> Self {
        self.at(format!("byte {offset:#x}"))
    }

    pub fn at_line(self, line: u64) -> Self {
        self.at(format!("line {line}"))
    }

    /// Names the file, unless a reader nearer to the fault already has.
    pub fn in_file(mut self, name: &str) -> Self {
        self.file.get_or_insert_with(|| shown(name));
        self
    }
}

impl<C> fmt::Display for InputError<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, &self.position) {
            (Some(file), Some(position)) => write!(f, "{file} at {position}: ")?,
            (Some(place), None) | (None, Some(place)) => write!(f, "{place}: ")?,
            (None, None) => {}
        }
        write!(f, "{}; {}", self.cause, self.remedy)
    }
}

impl std::error::Error for InputError {}
