//! The queue as clients see it.

use std::time::Duration;

use sqlx::Row;
use tokio::time::Instant;

use super::database::{Query, Turn};
use super::events::POLL_INTERVAL;
use super::job::Request;
use super::{Error, Job, JobId, Labels, Lender, Result, Role, Service, State, StoredFile, Verdict};
use crate::analysis::Options;

/// A job may have many thousands of files, and is polled.
const FILES_LISTED: usize = 100;

pub struct Submission {
    pub options: Options,
    pub labels: Labels,
    pub idempotency_key: Option<String>,
    pub files: Vec<StoredFile>,
    pub profile: Option<BorrowedProfile>,
    pub skip_unknown: bool,
    /// Its client will give the verdict.
    pub is_pending: bool,
    pub rerun_of: Option<JobId>,
}

/// The profile of an earlier job, for a job that brings only a target.
pub struct BorrowedProfile {
    pub job: JobId,
    pub lender: Option<Lender>,
    /// The results that hold it.
    pub results: StoredFile,
}

impl Submission {
    fn request(&self) -> Request {
        Request {
            options: self.options.clone(),
            labels: self.labels.clone(),
            files: self
                .files
                .iter()
                .take(FILES_LISTED)
                .map(|file| (file.name.clone(), file.size))
                .collect(),
            file_count: self.files.len() as u64,
            file_bytes: self.files.iter().map(|file| file.size).sum(),
            profile_job: self.profile_job(),
            lender: (self.profile.as_ref()).and_then(|profile| profile.lender.clone()),
            rerun_of: self.rerun_of,
            skip_unknown: self.skip_unknown,
        }
    }

    fn first_verdict(&self) -> Verdict {
        match (self.rerun_of, self.is_pending) {
            (Some(_), _) => Verdict::Trial,
            (None, true) => Verdict::Pending,
            (None, false) => Verdict::Passed,
        }
    }

    fn profile_job(&self) -> Option<JobId> {
        self.profile.as_ref().map(|profile| profile.job)
    }

    /// Of the files alone, so that it still matches after a release has added an option.
    fn fingerprint(&self) -> String {
        blake3::hash(
            self.files
                .iter()
                .map(|file| file.hash.as_str())
                .collect::<String>()
                .as_bytes(),
        )
        .to_string()
    }
}

impl Service {
    /// Refuses, before its upload, a job that [`Self::submit`] would refuse after it.
    pub async fn check_room(&self, idempotency_key: Option<&str>, max_queued: u32) -> Result<()> {
        let reader = &self.database.reader;
        let full = self
            .count(State::Queued)
            .fetch_one(reader)
            .await?
            .try_get::<i64, _>(0)?
            >= max_queued.into();
        if full
            && self
                .with_key(idempotency_key)
                .fetch_optional(reader)
                .await?
                .is_none()
        {
            return Err(Error::QueueFull(max_queued));
        }
        Ok(())
    }

    /// Commits a new job, or finds the one that an earlier try of the same request made.
    pub async fn submit(&self, submission: &Submission, max_queued: u32) -> Result<Job> {
        self.check_space().await?;
        let key = submission.idempotency_key.as_deref();
        let fingerprint = submission.fingerprint();
        let insert = format!(
            "INSERT INTO jobs (id, request, idempotency_key, fingerprint, verdict, created_at)
            VALUES ($1, $2, $3, $4, $5, {{now}})
            ON CONFLICT (idempotency_key) DO NOTHING RETURNING {}",
            Job::COLUMNS
        );
        let request = serde_json::to_string(&submission.request())?;
        let insert = self
            .database
            .query(&insert)
            .bind(JobId::now_v7().to_string())
            .bind(request);
        let insert = insert.bind(key.map(str::to_owned)).bind(&fingerprint);
        let insert = insert.bind(submission.first_verdict().name());

        let mut transaction = self.database.begin().await?;
        let Some(row) = insert.fetch_optional(&mut *transaction).await? else {
            let earlier = self.with_key(key).fetch_one(&mut *transaction).await?;
            let job = Job::from_row(&earlier)?;
            let same = earlier.try_get::<String, _>("fingerprint")? == fingerprint
                && job.request.profile_job == submission.profile_job()
                && job.request.rerun_of == submission.rerun_of
                && job.request.skip_unknown == submission.skip_unknown
                && (&job.request.options, &job.request.labels)
                    == (&submission.options, &submission.labels);
            return if same { Ok(job) } else { Err(Error::KeyReused) };
        };
        let job = Job::from_row(&row)?;
        for (key, value) in &submission.labels {
            let insert = self
                .database
                .query("INSERT INTO job_labels (label, job) VALUES ($1, $2)");
            insert
                .bind(format!("{key}={value}"))
                .bind(job.id.to_string())
                .execute(&mut *transaction)
                .await?;
        }
        self.attach(&mut transaction, job.id, Role::Input, &submission.files)
            .await?;
        if let Some(profile) = &submission.profile {
            let results = std::slice::from_ref(&profile.results);
            self.attach(&mut transaction, job.id, Role::Profile, results)
                .await?;
        }
        self.database
            .take_turn(&mut transaction, Turn::Admission)
            .await?;
        if self
            .count(State::Queued)
            .fetch_one(&mut *transaction)
            .await?
            .try_get::<i64, _>(0)?
            > max_queued.into()
        {
            return Err(Error::QueueFull(max_queued));
        }
        transaction.commit().await?;

        tracing::info!(job = %job.id, files = job.request.file_count, bytes = job.request.file_bytes, "job queued");
        self.events.announce_work();
        Ok(job)
    }

    fn with_key(&self, key: Option<&str>) -> Query {
        let select = format!(
            "SELECT {} FROM jobs WHERE idempotency_key = $1",
            Job::COLUMNS
        );
        self.database.query(&select).bind(key.map(str::to_owned))
    }

    pub(super) fn count(&self, state: State) -> Query {
        self.database
            .query("SELECT count(*) FROM jobs WHERE state = $1")
            .bind(state.name())
    }

    pub async fn job(&self, id: JobId) -> Result<Option<Job>> {
        let select = self
            .database
            .query(&format!("SELECT {} FROM jobs WHERE id = $1", Job::COLUMNS));
        let row = select
            .bind(id.to_string())
            .fetch_optional(&self.database.reader)
            .await?;
        row.as_ref().map(Job::from_row).transpose()
    }

    /// The job once it has finished, or as it stands when `patience` runs out or this process starts to drain.
    pub async fn wait_for(&self, id: JobId, patience: Duration) -> Result<Option<Job>> {
        let mut watch = self.events.watch(id);
        let deadline = Instant::now() + patience;
        loop {
            let job = self.job(id).await?;
            let left = deadline.saturating_duration_since(Instant::now());
            if job.as_ref().is_none_or(|job| job.state.is_final())
                || left.is_zero()
                || self.stopping.is_cancelled()
            {
                return Ok(job);
            }
            watch.changed_within(left.min(POLL_INTERVAL)).await;
        }
    }

    /// From the commit on no worker can publish the job. One that has finished stays as it is.
    pub async fn cancel(&self, id: JobId) -> Result<Option<Job>> {
        let update = "UPDATE jobs SET state = 'cancelled', finished_at = {now} WHERE id = $1 AND finished_at IS NULL";
        let cancel = || async {
            let update = self.database.query(update).bind(id.to_string());
            Ok(update.execute(&self.database.writer).await?)
        };
        if self.despite_full_disk(cancel).await?.rows_affected() > 0 {
            self.announce_end(id, State::Cancelled);
        }
        self.job(id).await
    }

    pub async fn delete(&self, id: JobId) -> Result<()> {
        let delete = || self.database.query("DELETE FROM jobs WHERE id = $1");
        self.write(|| delete().bind(id.to_string())).await?;
        self.events.announce_change(id);
        Ok(())
    }

    pub(super) fn announce_end(&self, id: JobId, state: State) {
        tracing::info!(job = %id, state = state.name(), "job ended");
        self.metrics.count_outcome(state);
        self.events.announce_change(id);
    }
}
