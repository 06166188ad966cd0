//! Files that matter only while this process lives.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// A folder that this process keeps locked, so that a later one can tell when it has been abandoned.
pub struct Scratch {
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Makes a folder in `parent`, and clears away those of dead processes.
    pub fn open(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        // Keeps a starting neighbour from seeing the new folder before it is locked.
        let turn = File::open(parent)?;
        turn.lock()?;
        for entry in fs::read_dir(parent)? {
            let path = entry?.path();
            if File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
                remove(&path);
            }
        }
        let path = TempDir::with_prefix_in("process-", parent.canonicalize()?)?.keep();
        let lock = File::open(&path)?;
        lock.lock()?;
        Ok(Self { path, _lock: lock })
    }

    pub fn folder(&self) -> io::Result<Folder> {
        Ok(Folder(TempDir::with_prefix_in("work-", &self.path)?.keep()))
    }

    /// It has no name, and is gone once it is closed.
    pub fn file(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.path)
    }

    pub fn remove(&self) {
        remove(&self.path);
    }
}

/// Removed when dropped, off the async threads, since it may hold gigabytes.
pub struct Folder(PathBuf);

impl std::ops::Deref for Folder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let path = std::mem::take(&mut self.0);
        tokio::task::spawn_blocking(move || remove(&path));
    }
}

fn remove(path: &Path) {
    if let Err(error) = fs::remove_dir_all(path)
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(%error, path = %path.display(), "cannot remove scratch files");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_folders_are_cleared() {
        let parent = TempDir::new().unwrap();
        let living = Scratch::open(parent.path()).unwrap();
        let abandoned = Scratch::open(parent.path()).unwrap().path;
        assert!(abandoned.exists());
        let _next = Scratch::open(parent.path()).unwrap();
        assert!(living.path.exists() && !abandoned.exists());
    }
}
