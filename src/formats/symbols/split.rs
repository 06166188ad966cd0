//! Split DWARF. The linked file keeps a skeleton of each unit, with its addresses and its line table.
//! The entries are in a `.dwo` file that the skeleton names, or in one `.dwp` package of them all.

use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::{Dwarf, SectionId, Unit, UnitHeader};
use memmap2::Mmap;
use object::{Object, ObjectSection};

use super::{Slice, elf};
use crate::error::InputError;
use crate::formats::unpack::Bytes;

/// Where to find the files that `-gsplit-dwarf` leaves.
#[derive(Clone)]
pub enum SplitDwarf {
    /// Only among these. The paths in an upload are not this machine's.
    Uploaded(Vec<SplitFile>),
    /// In `PATH.dwp`, then where each skeleton says, then in the folder of this path.
    Beside(PathBuf),
}

/// A `.dwo` or `.dwp` file.
#[derive(Clone)]
pub struct SplitFile {
    pub path: PathBuf,
    pub bytes: Arc<Bytes>,
}

impl SplitDwarf {
    pub(super) fn package(&self) -> Option<SplitFile> {
        match self {
            Self::Uploaded(files) => {
                let is_package = |file: &&SplitFile| file.path.extension() == Some("dwp".as_ref());
                files.iter().find(is_package).cloned()
            }
            Self::Beside(linked) => SplitFile::open(linked.with_added_extension("dwp")),
        }
    }

    /// The files that may be this `.dwo` file, the likeliest first.
    pub(super) fn candidates(&self, dwo: &Path) -> Vec<SplitFile> {
        match self {
            Self::Uploaded(files) => {
                let is_namesake = |file: &&SplitFile| file.path.file_name() == dwo.file_name();
                files.iter().filter(is_namesake).cloned().collect()
            }
            Self::Beside(linked) => {
                let beside = dwo.file_name().map(|name| linked.with_file_name(name));
                let places = [dwo.to_path_buf()].into_iter().chain(beside);
                places.filter_map(SplitFile::open).collect()
            }
        }
    }
}

impl SplitFile {
    /// `None` unless it is a regular file that can be read.
    fn open(path: PathBuf) -> Option<Self> {
        if !path.is_file() {
            return None;
        }
        // SAFETY: a build does not rewrite its compiler's outputs while it links them.
        let bytes = unsafe { Mmap::map(&File::open(&path).ok()?) }.ok()?;
        Some(Self {
            path,
            bytes: Arc::new(Bytes::Mapped(bytes)),
        })
    }

    pub(super) fn blame(&self, error: InputError) -> InputError {
        error.in_file(&self.path.to_string_lossy())
    }
}

/// The `.dwo` file as a skeleton names it.
pub(super) fn dwo_path(dwarf: &Dwarf<Slice>, skeleton: &Unit<Slice>) -> gimli::Result<PathBuf> {
    let mut path = PathBuf::new();
    if let Some(folder) = skeleton.comp_dir {
        path.push(&*folder.to_string_lossy());
    }
    if let Some(name) = skeleton.dwo_name()? {
        path.push(&*dwarf.attr_string(skeleton, name)?.to_string_lossy());
    }
    Ok(path)
}

/// The `.dwo` form of a section. Each type unit can have a section of its own; those are joined.
pub(super) fn section<'a>(
    file: &object::File<'a>,
    id: SectionId,
    room: &mut u64,
) -> Result<Cow<'a, [u8]>, InputError> {
    let mut bytes = Cow::default();
    for section in file.sections() {
        if id.dwo_name().is_none_or(|name| section.name() != Ok(name)) {
            continue;
        }
        let part = elf::unpack(&section, id, room)?;
        if <[u8]>::is_empty(&bytes) {
            bytes = part;
        } else {
            bytes.to_mut().extend_from_slice(&part);
        }
    }
    Ok(bytes)
}

/// The unit that belongs to a skeleton, completed from it. `None` if the file is of another build.
pub(super) fn find_unit<'a>(
    split: &Dwarf<Slice<'a>>,
    headers: &[UnitHeader<Slice<'a>>],
    skeleton: &Unit<Slice<'a>>,
) -> gimli::Result<Option<Unit<Slice<'a>>>> {
    for &header in headers {
        let mut unit = split.unit(header)?;
        if unit.dwo_id == skeleton.dwo_id {
            unit.copy_relocated_attributes(skeleton);
            unit.line_program = skeleton.line_program.clone();
            unit.comp_dir = skeleton.comp_dir;
            return Ok(Some(unit));
        }
    }
    Ok(None)
}
