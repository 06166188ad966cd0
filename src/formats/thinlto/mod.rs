//! ThinLTO summaries, in objects and in distributed indexes.

use crate::error::InputError;
pub use crate::program::from_objects::Objects;

/// Whether a file that starts so is bitcode, bare or in Apple's wrapper, or an `ar` archive.
pub fn recognizes(head: &[u8]) -> bool {
    [&b"BC\xc0\xde"[..], b"\xde\xc0\x17\x0b", b"!<arch>\n", b"!<thin>\n"].iter().any(|magic| head.starts_with(magic))
}

impl Objects {
    /// Reads an object, thin-link bitcode, an archive of them, or a distributed index.
    pub fn add(&mut self, name: &str, _bytes: &[u8]) -> Result<(), InputError> {
        Err(InputError::new("unsupported", "not built yet", "wait").in_file(name))
    }
}
