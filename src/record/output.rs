//! The recording's file. Each version replaces the last in one step, so it is whole whenever the run ends.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::Fault;
use crate::formats::output::write_json;
use crate::formats::recording::Document;

pub fn replace(path: &Path, document: &Document) -> Result<(), Fault> {
    let write = || {
        let mut file = BufWriter::new(file_beside(path)?);
        write_json(document, &mut file).map_err(io::Error::other)?;
        file.into_inner()?.persist(path)?;
        Ok(())
    };
    Ok(write().map_err(unwritable(path))?)
}

fn file_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(".coldcall-")
        .permissions(Permissions::from_mode(0o666));
    builder.tempfile_in(folder.unwrap_or(Path::new(".")))
}

/// Before the command starts, so that no run is wasted.
pub fn check(path: &Path) -> Result<(), Fault> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(unwritable(path)(io::Error::other("it is not a regular file")).into());
    }
    Ok(file_beside(path).map(drop).map_err(unwritable(path))?)
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| {
        format!(
            "cannot write {}: {error}; give another --output",
            path.display()
        )
    }
}
