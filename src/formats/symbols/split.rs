//! Split DWARF. The linked file keeps a skeleton of each unit, with its addresses and its line table.
//! The entries are in a `.dwo` file that the skeleton names, or in one `.dwp` package of them all.

use std::borrow::Cow;
use std::path::PathBuf;

use gimli::{Dwarf, SectionId, Unit, UnitHeader};
use object::{Object, ObjectSection};

use super::{Slice, elf};
use crate::error::InputError;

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
