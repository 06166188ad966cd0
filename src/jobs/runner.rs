//! The process of one job or view. It hears from its worker on stdin and answers on stdout, in lines of JSON.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::results::{self, Finished};
use crate::analysis::{Options, Progress, upload};
use crate::error::{Error, InputError};
use crate::formats::{InputFile, Limits};
use crate::views::View;

/// The hidden subcommand that calls [`run`].
pub const COMMAND: &str = "run-job";
/// Lets the API answer promptly while jobs use every core.
pub const NICENESS: i32 = 5;

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Job(JobOrder),
    View { results: PathBuf, view: View },
}

#[derive(Serialize, Deserialize)]
pub(super) struct JobOrder {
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
    Drawn(String),
    Refused(InputError),
    /// The machine's fault.
    Broke {
        cause: String,
        is_disk_full: bool,
    },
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

    let outcome = match parse(&next_line()?)? {
        Order::Job(order) => run_job(order, next_line).map(Message::Finished),
        Order::View { results, view } => results::draw(&results, &view).map(Message::Drawn),
    };
    send(&outcome.unwrap_or_else(|error| match error {
        Error::Input(error) => Message::Refused(error),
        Error::Io(error) => Message::Broke {
            cause: error.to_string(),
            is_disk_full: super::Error::Io(error).is_disk_full(),
        },
    }))?;
    // Stays until the worker has read off its peak memory, and ends it.
    next_line().map(drop)
}

fn run_job(
    mut order: JobOrder,
    next_line: impl Fn() -> io::Result<String>,
) -> Result<Finished, Error> {
    if order.offer_binaries {
        // A file that cannot be read here is reported by the job proper.
        let wanted = upload::wanted_build_ids(&order.files, order.limits);
        send(&Message::Wants(wanted.unwrap_or_default()))?;
        order.files.extend(parse::<Vec<InputFile>>(&next_line()?)?);
    }
    let progress = Progress::new(|stage, done| drop(send(&Message::Stage(stage.into(), done))));
    results::produce(
        &order.files,
        order.profile_results.as_deref(),
        &order.options,
        order.limits,
        &order.folder,
        &progress,
    )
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
