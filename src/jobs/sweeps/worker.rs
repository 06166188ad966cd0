//! Sweeps as workers see them. Each process plans one at a time, beside its jobs, so neither waits for the other.

use std::sync::Arc;
use std::time::Duration;

use sqlx::Row;
use tracing::Instrument;

use super::WANTED_FOR;
use crate::error::{Code, InputError};
use crate::jobs::database::{Query, milliseconds};
use crate::jobs::events::POLL_INTERVAL;
use crate::jobs::results::RESULTS_FILE;
use crate::jobs::{JobId, Result, Role, Service, WorkerSettings};
use crate::views::View;

/// A server without workers plans a sweep that no worker has taken for this long.
const STAND_IN_AFTER: Duration = Duration::from_secs(1);

struct Claim {
    key: String,
    job: JobId,
    query: String,
    attempt: i64,
}

/// Runs until the service stops.
pub async fn plan_sweeps(service: Arc<Service>, settings: WorkerSettings) {
    while !service.stopping.is_cancelled() {
        match service.claim_sweep(&settings).await {
            Ok(Some(claim)) => {
                let span = tracing::info_span!("sweep", job = %claim.job);
                if let Err(error) = service
                    .see_through(&claim, &settings)
                    .instrument(span)
                    .await
                {
                    tracing::warn!(%error, "cannot record the sweep's end");
                }
                continue;
            }
            Ok(None) => {}
            Err(error) => tracing::debug!(%error, "cannot claim a sweep"),
        }
        service
            .stopping
            .run_until_cancelled(service.events.wait_for_sweep())
            .await;
    }
}

impl Service {
    async fn claim_sweep(&self, settings: &WorkerSettings) -> Result<Option<Claim>> {
        let oldest = "SELECT key FROM sweeps WHERE result IS NULL AND error IS NULL AND wanted_until >= {now}
            AND claimable_at <= {now} AND asked_at <= {now} - $1 ORDER BY asked_at LIMIT 1";
        let delay = if settings.count() == 0 {
            milliseconds(STAND_IN_AFTER)
        } else {
            0
        };
        // Nearly always there is none, which needs no lock to see.
        let look = self.database.query(oldest).bind(delay);
        if look.fetch_optional(&self.database.reader).await?.is_none() {
            return Ok(None);
        }
        let update = format!(
            "UPDATE sweeps SET attempt = attempt + 1, claimable_at = {{now}} + $2
            WHERE key = ({oldest} {{skip_locked}}) RETURNING key, job, query, attempt"
        );
        let update = self
            .database
            .query(&update)
            .bind(delay)
            .bind(milliseconds(settings.lease));
        let Some(row) = update.fetch_all(&self.database.writer).await?.pop() else {
            return Ok(None);
        };
        Ok(Some(Claim {
            key: row.try_get(0)?,
            job: serde_json::from_value(row.try_get::<String, _>(1)?.into())?,
            query: row.try_get(2)?,
            attempt: row.try_get(3)?,
        }))
    }

    async fn see_through(&self, claim: &Claim, settings: &WorkerSettings) -> Result<()> {
        let update = tokio::select! {
            drawn = self.plan_sweep(claim, settings) => self.outcome_of(claim, drawn)?,
            () = self.keep_claim(claim, settings.lease) => {
                tracing::info!("sweep dropped: nobody waits for it");
                self.hand_back(claim)
            }
            () = self.stopping.cancelled() => self.hand_back(claim),
        };
        update.execute(&self.database.writer).await?;
        self.events.announce_change(claim.job);
        Ok(())
    }

    async fn plan_sweep(
        &self,
        claim: &Claim,
        settings: &WorkerSettings,
    ) -> Result<Result<String, InputError>> {
        if claim.attempt > settings.max_attempts.into() {
            let cause = "the sweep lost its worker in every attempt";
            return Ok(Err(InputError::new(
                Code::WorkerLost,
                cause,
                "see why workers die, then ask again",
            )));
        }
        let files = self.files(claim.job, Role::Result).await?;
        let Some(results) = files.iter().find(|file| file.name == RESULTS_FILE) else {
            return Ok(Err(InputError::new(
                Code::JobNotFound,
                "the job was deleted",
                "submit it again",
            )));
        };
        self.draw(
            results,
            View::Sweep(serde_json::from_str(&claim.query)?),
            settings,
        )
        .await
    }

    /// An error stays for long enough that every waiting request sees it.
    fn outcome_of(
        &self,
        claim: &Claim,
        drawn: Result<Result<String, InputError>>,
    ) -> Result<Query> {
        let error = match drawn {
            Ok(Ok(result)) => return Ok(self.update_claimed(claim, "result = $3").bind(result)),
            Ok(Err(refusal)) => refusal,
            Err(error) => {
                tracing::warn!(%error, "sweep broke off");
                error.explain()
            }
        };
        let update = self.update_claimed(claim, "error = $3, wanted_until = {now} + $4");
        Ok(update
            .bind(serde_json::to_string(&error)?)
            .bind(milliseconds(WANTED_FOR)))
    }

    fn hand_back(&self, claim: &Claim) -> Query {
        self.update_claimed(claim, "claimable_at = 0")
    }

    /// Returns when nobody waits for the sweep, or another worker has it.
    async fn keep_claim(&self, claim: &Claim, lease: Duration) {
        loop {
            tokio::time::sleep(POLL_INTERVAL.min(lease / 4)).await;
            let update = "UPDATE sweeps SET claimable_at = {now} + $3 WHERE key = $1 AND attempt = $2 AND wanted_until >= {now}";
            let update = self
                .database
                .query(update)
                .bind(&claim.key)
                .bind(claim.attempt)
                .bind(milliseconds(lease));
            match update.execute(&self.database.writer).await {
                Ok(done) if done.rows_affected() == 0 => return,
                Ok(_) => {}
                Err(error) => tracing::warn!(%error, "cannot extend the lease"),
            }
        }
    }

    /// The parameters of `changes` start at `$3`.
    fn update_claimed(&self, claim: &Claim, changes: &str) -> Query {
        let update = format!("UPDATE sweeps SET {changes} WHERE key = $1 AND attempt = $2");
        self.database
            .query(&update)
            .bind(&claim.key)
            .bind(claim.attempt)
    }
}
