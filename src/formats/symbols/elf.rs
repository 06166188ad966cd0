//! What is needed of an ELF file.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use gimli::SectionId;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use super::files::{DebugFile, DebugFiles, has_debug_info};
use crate::error::{Code, InputError};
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
    bytes: Arc<Bytes>,
}

impl Binary {
    pub fn new(name: &str, bytes: impl Into<Arc<Bytes>>) -> Result<Self, InputError> {
        let bytes = bytes.into();
        let file = object::File::parse(&**bytes).map_err(damaged)?;
        Ok(Self {
            name: name.into(),
            build_id: BuildId::new(file.build_id().map_err(damaged)?.unwrap_or_default()),
            has_debug_info: has_debug_info(&file),
            bytes,
        })
    }

    pub fn as_debug_file(&self) -> DebugFile {
        DebugFile {
            path: self.name.clone().into(),
            bytes: self.bytes.clone(),
        }
    }

    /// The debug file on this machine that a stripped binary names.
    pub fn separate_on_disk(&self) -> Option<Self> {
        let stripped = self.parse().ok().filter(|_| !self.has_debug_info)?;
        let file = DebugFiles::beside(self.name.as_ref()).separate(&stripped)?;
        Self::new(&file.path.to_string_lossy(), file.bytes).ok()
    }

    /// The address that the byte at this offset in the file is linked for.
    pub fn address_of_offset(&self, offset: u64) -> Option<u64> {
        self.parse().ok()?.segments().find_map(|segment| {
            let (start, size) = segment.file_range();
            let distance = offset
                .checked_sub(start)
                .filter(|&distance| distance < size)?;
            segment.address().checked_add(distance)
        })
    }

    pub(super) fn parse(&self) -> Result<object::File<'_>, InputError> {
        object::File::parse(&**self.bytes).map_err(damaged)
    }
}

pub(super) fn damaged(error: object::Error) -> InputError {
    InputError::new(
        Code::InvalidBinary,
        format!("the ELF file is cut off or damaged ({error})"),
        "send the whole file",
    )
}

/// A section's bytes, unpacked. Empty if it is absent, or one that symbolizing never reads.
pub(super) fn debug_section<'a>(
    file: &object::File<'a>,
    id: SectionId,
    room: &mut u64,
) -> Result<Cow<'a, [u8]>, InputError> {
    use SectionId::*;
    let needed = matches!(
        id,
        DebugAbbrev
            | DebugAddr
            | DebugInfo
            | DebugLine
            | DebugLineStr
            | DebugRanges
            | DebugRngLists
            | DebugStr
            | DebugStrOffsets
    );
    let Some(section) = file.section_by_name(id.name()).filter(|_| needed) else {
        return Ok(Cow::default());
    };
    unpack(&section, id, room)
}

/// A section's bytes. `room` is how many may still be unpacked.
pub(super) fn unpack<'a>(
    section: &object::Section<'a, '_>,
    id: SectionId,
    room: &mut u64,
) -> Result<Cow<'a, [u8]>, InputError> {
    let packed = section.compressed_data().map_err(damaged)?;
    *room = room.checked_sub(packed.uncompressed_size).ok_or_else(|| {
        let cause = format!(
            "{} expands to {} bytes, which is past the limit",
            id.name(),
            packed.uncompressed_size
        );
        InputError::new(
            Code::ExpandedTooLarge,
            cause,
            "build with -gmlt in place of -g, or raise the limit",
        )
    })?;
    packed.decompress().map_err(damaged)
}

/// The functions in the symbol table. It never gives frames, but it knows the runtime's allocators and all aliases.
pub(super) struct SymbolTable<'a> {
    /// Start, size and name, sorted.
    functions: Vec<(u64, u64, &'a [u8])>,
}

impl<'a> SymbolTable<'a> {
    pub fn new(file: &object::File<'a>) -> Self {
        let symbols = if file.symbol_table().is_some() {
            file.symbols()
        } else {
            file.dynamic_symbols()
        };
        let functions =
            symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined());
        let mut functions: Vec<_> = functions
            .filter_map(|symbol| Some((symbol.address(), symbol.size(), symbol.name_bytes().ok()?)))
            .collect();
        functions.sort_unstable_by_key(|function| function.0);
        Self { functions }
    }

    /// The names of the function that holds this address.
    pub fn names_around(&self, address: u64) -> impl Iterator<Item = &'a [u8]> + Clone {
        let before = &self.functions[..self
            .functions
            .partition_point(|function| function.0 <= address)];
        let nearest = before
            .iter()
            .rev()
            .take_while(|function| function.0 == before[before.len() - 1].0);
        nearest
            .filter(move |(start, size, _)| address - start < *size)
            .map(|function| function.2)
    }
}

/// Whether the text could be a build id in hex.
pub fn is_build_id(text: &str) -> bool {
    const MOST_DIGITS: usize = 128;
    (2..=MOST_DIGITS).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
