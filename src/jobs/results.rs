//! The files that a job leaves.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::analysis::{self, Analysis, Extras, Kind, Options, Progress};
use crate::error::{Code, Error, InputError};
use crate::formats::output::{write_file, write_json};
use crate::formats::{InputFile, Limits};
use crate::profile::Profile;
use crate::store;
use crate::views::{Headline, View, Views};

pub const REPORT_FILE: &str = "report.json";
/// Heap jobs only.
pub const PLAN_FILE: &str = "plan.json";
/// Jobs with a target only: the plan as changes to its instructions.
pub const EDITS_FILE: &str = "edits.json";
/// What [`store::decode`] reads.
pub const RESULTS_FILE: &str = "results.bin";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub kind: Kind,
    /// The report's `score`.
    pub score: Option<serde_json::Value>,
    pub headline: Option<Headline>,
    /// The files that were written.
    pub files: Vec<String>,
}

/// Runs a whole job and writes its results into `folder`.
///
/// `profile_results` is the [`RESULTS_FILE`] of the job whose profile this one borrows.
pub fn produce(
    files: &[InputFile],
    profile_results: Option<&Path>,
    options: &Options,
    limits: Limits,
    folder: &Path,
    progress: &Progress,
) -> Result<Finished, Error> {
    let borrowed = profile_results.map(stored_profile).transpose()?;
    let upload = analysis::read(files, borrowed, options, limits, progress)?;
    let extras = Extras {
        other_planner: true,
        graphs: true,
    };
    let (analysis, findings) = analysis::analyze(upload, options, extras, progress)?;

    let _storing = progress.stage("store", 90).entered();
    let mut finished = Finished {
        kind: Kind::Contextual,
        score: None,
        headline: None,
        files: vec![REPORT_FILE.into(), RESULTS_FILE.into()],
    };
    write_file(&folder.join(RESULTS_FILE), |out| {
        Ok(store::encode(&analysis, out)?)
    })?;
    let views = Views::new(analysis);
    let mut report = Vec::new();
    views.write_report(&findings, &mut report)?;
    write_file(&folder.join(REPORT_FILE), |out| Ok(out.write_all(&report)?))?;
    if let Views::Heap(heap) = &views {
        write_file(&folder.join(PLAN_FILE), |out| views.write_plan(out))?;
        finished.kind = Kind::Heap;
        finished.score = Some(serde_json::json!(findings.score));
        let thresholds = heap.analysis.options.thresholds();
        let summary = serde_json::from_slice(&report).expect("a summary is a part of a report");
        finished.headline = Some(Headline::new(&summary, thresholds));
        finished.files.push(PLAN_FILE.into());
    }
    if options.target.is_some() {
        write_file(&folder.join(EDITS_FILE), |out| {
            write_json(&findings.edits, out)
        })?;
        finished.files.push(EDITS_FILE.into());
    }
    Ok(finished)
}

/// A view that is text, from a job's [`RESULTS_FILE`].
pub fn draw(results: &Path, view: &View) -> Result<String, Error> {
    let mut text = Vec::new();
    Views::new(store::decode(&std::fs::read(results)?)?).render(view, &mut text)?;
    Ok(String::from_utf8(text).map_err(std::io::Error::other)?)
}

fn stored_profile(results: &Path) -> Result<Profile, Error> {
    let profile = match store::decode(&std::fs::read(results)?)? {
        Analysis::Heap(analysis) => analysis.profile,
        Analysis::Contextual(_) => None,
    };
    profile.ok_or_else(|| {
        let cause = "the job that profile_job names has no heap profile";
        InputError::new(Code::NoProfile, cause, "name a job to which one was sent").into()
    })
}
