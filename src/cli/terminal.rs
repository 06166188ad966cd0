//! What the local commands take from a command line, and show on a terminal.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::error::Warning;
use crate::error::text::printable;
use crate::formats::InputFile;

/// Errors name a file as the user did.
pub fn input_files(paths: impl IntoIterator<Item = PathBuf>) -> Vec<InputFile> {
    let file = |path: PathBuf| InputFile {
        name: path.display().to_string(),
        path,
    };
    paths.into_iter().map(file).collect()
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds: f64 = text.parse().map_err(|_| "it is not a number")?;
    Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())
}

pub fn print_warnings(warnings: &[Warning]) -> io::Result<()> {
    for warning in warnings {
        // One that an older server wrote may quote control characters.
        let line = printable(&format!("warning: {}; {}", warning.message, warning.remedy));
        writeln!(io::stderr(), "{line}")?;
    }
    Ok(())
}

/// Says what a command is doing, if stderr is a terminal. It is erased when its last clone is dropped.
#[derive(Clone)]
pub struct StatusLine(ProgressBar);

impl StatusLine {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("coldcall: {msg}").expect("the template is sound");
        Self(
            ProgressBar::no_length()
                .with_style(style)
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn erase(&self) {
        self.0.finish_and_clear();
    }

    pub fn show(&self, doing: &str) {
        self.0.set_message(doing.to_owned());
    }
}
