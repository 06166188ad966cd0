//! What can go wrong below the API.

use std::io;

use crate::error::{Code, InputError};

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
    #[error("{0} sweeps are waiting, which is the limit")]
    TooManySweeps(i64),
    #[error("this Idempotency-Key was used for a request with other files, options or labels")]
    KeyReused,
}

/// `SQLITE_FULL`, `SQLITE_IOERR_SHMSIZE`, and PostgreSQL's `disk_full`.
const DISK_FULL_CODES: [&str; 3] = ["13", "4874", "53100"];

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
                .is_some_and(|code| DISK_FULL_CODES.contains(&&*code)),
            Self::Blobs(error) => {
                std::iter::successors(std::error::Error::source(error), |error| error.source())
                    .any(|error| error.downcast_ref().is_some_and(full))
            }
            Self::Io(error) => full(error),
            _ => false,
        }
    }

    /// A store cannot be reached or is busy, and the same request may succeed later.
    pub fn is_outage(&self) -> bool {
        let lost = matches!(self, Self::Blobs(object_store::Error::NotFound { .. }));
        matches!(self, Self::Database(_) | Self::Blobs(_))
            && !lost
            && !self.is_disk_full()
            && !self.is_refusal()
    }

    /// S3 has answered, and will answer the same until someone changes a key or a policy.
    pub fn is_refusal(&self) -> bool {
        use object_store::Error::{Generic, PermissionDenied, Unauthenticated};
        match self {
            Self::Blobs(PermissionDenied { .. } | Unauthenticated { .. }) => true,
            // The library gives other statuses only as text.
            Self::Blobs(error @ Generic { .. }) => {
                let text = error.to_string();
                ["400", "401", "403", "405", "501"]
                    .iter()
                    .any(|status| text.contains(&format!("status code: {status}")))
            }
            _ => false,
        }
    }

    /// For whoever asked a worker for something. The details are in its log.
    pub fn explain(&self) -> InputError {
        const SEE_LOG: &str = "see the worker's log, then try again";
        if self.is_disk_full() {
            InputError::new(
                Code::StorageFull,
                "the worker's disk is full",
                "free some space, then try again",
            )
        } else if self.is_refusal() {
            InputError::new(
                Code::StorageRefused,
                "the blob store refuses the worker's requests",
                "give its credentials the rights to list, get, put and delete, then try again",
            )
        } else if self.is_outage() {
            InputError::new(
                Code::Unavailable,
                "a store is not available to the worker",
                SEE_LOG,
            )
        } else {
            InputError::new(Code::WorkerError, self.to_string(), SEE_LOG)
        }
    }
}
