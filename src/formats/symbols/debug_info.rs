//! The debug info of a linked file, asked about addresses. Only the units that hold one are read.

use std::borrow::Cow;
use std::path::PathBuf;

use gimli::{
    Dwarf, DwarfPackage, DwarfPackageSections, DwarfSections, LittleEndian, Unit, UnitRef,
};
use rayon::prelude::*;

use super::bodies::{self, UnitBodies};
use super::files::{self, DebugFile, DebugFiles};
use super::names::{Headers, Names};
use super::scan::{is_live, within};
use super::source_frames::{SourceFrames, unit_frames};
use super::split;
use super::{Slice, damaged, damaged_unit, elf};
use crate::error::InputError;
use crate::formats::Limits;
use crate::hash::Set;

pub struct DebugInfo<'a> {
    sections: Sections<'a>,
    /// What `dwz` has moved to a file that several share.
    supplement: Option<Sections<'a>>,
    /// The separate and supplementary files that these sections are from.
    sources: Vec<PathBuf>,
    missing_supplement: Option<PathBuf>,
    files: DebugFiles,
    limits: Limits,
}

type Sections<'a> = DwarfSections<Cow<'a, [u8]>>;

/// What one unit gives.
pub(super) struct Answer<T> {
    pub found: T,
    /// Without this file, only the unit's skeleton was read.
    pub missing_file: Option<PathBuf>,
}

/// Which units are read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Units {
    WithAddresses,
    All,
}

/// Reads a unit, given the requested addresses that it holds.
pub(super) trait Reader<T>:
    for<'a> Fn(UnitRef<Slice<'a>>, &mut Names<'a>, &[u64]) -> gimli::Result<T> + Sync
{
}

impl<T, F> Reader<T> for F where
    F: for<'a> Fn(UnitRef<Slice<'a>>, &mut Names<'a>, &[u64]) -> gimli::Result<T> + Sync
{
}

impl<'a> DebugInfo<'a> {
    pub fn load(
        file: &object::File<'a>,
        files: DebugFiles,
        limits: Limits,
    ) -> Result<Self, InputError> {
        let mut room = limits.expanded_bytes;
        let separate = (!files::has_debug_info(file))
            .then(|| files.separate(file))
            .flatten();
        let separate_elf = separate.as_ref().map(parse).transpose()?;
        let sections = match &separate {
            Some(separate) => copy_sections(separate, &mut room)?,
            None => DwarfSections::load(|id| elf::debug_section(file, id, &mut room))?,
        };
        let wanted = separate_elf
            .as_ref()
            .map_or_else(|| files::supplement_of(file), files::supplement_of);
        let supplement = wanted
            .as_ref()
            .and_then(|wanted| files.supplementary(wanted));
        Ok(Self {
            sections,
            supplement: supplement
                .as_ref()
                .map(|file| copy_sections(file, &mut room))
                .transpose()?,
            sources: separate
                .iter()
                .chain(&supplement)
                .map(|file| file.path.clone())
                .collect(),
            missing_supplement: wanted
                .filter(|_| supplement.is_none())
                .map(|wanted| wanted.path.into()),
            files,
            limits,
        })
    }

    pub(super) fn missing_supplement(&self) -> Option<PathBuf> {
        self.missing_supplement.clone()
    }

    /// The frames at each of these sorted addresses.
    pub fn frames(&self, addresses: &[u64]) -> Result<SourceFrames, InputError> {
        let mut all = SourceFrames::default();
        all.missing_files.extend(self.missing_supplement());
        for Answer {
            found,
            missing_file,
        } in self.read_units(Units::WithAddresses, addresses, &unit_frames)?
        {
            if let Some(path) = missing_file {
                all.missing_files.push(path);
                continue;
            }
            all.add(found);
        }
        Ok(all)
    }

    /// The lines and inlined calls of the functions that start at these sorted addresses.
    pub fn bodies(&self, addresses: &[u64]) -> Result<Vec<UnitBodies>, InputError> {
        let mut units = Vec::new();
        let mut described = Set::default();
        for answer in self.read_units(Units::WithAddresses, addresses, &bodies::read)? {
            if let Answer {
                found: mut unit,
                missing_file: None,
            } = answer
            {
                unit.bodies.retain(|body| described.insert(body.address));
                units.push(unit);
            }
        }
        units.retain(|unit| !unit.bodies.is_empty());
        Ok(units)
    }

    /// The debug files that another machine needs to give the same answers.
    pub fn other_files(&self) -> Result<Vec<PathBuf>, InputError> {
        let dwarf = self.sections.borrow(slice);
        let mut files = self.sources.clone();
        for header in dwarf.units() {
            let unit = dwarf.unit(header.map_err(damaged)?).map_err(damaged)?;
            if unit.dwo_id.is_some() {
                let named = split::dwo_path(&dwarf, &unit).map_err(damaged)?;
                files.extend(
                    self.files
                        .candidates(&named)
                        .into_iter()
                        .map(|file| file.path),
                );
            }
        }
        files.extend(self.files.packages().into_iter().map(|file| file.path));
        files.sort_unstable();
        files.dedup();
        Ok(files)
    }

    /// The answers of the units, in the file's order.
    pub(super) fn read_units<T: Send>(
        &self,
        units: Units,
        addresses: &[u64],
        reader: &impl Reader<T>,
    ) -> Result<Vec<Answer<T>>, InputError> {
        let dwarf = self
            .sections
            .borrow_with_sup(self.supplement.as_ref(), slice);
        let headers = Headers::of(&dwarf)?;
        let package_files = self.files.packages();
        let mut package_sections = Vec::new();
        for file in &package_files {
            package_sections.push(self.load_package(file).map_err(|error| file.blame(error))?);
        }
        let mut packages = Vec::new();
        for (file, sections) in package_files.iter().zip(&package_sections) {
            let package = sections.borrow(slice, Slice::default());
            packages.push(package.map_err(|error| file.blame(damaged(error)))?);
        }

        let read_unit = |header| {
            let damaged = |error| damaged_unit(error, header);
            let unit = dwarf.unit(*header).map_err(damaged)?;
            let held = addresses_in(unit.unit_ref(&dwarf), addresses).map_err(damaged)?;
            if held.is_empty() && units == Units::WithAddresses {
                return Ok(None);
            }
            let mut missing_file = None;
            if unit.dwo_id.is_some() {
                match self.read_skeleton(unit.unit_ref(&dwarf), &packages, &held, reader)? {
                    Some(found) => {
                        return Ok(Some(Answer {
                            found,
                            missing_file,
                        }));
                    }
                    None => missing_file = Some(split::dwo_path(&dwarf, &unit).map_err(damaged)?),
                }
            }
            let mut names = Names::new(&dwarf, &headers);
            let unit = names.adopt(unit);
            let found = reader(unit.unit_ref(&dwarf), &mut names, &held).map_err(damaged)?;
            Ok(Some(Answer {
                found,
                missing_file,
            }))
        };
        // Collected whole, so that the error does not depend on which thread is first.
        let answers = headers.linked.par_iter().map(read_unit).collect::<Vec<_>>();
        answers.into_iter().filter_map(Result::transpose).collect()
    }

    fn load_package<'b>(
        &self,
        file: &'b DebugFile,
    ) -> Result<DwarfPackageSections<Cow<'b, [u8]>>, InputError> {
        let file = parse(file)?;
        let mut room = self.limits.expanded_bytes;
        DwarfPackageSections::load(|id| split::section(&file, id, &mut room))
    }

    /// `None` if no file has the skeleton's unit.
    fn read_skeleton<'b, T>(
        &self,
        skeleton: UnitRef<Slice<'b>>,
        packages: &[DwarfPackage<Slice<'b>>],
        addresses: &[u64],
        reader: &impl Reader<T>,
    ) -> Result<Option<T>, InputError> {
        let damaged = |error| damaged_unit(error, &skeleton.header);
        for package in packages {
            if let Some(id) = skeleton.dwo_id
                && let Some(split) = package.find_cu(id, skeleton.dwarf).map_err(damaged)?
                && let Some(found) =
                    read_split(split, skeleton, addresses, reader).map_err(damaged)?
            {
                return Ok(Some(found));
            }
        }
        let named = split::dwo_path(skeleton.dwarf, &skeleton).map_err(damaged)?;
        for file in self.files.candidates(&named) {
            let found = self.read_dwo(&file.bytes, skeleton.dwarf, &skeleton, addresses, reader);
            if let Some(found) = found.map_err(|error| file.blame(error))? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn read_dwo<T>(
        &self,
        bytes: &[u8],
        linked: &Dwarf<Slice>,
        skeleton: &Unit<Slice>,
        addresses: &[u64],
        reader: &impl Reader<T>,
    ) -> Result<Option<T>, InputError> {
        let file = object::File::parse(bytes).map_err(elf::damaged)?;
        let mut room = self.limits.expanded_bytes;
        let sections = DwarfSections::load(|id| split::section(&file, id, &mut room))?;
        let mut split = sections.borrow(slice);
        split.make_dwo(linked);
        read_split(split, skeleton.unit_ref(linked), addresses, reader).map_err(damaged)
    }
}

fn parse(file: &DebugFile) -> Result<object::File<'_>, InputError> {
    object::File::parse(&**file.bytes).map_err(|error| file.blame(elf::damaged(error)))
}

fn copy_sections<'a>(file: &DebugFile, room: &mut u64) -> Result<Sections<'a>, InputError> {
    let parsed = parse(file)?;
    let copy =
        |id| elf::debug_section(&parsed, id, room).map(|bytes| Cow::Owned(bytes.into_owned()));
    DwarfSections::load(copy).map_err(|error| file.blame(error))
}

fn slice<'a>(bytes: &'a impl AsRef<[u8]>) -> Slice<'a> {
    Slice::new(bytes.as_ref(), LittleEndian)
}

/// `None` if the skeleton's unit is not there.
fn read_split<'a, T>(
    mut split: Dwarf<Slice<'a>>,
    skeleton: UnitRef<Slice<'a>>,
    addresses: &[u64],
    reader: &impl Reader<T>,
) -> gimli::Result<Option<T>> {
    // The skeleton's line table names its files there.
    split.debug_line_str = skeleton.dwarf.debug_line_str;
    let headers = Headers::of(&split)?;
    let Some(unit) = split::find_unit(&split, &headers.linked, &skeleton)? else {
        return Ok(None);
    };
    let mut names = Names::new(&split, &headers);
    let unit = names.adopt(unit);
    reader(unit.unit_ref(&split), &mut names, addresses).map(Some)
}

fn addresses_in(unit: UnitRef<Slice>, addresses: &[u64]) -> gimli::Result<Vec<u64>> {
    let mut held = Vec::new();
    for range in unit.unit_ranges()? {
        let range = range?;
        if is_live(range.begin) {
            held.extend(&addresses[within(addresses, &(range.begin..range.end))]);
        }
    }
    held.sort_unstable();
    held.dedup();
    Ok(held)
}
