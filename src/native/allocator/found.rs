//! Finds a link's allocators from its symbols.
//!
//! A program has the allocator behind `malloc`, and may bundle others under a prefix. Valkey imports `malloc`, and
//! defines `zmalloc` and `je_malloc`. So there are three candidates:
//!
//! ```text
//! prefix   its malloc is in                which also defines
//!          libc.so.6                                                   the C library
//! z        zmalloc.o                                                   no allocator, but a wrapper
//! je_      libjemalloc.a(jemalloc.o)       je_mallocx and je_mallctl   jemalloc
//! ```

use std::collections::BTreeSet;

use super::kinds::{Kind, is_c_library};
use crate::native::linker::{Definition, Definitions, Input, Symbols};
use crate::profile::{AllocationFunction, SUPPLIED_FUNCTIONS};

pub struct Found<'a> {
    pub kind: Kind,
    /// Where its `malloc` is.
    pub home: Definition<'a>,
    /// Those under which the program can call it. The empty one means that it is behind `malloc`.
    pub prefixes: BTreeSet<String>,
    /// Unless it is a shared library or the C library: its objects, that of `home` first.
    pub parts: Vec<Input>,
    /// What the rest of the link asks for.
    pub used: BTreeSet<String>,
    definitions: &'a Definitions<'a>,
}

pub fn find<'a>(definitions: &'a Definitions) -> Vec<Found<'a>> {
    let names = definitions.names_in_target().chain(["malloc"]);
    let candidates: BTreeSet<(&str, &str)> = names
        .filter_map(|name| Some((prefix_of(name)?, name)))
        .collect();

    let mut found: Vec<Found> = Vec::new();
    for (prefix, name) in candidates {
        let malloc = definitions.get(&format!("{prefix}malloc"));
        let Some(home) = malloc.or(definitions.get(name)) else {
            continue;
        };
        if !found.iter().any(|known| known.prefixes.contains(prefix))
            && let Some(kind) = kind_at(definitions, home, prefix)
        {
            match found.iter_mut().find(|known| known.home == home) {
                Some(known) => _ = known.prefixes.insert(prefix.into()),
                None => found.push(Found::new(definitions, kind, home, prefix)),
            }
        }
    }
    found
}

fn prefix_of(name: &str) -> Option<&str> {
    let (prefix, base) = AllocationFunction::split_prefix(name)?;
    (!base.is_operator_new()).then_some(prefix)
}

fn kind_at(definitions: &Definitions, home: Definition, prefix: &str) -> Option<Kind> {
    match home {
        Definition::Shared(name) => Kind::of(name, library(definitions, name), prefix),
        Definition::Linked(object) => {
            let symbols = definitions.read_object(object).symbols;
            Kind::of(home.file_name(), &symbols, prefix)
        }
        Definition::Local(_) | Definition::Wrapped => None,
    }
}

fn library<'a>(definitions: &'a Definitions, name: &str) -> &'a Symbols {
    let mut libraries = definitions.libraries.iter();
    let library = libraries.find(|library| library.name == name);
    &library
        .expect("a definition names a library of the link")
        .symbols
}

impl<'a> Found<'a> {
    fn new(definitions: &'a Definitions, kind: Kind, home: Definition<'a>, prefix: &str) -> Self {
        let prefixes = [prefix].into_iter().chain(kind.usual_prefix());
        let (mut parts, others) = match home {
            Definition::Linked(object) if kind != Kind::CLibrary => {
                let objects = definitions.read_objects().into_iter();
                objects.partition(|input| input.name == object || kind.has_part(&input.symbols))
            }
            _ => (Vec::new(), Vec::new()),
        };
        parts.sort_by_key(|part| Definition::Linked(&part.name) != home);

        let libraries = definitions.libraries.iter();
        let libraries = libraries.filter(|library| Definition::Shared(&library.name) != home);
        let users = others.iter().chain(libraries).map(|input| &input.symbols);
        let used = users.chain([&definitions.dynamic]);
        Self {
            kind,
            home,
            prefixes: prefixes.map(String::from).collect(),
            used: used.flat_map(|user| &user.undefined).cloned().collect(),
            parts,
            definitions,
        }
    }

    /// Where this allocator defines a function, if that is the definition which calls reach.
    pub fn definition(&self, name: &str) -> Option<Definition<'_>> {
        let mut parts = self.parts.iter();
        let part = parts.find(|part| part.symbols.functions.contains(name));
        // `--gc-sections` may have dropped it from the target.
        let in_part = part.map(|part| Definition::Linked(&part.name));
        match (self.definitions.get(name), self.home) {
            (Some(Definition::Shared(_) | Definition::Local(_)) | None, Definition::Linked(_))
                if in_part.is_some() =>
            {
                in_part
            }
            (Some(found @ Definition::Linked(object)), _) => {
                let is_part = self.parts.iter().any(|part| part.name == object);
                let is_member = self.kind == Kind::CLibrary && is_c_library(found.file_name());
                (is_part || is_member).then_some(found)
            }
            // So may the C library's archive, which has it all the same.
            (None, Definition::Linked(_)) if self.kind == Kind::CLibrary => {
                ["malloc", "free", "realloc", "malloc_usable_size"]
                    .contains(&name)
                    .then_some(self.home)
            }
            (found, home) => found.filter(|&found| found == home),
        }
    }

    /// Its functions with a prefix that can take a hint.
    pub fn bundled_functions(&self) -> Vec<&'static AllocationFunction> {
        let prefixes = self.prefixes.iter().filter(|prefix| !prefix.is_empty());
        let names = prefixes.flat_map(|prefix| {
            SUPPLIED_FUNCTIONS
                .iter()
                .map(move |base| format!("{prefix}{}", base.symbol))
        });
        names
            .filter(|name| self.definition(name).is_some())
            .filter_map(|name| AllocationFunction::supplied(&name))
            .collect()
    }
}
