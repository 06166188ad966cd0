//! Traces a function of the target back to its bytes in an object.
//!
//! The map gives a file and a section's name. Neither need be unique, so the function's symbol and
//! its size must agree too. An object is parsed when one of its functions is first asked for.

use std::sync::OnceLock;

use super::inputs::{Inputs, Source, exists};
use super::map::LinkMap;
use crate::arena::Arena;
use crate::hash::Map;
use crate::native::hazard::Hazard;
use crate::native::objects::function::Extent;
use crate::native::objects::references::IndexedObject;
use crate::native::target::{Fragment, Function};

define_id!(FileId);

pub struct Origins {
    pub inputs: Inputs,
    /// Sorted by address.
    sections: Vec<PlacedSection>,
    files: Arena<FileId, File>,
}

struct PlacedSection {
    address: u64,
    size: u64,
    file: FileId,
    name: String,
}

struct File {
    name: String,
    parsed: OnceLock<Result<ParsedFile, Hazard>>,
}

struct ParsedFile {
    source: Source,
    /// One for each candidate.
    objects: Vec<IndexedObject>,
}

pub struct Origin<'a> {
    pub source: &'a Source,
    pub member: usize,
    pub object: &'a IndexedObject,
    /// The function's own code, and then its fragments.
    pub pieces: Vec<Extent>,
}

impl Origins {
    pub fn new(inputs: Inputs, map: &LinkMap) -> Self {
        let mut files = Arena::default();
        let mut file_named = Map::default();
        let mut sections = Vec::with_capacity(map.sections.len());
        for section in &map.sections {
            let file = *file_named.entry(section.file).or_insert_with(|| {
                files.push(File {
                    name: section.file.into(),
                    parsed: OnceLock::new(),
                })
            });
            sections.push(PlacedSection {
                address: section.address,
                size: section.size,
                file,
                name: section.name.into(),
            });
        }
        Self {
            inputs,
            sections,
            files,
        }
    }

    /// Whether the function's object is a file, which one that LTO compiles is not.
    pub fn is_from_a_file(&self, function: &Function) -> bool {
        let placed = self.section_of(function.address);
        placed.is_some_and(|placed| exists(&self.files[placed.file].name))
    }

    /// Those that have code in the target.
    pub fn objects(&self) -> Vec<&str> {
        self.files.rows().iter().map(|file| &*file.name).collect()
    }

    /// Its object's path, or `archive(member)`.
    pub fn object_at(&self, address: u64) -> Option<&str> {
        Some(&self.files[self.section_of(address)?.file].name)
    }

    pub fn find(&self, function: &Function) -> Result<Origin<'_>, Hazard> {
        let placed = self
            .section_of(function.address)
            .ok_or(Hazard::MadeByLink)?;
        let file = &self.files[placed.file];
        let parsed = file.parsed.get_or_init(|| self.parse(&file.name));
        let parsed = parsed.as_ref().map_err(|hazard| *hazard)?;

        let mut found = Vec::new();
        for (candidate, object) in parsed.source.candidates.iter().zip(&parsed.objects) {
            for extent in extents_in(
                object,
                placed,
                function.address,
                function.size,
                &function.names,
            ) {
                found.push(Origin {
                    source: &parsed.source,
                    member: candidate.member,
                    object,
                    pieces: vec![extent],
                });
            }
        }
        let (Some(mut origin), true) = (found.pop(), found.is_empty()) else {
            return Err(Hazard::Ambiguous);
        };
        for Fragment {
            address,
            size,
            name,
        } in &function.fragments
        {
            let home = self
                .section_of(*address)
                .filter(|home| home.file == placed.file);
            let extents = extents_in(
                origin.object,
                home.ok_or(Hazard::Split)?,
                *address,
                *size,
                &[name],
            );
            let [extent] = extents.try_into().map_err(|_| Hazard::Split)?;
            origin.pieces.push(extent);
        }
        Ok(origin)
    }

    fn section_of(&self, address: u64) -> Option<&PlacedSection> {
        let after = (self.sections).partition_point(|section| section.address <= address);
        let placed = self.sections[..after].last();
        placed.filter(|section| address - section.address < section.size)
    }

    fn parse(&self, name: &str) -> Result<ParsedFile, Hazard> {
        if !exists(name) {
            return Err(Hazard::MadeByLink);
        }
        let source = self.inputs.open(name);
        let source = source.map_err(|_| Hazard::UnreadableObject)?;
        if self.inputs.arguments_naming(&source.path).is_empty() {
            return Err(Hazard::NotInCommand);
        }
        let mut objects = Vec::new();
        for candidate in &source.candidates {
            let object = IndexedObject::parse(candidate.bytes.clone());
            objects.push(object.map_err(|_| Hazard::UnreadableObject)?);
        }
        Ok(ParsedFile { source, objects })
    }
}

/// The places in an object that fit all that the target and the map say of a function or a fragment.
fn extents_in(
    indexed: &IndexedObject,
    placed: &PlacedSection,
    address: u64,
    size: u64,
    names: &[&[u8]],
) -> Vec<Extent> {
    let object = &indexed.object;
    let start = address - placed.address;
    let mut extents = Vec::new();
    for &symbol in names.iter().flat_map(|name| indexed.functions_named(name)) {
        let symbol = &object.symbols[symbol];
        if let Some(section) = symbol.section()
            && symbol.value == start
            && object.sections[section].size() == placed.size
            && object.section_name(section) == placed.name.as_bytes()
        {
            let range = start..start.saturating_add(size);
            let extent = Extent { section, range };
            if !extents.contains(&extent) {
                extents.push(extent);
            }
        }
    }
    extents
}
