//! Bytes in, bytes out.

pub mod archive;
pub mod bitstream;
mod block;
pub mod ctxprof;
mod cursor;
pub mod indexed;

pub mod output;
pub mod program_json;
pub mod raw;
pub mod recording;
mod records;
pub mod shared_stacks;
pub mod symbols;
#[cfg(test)]
pub mod tests;

pub mod unpack;

pub mod yaml;

use std::path::PathBuf;

/// A file as the user named it, and where its bytes are.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct InputFile {
    pub name: String,
    pub path: PathBuf,
}

/// How much one job may unpack, and how freely it reads.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    /// Bytes, over all files, after decompression.
    pub expanded_bytes: u64,
    /// Files, counting the members of archives.
    pub files: u64,
    /// Whether debug files are looked for where a binary says. Never for an upload, whose paths are not this machine's.
    #[serde(skip)]
    pub follows_paths: bool,
    /// Whether a loose file of no known kind is passed over, as a member of an archive is.
    pub skips_unknown: bool,
}

impl Limits {
    /// For files that the user named on this machine.
    pub fn local() -> Self {
        Self {
            follows_paths: true,
            ..Self::default()
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            expanded_bytes: 64 << 30,
            files: 100_000,
            follows_paths: false,
            skips_unknown: false,
        }
    }
}

/// The first few in sorted order, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 5;
    let items = Vec::from_iter(std::collections::BTreeSet::from_iter(items));
    let shown = items[..items.len().min(SHOWN)].join(", ");
    if items.len() > SHOWN {
        format!("{shown} and {} more", items.len() - SHOWN)
    } else {
        shown
    }
}
