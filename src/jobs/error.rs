//! What can go wrong below the API.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("database: {0}")]
    Database(#[from] sqlx::Error),
    #[error("blob store: {0}")]
    Blobs(#[from] object_store::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("a stored row is damaged: {0}")]
    Row(#[from] serde_json::Error),
    #[error("{0}")]
    Setting(String),
    #[error("{0} jobs are queued, which is the limit")]
    QueueFull(u32),
    #[error("this Idempotency-Key was used for a request with other files, options or labels")]
    KeyReused,
}

const SQLITE_FULL: &str = "13";
const POSTGRES_DISK_FULL: &str = "53100";

impl Error {
    pub fn is_disk_full(&self) -> bool {
        let full = |error: &io::Error| {
            matches!(
                error.kind(),
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
            )
        };
        match self {
            Self::Database(sqlx::Error::Database(error)) => error
                .code()
                .is_some_and(|code| code == SQLITE_FULL || code == POSTGRES_DISK_FULL),
            Self::Blobs(error) => {
                std::iter::successors(std::error::Error::source(error), |error| error.source())
                    .any(|error| error.downcast_ref().is_some_and(full))
            }
            Self::Io(error) => full(error),
            _ => false,
        }
    }

    /// A store cannot be reached or turned the request down, and the same request may succeed later.
    pub fn is_outage(&self) -> bool {
        let lost = matches!(self, Self::Blobs(object_store::Error::NotFound { .. }));
        matches!(self, Self::Database(_) | Self::Blobs(_)) && !lost && !self.is_disk_full()
    }
}
