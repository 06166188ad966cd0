//! Temporary folders, and ways to write an output so that it appears whole or not at all.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Component, Path, PathBuf};

use super::cleanup::{Pending, Undo};
use super::command::Argument;
use crate::error::{Code, InputError};

/// A temporary folder. It is removed when this is dropped, and on a signal.
pub struct Scratch {
    path: PathBuf,
    handle: File,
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
        let handle = File::open(&path).map_err(unwritable(parent))?;
        Ok(Self {
            path,
            handle,
            _removal,
        })
    }

    /// On the file system of `file`, so that a rename between the two cannot be seen half done.
    pub fn beside(file: &Path) -> Result<Self, InputError> {
        Self::inside(folder_of(file))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn folder(&self, name: &str) -> Result<PathBuf, InputError> {
        let folder = self.path.join(name);
        fs::create_dir_all(&folder).map_err(unwritable(&folder))?;
        Ok(folder)
    }

    /// A path with the file name of `original`, since linkers act on the names of files.
    pub fn place_for(&self, folder: &str, original: &Path) -> Result<PathBuf, InputError> {
        Ok(self
            .folder(folder)?
            .join(original.file_name().unwrap_or_default()))
    }

    /// A path that ends with all of `original`, since a linker script can pick its inputs by folder.
    pub fn path_for_copy(&self, folder: &str, original: &Path) -> PathBuf {
        // One more level for each `..` keeps the path inside the folder.
        let ups = original
            .components()
            .filter(|part| *part == Component::ParentDir);
        let mut path = self.path.join(folder).into_os_string();
        path.push("/_".repeat(ups.count()));
        if original.is_relative() {
            path.push("/");
        }
        path.push(original);
        path.into()
    }

    /// As [`Self::path_for_copy`], and makes the folders on the way.
    pub fn place_for_copy(&self, folder: &str, original: &Path) -> Result<PathBuf, InputError> {
        let path = self.path_for_copy(folder, original);
        let mut reached = PathBuf::new();
        for part in folder_of(&path).components() {
            reached.push(part);
            fs::create_dir_all(&reached).map_err(unwritable(&reached))?;
        }
        Ok(path)
    }

    /// Has the linker write its map to a file of this name here.
    pub fn map_option(&self, name: &str) -> Argument {
        let mut folder = self.path.display().to_string();
        // GNU ld replaces a percent sign by the output's path, and has no escape for it.
        if folder.contains('%') {
            folder = format!(
                "/proc/{}/fd/{}",
                std::process::id(),
                self.handle.as_raw_fd()
            );
        }
        Argument::for_linker(format!("-Map={folder}/{name}"))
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

/// Moves the files that a link has written beside `finished`, such as a time trace, to the side of `path`.
pub fn deliver_neighbours(finished: &Path, path: &Path) -> Result<(), InputError> {
    let folder = folder_of(finished);
    for entry in fs::read_dir(folder).map_err(unreadable(folder))? {
        let neighbour = entry.map_err(unreadable(folder))?.path();
        if neighbour != finished && neighbour.is_file() {
            deliver(
                &neighbour,
                &path.with_file_name(neighbour.file_name().unwrap_or_default()),
            )?;
        }
    }
    Ok(())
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
