//! Sweeps as requests see them. A sweep plans many times over, so a worker does it, and its result is kept.
//!
//! A request says that it wants its sweep for two seconds more, and repeats that while it waits. So a
//! client that leaves, or a server that dies, cancels the sweep by saying nothing.

mod worker;

use std::time::Duration;

use sqlx::Row;
pub use worker::plan_sweeps;

use super::database::milliseconds;
use super::{Error, JobId, Result, Service};
use crate::error::InputError;
use crate::views::SweepQuery;

const WANTED_FOR: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Over all servers.
const MOST_UNFINISHED: i64 = 64;
/// The oldest go first.
const MOST_KEPT_FOR_JOB: i64 = 32;

pub enum Swept {
    Json(String),
    Refused(InputError),
    /// The job was deleted meanwhile.
    NoJob,
    Draining,
}

impl Service {
    /// Waits for the sweep of a job that has succeeded. Dropping the future withdraws the request.
    pub async fn sweep(&self, job: JobId, query: &SweepQuery) -> Result<Swept> {
        let query = serde_json::to_string(query)?;
        let key = blake3::hash(format!("{} {job} {query}", env!("CARGO_PKG_VERSION")).as_bytes())
            .to_string();
        let mut changes = self.events.watch(job);
        while !self.stopping.is_cancelled() {
            let select = "SELECT result, error, wanted_until - {now} FROM sweeps WHERE key = $1 AND (result IS NOT NULL OR wanted_until >= {now})";
            let select = self.database.query(select).bind(&key);
            match select.fetch_optional(&self.database.reader).await? {
                Some(row) => {
                    if let Some(result) = row.try_get(0)? {
                        return Ok(Swept::Json(result));
                    }
                    if let Some(error) = row.try_get::<Option<String>, _>(1)? {
                        return Ok(Swept::Refused(serde_json::from_str(&error)?));
                    }
                    if row.try_get::<i64, _>(2)? < milliseconds(WANTED_FOR * 3 / 4) {
                        self.keep_wanting(&key).await?;
                    }
                }
                None if self.job(job).await?.is_none() => return Ok(Swept::NoJob),
                None => self.ask_for_sweep(&key, job, &query).await?,
            }
            changes.changed_within(POLL_INTERVAL).await;
        }
        Ok(Swept::Draining)
    }

    async fn ask_for_sweep(&self, key: &str, job: JobId, query: &str) -> Result<()> {
        let database = &self.database;
        let mut transaction = database.begin().await?;
        let unwanted = "DELETE FROM sweeps WHERE result IS NULL AND wanted_until < {now}";
        database.query(unwanted).execute(&mut *transaction).await?;
        let oldest = "DELETE FROM sweeps WHERE job = $1 AND result IS NOT NULL AND key NOT IN
            (SELECT key FROM sweeps WHERE job = $1 AND result IS NOT NULL ORDER BY asked_at DESC LIMIT $2)";
        let oldest = database
            .query(oldest)
            .bind(job.to_string())
            .bind(MOST_KEPT_FOR_JOB - 1);
        oldest.execute(&mut *transaction).await?;

        let count =
            database.query("SELECT count(*) FROM sweeps WHERE result IS NULL AND error IS NULL");
        if count
            .fetch_one(&mut *transaction)
            .await?
            .try_get::<i64, _>(0)?
            >= MOST_UNFINISHED
        {
            return Err(Error::TooManySweeps(MOST_UNFINISHED));
        }
        let insert = "INSERT INTO sweeps (key, job, query, asked_at, wanted_until)
            SELECT $1, id, $3, {now}, {now} + $4 FROM jobs WHERE id = $2 ON CONFLICT (key) DO NOTHING";
        let insert = database
            .query(insert)
            .bind(key)
            .bind(job.to_string())
            .bind(query)
            .bind(milliseconds(WANTED_FOR));
        insert.execute(&mut *transaction).await?;
        transaction.commit().await?;
        self.events.announce_sweep();
        Ok(())
    }

    async fn keep_wanting(&self, key: &str) -> Result<()> {
        let update = self
            .database
            .query("UPDATE sweeps SET wanted_until = {now} + $2 WHERE key = $1");
        update
            .bind(key)
            .bind(milliseconds(WANTED_FOR))
            .execute(&self.database.writer)
            .await?;
        Ok(())
    }
}
