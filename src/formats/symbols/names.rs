//! Names the functions and files that a unit's entries refer to.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use gimli::{AttributeValue, Dwarf, Unit, UnitHeader, UnitOffset};

use super::{Slice, function_guid};
use crate::hash::{self, Guid, Map};
use crate::profile::{Symbol, canonical_name};

/// A concrete function leads to its abstract one, and that to its declaration. Anything much longer is a cycle.
const MOST_HOPS: usize = 8;

/// An offset in `.debug_info`.
pub type EntryOffset = usize;

/// Marks an offset in the supplementary file's.
const IN_SUPPLEMENT: EntryOffset = 1 << (usize::BITS - 1);

/// Functions that clang makes up start so. `-gmlt` marks none as artificial.
const GENERATED_NAMES: [&str; 11] = [
    "__cxx_global_",
    "_GLOBAL__",
    "__tls_init",
    "__clang_call_terminate",
    "__dtor_",
    "_ZTW",
    "_ZTH",
    "_ZTh",
    "_ZTv",
    "_ZTc",
    "memprof.module_ctor",
];

pub struct Headers<'a> {
    pub linked: Vec<UnitHeader<Slice<'a>>>,
    supplement: Vec<UnitHeader<Slice<'a>>>,
}

impl<'a> Headers<'a> {
    pub fn of(dwarf: &Dwarf<Slice<'a>>) -> gimli::Result<Self> {
        let supplement = dwarf.sup().into_iter().flat_map(Dwarf::units);
        Ok(Self {
            linked: dwarf.units().collect::<Result<_, _>>()?,
            supplement: supplement.collect::<Result<_, _>>()?,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Function {
    pub guid: Guid,
    pub first_line: u32,
    /// `-gmlt` alone leaves out the line, which only code that the compiler made up may lack.
    pub lacks_line: bool,
    /// Its calls may be at line 0 before any optimization, as those of a thunk are.
    pub is_generated: bool,
}

#[derive(Default)]
pub struct Declaration<'a> {
    pub linkage_name: Option<Slice<'a>>,
    pub plain_name: Option<Slice<'a>>,
    pub line: Option<u64>,
    /// An index into this unit's table of files.
    pub file: Option<(Rc<Unit<Slice<'a>>>, u64)>,
    pub is_artificial: bool,
    is_external: bool,
    /// The unit that gives the plain name, and whether that is in the supplementary file.
    named_in: Option<(Rc<Unit<Slice<'a>>>, bool)>,
    lacks_definition: bool,
    is_file_in_supplement: bool,
}

pub struct Names<'a> {
    dwarf: &'a Dwarf<Slice<'a>>,
    headers: &'a Headers<'a>,
    /// By their offsets. After link-time optimization or `dwz`, entries refer into other units.
    units: Map<usize, Rc<Unit<Slice<'a>>>>,
    functions: Map<EntryOffset, Option<Function>>,
    /// Of every function that was asked for.
    pub symbols: Vec<(Guid, Symbol)>,
    /// Those among them that are known by [`unmangled_id`], with their plain names.
    pub unmangled: Map<Guid, String>,
    /// Whether any of them has its first line, which shows that the unit was compiled for profiling.
    pub has_first_lines: bool,
}

pub fn reference(unit: &Unit<Slice>, value: AttributeValue<Slice>) -> Option<EntryOffset> {
    match value {
        AttributeValue::UnitRef(offset) => unit.header.offset().0.checked_add(offset.0),
        AttributeValue::DebugInfoRef(offset) => Some(offset.0),
        AttributeValue::DebugInfoRefSup(offset) => Some(offset.0 | IN_SUPPLEMENT),
        _ => None,
    }
}

impl<'a> Names<'a> {
    pub fn new(dwarf: &'a Dwarf<Slice<'a>>, headers: &'a Headers<'a>) -> Self {
        Self {
            dwarf,
            headers,
            units: Map::default(),
            functions: Map::default(),
            symbols: Vec::new(),
            unmangled: Map::default(),
            has_first_lines: false,
        }
    }

    /// Uses this unit in place of what its header alone gives: a split unit needs parts of its skeleton.
    pub fn adopt(&mut self, unit: Unit<Slice<'a>>) -> Rc<Unit<Slice<'a>>> {
        let unit = Rc::new(unit);
        self.units.insert(unit.header.offset().0, unit.clone());
        unit
    }

    /// `None` if the file that the offset is in was not found.
    fn unit_around(&mut self, offset: EntryOffset) -> gimli::Result<Option<Rc<Unit<Slice<'a>>>>> {
        let mark = offset & IN_SUPPLEMENT;
        let headers = if mark == 0 {
            &self.headers.linked
        } else {
            &self.headers.supplement
        };
        let after = headers.partition_point(|header| header.offset().0 <= offset - mark);
        let Some(&header) = headers[..after].last() else {
            return Ok(None);
        };
        let dwarf = self.file_of(mark != 0);
        Ok(Some(match self.units.entry(header.offset().0 | mark) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(vacant) => vacant.insert(Rc::new(dwarf.unit(header)?)).clone(),
        }))
    }

    fn file_of(&self, is_supplement: bool) -> &'a Dwarf<Slice<'a>> {
        self.dwarf
            .sup()
            .filter(|_| is_supplement)
            .unwrap_or(self.dwarf)
    }

    /// `None` for a function without a name.
    pub fn function(&mut self, offset: EntryOffset) -> gimli::Result<Option<Function>> {
        if let Some(&known) = self.functions.get(&offset) {
            return Ok(known);
        }
        let function = self.describe(offset)?;
        self.functions.insert(offset, function);
        Ok(function)
    }

    fn describe(&mut self, offset: EntryOffset) -> gimli::Result<Option<Function>> {
        let declaration = self.declaration(offset)?;
        let is_unmangled = self.lacks_mangled_name(&declaration);
        let linkage_name = declaration.linkage_name.filter(|_| !is_unmangled);
        let Some(name) = linkage_name.or(declaration.plain_name) else {
            return Ok(None);
        };
        let name = name.to_string_lossy();
        let mut guid = function_guid(&name);
        let first_line = declaration.line.unwrap_or(0) as u32;
        let mut symbol = Symbol {
            name: canonical_name(&name).into(),
            ..Symbol::default()
        };
        if let Some((unit, index)) = declaration.file.filter(|_| !declaration.lacks_definition) {
            let dwarf = self.file_of(declaration.is_file_in_supplement);
            symbol.file = path(dwarf, &unit, index).unwrap_or_default();
            symbol.first_line = first_line;
        }
        if is_unmangled {
            guid = unmangled_id(&symbol);
            self.unmangled.insert(guid, symbol.name.clone());
        }
        self.symbols.push((guid, symbol));
        self.has_first_lines |= first_line != 0;
        let is_generated = declaration.is_artificial
            || GENERATED_NAMES.iter().any(|start| name.starts_with(start));
        Ok(Some(Function {
            guid,
            first_line,
            lacks_line: declaration.line.is_none() && !is_generated,
            is_generated,
        }))
    }

    /// GCC leaves out the linkage name of a C++ function that no other file can call.
    ///
    /// With LTO a lambda has one, but that is not clang's name for it.
    fn lacks_mangled_name(&self, declaration: &Declaration<'a>) -> bool {
        let is_from_gcc = |(unit, is_in_supplement): &(Rc<Unit<Slice<'a>>>, bool)| {
            producer(self.file_of(*is_in_supplement), unit)
                .is_some_and(|it| it.starts_with(b"GNU C++"))
        };
        (declaration.linkage_name.is_none() || declaration.line.is_none())
            && !declaration.is_external
            && declaration.named_in.as_ref().is_some_and(is_from_gcc)
    }

    /// Gathers what a function's entry says, and the entries that it refers to.
    pub fn declaration(&mut self, offset: EntryOffset) -> gimli::Result<Declaration<'a>> {
        let mut found = Declaration::default();
        let mut next = Some(offset);
        for _ in 0..MOST_HOPS {
            let Some(at) = next.take() else { break };
            let Some(unit) = self.unit_around(at)? else {
                break;
            };
            let mark = at & IN_SUPPLEMENT;
            let dwarf = self.file_of(mark != 0);
            for attribute in unit
                .entry(UnitOffset(at - mark - unit.header.offset().0))?
                .attrs()
            {
                let text = || dwarf.attr_string(&unit, attribute.value()).ok();
                match attribute.name() {
                    gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => {
                        found.linkage_name = found.linkage_name.or_else(text)
                    }
                    gimli::DW_AT_name if found.plain_name.is_none() => {
                        found.plain_name = text();
                        found.named_in = Some((unit.clone(), mark != 0));
                    }
                    gimli::DW_AT_external => found.is_external = true,
                    gimli::DW_AT_decl_line => found.line = found.line.or(attribute.udata_value()),
                    gimli::DW_AT_decl_file if found.file.is_none() => {
                        found.file = attribute.udata_value().map(|index| (unit.clone(), index));
                        found.is_file_in_supplement = mark != 0;
                    }
                    gimli::DW_AT_artificial => found.is_artificial = true,
                    gimli::DW_AT_declaration => found.lacks_definition |= at == offset,
                    gimli::DW_AT_abstract_origin | gimli::DW_AT_specification => {
                        next = reference(&unit, attribute.value()).map(|offset| offset | mark)
                    }
                    _ => {}
                }
            }
        }
        Ok(found)
    }

    pub fn path(&self, unit: &Unit<Slice<'a>>, index: u64) -> Option<String> {
        path(self.dwarf, unit, index)
    }
}

/// Plain names are far from unique: every lambda is `operator()`.
pub fn unmangled_id(symbol: &Symbol) -> Guid {
    hash::guid(format!(
        "{};{};{}",
        symbol.name, symbol.file, symbol.first_line
    ))
}

/// The compiler of a unit, as it names itself.
pub fn producer<'a>(dwarf: &Dwarf<Slice<'a>>, unit: &Unit<Slice<'a>>) -> Option<&'a [u8]> {
    let root = unit.entry(unit.header.root_offset()).ok()?;
    let name = dwarf.attr_string(unit, root.attr_value(gimli::DW_AT_producer)?);
    Some(name.ok()?.slice())
}

/// A source file as the compiler was given it: relative to where that ran, unless it was absolute.
fn path<'a>(dwarf: &Dwarf<Slice<'a>>, unit: &Unit<Slice<'a>>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let text = |value| {
        dwarf
            .attr_string(unit, value)
            .ok()
            .map(|text| text.to_string_lossy())
    };
    let file = header.file(index)?;
    let name = text(file.path_name())?;
    let folder = file
        .directory(header)
        .filter(|_| file.directory_index() != 0 && !name.starts_with('/'));
    let path = folder
        .and_then(text)
        .map_or_else(|| name.to_string(), |folder| format!("{folder}/{name}"));
    Some(path.strip_prefix("./").map(String::from).unwrap_or(path))
}
