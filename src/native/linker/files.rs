//! Temporary folders, and ways to write an output so that it appears whole or not at all.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::cleanup::{Pending, Undo};
use crate::error::{Code, InputError};

/// A temporary folder. It is removed when this is dropped, and on a signal.
pub struct Scratch {
    path: PathBuf,
    _removal: Pending,
}

impl Scratch {
    pub fn new() -> Result<Self, InputError> {
        Self::inside(&std::env::temp_dir())
    }

    fn inside(parent: &Path) -> Result<Self, InputError> {
        let create = || {
            let folder = tempfile::Builder::new()
                .prefix(".coldcall-")
                .tempdir_in(parent);
            let path = folder?.keep();
            Ok((path.clone(), Undo::RemoveFolder(path)))
        };
        let (path, _removal) = Pending::begin(create).map_err(unwritable(parent))?;
        Ok(Self { path, _removal })
    }

    /// On the file system of `file`, so that a rename between the two cannot be seen half done.
    fn beside(file: &Path) -> Result<Self, InputError> {
        Self::inside(folder_of(file))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A path that ends as `original` does, since linkers act on the names of files.
    pub fn place_for(&self, folder: &str, original: &Path) -> Result<PathBuf, InputError> {
        let folder = self.path.join(folder);
        fs::create_dir(&folder).map_err(unwritable(&folder))?;
        Ok(folder.join(original.file_name().unwrap_or_default()))
    }

    /// Whether the bytes hold a path into this folder.
    pub fn is_named_in(&self, bytes: &[u8]) -> bool {
        let name = self.path.file_name().unwrap_or_default();
        memchr::memmem::find(bytes, name.as_encoded_bytes()).is_some()
    }
}

pub fn folder_of(file: &Path) -> &Path {
    let parent = file
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

/// Whether a file can be put at this path by a rename. That is not so for `/dev/null`.
pub fn is_replaceable(path: &Path) -> bool {
    match fs::metadata(path) {
        Ok(metadata) => metadata.is_file() && !path.starts_with("/dev/std"),
        Err(_) => folder_of(path).is_dir() && path.file_name().is_some(),
    }
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<(), InputError> {
    fs::write(path, bytes).map_err(unwritable(path))
}

/// Moves a finished file to its place.
pub fn deliver(finished: &Path, path: &Path) -> Result<(), InputError> {
    if fs::rename(finished, path).is_ok() {
        return Ok(());
    }
    let nearby = Scratch::beside(path)?;
    let copy = nearby.path.join("new");
    fs::copy(finished, &copy).map_err(unwritable(path))?;
    fs::rename(&copy, path).map_err(unwritable(path))
}

/// Lets `write` make the file at `path` itself. If that fails, the old one comes back.
pub fn replace<E: From<InputError>>(
    path: &Path,
    write: impl FnOnce() -> Result<(), E>,
) -> Result<(), E> {
    let nearby = Scratch::beside(path)?;
    let set_aside = || {
        let saved = nearby.path.join("old");
        match fs::rename(path, &saved) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok((
                (),
                Undo::Restore {
                    path: path.into(),
                    saved,
                },
            )),
        }
    };
    let ((), replacement) = Pending::begin(set_aside).map_err(unwritable(path))?;
    write()?;
    replacement.keep();
    Ok(())
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> InputError {
    |error| {
        let remedy = "check the path and its free space; TMPDIR says where temporary files go";
        InputError::new(Code::Unwritable, format!("cannot write: {error}"), remedy)
            .in_file(&path.to_string_lossy())
    }
}

pub fn unreadable(path: &Path) -> impl Fn(io::Error) -> InputError {
    |error| {
        InputError::new(Code::Unreadable, error.to_string(), "check the path")
            .in_file(&path.to_string_lossy())
    }
}
