//! Files and options in, results out: the one call that the command line and the workers share.

mod columns;
mod contextual;
mod heap;
mod job;
mod options;
mod results;
mod stopwatch;
mod view;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

pub use heap::{Extras, write_profile};
pub use job::Job;
pub use options::{Options, Planner, Recursion};
pub use results::Results;
use serde::{Deserialize, Serialize};
pub use stopwatch::Stopwatch;
pub use view::*;

use crate::error::{Code, Error, InputError};
use crate::formats::{self, InputFile, Limits, Upload};

pub const REPORT_FILE: &str = "report.json";
/// Heap jobs only.
pub const PLAN_FILE: &str = "plan.json";
/// What [`Results::decode`] reads.
pub const RESULTS_FILE: &str = "results.bin";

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
    files: &[InputFile],
    options: &Options,
    limits: Limits,
    folder: &Path,
    progress: Progress,
) -> Result<Finished, Error> {
    let stopwatch = Stopwatch::new(progress);
    let upload = read(files, options, limits, &stopwatch)?;
    let job = Job::run(
        upload,
        options,
        Extras {
            other_planner: true,
            graphs: true,
        },
        &stopwatch,
    )?;
    progress("store", 0.9);
    let mut finished = Finished {
        kind: Kind::Contextual,
        score: None,
        files: vec![REPORT_FILE.into(), RESULTS_FILE.into()],
    };
    write_file(&folder.join(REPORT_FILE), |out| job.write_report(out))?;
    if let Job::Heap(_, findings, _) = &job {
        write_file(&folder.join(PLAN_FILE), |out| job.write_plan(out))?;
        finished.files.push(PLAN_FILE.into());
        (finished.kind, finished.score) = (Kind::Heap, Some(serde_json::json!(findings.score)));
    }
    write_file(&folder.join(RESULTS_FILE), |out| {
        Ok(job.into_results().encode(out)?)
    })?;
    Ok(finished)
}

pub fn read(
    files: &[InputFile],
    options: &Options,
    limits: Limits,
    stopwatch: &Stopwatch,
) -> Result<Upload, Error> {
    options.validate()?;
    stopwatch.time("read", 0, || formats::read(files, limits))
}

/// A file that is there already stays whole if the content is refused.
pub fn write_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(1 << 16, CreatedOnWrite { path, file: None });
    write(&mut out)
        .and_then(|()| Ok(out.flush()?))
        .map_err(|error| match error {
            Error::Io(error) => io::Error::new(
                error.kind(),
                format!("cannot write {}: {error}", path.display()),
            )
            .into(),
            refusal => refusal,
        })
}

struct CreatedOnWrite<'a> {
    path: &'a Path,
    file: Option<File>,
}

impl Write for CreatedOnWrite<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(file) = &mut self.file {
            return file.write(bytes);
        }
        self.file.insert(File::create(self.path)?).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write(&[]).map(drop)
    }
}

fn write_json(value: &impl Serialize, out: &mut dyn Write) -> Result<(), Error> {
    serde_json::to_writer(&mut *out, value).map_err(io::Error::from)?;
    Ok(writeln!(out)?)
}

fn invalid_query(cause: impl Into<String>, remedy: impl Into<String>) -> InputError {
    InputError::new(Code::InvalidQuery, cause, remedy)
}
