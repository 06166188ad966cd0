//! Removes old jobs and executables, and then the blobs that nothing names.
//!
//! To make room it takes, in this order and the oldest first:
//!
//! 1. what is not recent: first the jobs that no label resolves to, then those with a label that nobody looks up;
//! 2. the same among the recent jobs, whose clients may still be fetching their results;
//! 3. the profiles and baselines that builds look up.
//!
//! A label such as `commit=…` makes every job current, so being current alone cannot come before being recent.

use std::sync::Arc;
use std::time::Duration;

use sqlx::Row;
use sqlx::any::AnyRow;

use super::database::{Query, Transaction, Turn, milliseconds};
use super::{Result, RetentionSettings, Service, labels};

/// Finished jobs, and the executables that no unfinished job can be counting on. `$1` is the grace period.
///
/// To look a label up is to use its jobs.
fn removable() -> String {
    let current = labels::every_current_job();
    format!(
        "SELECT 'job' AS kind, id, resolved.job IS NOT NULL AS is_current, wanted_at IS NOT NULL AS is_wanted,
            CASE WHEN wanted_at > finished_at THEN wanted_at ELSE finished_at END AS used_at
        FROM jobs LEFT JOIN (
            SELECT job, max(wanted_at) AS wanted_at
            FROM ({current}) AS current_jobs LEFT JOIN wanted_labels USING (label) GROUP BY job
        ) AS resolved ON resolved.job = id
        WHERE finished_at IS NOT NULL
        UNION ALL
        SELECT 'binary', build_id, FALSE, FALSE, used_at FROM binaries
        WHERE used_at < coalesce((SELECT min(created_at) FROM jobs WHERE finished_at IS NULL), {{now}}) - $1"
    )
}

const IS_NAMED: &str = "(EXISTS (SELECT 1 FROM job_files WHERE blob = blobs.key)
    OR EXISTS (SELECT 1 FROM binaries WHERE blob = blobs.key))";

/// Rows for each transaction, so that none keeps SQLite's writer for long.
const BATCH: usize = 200;
/// As long as a link waits for its job by default.
const RECENT: Duration = Duration::from_mins(10);

impl Service {
    pub async fn enforce_retention(self: Arc<Self>, settings: RetentionSettings) {
        while !self.stopping.is_cancelled() {
            if let Err(error) = self.despite_full_disk(|| self.collect(&settings)).await {
                tracing::warn!(%error, "retention must wait for its next round");
            }
            self.stopping
                .run_until_cancelled(tokio::time::sleep(settings.retention_interval))
                .await;
        }
    }

    async fn collect(&self, settings: &RetentionSettings) -> Result<()> {
        let grace = milliseconds(settings.blob_grace);
        if let Some(age) = settings.retain_for {
            while self.remove_expired(age, grace).await? {}
        }
        if let Some(size) = settings.retain_size {
            while self.make_room(size.as_u64(), grace).await? {}
        }
        self.forget_unused_labels(grace).await?;
        while self.condemn_blobs(settings.blob_grace).await? {}
        while self.empty_trash().await? {}
        Ok(())
    }

    /// True if there may be more.
    async fn remove_expired(&self, age: Duration, grace: i64) -> Result<bool> {
        let mut transaction = self.begin_removal().await?;
        let expired = "WHERE used_at <= {now} - $2 ORDER BY used_at";
        let rows = self
            .next_batch(expired, age, grace, &mut transaction)
            .await?;
        for row in &rows {
            self.remove(row, grace, &mut transaction).await?;
        }
        transaction.commit().await?;
        Ok(rows.len() == BATCH)
    }

    /// True if it removed anything.
    async fn make_room(&self, limit: u64, grace: i64) -> Result<bool> {
        let mut transaction = self.begin_removal().await?;
        let held = total(self.sum_of_blobs(IS_NAMED), &mut transaction).await?;
        let mut excess = held.saturating_sub(limit);
        if excess == 0 {
            return Ok(false);
        }
        let least_needed = "ORDER BY is_wanted, used_at > {now} - $2, is_current, used_at";
        let rows = self
            .next_batch(least_needed, RECENT, grace, &mut transaction)
            .await?;
        for row in &rows {
            if excess > 0 {
                excess = excess.saturating_sub(self.remove(row, grace, &mut transaction).await?);
            }
        }
        transaction.commit().await?;
        Ok(!rows.is_empty())
    }

    async fn begin_removal(&self) -> Result<Transaction> {
        let mut transaction = self.database.begin().await?;
        self.database
            .take_turn(&mut transaction, Turn::Retention)
            .await?;
        Ok(transaction)
    }

    /// The first rows of [`removable`] by these `clauses`, in which `$2` is `age`.
    async fn next_batch(
        &self,
        clauses: &str,
        age: Duration,
        grace: i64,
        transaction: &mut Transaction,
    ) -> Result<Vec<AnyRow>> {
        let select = format!(
            "SELECT kind, id FROM ({}) AS old {clauses} LIMIT {BATCH}",
            removable()
        );
        let select = self
            .database
            .query(&select)
            .bind(grace)
            .bind(milliseconds(age));
        Ok(select.fetch_all(&mut **transaction).await?)
    }

    /// Takes a row of [`removable`], and returns the size of its files.
    ///
    /// Shared blobs make that too high, never too low, so the next batch takes up what is left.
    async fn remove(&self, row: &AnyRow, grace: i64, transaction: &mut Transaction) -> Result<u64> {
        let (kind, id): (String, String) = (row.try_get(0)?, row.try_get(1)?);
        let (blobs, delete) = if kind == "job" {
            let delete = self.database.query("DELETE FROM jobs WHERE id = $1");
            (
                "SELECT blob FROM job_files WHERE job = $1",
                delete.bind(&id),
            )
        } else {
            // Unless it was asked for in the meantime.
            let delete = "DELETE FROM binaries WHERE build_id = $1 AND used_at < {now} - $2";
            let delete = self.database.query(delete).bind(&id).bind(grace);
            ("SELECT blob FROM binaries WHERE build_id = $1", delete)
        };
        let size = self.sum_of_blobs(&format!("key IN ({blobs})")).bind(&id);
        let size = total(size, transaction).await?;
        delete.execute(&mut **transaction).await?;
        tracing::info!(kind, id, "removed by retention");
        Ok(size)
    }

    async fn forget_unused_labels(&self, grace: i64) -> Result<()> {
        let delete = "DELETE FROM wanted_labels WHERE wanted_at < {now} - $1
            AND NOT EXISTS (SELECT 1 FROM job_labels WHERE job_labels.label = wanted_labels.label)";
        let delete = self.database.query(delete).bind(grace);
        delete.execute(&self.database.writer).await?;
        Ok(())
    }

    fn sum_of_blobs(&self, condition: &str) -> Query {
        self.database.query(&format!(
            "SELECT CAST(coalesce(sum(size), 0) AS BIGINT) FROM blobs WHERE {condition}"
        ))
    }

    /// Moves unnamed blobs to the trash, where no upload can find them. True if there may be more.
    async fn condemn_blobs(&self, grace: Duration) -> Result<bool> {
        let unwanted = format!("touched_at < {{now}} - $1 AND NOT {IS_NAMED}");
        let grace = milliseconds(grace);
        // The search is slow, so it holds no lock. Rows are then locked in the same order as by an upload.
        let search = self.database.query(&format!(
            "SELECT key FROM blobs WHERE {unwanted} ORDER BY hash LIMIT {BATCH}"
        ));
        let rows = search.bind(grace).fetch_all(&self.database.reader).await?;
        if rows.is_empty() {
            return Ok(false);
        }
        let mut transaction = self.database.begin().await?;
        for row in &rows {
            let key: String = row.try_get(0)?;
            let delete = self
                .database
                .query(&format!("DELETE FROM blobs WHERE key = $2 AND {unwanted}"));
            if delete
                .bind(grace)
                .bind(&key)
                .execute(&mut *transaction)
                .await?
                .rows_affected()
                > 0
            {
                self.database
                    .query("INSERT INTO trash (key) VALUES ($1)")
                    .bind(key)
                    .execute(&mut *transaction)
                    .await?;
            }
        }
        transaction.commit().await?;
        Ok(rows.len() == BATCH)
    }

    /// True if there may be more.
    async fn empty_trash(&self) -> Result<bool> {
        let select = self
            .database
            .query(&format!("SELECT key FROM trash LIMIT {BATCH}"));
        let rows = select.fetch_all(&self.database.reader).await?;
        for row in &rows {
            let key: String = row.try_get(0)?;
            self.blobs.delete(&key).await?;
            self.database
                .query("DELETE FROM trash WHERE key = $1")
                .bind(key)
                .execute(&self.database.writer)
                .await?;
        }
        Ok(rows.len() == BATCH)
    }
}

async fn total(query: Query, transaction: &mut Transaction) -> Result<u64> {
    Ok(query
        .fetch_one(&mut **transaction)
        .await?
        .try_get::<i64, _>(0)? as u64)
}
