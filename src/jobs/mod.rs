//! The queue, the stores and the workers.
//!
//! The database is the only truth. A blob matters once a committed row names it, and whatever a process holds in
//! memory or in its scratch folder may be lost at any moment.

mod blobs;
mod child;
mod database;
mod disks;
mod draw;
mod error;
mod events;
mod files;
mod job;
mod labels;
mod lease;
mod list;
pub mod memory;
mod metrics;
mod queue;
pub mod results;
mod retention;
pub mod runner;
mod scratch;
mod settings;
mod sweeps;
mod verdicts;
mod worker;

use std::sync::Arc;

pub use error::{Error, Result};
pub use files::{LocalFile, Role, StoredFile};
pub use job::{Job, JobId, Labels, Lender, State};
pub use list::Filter;
pub use queue::{BorrowedProfile, Submission};
pub use scratch::Folder;
pub use settings::{RetentionSettings, StoreSettings, WorkerSettings, cores, period};
pub use sweeps::{Swept, plan_sweeps};
use tokio_util::sync::CancellationToken;
pub use verdicts::Verdict;
pub use worker::work;

/// One process's hold on the stores that all processes share.
pub struct Service {
    database: database::Database,
    disks: disks::Disks,
    events: events::Events,
    pub blobs: blobs::Blobs,
    pub scratch: scratch::Scratch,
    pub metrics: metrics::Metrics,
    /// Cancelled when the process starts to drain.
    pub stopping: CancellationToken,
}

impl Service {
    /// Connects, brings the schema up to date, and checks that both stores answer.
    pub async fn open(settings: &StoreSettings) -> Result<Arc<Self>> {
        let folder = &settings.data_dir;
        let unusable = |error| {
            Error::Setting(format!(
                "cannot use the data folder {}: {error}",
                folder.display()
            ))
        };
        let scratch = scratch::Scratch::open(&folder.join("scratch")).map_err(unusable)?;
        let folder = folder.canonicalize().map_err(unusable)?;
        let blobs = blobs::Blobs::open(settings, &folder)?;
        let database = database::Database::open(settings, &folder).await?;
        let folders = [Some(folder), blobs.root.clone()]
            .into_iter()
            .flatten()
            .collect();
        let service = Arc::new(Self {
            disks: disks::Disks::new(folders, database.sqlite_file.as_deref()),
            database,
            events: events::Events::default(),
            blobs,
            scratch,
            metrics: metrics::Metrics::new(),
            stopping: CancellationToken::new(),
        });
        service.check().await?;
        // It starts all the same, since that is how jobs get deleted.
        if let Err(error) = service.check_space().await {
            tracing::warn!(%error, "there is no room for new jobs");
        }
        if let Some(url) = service.database.postgres_url() {
            let (service, url) = (service.clone(), url.to_owned());
            let timeout = settings.database_timeout;
            tokio::spawn(async move { service.events.relay(&url, timeout).await });
        }
        Ok(service)
    }

    pub async fn check(&self) -> Result<()> {
        tokio::try_join!(self.database.check(), self.blobs.check()).map(drop)
    }

    pub async fn close(&self) {
        self.database.close().await;
        self.scratch.remove();
    }
}

/// Runs file work off the async threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<T> {
    Ok(tokio::task::spawn_blocking(work).await?)
}
