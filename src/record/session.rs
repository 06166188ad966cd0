//! The temporary folder with the library to preload, and the file that every sampler maps.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use super::ledger::{self, PAGE, SESSION_PAGES};
use crate::error::Fault;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libcoldcall-sampler.so"));
/// If the recorder dies, sampling stops this long after its next look was due.
const GRACE: Duration = Duration::from_secs(30);

pub struct Session {
    folder: tempfile::TempDir,
    file: File,
}

impl Session {
    pub fn new() -> Result<Self, Fault> {
        if LIBRARY.is_empty() {
            return Err(
                "only x86-64 Linux programs can be recorded; use a MemProf profile here".into(),
            );
        }
        let remedy = "set TMPDIR to a writable folder that is not mounted noexec, with no space or colon in its path";
        let session = Self::create().map_err(|error| {
            format!(
                "cannot set up the sampler in {}: {error}; {remedy}",
                std::env::temp_dir().display()
            )
        })?;
        Ok(session)
    }

    /// Any user may read the files, since a helper may run as another.
    fn create() -> io::Result<Self> {
        let folder = std::path::absolute(std::env::temp_dir())?;
        let is_noexec = rustix::fs::statvfs(&folder)?
            .f_flag
            .contains(rustix::fs::StatVfsMountFlags::NOEXEC);
        if is_noexec || folder.to_string_lossy().contains([' ', ':']) {
            return Err(io::Error::other("the loader cannot preload from there"));
        }
        let folder = tempfile::Builder::new()
            .prefix("coldcall-")
            .tempdir_in(folder)?;
        let session = Self {
            file: File::create(folder.path().join("session"))?,
            folder,
        };
        fs::write(session.library(), LIBRARY)?;
        fs::set_permissions(session.library(), Permissions::from_mode(0o644))?;
        fs::set_permissions(session.folder.path(), Permissions::from_mode(0o711))?;
        session
            .file
            .set_permissions(Permissions::from_mode(0o644))?;
        session.file.set_len(SESSION_PAGES * PAGE)?;
        session.sample_for(Duration::ZERO)?;
        Ok(session)
    }

    fn library(&self) -> PathBuf {
        self.folder.path().join("libcoldcall-sampler.so")
    }

    /// What the command's environment gets.
    pub fn variables(&self) -> [(&'static str, OsString); 2] {
        let mut preloads = self.library().into_os_string();
        if let Some(others) = std::env::var_os("LD_PRELOAD") {
            preloads.push(":");
            preloads.push(others);
        }
        let session = self.folder.path().join("session");
        [
            ("LD_PRELOAD", preloads),
            ("COLDCALL_RECORD", session.into()),
        ]
    }

    pub fn sample_for(&self, time: Duration) -> io::Result<()> {
        let until = ledger::now() + (time + GRACE).as_nanos() as u64;
        self.file.write_all_at(&until.to_le_bytes(), 0)
    }

    /// If this fails, the grace time ends it.
    pub fn stop_sampling(&self) {
        let _ = self.file.write_all_at(&[0; 8], 0);
    }

    /// Has the kernel flush the TLB of each process that has just read the file's spare pages.
    ///
    /// `clear_refs` does not, and a page whose entry stays in the TLB is not marked again. So the busiest blocks would
    /// seem idle. Linux flushes all entries when more than 33 pages are unmapped at once.
    pub fn flush_tlbs(&self) -> io::Result<()> {
        self.file.set_len(PAGE)?;
        self.file.set_len(SESSION_PAGES * PAGE)
    }

    pub fn leave_behind(self) {
        drop(self.folder.keep());
    }
}
