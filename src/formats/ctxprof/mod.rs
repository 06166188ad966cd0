//! Contextual profiles and inlining decisions as files.

use crate::error::InputError;

/// Whether a file that starts so is a contextual profile, as a bitstream or as YAML, or a list of decisions.
pub fn recognizes(head: &[u8]) -> bool {
    head.starts_with(b"CTXP")
}

#[derive(Debug, Default)]
pub struct Inputs {}

impl Inputs {
    pub fn add(&mut self, name: &str, _bytes: &[u8]) -> Result<(), InputError> {
        Err(InputError::new("unsupported", "not built yet", "wait").in_file(name))
    }

    pub fn is_empty(&self) -> bool {
        true
    }
}
