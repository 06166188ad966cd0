//! Removes old jobs and executables, and then the blobs that nothing names.

use std::sync::Arc;
use std::time::Duration;

use sqlx::Row;

use super::database::{Query, Transaction, Turn, milliseconds};
use super::{Result, RetentionSettings, Service};

/// Finished jobs, and the executables that no unfinished job can be counting on. `$1` is the grace period.
const REMOVABLE: &str = "
    SELECT 'job' AS kind, id, finished_at AS used_at FROM jobs WHERE finished_at IS NOT NULL
    UNION ALL
    SELECT 'binary', build_id, used_at FROM binaries
    WHERE used_at < coalesce((SELECT min(created_at) FROM jobs WHERE finished_at IS NULL), {now}) - $1";

const IS_NAMED: &str = "(EXISTS (SELECT 1 FROM job_files WHERE blob = blobs.key)
    OR EXISTS (SELECT 1 FROM binaries WHERE blob = blobs.key))";

/// Rows for each transaction, so that none keeps SQLite's writer for long.
const BATCH: usize = 200;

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
        if settings.retain_for.is_some() || settings.retain_size.is_some() {
            while self.remove_oldest(settings).await? {}
        }
        while self.condemn_blobs(settings.blob_grace).await? {}
        while self.empty_trash().await? {}
        Ok(())
    }

    /// True if it removed anything.
    async fn remove_oldest(&self, settings: &RetentionSettings) -> Result<bool> {
        let mut transaction = self.database.begin().await?;
        self.database
            .take_turn(&mut transaction, Turn::Retention)
            .await?;
        let mut excess = match settings.retain_size {
            Some(limit) => {
                let held = total(self.sum_of_blobs(IS_NAMED), &mut transaction).await?;
                held.saturating_sub(limit.as_u64())
            }
            None => 0,
        };
        let oldest = format!(
            "SELECT kind, id, {{now}} - used_at FROM ({REMOVABLE}) AS old ORDER BY used_at LIMIT {BATCH}"
        );
        let grace = milliseconds(settings.blob_grace);
        let oldest = self.database.query(&oldest).bind(grace);
        let mut removed = false;
        for row in oldest.fetch_all(&mut *transaction).await? {
            let (kind, id, age): (String, String, i64) =
                (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
            if excess == 0
                && settings
                    .retain_for
                    .is_none_or(|limit| age < milliseconds(limit))
            {
                break;
            }
            let (blobs, delete) = if kind == "job" {
                let delete = self
                    .database
                    .query("DELETE FROM jobs WHERE id = $1")
                    .bind(&id);
                ("SELECT blob FROM job_files WHERE job = $1", delete)
            } else {
                // Unless it was asked for in the meantime.
                let delete = self
                    .database
                    .query("DELETE FROM binaries WHERE build_id = $1 AND used_at < {now} - $2");
                (
                    "SELECT blob FROM binaries WHERE build_id = $1",
                    delete.bind(&id).bind(grace),
                )
            };
            // Shared blobs make this too high, never too low, so the next batch takes up what is left.
            let freed = total(
                self.sum_of_blobs(&format!("key IN ({blobs})")).bind(&id),
                &mut transaction,
            )
            .await?;
            excess = excess.saturating_sub(freed);
            delete.execute(&mut *transaction).await?;
            tracing::info!(kind, id, "removed by retention");
            removed = true;
        }
        transaction.commit().await?;
        Ok(removed)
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
