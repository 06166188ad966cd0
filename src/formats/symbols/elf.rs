//! What is needed of an ELF file.

use std::fmt;

use object::{Object, ObjectSection};

use crate::error::InputError;
use crate::formats::unpack::Bytes;

/// Shown in lowercase hex.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuildId(Vec<u8>);

impl BuildId {
    /// A raw profile has room for 32 bytes.
    pub fn new(bytes: &[u8]) -> Self {
        Self(bytes[..bytes.len().min(32)].into())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

pub struct Binary {
    pub name: String,
    /// Empty if it has none.
    pub build_id: BuildId,
    pub has_debug_info: bool,
    bytes: Bytes,
}

impl Binary {
    pub fn new(name: &str, bytes: Bytes) -> Result<Self, InputError> {
        let file = object::File::parse(&*bytes).map_err(damaged)?;
        let build_id = BuildId::new(file.build_id().map_err(damaged)?.unwrap_or_default());
        let info = file.section_by_name(".debug_info").and_then(|section| section.file_range());
        Ok(Self { name: name.into(), build_id, has_debug_info: info.is_some_and(|(_, size)| size > 0), bytes })
    }

    pub(super) fn parse(&self) -> Result<object::File<'_>, InputError> {
        object::File::parse(&*self.bytes).map_err(damaged)
    }
}

pub(super) fn damaged(error: object::Error) -> InputError {
    InputError::new("invalid_binary", format!("the ELF file is cut off or damaged ({error})"), "send the whole file")
}
