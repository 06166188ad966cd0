//! Finds the input that gives a function to the target, and what the inputs ask of each other.

use std::path::Path;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectKind, ObjectSymbol, SymbolKind, elf};
use rayon::prelude::*;

use super::command::file_name;
use super::equivalence::dynamic_strings;
use super::first::FirstLink;
use super::inputs::{is_member, split_member};
use super::origins::Origins;
use crate::hash::{Map, Set};
use crate::native::objects::bytes::Bytes;
use crate::native::symbols::unversioned;
use crate::native::target::{Target, is_static};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Definition<'a> {
    /// The target has the code, from this object: a path, or `archive(member)`.
    Linked(&'a str),
    /// Likewise, but no other object could call it by its name.
    Local(&'a str),
    /// The first shared library that exports it, by the name that the loader knows.
    Shared(&'a str),
    /// The command has `--wrap` for it.
    Wrapped,
}

impl<'a> Definition<'a> {
    /// The name of the library, the archive or the lone object, without its folder.
    pub fn file_name(self) -> &'a str {
        match self {
            Self::Linked(name) | Self::Local(name) | Self::Shared(name) => {
                file_name(split_member(name).0)
            }
            Self::Wrapped => "a wrapper of the link's",
        }
    }
}

/// What an object or a shared library has for others, and needs of them.
#[derive(Default)]
pub struct Symbols {
    pub functions: Set<String>,
    pub undefined: Set<String>,
}

pub struct Input {
    /// As in a [`Definition`].
    pub name: String,
    pub symbols: Symbols,
}

pub struct Definitions<'a> {
    origins: &'a Origins,
    target_name: &'a str,
    wrapped: Set<&'a str>,
    /// The address of each function, and whether it is static.
    in_target: Map<&'a [u8], (u64, bool)>,
    /// What the target exports and imports.
    pub dynamic: Symbols,
    /// In the order in which the loader searches them.
    pub libraries: Vec<Input>,
}

impl Symbols {
    pub fn of_library(file: &object::File) -> Self {
        let mut symbols = Self::default();
        symbols.add(file.dynamic_symbols());
        symbols
    }

    fn add(&mut self, table: object::SymbolIterator) {
        for symbol in table.filter(|symbol| !symbol.is_local()) {
            let name = unversioned(symbol.name_bytes().unwrap_or_default());
            let name = String::from_utf8_lossy(name).into_owned();
            if symbol.is_undefined() {
                self.undefined.insert(name);
            } else if symbol.kind() == SymbolKind::Text {
                self.functions.insert(name);
            }
        }
    }
}

impl<'a> Definitions<'a> {
    pub fn new(first: &'a FirstLink, target: &'a Target) -> Self {
        let is_wrap = |word: &String| word.trim_start_matches('-').starts_with("wrap");
        let arguments = first.command.arguments.iter();
        let wraps = arguments.filter(|argument| argument.words.iter().any(is_wrap));

        // Local symbols come first in the table, so a global namesake wins.
        let mut in_target = Map::default();
        for symbol in target.file.symbols() {
            if symbol.kind() == SymbolKind::Text && !symbol.is_undefined() {
                let name = symbol.name_bytes().unwrap_or_default();
                in_target.insert(name, (symbol.address(), is_static(&symbol)));
            }
        }
        Self {
            origins: &first.origins,
            target_name: &target.name,
            wrapped: wraps.map(|argument| argument.value.as_str()).collect(),
            in_target,
            dynamic: Symbols::of_library(&target.file),
            libraries: read_libraries(first),
        }
    }

    pub fn get(&self, name: &str) -> Option<Definition<'_>> {
        if self.wrapped.contains(name) {
            return Some(Definition::Wrapped);
        }
        let mut libraries = self.libraries.iter();
        let library = libraries.find(|library| library.symbols.functions.contains(name));
        let shared = library.map(|library| Definition::Shared(&library.name));
        let Some(&(address, is_static)) = self.in_target.get(name.as_bytes()) else {
            return shared;
        };
        let object = self.origins.object_at(address).unwrap_or(self.target_name);
        // mold makes every symbol local that it does not export.
        let is_global = || self.read_object(object).symbols.functions.contains(name);
        Some(match is_static && !is_global() {
            true => Definition::Local(object),
            false => Definition::Linked(object),
        })
    }

    /// The functions that the target defines or imports.
    pub fn names_in_target(&self) -> impl Iterator<Item = &str> {
        let defined = self.in_target.keys();
        let imported = self.dynamic.undefined.iter().map(String::as_str);
        (defined.filter_map(|name| str::from_utf8(name).ok())).chain(imported)
    }

    /// Empty if the object cannot be read.
    pub fn read_object(&self, name: &str) -> Input {
        let source = self.origins.inputs.open(name);
        let candidates = source.map(|source| source.candidates).unwrap_or_default();
        let mut symbols = Symbols::default();
        for candidate in candidates {
            if let Ok(object) = object::File::parse(&*candidate.bytes) {
                symbols.add(object.symbols());
            }
        }
        Input {
            name: name.into(),
            symbols,
        }
    }

    /// Every object that has code in the target.
    pub fn read_objects(&self) -> Vec<Input> {
        let names = self.origins.objects();
        names
            .par_iter()
            .map(|name| self.read_object(name))
            .collect()
    }
}

/// One that `--as-needed` has dropped counts only if no other has the function: another library may need it.
fn read_libraries(first: &FirstLink) -> Vec<Input> {
    let read = |path: &String| {
        let bytes = Bytes::map(Path::new(path)).ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        let soname = strings(&bytes, elf::DT_SONAME).pop();
        (file.kind() == ObjectKind::Dynamic).then(|| Input {
            name: soname.unwrap_or_else(|| file_name(path).into()),
            symbols: Symbols::of_library(&file),
        })
    };
    let paths = first.origins.inputs.loaded.par_iter();
    let paths = paths.filter(|name| !name.ends_with(".o") && !is_member(name));
    let mut libraries: Vec<Input> = paths.filter_map(read).collect();
    let needed = strings(&first.target, elf::DT_NEEDED);
    let rank = |library: &Input| (needed.iter()).position(|name| file_name(name) == library.name);
    libraries.sort_by_key(|library| rank(library).unwrap_or(usize::MAX));
    libraries
}

fn strings(bytes: &[u8], tag: elf::DynamicTag) -> Vec<String> {
    let file = ElfFile64::<LittleEndian>::parse(bytes);
    file.map_or(Vec::new(), |file| dynamic_strings(&file, tag))
}
