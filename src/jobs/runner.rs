//! A job's own process. It hears from its worker on stdin and answers on stdout, in lines of JSON.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::results::{self, Finished};
use crate::analysis::{Options, Progress, upload};
use crate::error::{Error, InputError};
use crate::formats::{InputFile, Limits};

/// The hidden subcommand that calls [`run`].
pub const COMMAND: &str = "run-job";
/// Lets the API answer promptly while jobs use every core.
const NICENESS: i32 = 5;

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub files: Vec<InputFile>,
    /// The results of the job whose profile this one borrows.
    pub profile_results: Option<PathBuf>,
    pub options: Options,
    pub limits: Limits,
    pub folder: PathBuf,
    /// Whether there are stored executables to ask for.
    pub offer_binaries: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// Build ids. The worker answers with the files that it has for them.
    Wants(Vec<String>),
    Stage(String, f32),
    Finished(Finished),
    Refused(InputError),
    /// The machine's fault, with the system's error number if there is one.
    Broke(String, Option<i32>),
}

pub fn run() -> io::Result<()> {
    // Neither is needed for a right result. The second has the kernel end a job before it ends the server.
    let _ = rustix::process::nice(NICENESS);
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");

    let (sender, lines) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            drop(sender.send(line));
        }
        // The pipe closes when the worker dies, however it dies.
        std::process::exit(1);
    });
    let next_line = || lines.recv().map_err(io::Error::other);

    let mut order: Order = parse(&next_line()?)?;
    if order.offer_binaries {
        // A file that cannot be read here is reported by the job proper.
        send(&Message::Wants(
            upload::wanted_build_ids(&order.files, order.limits).unwrap_or_default(),
        ))?;
        order.files.extend(parse::<Vec<InputFile>>(&next_line()?)?);
    }
    let progress = Progress::new(|stage, done| drop(send(&Message::Stage(stage.into(), done))));
    send(&match results::produce(
        &order.files,
        order.profile_results.as_deref(),
        &order.options,
        order.limits,
        &order.folder,
        &progress,
    ) {
        Ok(finished) => Message::Finished(finished),
        Err(Error::Input(error)) => Message::Refused(error),
        Err(Error::Io(error)) => Message::Broke(error.to_string(), error.raw_os_error()),
    })?;
    // Stays until the worker has read off its peak memory, and ends it.
    next_line().map(drop)
}

pub(super) fn parse<T: DeserializeOwned>(line: &str) -> io::Result<T> {
    Ok(serde_json::from_str(line)?)
}

pub(super) fn line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

fn send(message: &Message) -> io::Result<()> {
    io::stdout().write_all(&line(message)?)
}
