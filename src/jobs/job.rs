//! A row of the queue. Its JSON columns outlive releases, so a new field needs a default.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::{Result, Verdict};
use crate::analysis::{Kind, Options};
use crate::error::InputError;
use crate::views::Headline;

pub type JobId = uuid::Uuid;
pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// What was asked, kept in the row so that a poll is one small read.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub options: Options,
    pub labels: Labels,
    /// The names and sizes of the first files.
    pub files: Vec<(String, u64)>,
    pub file_count: u64,
    pub file_bytes: u64,
    /// The job whose profile this one borrows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile_job: Option<JobId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lender: Option<Lender>,
    /// The job that this one is a trial of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rerun_of: Option<JobId>,
    /// Loose files of no known kind are passed over.
    #[serde(default)]
    pub skip_unknown: bool,
}

/// What a link keeps of the job whose profile it borrows, since that may be deleted.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lender {
    pub files: Vec<(String, u64)>,
    pub labels: Labels,
    pub created_at: SystemTime,
}

impl From<&Job> for Lender {
    fn from(job: &Job) -> Self {
        Self {
            files: job.request.files.clone(),
            labels: job.request.labels.clone(),
            created_at: job.created_at,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub kind: Kind,
    pub score: Option<serde_json::Value>,
    pub headline: Option<Headline>,
}

impl Outcome {
    pub(super) fn recorded_builds(&self) -> &[String] {
        let recording = self.headline.as_ref().and_then(|it| it.recording.as_ref());
        recording.map_or(&[], |recording| &recording.build_ids)
    }
}

pub struct Job {
    /// Grows with each job.
    pub sequence: i64,
    pub id: JobId,
    pub state: State,
    pub request: Request,
    pub attempt: i64,
    /// Attempts that ended through no fault of the job's.
    pub excused: i64,
    pub stage: Option<String>,
    pub progress: f64,
    pub outcome: Option<Outcome>,
    pub error: Option<InputError<String>>,
    pub verdict: Verdict,
    pub shortfalls: Vec<String>,
    pub shipped_build_id: Option<String>,
    pub created_at: SystemTime,
    pub started_at: Option<SystemTime>,
    pub finished_at: Option<SystemTime>,
    pub accepted_at: Option<SystemTime>,
    pub shipped_at: Option<SystemTime>,
}

impl Job {
    /// Named one by one, so that prepared statements survive a later release's new column.
    pub(super) const COLUMNS: &str = "sequence, id, state, request, fingerprint, attempt, excused, stage, progress, \
        outcome, error, verdict, shortfalls, shipped_build_id, created_at, started_at, finished_at, accepted_at, \
        shipped_at";

    pub(super) fn from_row(row: &AnyRow) -> Result<Self> {
        let time =
            |milliseconds: i64| SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds as u64);
        Ok(Self {
            sequence: row.try_get("sequence")?,
            id: word(row, "id")?,
            state: word(row, "state")?,
            request: serde_json::from_str(&row.try_get::<String, _>("request")?)?,
            attempt: row.try_get("attempt")?,
            excused: row.try_get("excused")?,
            stage: row.try_get("stage")?,
            progress: row.try_get("progress")?,
            outcome: json(row, "outcome")?,
            error: json(row, "error")?,
            verdict: word(row, "verdict")?,
            shortfalls: json(row, "shortfalls")?.unwrap_or_default(),
            shipped_build_id: row.try_get("shipped_build_id")?,
            created_at: time(row.try_get("created_at")?),
            started_at: row.try_get::<Option<i64>, _>("started_at")?.map(time),
            finished_at: row.try_get::<Option<i64>, _>("finished_at")?.map(time),
            accepted_at: row.try_get::<Option<i64>, _>("accepted_at")?.map(time),
            shipped_at: row.try_get::<Option<i64>, _>("shipped_at")?.map(time),
        })
    }
}

fn word<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T> {
    Ok(serde_json::from_value(
        row.try_get::<String, _>(column)?.into(),
    )?)
}

fn json<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<Option<T>> {
    Ok(row
        .try_get::<Option<String>, _>(column)?
        .as_deref()
        .map(serde_json::from_str)
        .transpose()?)
}
