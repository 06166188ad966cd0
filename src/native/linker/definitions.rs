//! Finds the input that gives a function to the target.

use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol};

use super::first::FirstLink;
use crate::hash::Map;
use crate::native::target::{Target, is_static};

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
            found.entry(name).or_insert(if is_static(&symbol) {
                Definition::Local(file)
            } else {
                Definition::Linked(file)
            });
        }
        for (name, library) in self.origins.inputs.exported(symbols) {
            found.entry(name).or_insert(Definition::Shared(library));
        }
        found
    }
}
