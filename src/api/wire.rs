//! The JSON that the API speaks. A key that is here stays here.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::analysis::{Kind, Options};
use crate::error::InputError;
use crate::jobs::{self, State, Verdict};
use crate::views::Headline;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Job {
    #[schema(format = "uuid")]
    pub id: String,
    pub state: State,
    /// What a running job is doing, or was doing shortly before it failed or was cancelled.
    #[schema(required)]
    pub stage: Option<String>,
    /// From 0 to 1.
    pub progress: f64,
    /// `heap` or `contextual`, once the job has succeeded.
    #[schema(required, value_type = Option<String>)]
    pub kind: Option<Kind>,
    pub labels: BTreeMap<String, String>,
    /// Every option, under its query parameter's name.
    #[schema(value_type = Object)]
    pub options: Options,
    /// The job whose profile this one borrows. It may have been deleted since.
    #[schema(required, format = "uuid")]
    pub profile_job: Option<String>,
    /// What a link keeps of that job.
    #[schema(required)]
    pub lender: Option<Lender>,
    /// The job that this one is a rerun of. It may have been deleted since.
    #[schema(required, format = "uuid")]
    pub rerun_of: Option<String>,
    /// A job that has succeeded counts for its labels if this is `passed` or `accepted`.
    pub verdict: Verdict,
    /// A sentence for each gate that it failed.
    pub shortfalls: Vec<String>,
    /// The build id of the output that a link shipped, if that has one.
    #[schema(required)]
    pub shipped_build_id: Option<String>,
    /// The first 100 files.
    pub files: Vec<File>,
    pub file_count: u64,
    /// The size of all files, as uploaded.
    pub file_bytes: u64,
    /// The report's `score`, once a heap job has succeeded.
    #[schema(required, value_type = Option<BTreeMap<String, u64>>)]
    pub score: Option<serde_json::Value>,
    /// The report's main figures, once a heap job has succeeded. Jobs of releases up to 8845383 have none.
    #[schema(required)]
    pub headline: Option<Headline>,
    /// Why the job failed.
    #[schema(required)]
    pub error: Option<Fault>,
    /// How often a worker has taken the job.
    pub attempts: u64,
    #[schema(format = DateTime)]
    pub created_at: String,
    /// The start of the latest attempt.
    #[schema(required, format = DateTime)]
    pub started_at: Option<String>,
    #[schema(required, format = DateTime)]
    pub finished_at: Option<String>,
    #[schema(required, format = DateTime)]
    pub accepted_at: Option<String>,
    /// When its link delivered the output.
    #[schema(required, format = DateTime)]
    pub shipped_at: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Lender {
    pub files: Vec<File>,
    pub labels: BTreeMap<String, String>,
    #[schema(format = DateTime)]
    pub created_at: String,
}

/// The jobs that a label resolves to.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Current {
    /// The one whose profile a link takes.
    #[schema(required)]
    pub profile: Option<Job>,
    /// The one that a gate compares with. It may be a link's.
    #[schema(required)]
    pub baseline: Option<Job>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct File {
    pub name: String,
    pub size: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JobPage {
    pub jobs: Vec<Job>,
    /// Pass it as `cursor` for the next page. Null on the last.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Access {
    /// Whether it may submit, rerun, accept, cancel and delete.
    pub may_write: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Binary {
    pub build_id: String,
    pub size: u64,
    /// The file's BLAKE3 hash, in hex.
    pub hash: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Fault {
    /// Stable, for programs to match on.
    pub code: String,
    /// The other fields as one sentence.
    pub detail: String,
    #[schema(required)]
    pub file: Option<String>,
    /// Such as `byte 0x1c40` or `line 12`.
    #[schema(required)]
    pub position: Option<String>,
    pub cause: String,
    pub remedy: String,
}

/// An error, by RFC 9457.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub title: String,
    pub status: u16,
    #[serde(flatten)]
    pub fault: Fault,
}

impl<C: ToString> From<InputError<C>> for Fault {
    fn from(error: InputError<C>) -> Self {
        let detail = error.to_string();
        let InputError {
            code,
            file,
            position,
            cause,
            remedy,
        } = error;
        Self {
            code: code.to_string(),
            detail,
            file,
            position,
            cause,
            remedy,
        }
    }
}

impl From<jobs::Job> for Job {
    fn from(job: jobs::Job) -> Self {
        let time = |time: SystemTime| humantime::format_rfc3339_millis(time).to_string();
        Self {
            id: job.id.to_string(),
            state: job.state,
            stage: job.stage,
            progress: job.progress,
            kind: job.outcome.as_ref().map(|outcome| outcome.kind),
            labels: job.request.labels,
            options: job.request.options,
            profile_job: job.request.profile_job.map(|id| id.to_string()),
            lender: job.request.lender.map(|lender| Lender {
                files: files(lender.files),
                labels: lender.labels,
                created_at: time(lender.created_at),
            }),
            rerun_of: job.request.rerun_of.map(|id| id.to_string()),
            verdict: job.verdict,
            shortfalls: job.shortfalls,
            shipped_build_id: job.shipped_build_id,
            files: files(job.request.files),
            file_count: job.request.file_count,
            file_bytes: job.request.file_bytes,
            headline: job.outcome.as_ref().and_then(|it| it.headline.clone()),
            score: job.outcome.and_then(|outcome| outcome.score),
            error: job.error.map(Fault::from),
            attempts: job.attempt as u64,
            created_at: time(job.created_at),
            started_at: job.started_at.map(time),
            finished_at: job.finished_at.map(time),
            accepted_at: job.accepted_at.map(time),
            shipped_at: job.shipped_at.map(time),
        }
    }
}

fn files(listed: Vec<(String, u64)>) -> Vec<File> {
    Vec::from_iter(listed.into_iter().map(|(name, size)| File { name, size }))
}
