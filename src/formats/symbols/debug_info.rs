//! The debug info of a linked file, asked about addresses. Only the units that hold one are read.

use std::borrow::Cow;
use std::path::PathBuf;

use gimli::{
    Dwarf, DwarfPackage, DwarfPackageSections, DwarfSections, LittleEndian, Unit, UnitRef,
};
use rayon::prelude::*;

use super::bodies::{self, UnitBodies};
use super::names::Names;
use super::scan::{Extent, is_live, scan, within};
use super::split::{self, SplitDwarf};
use super::unit::rows;
use super::{Request, Slice, damaged, damaged_unit, elf};
use crate::error::InputError;
use crate::formats::Limits;
use crate::hash::{Guid, Map, Set};

pub struct DebugInfo<'a> {
    sections: DwarfSections<Cow<'a, [u8]>>,
    split: SplitDwarf,
    limits: Limits,
}

/// A frame, with the lines that a profile's line offset is the difference of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceFrame {
    pub function: Guid,
    pub first_line: u32,
    /// 0 where the compiler merged code from several lines.
    pub line: u32,
    /// 0 where it merged code from several columns.
    pub column: u32,
}

#[derive(Default)]
pub struct SourceFrames {
    /// Innermost first. An address without debug info is absent.
    pub by_address: Map<u64, Vec<SourceFrame>>,
    /// The linkage name of each function in those frames.
    pub names: Map<Guid, String>,
    /// Some function lacks its first line, as without `-fdebug-info-for-profiling`.
    pub lacks_first_lines: bool,
    /// The `.dwo` files that were needed, and are missing or of another build.
    pub missing_files: Vec<PathBuf>,
}

/// What one unit gives.
enum Answer<T> {
    Found(T),
    MissingFile(PathBuf),
}

/// Reads a unit, given the requested addresses that it holds.
trait Reader<T>:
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
        split: SplitDwarf,
        limits: Limits,
    ) -> Result<Self, InputError> {
        let mut room = limits.expanded_bytes;
        let sections = DwarfSections::load(|id| elf::debug_section(file, id, &mut room))?;
        Ok(Self {
            sections,
            split,
            limits,
        })
    }

    /// The frames at each of these sorted addresses.
    pub fn frames(&self, addresses: &[u64]) -> Result<SourceFrames, InputError> {
        let mut all = SourceFrames::default();
        for answer in self.read_units(addresses, &unit_frames)? {
            match answer {
                Answer::MissingFile(path) => all.missing_files.push(path),
                Answer::Found(unit) => {
                    // GNU ld lets the units of discarded copies describe the kept one. The first counts.
                    for (address, frames) in unit.by_address {
                        all.by_address.entry(address).or_insert(frames);
                    }
                    all.names.extend(unit.names);
                    all.lacks_first_lines |= unit.lacks_first_lines;
                }
            }
        }
        Ok(all)
    }

    /// The lines and inlined calls of the functions that start at these sorted addresses.
    pub fn bodies(&self, addresses: &[u64]) -> Result<Vec<UnitBodies>, InputError> {
        let mut units = Vec::new();
        let mut described = Set::default();
        for answer in self.read_units(addresses, &bodies::read)? {
            if let Answer::Found(mut unit) = answer {
                unit.bodies.retain(|body| described.insert(body.address));
                units.push(unit);
            }
        }
        units.retain(|unit| !unit.bodies.is_empty());
        Ok(units)
    }

    /// The `.dwo` and `.dwp` files that another machine needs to give the same answers.
    #[cfg(feature = "service")]
    pub fn split_files(&self) -> Result<Vec<PathBuf>, InputError> {
        let dwarf = self.sections.borrow(slice);
        let mut files = Vec::new();
        for header in dwarf.units() {
            let unit = dwarf.unit(header.map_err(damaged)?).map_err(damaged)?;
            if unit.dwo_id.is_some() {
                let named = split::dwo_path(&dwarf, &unit).map_err(damaged)?;
                files.extend(
                    self.split
                        .candidates(&named)
                        .into_iter()
                        .map(|file| file.path),
                );
            }
        }
        files.extend(self.split.package().map(|file| file.path));
        files.sort();
        files.dedup();
        Ok(files)
    }

    /// The answers of the units that hold any of the addresses, in the file's order.
    fn read_units<T: Send>(
        &self,
        addresses: &[u64],
        reader: &impl Reader<T>,
    ) -> Result<Vec<Answer<T>>, InputError> {
        let dwarf = self.sections.borrow(slice);
        let headers: Vec<_> = dwarf.units().collect::<Result<_, _>>().map_err(damaged)?;
        let package_file = self.split.package();
        let in_package = |error: InputError| match &package_file {
            Some(file) => file.blame(error),
            None => error,
        };
        let package_sections = package_file
            .as_ref()
            .map(|file| self.load_package(&file.bytes));
        let package_sections = package_sections.transpose().map_err(in_package)?;
        let package = package_sections
            .as_ref()
            .map(|sections| sections.borrow(slice, Slice::default()))
            .transpose()
            .map_err(|error| in_package(damaged(error)))?;

        let read_unit = |header| {
            let damaged = |error| damaged_unit(error, header);
            let unit = dwarf.unit(*header).map_err(damaged)?;
            let held = addresses_in(unit.unit_ref(&dwarf), addresses).map_err(damaged)?;
            if held.is_empty() {
                return Ok(None);
            }
            if unit.dwo_id.is_some() {
                let skeleton = unit.unit_ref(&dwarf);
                return self
                    .read_skeleton(skeleton, package.as_ref(), &held, reader)
                    .map(Some);
            }
            let mut names = Names::new(&dwarf, &headers);
            let unit = names.adopt(unit);
            let found = reader(unit.unit_ref(&dwarf), &mut names, &held).map_err(damaged)?;
            Ok(Some(Answer::Found(found)))
        };
        // Collected whole, so that the error does not depend on which thread is first.
        let answers: Vec<_> = headers.par_iter().map(read_unit).collect();
        answers.into_iter().filter_map(Result::transpose).collect()
    }

    fn load_package<'b>(
        &self,
        bytes: &'b [u8],
    ) -> Result<DwarfPackageSections<Cow<'b, [u8]>>, InputError> {
        let file = object::File::parse(bytes).map_err(elf::damaged)?;
        let mut room = self.limits.expanded_bytes;
        DwarfPackageSections::load(|id| split::section(&file, id, &mut room))
    }

    fn read_skeleton<'b, T>(
        &self,
        skeleton: UnitRef<Slice<'b>>,
        package: Option<&DwarfPackage<Slice<'b>>>,
        addresses: &[u64],
        reader: &impl Reader<T>,
    ) -> Result<Answer<T>, InputError> {
        let damaged = |error| damaged_unit(error, &skeleton.header);
        if let Some((package, id)) = package.zip(skeleton.dwo_id)
            && let Some(split) = package.find_cu(id, skeleton.dwarf).map_err(damaged)?
            && let Some(found) = read_split(split, skeleton, addresses, reader).map_err(damaged)?
        {
            return Ok(Answer::Found(found));
        }
        let named = split::dwo_path(skeleton.dwarf, &skeleton).map_err(damaged)?;
        for file in self.split.candidates(&named) {
            let found = self.read_dwo(&file.bytes, skeleton.dwarf, &skeleton, addresses, reader);
            if let Some(found) = found.map_err(|error| file.blame(error))? {
                return Ok(Answer::Found(found));
            }
        }
        Ok(Answer::MissingFile(named))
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
    let headers: Vec<_> = split.units().collect::<Result<_, _>>()?;
    let Some(unit) = split::find_unit(&split, &headers, &skeleton)? else {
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

fn unit_frames<'a>(
    unit: UnitRef<Slice<'a>>,
    names: &mut Names<'a>,
    addresses: &[u64],
) -> gimli::Result<SourceFrames> {
    let request = Request {
        addresses,
        functions: &Set::default(),
    };
    let scan = scan(unit, &request, Extent::Addresses, names)?;
    let scopes = scan.scopes_at(addresses);
    let rows = rows(unit, addresses)?;

    let mut found = SourceFrames::default();
    for ((&address, scope), row) in addresses.iter().zip(scopes).zip(rows) {
        let Some(scope) = scope else { continue };
        let mut frames = Vec::new();
        for (function, row) in scan.frames(scope, row, names)? {
            found.lacks_first_lines |= function.lacks_line && row.line != 0;
            frames.push(SourceFrame {
                function: function.guid,
                first_line: function.first_line,
                line: row.line,
                column: row.column,
            });
        }
        if !frames.is_empty() {
            found.by_address.insert(address, frames);
        }
    }
    let symbols = names.symbols.drain(..);
    found.names = symbols.map(|(guid, symbol)| (guid, symbol.name)).collect();
    Ok(found)
}
