//! The files that a job leaves.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::analysis::{self, Analysis, Extras, Kind, Options, Progress};
use crate::error::Error;
use crate::formats::output::write_file;
use crate::formats::{InputFile, Limits};
use crate::store;
use crate::views::Views;

pub const REPORT_FILE: &str = "report.json";
/// Heap jobs only.
pub const PLAN_FILE: &str = "plan.json";
/// What [`store::decode`] reads.
pub const RESULTS_FILE: &str = "results.bin";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub kind: Kind,
    /// The report's `score`.
    pub score: Option<serde_json::Value>,
    /// The files that were written.
    pub files: Vec<String>,
}

/// Runs a whole job and writes its results into `folder`.
pub fn produce(
    files: &[InputFile],
    options: &Options,
    limits: Limits,
    folder: &Path,
    progress: &Progress,
) -> Result<Finished, Error> {
    let upload = analysis::read(files, options, limits, progress)?;
    let extras = Extras {
        other_planner: true,
        graphs: true,
    };
    let (analysis, findings) = analysis::analyze(upload, options, extras, progress)?;

    let _storing = progress.stage("store", 90).entered();
    let mut finished = Finished {
        kind: Kind::Contextual,
        score: None,
        files: vec![REPORT_FILE.into(), RESULTS_FILE.into()],
    };
    let is_heap = matches!(analysis, Analysis::Heap(_));
    write_file(&folder.join(RESULTS_FILE), |out| {
        Ok(store::encode(&analysis, out)?)
    })?;
    let views = Views::new(analysis);
    write_file(&folder.join(REPORT_FILE), |out| {
        views.write_report(&findings, out)
    })?;
    if is_heap {
        write_file(&folder.join(PLAN_FILE), |out| views.write_plan(out))?;
        finished.kind = Kind::Heap;
        finished.score = Some(serde_json::json!(findings.score));
        finished.files.push(PLAN_FILE.into());
    }
    Ok(finished)
}
