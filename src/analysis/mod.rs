//! Files and options in, an [`Analysis`] out: the one call that the commands and the workers share.
//!
//! An analysis is plain data. `store` keeps it, and `views` shows it.

mod advice;
pub mod classify;
mod cold_originals;
pub mod contextual;
mod duplicates;
pub mod graphs;
mod growth;
mod heap;
mod kind;
mod options;
mod overrides;
mod planning;
mod progress;
mod reasons;
pub mod scoring;
pub mod target;
#[cfg(test)]
pub mod tests;
mod threshold;
pub mod upload;

pub use contextual::ContextualAnalysis;
pub use heap::{Findings, HeapAnalysis};
pub use options::Options;
pub use overrides::Override;
pub use planning::Extras;
pub use progress::{Progress, StageTime};
pub use reasons::LeftAlone;
use serde::{Deserialize, Serialize};
pub use threshold::Threshold;
use upload::Upload;

use crate::error::{Code, Error, InputError};
use crate::formats::{InputFile, Limits};
use crate::profile::Profile;

/// All that is kept of a job.
pub enum Analysis {
    Heap(Box<HeapAnalysis>),
    Contextual(Box<ContextualAnalysis>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Heap,
    Contextual,
}

/// The first stage of a job. Bad options are refused before any file is opened.
///
/// A job with a target may have `borrowed` the profile of an earlier one.
pub fn read(
    files: &[InputFile],
    borrowed: Option<Profile>,
    options: &Options,
    limits: Limits,
    progress: &Progress,
) -> Result<Upload, Error> {
    options.validate()?;
    let _stage = progress.stage("read", 0).entered();
    match &options.target {
        Some(name) => upload::read_with_target(files, name, borrowed, limits),
        None => upload::read(files, limits),
    }
}

/// The other stages.
pub fn analyze(
    mut upload: Upload,
    options: &Options,
    extras: Extras,
    progress: &Progress,
) -> Result<(Analysis, Findings), InputError> {
    if let Some(file) = upload.target.take() {
        let (heap, findings) = target::analyze_file(&file, upload, options, extras, progress)?;
        return Ok((Analysis::Heap(Box::new(heap)), findings));
    }
    if upload.contextual.is_empty() {
        let (heap, findings) = heap::analyze(upload, options, extras, progress)?;
        return Ok((Analysis::Heap(Box::new(heap)), findings));
    }
    if upload.profile.is_some() || upload.program.is_some() || !upload.objects.is_empty() {
        let cause = "a contextual profile or decisions came with the files of a heap profile";
        return Err(InputError::new(
            Code::MixedInputs,
            cause,
            "send them as two jobs",
        ));
    }
    let contextual = contextual::analyze(upload.contextual, progress)?;
    let findings = Findings {
        warnings: contextual.report.warnings.clone(),
        stage_times: progress.times(),
        ..Findings::default()
    };
    Ok((Analysis::Contextual(Box::new(contextual)), findings))
}
