//! Files and options in, results out: the one call that the command line and the workers share.

mod contextual;
mod options;
mod view;

use std::io::{self, Write};
use std::path::Path;

pub use options::{Options, Planner, Recursion};
use serde::{Deserialize, Serialize};
pub use view::*;

use crate::error::InputError;
use crate::formats::{InputFile, Limits};

pub const REPORT_FILE: &str = "report.json";
/// Heap jobs only.
pub const PLAN_FILE: &str = "plan.json";
/// What [`Results::decode`] reads.
pub const RESULTS_FILE: &str = "results.bin";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// For a view, the codes are `invalid_query`, `not_found` and `wrong_job_kind`.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The machine's fault, not the upload's.
    #[error(transparent)]
    Io(#[from] io::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Heap,
    Contextual,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub kind: Kind,
    /// The report's `score`.
    pub score: Option<serde_json::Value>,
    /// The files that were written.
    pub files: Vec<String>,
}

/// Told each stage's name as it starts, with the share of the job that is done.
pub type Progress<'a> = &'a (dyn Fn(&str, f32) + Sync);

/// Runs a whole job and writes its results into `folder`.
pub fn run(
    _files: &[InputFile],
    _options: &Options,
    _limits: Limits,
    _folder: &Path,
    _progress: Progress,
) -> Result<Finished, Error> {
    Err(io::Error::other("not built yet").into())
}

/// A finished job, from which every view is drawn.
pub struct Results {}

impl Results {
    pub fn decode(_bytes: &[u8]) -> Result<Self, Error> {
        Err(io::Error::other("not built yet").into())
    }

    /// Roughly the bytes of memory that this holds.
    pub fn weight(&self) -> usize {
        0
    }

    /// Refuses a bad view before it writes anything. Some views run to gigabytes.
    pub fn render(&self, _view: &View, _out: &mut dyn Write) -> Result<(), Error> {
        Err(io::Error::other("not built yet").into())
    }

    /// Writes, as JSON, what changed from this job to `other`.
    pub fn diff(&self, _other: &Self, _query: &DiffQuery, _out: &mut dyn Write) -> Result<(), Error> {
        Err(io::Error::other("not built yet").into())
    }
}
