//! Puts any bytes through the readers of objects and every kind of rewriting, for tests and fuzzing.

use std::path::Path;

use object::elf;

use super::object::{Hints, rewrite};
use super::tasks::{Branch, GuardTest, Label, Task, Tasks};
use crate::native::machine::{Destination, Surroundings, Transfer};
use crate::native::objects::archive::{self, Archive, Content};
use crate::native::objects::bytes::Bytes;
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
    let mut functions: Vec<(_, Extent)> = Vec::new();
    for (id, symbol) in object.symbols.iter() {
        let Some(section) = symbol.section().filter(|_| symbol.kind() == elf::STT_FUNC) else {
            continue;
        };
        let range = symbol.value..symbol.value.saturating_add(symbol.size);
        let extent = Extent { section, range };
        let is_alias = functions.iter().any(|(_, other)| other.section == section);
        if is_alias || function::hazards(&indexed, &extent).cloning.is_some() {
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
            offset,
            destinations: vec![None, Some(Label::Hint(&ALLOCATION_FUNCTIONS[0]))],
        };
        tasks.push(Task {
            address: 0,
            name: String::from_utf8_lossy(object.symbol_name(id)).into_owned(),
            versions: 2,
            branches: call.map(hint).into_iter().collect(),
            guards: vec![GuardTest {
                caller: Label::Version(task, 0),
                return_offset: 5,
                clone: Label::Version(task, 1),
            }],
        });
        functions.push((task, extent));
    }
    let hints = Hints {
        value: 0,
        is_linked: &|_| true,
    };
    rewrite(&indexed, &functions, &tasks, &hints).ok()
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

    fn word_at(&self, _: u64) -> Option<u64> {
        None
    }
}
