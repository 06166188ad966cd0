//! Executables, shared libraries and debug files: frames for addresses, and what each call calls.

mod bodies;
mod debug_info;
mod elf;
mod files;
mod names;
mod scan;
mod source_frames;
mod split;
mod unit;

use std::collections::BTreeSet;
use std::path::PathBuf;

use gimli::{EndianSlice, LittleEndian, UnitHeader};

pub use bodies::{Body, Place, SourceFunction, UnitBodies};
pub use debug_info::DebugInfo;
use debug_info::{Answer, Units};
use elf::SymbolTable;
pub use elf::{Binary, BuildId, is_build_id};
pub use files::{DebugFile, DebugFiles, missing_debug_files};
pub use source_frames::{SourceFrame, SourceFrames, Unmangled};

use super::{Limits, some_of};
use crate::demangle::short_name;
use crate::error::{Code, InputError, Warning, WarningCode};
use crate::hash::{self, Guid, Map, Set};
use crate::profile::{
    AllocationFunction, Callee, Location, ProfileBuilder, SiteId, SiteRole, Symbol,
};

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// What is wanted of one module.
pub struct Request<'a> {
    /// Addresses in the file, sorted and distinct.
    pub addresses: &'a [u64],
    /// Every call in these functions is wanted too.
    pub functions: &'a Set<Guid>,
}

/// What debug info says about an address inside a call.
#[derive(Default)]
pub struct Point {
    /// Innermost first. Empty where LLVM drops the address.
    pub frames: Vec<Location>,
    pub callee: Option<Callee>,
    /// Its unit was compiled without what clang needs to match frames.
    pub lacks_profiling_info: bool,
    /// It is in the MemProf runtime.
    pub in_runtime: bool,
}

/// What one unit adds to a module's findings.
#[derive(Default)]
struct Findings {
    points: Vec<(u64, Point)>,
    symbols: Vec<(Guid, Symbol)>,
    tail_calls: Vec<(Guid, Guid)>,
    /// Each name of a function that has several, with the one that frames use.
    aliases: Vec<(Guid, Guid)>,
}

/// A module's answers.
#[derive(Default)]
pub struct Resolved {
    pub points: Map<u64, Point>,
    /// For each requested address that the symbol table covers, whether it lies in `operator new`.
    pub in_operator_new: Map<u64, bool>,
    pub missing_files: Vec<PathBuf>,
}

/// Gathers what modules say about functions, since a call may name a function of another module.
#[derive(Default)]
pub struct Symbolizer {
    symbols: Vec<(Guid, Symbol)>,
    tail_calls: Vec<(Guid, Guid)>,
    aliases: Map<Guid, Guid>,
    callees: Vec<(SiteId, Callee)>,
    operators_new: Set<Guid>,
}

impl Symbolizer {
    pub fn resolve(
        &mut self,
        binary: &Binary,
        files: &DebugFiles,
        request: &Request,
        limits: Limits,
    ) -> Result<Resolved, InputError> {
        let (mut resolved, units) =
            look_up(binary, files, request, limits).map_err(|error| error.in_file(&binary.name))?;

        // A linker may leave one address described by several units. The first one counts, as in LLVM.
        for unit in units {
            for (address, point) in unit.points {
                resolved.points.entry(address).or_insert(point);
            }
            for (alias, function) in unit.aliases {
                self.aliases.entry(alias).or_insert(function);
            }
            let operators = unit
                .symbols
                .iter()
                .filter(|(_, symbol)| is_operator_new(symbol.name.as_bytes()));
            self.operators_new
                .extend(operators.map(|&(function, _)| function));
            self.symbols.extend(unit.symbols);
            self.tail_calls.extend(unit.tail_calls);
        }
        Ok(resolved)
    }

    pub fn is_operator_new(&self, callee: Callee) -> bool {
        matches!(callee, Callee::Direct(function) if self.operators_new.contains(&function))
    }

    pub fn note_callee(&mut self, site: SiteId, point: &Point) {
        self.callees
            .extend(point.callee.map(|callee| (site, callee)));
    }

    /// Notes the callees of a module's calls whose frames the profile has.
    pub fn note_known_sites(
        &mut self,
        resolved: &Resolved,
        builder: &mut ProfileBuilder,
    ) -> Result<(), InputError> {
        for point in resolved
            .points
            .values()
            .filter(|point| point.callee.is_some() && !point.frames.is_empty())
        {
            if let Some(frames) = point
                .frames
                .iter()
                .map(|&frame| builder.known_location(frame))
                .collect::<Option<Vec<_>>>()
            {
                self.note_callee(builder.site(&frames, SiteRole::Unlisted)?, point);
            }
        }
        Ok(())
    }

    pub fn finish(self, builder: &mut ProfileBuilder) -> Option<Warning> {
        let aliasee = |function| *self.aliases.get(&function).unwrap_or(&function);
        for (site, callee) in self.callees {
            builder.callee(
                site,
                if let Callee::Direct(function) = callee {
                    Callee::Direct(aliasee(function))
                } else {
                    callee
                },
            );
        }
        for (caller, callee) in self.tail_calls {
            builder.tail_call(caller, aliasee(callee));
        }
        let warning = collisions(&self.symbols, &builder.functions());
        for (function, symbol) in self.symbols {
            builder.symbol(function, symbol);
        }
        warning
    }
}

impl Binary {
    /// For these sorted addresses: the shortest symbol of the code around each, and their frames if the file has any.
    pub fn describe(
        &self,
        addresses: &[u64],
        files: DebugFiles,
        limits: Limits,
    ) -> Result<(Map<u64, String>, SourceFrames), InputError> {
        let describe = || {
            let file = self.parse()?;
            let table = SymbolTable::new(&file);
            let symbol = |&address: &u64| {
                let name = table
                    .names_around(address)
                    .min_by_key(|name| (name.len(), *name))?;
                Some((address, String::from_utf8_lossy(name).into_owned()))
            };
            let frames = match self.has_debug_info {
                true => DebugInfo::load(&file, files, limits)?.frames(addresses)?,
                false => SourceFrames::default(),
            };
            Ok((addresses.iter().filter_map(symbol).collect(), frames))
        };
        describe().map_err(|error: InputError| error.in_file(&self.name))
    }
}

fn look_up(
    binary: &Binary,
    files: &DebugFiles,
    request: &Request,
    limits: Limits,
) -> Result<(Resolved, Vec<Findings>), InputError> {
    let file = binary.parse()?;
    let table = SymbolTable::new(&file);
    let is_new = |&address: &u64| {
        table
            .names_around(address)
            .map(is_operator_new)
            .max()
            .map(|is_new| (address, is_new))
    };
    let mut resolved = Resolved {
        in_operator_new: request.addresses.iter().filter_map(is_new).collect(),
        ..Resolved::default()
    };

    let files = DebugFiles {
        beside: limits.follows_paths.then(|| binary.name.clone().into()),
        ..files.clone()
    };
    let debug_info = DebugInfo::load(&file, files, limits)?;
    resolved
        .missing_files
        .extend(debug_info.missing_supplement());
    let answers = debug_info.read_units(Units::All, request.addresses, &|unit, names, held| {
        unit::examine(unit, names, held, &table, request)
    })?;
    let mut units = Vec::new();
    for Answer {
        found,
        missing_file,
    } in answers
    {
        let is_needed = !found.points.is_empty() || !request.functions.is_empty();
        resolved
            .missing_files
            .extend(missing_file.filter(|_| is_needed));
        units.push(found);
    }
    Ok((resolved, units))
}

fn damaged(error: gimli::Error) -> InputError {
    InputError::new(
        Code::InvalidBinary,
        format!("the debug info is damaged ({error})"),
        "send the file as the linker wrote it",
    )
}

impl From<gimli::Error> for InputError {
    fn from(error: gimli::Error) -> Self {
        damaged(error)
    }
}

fn damaged_unit(error: gimli::Error, header: &UnitHeader<Slice>) -> InputError {
    damaged(error).at(format!(
        "the unit at {:#x} in .debug_info",
        header.offset().0
    ))
}

/// A standard one: no other overload is hinted. Debug info without linkage names has only the plain name.
fn is_operator_new(name: &[u8]) -> bool {
    AllocationFunction::named(name).is_some() || name.starts_with(b"operator new")
}

fn function_guid(name: &str) -> Guid {
    hash::guid(crate::profile::canonical_name(name))
}

/// A profile names a local function without its file, so two of one name become one.
fn collisions(symbols: &[(Guid, Symbol)], profiled: &Set<Guid>) -> Option<Warning> {
    let mut places = Map::<Guid, (&str, BTreeSet<_>)>::default();
    for (function, symbol) in symbols
        .iter()
        .filter(|(function, symbol)| symbol.first_line > 0 && profiled.contains(function))
    {
        let base_name = symbol.file.rsplit('/').next().unwrap_or_default();
        places
            .entry(*function)
            .or_insert((&symbol.name, BTreeSet::new()))
            .1
            .insert((base_name, symbol.first_line));
    }
    let describe = |(name, places): (&str, BTreeSet<(&str, u32)>)| {
        format!(
            "{:.200} ({})",
            short_name(name),
            some_of(places.iter().map(|(file, line)| format!("{file}:{line}")))
        )
    };
    let colliding = some_of(
        places
            .into_values()
            .filter(|(_, places)| places.len() > 1)
            .map(describe),
    );
    let message =
        format!("different functions share a name, so the profile takes them for one: {colliding}");
    (!colliding.is_empty()).then(|| {
        Warning::new(
            WarningCode::NameCollision,
            message,
            "use -funique-internal-linkage-names in both builds",
        )
    })
}
