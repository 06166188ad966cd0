//! Bytes in, bytes out.

pub mod bitstream;
pub mod ctxprof;
pub mod thinlto;

use std::path::PathBuf;

/// A file as the user named it, and where its bytes are.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct InputFile {
    pub name: String,
    pub path: PathBuf,
}

/// How much one job may unpack.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    /// Bytes, over all files, after decompression.
    pub expanded_bytes: u64,
    /// Files, counting the members of archives.
    pub files: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { expanded_bytes: 64 << 30, files: 100_000 }
    }
}
