//! Finds the input that gives a function to the target.

use std::path::{Path, PathBuf};

use object::{Object, ObjectKind, ObjectSymbol, SymbolFlags, elf};

use super::first::FirstLink;
use crate::hash::Map;
use crate::native::objects::bytes::Bytes;
use crate::native::target::Target;

#[derive(Clone, Debug, PartialEq)]
pub enum Definition {
    /// The target has the code, from this object or archive.
    Linked(PathBuf),
    /// Likewise, but no other object could call it by its name.
    Local(PathBuf),
    /// The first shared library of the link that exports it.
    Shared(PathBuf),
    /// The command has `--wrap` for it.
    Wrapped,
}

impl Definition {
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Linked(file) | Self::Local(file) | Self::Shared(file) => Some(file),
            Self::Wrapped => None,
        }
    }
}

pub type Definitions = Map<&'static str, Definition>;

impl FirstLink<'_> {
    /// Leaves out the symbols that nothing defines.
    pub fn definitions(&self, target: &Target, symbols: &[&'static str]) -> Definitions {
        let wanted = |name: &[u8]| {
            symbols
                .iter()
                .copied()
                .find(|symbol| symbol.as_bytes() == name)
        };
        let mut found = Definitions::default();
        for argument in &self.command.arguments {
            let is_wrap = |word: &String| word.trim_start_matches('-').starts_with("wrap");
            if let Some(name) = wanted(argument.value.as_bytes())
                && argument.words.iter().any(is_wrap)
            {
                found.insert(name, Definition::Wrapped);
            }
        }
        // Local symbols come first in the table.
        for symbol in target
            .file
            .symbols()
            .filter(|symbol| symbol.is_definition())
        {
            let Some(name) = wanted(symbol.name_bytes().unwrap_or_default()) else {
                continue;
            };
            let function = target.function_at(symbol.address());
            let file = function.and_then(|function| self.origins.file_of(function));
            let file = PathBuf::from(file.unwrap_or(&target.name));
            // The linker makes hidden symbols local.
            let is_hidden = matches!(symbol.flags(),
                SymbolFlags::Elf { st_other, .. } if st_other.visibility() == elf::STV_HIDDEN);
            found
                .entry(name)
                .or_insert(if symbol.is_local() && !is_hidden {
                    Definition::Local(file)
                } else {
                    Definition::Linked(file)
                });
        }
        let loaded = self.origins.inputs.loaded.iter();
        for path in loaded.filter(|name| !name.ends_with(".o") && !name.ends_with(')')) {
            for name in exports(Path::new(path), wanted) {
                found.entry(name).or_insert(Definition::Shared(path.into()));
            }
        }
        found
    }
}

/// Empty unless the file is a shared library.
fn exports(path: &Path, wanted: impl Fn(&[u8]) -> Option<&'static str>) -> Vec<&'static str> {
    let Ok(bytes) = Bytes::map(path) else {
        return Vec::new();
    };
    match object::File::parse(&*bytes) {
        Ok(library) if library.kind() == ObjectKind::Dynamic => {
            let defined = library
                .dynamic_symbols()
                .filter(|symbol| !symbol.is_undefined());
            let names = defined.filter_map(|symbol| wanted(symbol.name_bytes().ok()?));
            names.collect()
        }
        _ => Vec::new(),
    }
}
