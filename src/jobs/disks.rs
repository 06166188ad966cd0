//! Notices a full disk, and keeps some of it back, because SQLite needs new space even to delete.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use super::database::Query;
use super::{Result, Service, blocking};

/// A disk with less counts as full.
const LEAST_FREE_BYTES: u64 = 256 << 10;
/// At most an eighth of the disk.
const RESERVE_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct Disks {
    folders: Vec<PathBuf>,
    /// A file beside SQLite's, whose only use is to be removed.
    reserve: Option<PathBuf>,
}

impl Disks {
    pub fn new(folders: Vec<PathBuf>, sqlite_file: Option<&Path>) -> Self {
        Self {
            folders,
            reserve: sqlite_file.map(|file| file.with_added_extension("reserve")),
        }
    }

    /// Fails unless every disk has room, beyond the reserve. It makes that anew if it was spent.
    fn check(&self) -> io::Result<()> {
        self.reserve.as_deref().map_or(Ok(()), keep_reserve)?;
        self.folders.iter().try_for_each(|folder| need(folder, 0))
    }
}

fn keep_reserve(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    if path.metadata().is_ok_and(|file| file.len() > 0) {
        return need(folder, 0);
    }
    let disk = statvfs(folder)?;
    let bytes = RESERVE_BYTES.min(disk.f_blocks * disk.f_frsize / 8);
    need(folder, bytes)?;
    // A file system that cannot set space aside, such as ZFS, goes without.
    let _ = fallocate(File::create(path)?, FallocateFlags::empty(), 0, bytes);
    Ok(())
}

fn need(folder: &Path, bytes: u64) -> io::Result<()> {
    let disk = statvfs(folder)?;
    // Some network file systems report no size at all.
    let is_full =
        disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < bytes + LEAST_FREE_BYTES;
    if is_full {
        Err(io::ErrorKind::StorageFull.into())
    } else {
        Ok(())
    }
}

impl Service {
    /// Comes before whatever would take more space.
    pub async fn check_space(&self) -> Result<()> {
        let disks = self.disks.clone();
        Ok(blocking(move || disks.check()).await??)
    }

    /// One small statement that is safe to repeat.
    pub(super) async fn write(&self, statement: impl Fn() -> Query) -> Result<()> {
        let execute = || async { Ok(statement().execute(&self.database.writer).await?) };
        self.despite_full_disk(execute).await.map(drop)
    }

    /// For writes that free space or end a job. They are tried again with the reserve, so they must be safe to repeat.
    pub(super) async fn despite_full_disk<T, F: Future<Output = Result<T>>>(
        &self,
        write: impl Fn() -> F,
    ) -> Result<T> {
        match (write().await, &self.disks.reserve) {
            (Err(error), Some(reserve)) if error.is_disk_full() => {
                // It may have been spent already.
                let _ = fs::remove_file(reserve);
                if let Err(error) = self.database.checkpoint().await {
                    tracing::warn!(%error, "cannot empty the database's log");
                }
                write().await
            }
            (outcome, _) => outcome,
        }
    }
}
