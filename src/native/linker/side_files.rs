//! What a link writes besides its output: messages, a map and a dependency file.
//!
//! The user sees them with the paths of the build, not those of the temporary copies.

use std::path::{Path, PathBuf};

use memchr::memmem;

use super::files::{self, Scratch};
use crate::error::InputError;
use crate::hash::Map;

/// Temporary files that stand in for the user's. Each is in a folder of its own.
pub struct Renames<'a> {
    scratch: &'a Scratch,
    by_folder: Map<Vec<u8>, Rename>,
}

struct Rename {
    temporary: PathBuf,
    original: PathBuf,
}

impl<'a> Renames<'a> {
    pub fn new(scratch: &'a Scratch) -> Self {
        Self {
            scratch,
            by_folder: Map::default(),
        }
    }

    pub fn add(&mut self, temporary: &Path, original: &Path) {
        let inside = temporary
            .strip_prefix(self.scratch.path())
            .unwrap_or(temporary);
        let folder = inside.iter().next().unwrap_or_default();
        let rename = Rename {
            temporary: temporary.into(),
            original: original.into(),
        };
        self.by_folder
            .insert(folder.as_encoded_bytes().to_vec(), rename);
    }

    pub fn undo(&self, text: &[u8]) -> Vec<u8> {
        let prefix = [bytes_of(self.scratch.path()), b"/"].concat();
        let mut result = Vec::with_capacity(text.len());
        let mut done = 0;
        for start in memmem::find_iter(text, &prefix) {
            let folder = text[start + prefix.len()..].split(|&it| it == b'/').next();
            if let Some(rename) = folder.and_then(|folder| self.by_folder.get(folder))
                && text[start..].starts_with(bytes_of(&rename.temporary))
            {
                result.extend(&text[done..start]);
                result.extend(bytes_of(&rename.original));
                done = start + bytes_of(&rename.temporary).len();
            }
        }
        result.extend(&text[done..]);
        result
    }
}

fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// Gives a dependency file the real output as its rule's target.
///
/// Temporary inputs are left out, or the build would never count as up to date.
pub fn dependencies(text: &[u8], output: &Path, scratch: &Scratch) -> Vec<u8> {
    let output = output.to_string_lossy().replace('$', "$$");
    let output = output.replace(' ', "\\ ").replace('#', "\\#");
    let mut result = format!("{output}: \\\n").into_bytes();
    for line in text.split_inclusive(|&byte| byte == b'\n').skip(1) {
        if !scratch.is_named_in(line) {
            result.extend(line);
        }
    }
    result
}

/// Where `-Map=request` puts the map. GNU ld takes a folder too, and `%` for the output's path.
pub fn map_path(request: &str, output: &Path) -> PathBuf {
    let output_name = output.file_name().unwrap_or_default().to_string_lossy();
    match request.split_once('%') {
        Some((folder, "")) => format!("{folder}{}.map", output.display()).into(),
        Some((folder, ending)) => format!("{folder}{}{ending}", output.display()).into(),
        None if Path::new(request).is_dir() => format!("{request}/{output_name}.map").into(),
        None => request.into(),
    }
}

pub fn deliver(text: &[u8], path: &Path, scratch: &Scratch) -> Result<(), InputError> {
    if !files::is_replaceable(path) {
        return files::write(path, text);
    }
    let finished = scratch.path().join("side file");
    files::write(&finished, text)?;
    files::deliver(&finished, path)
}
