//! Puts any bytes through the readers of objects and every kind of rewriting, for tests and fuzzing.

use std::path::Path;

use object::elf;

use super::object::rewrite;
use super::tasks::{Branch, GuardTest, Label, Task, Tasks};
use crate::native::machine::{Destination, Surroundings, Transfer};
use crate::native::objects::archive::{self, Archive, Content};
use crate::native::objects::bytes::Bytes;
use crate::native::objects::elf::{SectionId, SymbolId};
use crate::native::objects::function::{self, Extent};
use crate::native::objects::references::IndexedObject;
use crate::profile::ALLOCATION_FUNCTIONS;

/// Takes an object or an archive, and returns the rewritten objects. Bad bytes must not cause a panic.
pub fn file(bytes: &[u8]) -> Vec<Vec<u8>> {
    let bytes = Bytes::new(bytes.to_vec());
    let Ok(archive) = Archive::parse(&bytes, Path::new("")) else {
        return clone_and_guard(bytes).into_iter().collect();
    };
    let mut objects = Vec::new();
    for member in &archive.members {
        // The paths in a thin archive are not to be opened here.
        let Content::Inside(bytes) = &member.content else {
            return Vec::new();
        };
        objects.extend(clone_and_guard(bytes.clone()));
    }
    archive::write(&archive.members, &archive.index, &mut std::io::sink())
        .expect("the members are in memory");
    objects
}

/// Clones and guards each function without a hazard. The clone hints its first direct call.
fn clone_and_guard(bytes: Bytes) -> Option<Vec<u8>> {
    let indexed = IndexedObject::parse(bytes).ok()?;
    let object = &indexed.object;
    let mut tasks = Tasks::default();
    let mut functions: Vec<(_, Vec<Extent>)> = Vec::new();
    for (id, symbol) in object.symbols.iter() {
        let Some(section) = symbol.section().filter(|_| symbol.kind() == elf::STT_FUNC) else {
            continue;
        };
        let extents = with_fragment(&indexed, id, section);
        let mut taken = functions.iter().flat_map(|(_, others)| others);
        let is_alias = taken.any(|other| extents.iter().any(|it| it.section == other.section));
        if is_alias || function::hazards(&indexed, &extents).cloning.is_some() {
            continue;
        }
        let task = tasks.next_id();
        let sites = object.machine.sites(0, object.data(section), &Unlinked);
        let calls = sites.unwrap_or_default().into_iter();
        let mut calls = calls.filter(|site| site.destination == Destination::Elsewhere);
        let call = calls
            .find(|site| site.transfer == Transfer::Call)
            .map(|site| site.offset);
        let hint = |offset| Branch {
            piece: 0,
            offset,
            destinations: vec![None, Some(Label::Hint(&ALLOCATION_FUNCTIONS[0]))],
            is_to_import: false,
        };
        tasks.push(Task {
            address: 0,
            name: String::from_utf8_lossy(object.symbol_name(id)).into_owned(),
            versions: 2,
            fragments: vec![(0, ".cold".into()); extents.len() - 1],
            branches: call.map(hint).into_iter().collect(),
            guards: vec![GuardTest {
                caller: Label::Version(task, 0),
                return_offset: 5,
                clone: Label::Version(task, 1),
            }],
        });
        functions.push((task, extents));
    }
    rewrite(&indexed, &functions, &tasks, 0).ok()
}

/// A function, and the `NAME.cold` that goes with it if the object has one.
pub fn with_fragment(
    indexed: &IndexedObject,
    function: SymbolId,
    section: SectionId,
) -> Vec<Extent> {
    let object = &indexed.object;
    let name = [object.symbol_name(function), b".cold"].concat();
    let extent = |id: SymbolId| {
        let symbol = &object.symbols[id];
        Extent {
            section: symbol.section().unwrap_or(section),
            range: symbol.value..symbol.value.saturating_add(symbol.size),
        }
    };
    let fragment = indexed.functions_named(&name).first().copied();
    [function].into_iter().chain(fragment).map(extent).collect()
}

/// The surroundings of code that has no address yet.
struct Unlinked;

impl Surroundings<'static> for Unlinked {
    fn destination_at(&self, _: u64) -> Destination<'static> {
        Destination::Elsewhere
    }

    fn destination_in_slot(&self, _: u64) -> Destination<'static> {
        Destination::Indirect
    }

    fn is_in_function(&self, _: u64) -> bool {
        false
    }

    fn word_at(&self, _: u64) -> Option<u64> {
        None
    }
}
