//! Claims jobs and sees each attempt through.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tracing::Instrument;

use super::child::{Child, Work};
use super::job::Outcome;
use super::lease::Ending;
use super::results::Finished;
use super::runner::{JobOrder, Message, Order};
use super::{Error, Job, LocalFile, Result, Role, Service, StoredFile, WorkerSettings, blocking};
use crate::error::{Code, InputError};
use crate::formats::Limits;

/// How often progress is written, unless the lease is too short for that.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Runs jobs until the service stops, and then until those in hand are finished or handed back.
pub async fn work(service: Arc<Service>, settings: WorkerSettings) {
    let slots = Arc::new(Semaphore::new(settings.count()));
    let mut attempts = JoinSet::new();
    while let Some(Ok(slot)) = service
        .stopping
        .run_until_cancelled(slots.clone().acquire_owned())
        .await
    {
        while attempts.try_join_next().is_some() {}
        match service
            .despite_full_disk(|| service.claim(settings.lease))
            .await
        {
            Ok(Some(job)) => {
                let span = tracing::info_span!("attempt", job = %job.id, attempt = job.attempt);
                let stage = watch::Sender::new(Stage {
                    name: "fetch".into(),
                    done: 0.0,
                    since: Instant::now(),
                });
                let attempt = Attempt {
                    service: service.clone(),
                    settings: settings.clone(),
                    job,
                    stage,
                };
                let run = async move {
                    attempt.run().await;
                    drop(slot);
                };
                attempts.spawn(run.instrument(span));
            }
            Ok(None) => drop(
                service
                    .stopping
                    .run_until_cancelled(service.events.wait_for_work())
                    .await,
            ),
            Err(error) => {
                tracing::warn!(%error, "cannot claim a job");
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }
    while attempts.join_next().await.is_some() {}
}

struct Stage {
    name: String,
    done: f32,
    since: Instant,
}

struct Attempt {
    service: Arc<Service>,
    settings: WorkerSettings,
    job: Job,
    stage: watch::Sender<Stage>,
}

impl Attempt {
    async fn run(&self) {
        let (job, metrics) = (&self.job, &self.service.metrics);
        match job
            .started_at
            .and_then(|start| start.duration_since(job.created_at).ok())
        {
            _ if job.attempt > 1 => drop(metrics.retries.inc()),
            waited => metrics
                .waits
                .observe(waited.unwrap_or_default().as_secs_f64()),
        }
        let drained = async {
            self.service.stopping.cancelled().await;
            tokio::time::sleep(self.settings.drain_timeout).await;
        };
        let ending = tokio::select! {
            ended = self.execute() => ended.unwrap_or_else(|error| self.ending_after(&error)),
            () = self.keep_lease() => return tracing::info!("job dropped: it was cancelled, deleted or taken over"),
            () = drained => Ending::Retry { after: Duration::ZERO, excused: true },
        };
        if let Ending::Failed(error) = &ending {
            tracing::info!(code = %error.code, %error, "job failed");
        }
        self.settle(&ending).await;
    }

    /// Returns when the job is no longer this attempt's. The work goes on through an outage.
    async fn keep_lease(&self) {
        let lease = self.settings.lease;
        let mut changes = self.service.events.watch(self.job.id);
        loop {
            changes
                .changed_within(HEARTBEAT_INTERVAL.min(lease / 4))
                .await;
            let (stage, done) = {
                let stage = self.stage.borrow();
                (stage.name.clone(), stage.done)
            };
            match self.service.heartbeat(&self.job, lease, &stage, done).await {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => tracing::warn!(%error, "cannot extend the lease"),
            }
        }
    }

    /// Tries for as long as a lease lasts. After that the job is anyone's to take again.
    async fn settle(&self, ending: &Ending) {
        let deadline = Instant::now() + self.settings.lease;
        loop {
            let settle = || self.service.settle(&self.job, ending);
            match self.service.despite_full_disk(settle).await {
                Ok(true) => return,
                Ok(false) => {
                    return tracing::info!("job dropped: it was cancelled, deleted or taken over");
                }
                Err(error) => tracing::warn!(%error, "cannot record the attempt's end"),
            }
            if Instant::now() >= deadline {
                return;
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    fn attempts_left(&self) -> i64 {
        i64::from(self.settings.max_attempts) - (self.job.attempt - self.job.excused)
    }

    /// What to do about a fault that is not the upload's.
    fn ending_after(&self, error: &Error) -> Ending {
        tracing::warn!(%error, "attempt broke off");
        if error.is_outage() || self.attempts_left() > 0 {
            let after = RETRY_PAUSE * self.job.attempt.clamp(1, 30) as u32;
            return Ending::Retry {
                after,
                excused: error.is_outage(),
            };
        }
        Ending::Failed(error.explain())
    }

    async fn execute(&self) -> Result<Ending> {
        if self.attempts_left() < 0 {
            let cause = format!(
                "the job lost its worker in each of {} attempts",
                self.settings.max_attempts
            );
            return Ok(Ending::Failed(InputError::new(
                Code::WorkerLost,
                cause,
                "see why workers die, then rerun the job",
            )));
        }
        let service = &self.service;
        service.check_space().await?;
        let folder = service.scratch.folder()?;
        let results_folder = folder.join("results");
        let inputs = service.files(self.job.id, Role::Input).await?;
        let borrowed = service.files(self.job.id, Role::Profile).await?;
        let borrowed = service.fetch(&borrowed, &folder).await?.pop();
        let order = JobOrder {
            files: service.fetch(&inputs, &folder).await?,
            profile_results: borrowed.map(|file| file.path),
            options: self.job.request.options.clone(),
            limits: Limits {
                skips_unknown: self.job.request.skip_unknown,
                ..self.settings.limits()
            },
            folder: results_folder.clone(),
            offer_binaries: service.has_binaries().await?,
        };
        std::fs::create_dir(&results_folder)?;
        let mut child = Child::start(Work::Job, &self.settings, &folder)?;
        tracing::info!(pid = child.pid, "job started");
        child.send(&Order::Job(order)).await?;

        let mut binaries = Vec::new();
        let finished = loop {
            match child.receive().await? {
                Message::Wants(build_ids) => {
                    for build_id in build_ids {
                        binaries.extend(service.use_binary(&build_id).await?);
                    }
                    child
                        .send(&service.fetch(&binaries, &folder).await?)
                        .await?;
                }
                Message::Stage(name, done) => self.enter(name, done),
                Message::Finished(finished) => break finished,
                Message::Refused(error) => return Ok(Ending::Failed(error)),
                _ => {
                    return Err(
                        io::Error::other("the process answered as if it drew a view").into(),
                    );
                }
            }
        };
        tracing::info!(peak_bytes = child.peak_bytes(), "job analyzed");
        drop(child);
        let results = self.store_results(&finished, &results_folder).await?;
        Ok(Ending::Succeeded {
            outcome: Outcome {
                kind: finished.kind,
                score: finished.score,
                headline: finished.headline,
            },
            results,
            binaries,
        })
    }

    async fn store_results(&self, finished: &Finished, folder: &Path) -> Result<Vec<StoredFile>> {
        self.enter("save".into(), 0.99);
        let mut files = Vec::new();
        for name in &finished.files {
            let (name, path) = (name.clone(), folder.join(name));
            files.push(blocking(move || LocalFile::read(name, path)).await??);
        }
        let stored = self.service.store(&files).await?;
        self.enter("publish".into(), 0.99);
        Ok(stored)
    }

    fn enter(&self, name: String, done: f32) {
        let left = self.stage.send_replace(Stage {
            name,
            done,
            since: Instant::now(),
        });
        self.service
            .metrics
            .time_stage(&left.name, left.since.elapsed());
    }
}
