use std::path::Path;

use object::elf;

use super::exercise;
use crate::native::hazard::Hazard;
use crate::native::machine::Effect;
use crate::native::objects::archive::{self, Archive};
use crate::native::objects::bytes::Bytes;
use crate::native::objects::elf::SectionId;
use crate::native::objects::function::{self, Extent};
use crate::native::objects::references::IndexedObject;

const OBJECT: &[u8] = include_bytes!("../../../tests/fixtures/link/shapes.o");
/// That object, and GCC's of the same source.
const ARCHIVE: &[u8] = include_bytes!("../../../tests/fixtures/link/libshapes.a");

fn parse(bytes: &[u8]) -> IndexedObject {
    IndexedObject::parse(Bytes::new(bytes.to_vec())).unwrap()
}

fn parse_archive(bytes: &[u8]) -> Archive {
    Archive::parse(&Bytes::new(bytes.to_vec()), Path::new("")).unwrap()
}

fn pieces(indexed: &IndexedObject, name: &str) -> Vec<Extent> {
    let symbol = indexed.functions_named(name.as_bytes())[0];
    exercise::with_fragment(
        indexed,
        symbol,
        indexed.object.symbols[symbol].section().unwrap(),
    )
}

/// The names of the sections that a section's relocations point into, or of their undefined symbols.
fn destinations(indexed: &IndexedObject, name: &str) -> Vec<String> {
    let object = &indexed.object;
    let is_named = |&id: &SectionId| object.section_name(id) == name.as_bytes();
    let section = object.sections.ids().find(is_named).expect(name);
    let mut names = Vec::new();
    let relocations = object.sections[section].relocations.iter();
    for relocation in relocations.filter(|it| object.machine.effect(it.kind) != Effect::KeepAlive) {
        let name = match object.symbols[relocation.symbol].section() {
            Some(section) => object.section_name(section),
            None => object.symbol_name(relocation.symbol),
        };
        names.push(name.escape_ascii().to_string());
    }
    names
}

#[test]
fn finds_what_is_copied_with_a_function() {
    let members = parse_archive(ARCHIVE).members;
    let clang = parse(&members[0].bytes().unwrap());
    let gcc = parse(&members[1].bytes().unwrap());
    // The bytes of jump tables, the exception tables, and the references to itself.
    let cases = [
        (&clang, "switches", Ok((20, 0, 0))),
        (&clang, "cleans_up", Ok((0, 1, 0))),
        (&clang, "recurses", Ok((0, 0, 2))),
        (&clang, "has_a_label", Err(Hazard::InnerLabel)),
        (&gcc, "switches", Ok((20, 0, 0))),
        (&gcc, "cleans_up", Ok((0, 1, 0))),
        (&gcc, "cleans_up.cold", Err(Hazard::Split)),
        (&gcc, "has_a_label", Err(Hazard::InnerLabel)),
    ];
    for (row, (indexed, name, expected)) in cases.into_iter().enumerate() {
        let found = function::parts(indexed, &pieces(indexed, name)).map(|parts| {
            let tables = parts.jump_tables.iter();
            let bytes: u64 = tables
                .map(|table| table.range.end - table.range.start)
                .sum();
            (
                bytes,
                parts.exception_tables.len(),
                parts.self_references.len(),
            )
        });
        assert_eq!(found, expected, "row {row}");
    }
}

#[test]
fn a_clone_and_its_tables_point_at_each_other() {
    let rewritten = parse(&exercise::file(OBJECT)[0]);
    let code = destinations(&rewritten, ".text.switches.memprof.1");
    assert_eq!(code[0], ".rodata.switches.memprof.1");
    let table = destinations(&rewritten, ".rodata.switches.memprof.1");
    assert_eq!(table, [".text.switches.memprof.1"; 5]);
    let table = destinations(&rewritten, ".rodata.switches");
    assert_eq!(table, [".text.switches"; 5]);

    let frames = destinations(&rewritten, ".eh_frame");
    let fde = [
        ".text.cleans_up.memprof.1",
        ".gcc_except_table.cleans_up.memprof.1",
    ];
    assert!(frames.windows(2).any(|pair| pair == fde), "{frames:?}");
}

#[test]
fn a_clone_and_its_fragment_jump_to_each_other() {
    let rewritten = parse(&exercise::file(ARCHIVE)[1]);
    let (code, fragment) = (
        ".text.cleans_up.memprof.1",
        ".text.unlikely.cleans_up.memprof.1",
    );
    assert!(destinations(&rewritten, code).contains(&fragment.into()));
    assert!(!destinations(&rewritten, ".text.cleans_up").contains(&fragment.into()));
    assert!(destinations(&rewritten, ".eh_frame").contains(&fragment.into()));

    // Without its fragment the function is not whole.
    let gcc = parse(&parse_archive(ARCHIVE).members[1].bytes().unwrap());
    let alone = &pieces(&gcc, "cleans_up")[..1];
    assert_eq!(function::hazards(&gcc, alone).cloning, Some(Hazard::Split));
}

#[test]
fn a_guarded_function_has_its_stubs_address_in_every_version() {
    let rewritten = parse(&exercise::file(OBJECT)[0]);
    let stub = ".text.recurses.guards";
    let section = pieces(&rewritten, "recurses")[0].section;
    assert_eq!(rewritten.object.section_name(section), stub.as_bytes());
    let (original, clone) = (".text.recurses", ".text.recurses.memprof.1");
    assert_eq!(destinations(&rewritten, stub), [original, clone, original]);
    for version in [original, clone] {
        assert!(
            destinations(&rewritten, version).contains(&stub.into()),
            "{version}"
        );
    }
    // Direct calls skip the guards.
    assert!(destinations(&rewritten, original).contains(&original.into()));
    assert!(destinations(&rewritten, ".text.switches").contains(&original.into()));
}

#[test]
fn rewriting_keeps_every_index_and_exports_nothing() {
    let before = parse(OBJECT).object;
    let after = parse(&exercise::file(OBJECT)[0]).object;
    for section in before.sections.ids() {
        assert_eq!(after.section_name(section), before.section_name(section));
    }
    for symbol in before.symbols.ids() {
        assert_eq!(after.symbol_name(symbol), before.symbol_name(symbol));
    }
    let added = after.symbols.iter().skip(before.symbols.len());
    let visible = added.filter(|(_, symbol)| symbol.other.visibility() != elf::STV_HIDDEN);
    let visible: Vec<_> = visible.map(|(id, _)| after.symbol_name(id)).collect();
    assert_eq!(visible, [b"_Znwm12__hot_cold_t"]);
}

#[test]
fn an_archive_is_written_with_its_members_and_its_index() {
    let archive = parse_archive(ARCHIVE);
    let mut bytes = Vec::new();
    archive::write(&archive.members, &archive.index, &mut bytes).unwrap();
    let copy = parse_archive(&bytes);
    assert!(!archive.index.is_empty() && copy.index == archive.index);
    assert_eq!(copy.members[1].name, "shapes-gcc.o");
    assert!(*copy.members[0].bytes().unwrap() == *OBJECT);
}

#[test]
fn damaged_objects_are_refused_or_rewritten_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(13);
    let mut rewritten = 0;
    for original in [OBJECT, ARCHIVE] {
        for _ in 0..1500 {
            let mut bytes = original.to_vec();
            for _ in 0..random.usize(1..6) {
                let any = random.u8(..);
                bytes[random.usize(..original.len())] = random.choice([0, 1, 0xff, any]).unwrap();
            }
            rewritten += exercise::file(&bytes).len();
        }
    }
    assert!(rewritten > 1000, "only {rewritten} got past the reader");
    for length in (0..OBJECT.len()).step_by(7) {
        assert!(exercise::file(&OBJECT[..length]).is_empty());
    }
}
