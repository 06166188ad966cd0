//! The jobs that a label resolves to.
//!
//! Of the heap jobs that have passed or were accepted, the newest is the label's baseline. The newest that is
//! no link is its profile, since a link's profile is older than the link. A job is as new as its submission,
//! or as its acceptance.

use super::{Job, Result, Service};

/// A row for each label of each job that counts. The ranks start at 1 for the newest.
fn ranked(condition: &str) -> String {
    const NEWEST_FIRST: &str = "ORDER BY since DESC, sequence DESC";
    format!(
        r#"SELECT label, job, is_link,
            row_number() OVER (PARTITION BY label {NEWEST_FIRST}) AS rank_of_all,
            row_number() OVER (PARTITION BY label, is_link {NEWEST_FIRST}) AS rank_of_its_sort
        FROM (
            SELECT label, job, sequence, coalesce(accepted_at, created_at) AS since, {IS_LINK} AS is_link
            FROM job_labels JOIN jobs ON jobs.id = job_labels.job
            WHERE verdict IN ('passed', 'accepted') AND outcome LIKE '%"kind":"heap"%' AND {condition}
        ) AS counted"#
    )
}

/// Of a row of `jobs`.
pub(super) const IS_LINK: &str =
    "EXISTS (SELECT 1 FROM job_files WHERE job_files.job = jobs.id AND role = 'profile')";
const IS_BASELINE: &str = "rank_of_all = 1";
const IS_PROFILE: &str = "rank_of_its_sort = 1 AND NOT is_link";

/// Selects `label` and `job` for every label's baseline and profile.
pub(super) fn every_current_job() -> String {
    let ranked = ranked("TRUE");
    format!("SELECT label, job FROM ({ranked}) AS ranked WHERE {IS_BASELINE} OR {IS_PROFILE}")
}

pub struct Current {
    pub profile: Option<Job>,
    pub baseline: Option<Job>,
}

impl Service {
    /// `label` is `key=value`. With `before`, only jobs that were submitted before that one count.
    pub async fn resolve(&self, label: &str, before: Option<&Job>) -> Result<Current> {
        self.note_wanted(label).await;
        let before = before.map_or(i64::MAX, |job| job.sequence);
        Ok(Current {
            profile: self.current_job(label, before, IS_PROFILE).await?,
            baseline: self.current_job(label, before, IS_BASELINE).await?,
        })
    }

    async fn current_job(&self, label: &str, before: i64, role: &str) -> Result<Option<Job>> {
        let select = format!(
            "SELECT {} FROM jobs WHERE id IN (SELECT job FROM ({}) AS ranked WHERE {role})",
            Job::COLUMNS,
            ranked("label = $1 AND sequence < $2")
        );
        let select = self.database.query(&select).bind(label).bind(before);
        let row = select.fetch_optional(&self.database.reader).await?;
        row.as_ref().map(Job::from_row).transpose()
    }

    /// Only retention reads this, so a failure must not keep a build from its answer.
    async fn note_wanted(&self, label: &str) {
        let upsert = "INSERT INTO wanted_labels (label, wanted_at) VALUES ($1, {now})
            ON CONFLICT (label) DO UPDATE SET wanted_at = excluded.wanted_at";
        let upsert = self.database.query(upsert).bind(label);
        if let Err(error) = upsert.execute(&self.database.writer).await {
            tracing::warn!(%error, "cannot note that a label is in use");
        }
    }
}
