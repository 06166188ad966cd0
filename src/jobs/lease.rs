//! The queue as workers see it.
//!
//! A claim counts an attempt and takes a lease. Every later write holds only while the job is running in that
//! attempt, so a worker that was cancelled, or given up for dead, changes nothing. Each is safe to repeat.

use std::time::Duration;

use super::database::{Query, milliseconds};
use super::job::Outcome;
use super::{Job, Result, Role, Service, State, StoredFile};
use crate::error::InputError;

/// How an attempt ends.
pub enum Ending {
    Succeeded {
        outcome: Outcome,
        results: Vec<StoredFile>,
        binaries: Vec<StoredFile>,
    },
    Failed(InputError),
    /// Back to the queue. An excused attempt does not count against the job.
    Retry {
        after: Duration,
        excused: bool,
    },
}

impl Service {
    /// Takes the oldest job that is queued or whose lease has run out.
    pub(super) async fn claim(&self, lease: Duration) -> Result<Option<Job>> {
        let update = format!(
            "UPDATE jobs SET state = 'running', attempt = attempt + 1, claimable_at = {{now}} + $1,
                started_at = {{now}}, stage = NULL, progress = 0
            WHERE sequence = (SELECT sequence FROM jobs WHERE finished_at IS NULL AND claimable_at <= {{now}}
                ORDER BY sequence LIMIT 1 {{skip_locked}})
            RETURNING {}",
            Job::COLUMNS
        );
        let rows = self
            .database
            .query(&update)
            .bind(milliseconds(lease))
            .fetch_all(&self.database.writer)
            .await?;
        rows.first().map(Job::from_row).transpose()
    }

    /// Extends the lease. False means that the job is no longer this attempt's.
    pub(super) async fn heartbeat(
        &self,
        job: &Job,
        lease: Duration,
        stage: &str,
        progress: f32,
    ) -> Result<bool> {
        let update = self.update_own(job, "claimable_at = {now} + $3, stage = $4, progress = $5");
        let update = update
            .bind(milliseconds(lease))
            .bind(stage)
            .bind((f64::from(progress) * 1e3).round() / 1e3);
        Ok(update.execute(&self.database.writer).await?.rows_affected() > 0)
    }

    /// Ends the attempt in one commit. False means that the job is no longer this attempt's.
    pub(super) async fn settle(&self, job: &Job, ending: &Ending) -> Result<bool> {
        let (state, update) = match ending {
            Ending::Succeeded { outcome, .. } => {
                let changes = "state = 'succeeded', finished_at = {now}, stage = NULL, progress = 1, outcome = $3";
                (
                    State::Succeeded,
                    self.update_own(job, changes)
                        .bind(serde_json::to_string(outcome)?),
                )
            }
            Ending::Failed(error) => {
                let changes = "state = 'failed', finished_at = {now}, error = $3";
                (
                    State::Failed,
                    self.update_own(job, changes)
                        .bind(serde_json::to_string(error)?),
                )
            }
            Ending::Retry { after, excused } => {
                let changes = "state = 'queued', started_at = NULL, stage = NULL, progress = 0,
                    claimable_at = {now} + $3, excused = excused + $4";
                (
                    State::Queued,
                    self.update_own(job, changes)
                        .bind(milliseconds(*after))
                        .bind(i64::from(*excused)),
                )
            }
        };
        let mut transaction = self.database.begin().await?;
        if update.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        if let Ending::Succeeded {
            outcome,
            results,
            binaries,
        } = ending
        {
            for build_id in outcome.recorded_builds() {
                let insert = "INSERT INTO recorded_builds (build_id, job) VALUES ($1, $2)";
                let insert = self.database.query(insert).bind(build_id);
                insert
                    .bind(job.id.to_string())
                    .execute(&mut *transaction)
                    .await?;
            }
            self.attach(&mut transaction, job.id, Role::Result, results)
                .await?;
            self.attach(&mut transaction, job.id, Role::Binary, binaries)
                .await?;
        }
        transaction.commit().await?;
        if state.is_final() {
            self.announce_end(job.id, state);
        }
        Ok(true)
    }

    /// The parameters of `changes` start at `$3`.
    fn update_own(&self, job: &Job, changes: &str) -> Query {
        let update = format!(
            "UPDATE jobs SET {changes} WHERE id = $1 AND attempt = $2 AND state = 'running'"
        );
        self.database
            .query(&update)
            .bind(job.id.to_string())
            .bind(job.attempt)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Labels, StoreSettings, Submission};
    use super::*;
    use crate::analysis::{Kind, Options};

    fn success(score: u64) -> Ending {
        let outcome = Outcome {
            kind: Kind::Heap,
            score: Some(score.into()),
            headline: None,
        };
        Ending::Succeeded {
            outcome,
            results: Vec::new(),
            binaries: Vec::new(),
        }
    }

    #[tokio::test]
    async fn only_the_latest_attempt_writes_and_only_once() {
        let folder = tempfile::tempdir().unwrap();
        let stores = StoreSettings {
            data_dir: folder.path().into(),
            database_url: None,
            blob_url: None,
            s3_role: false,
            s3_retry_for: Duration::ZERO,
            database_timeout: Duration::ZERO,
        };
        let service = Service::open(&stores).await.unwrap();
        let submission = Submission {
            options: Options::default(),
            labels: Labels::new(),
            idempotency_key: None,
            files: Vec::new(),
            profile: None,
            skip_unknown: false,
            is_pending: false,
            rerun_of: None,
        };
        let id = service.submit(&submission, 1).await.unwrap().id;

        let long = Duration::from_hours(1);
        let stale = service.claim(Duration::ZERO).await.unwrap().unwrap();
        let latest = service.claim(long).await.unwrap().unwrap();
        assert_eq!((stale.attempt, latest.attempt), (1, 2));
        assert!(service.claim(long).await.unwrap().is_none());

        assert!(!service.heartbeat(&stale, long, "read", 0.5).await.unwrap());
        assert!(!service.settle(&stale, &success(1)).await.unwrap());
        assert!(service.heartbeat(&latest, long, "read", 0.5).await.unwrap());
        assert!(service.settle(&latest, &success(2)).await.unwrap());
        assert!(!service.settle(&latest, &success(3)).await.unwrap());
        assert_eq!(
            service
                .job(id)
                .await
                .unwrap()
                .unwrap()
                .outcome
                .unwrap()
                .score,
            Some(2.into())
        );
    }
}
