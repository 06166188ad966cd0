use std::collections::BTreeSet;

use super::synthetic::*;
use super::*;
use crate::error::Code;
use crate::formats::bitstream::tests::bit_flips;
use crate::hash::{guid, stack_hash};
use crate::profile::Classification;
use crate::thinlto::objects::Module;
use crate::thinlto::program::derive;

fn module(bytes: &[u8]) -> Module {
    let mut objects = Objects::default();
    objects.add("file", bytes).unwrap();
    objects.modules.rows_mut().pop().unwrap()
}

fn refusal(bytes: &[u8]) -> InputError {
    Objects::default().add("file", bytes).unwrap_err()
}

/// The contexts of a function's allocations, as type, bytes and stack ids.
fn contexts(module: &Module, name: &str) -> Vec<(bool, u64, Vec<u64>)> {
    let function = module
        .definitions
        .rows()
        .iter()
        .find(|function| module.name_of(function.symbol) == name)
        .unwrap();
    let context = |id| {
        let frames = module.context_frames[id]
            .iter()
            .map(|&frame| module.frames[frame]);
        (
            module.contexts[id].alloc_type.is_cold(),
            module.contexts[id].bytes,
            frames.collect(),
        )
    };
    function
        .allocations
        .ids()
        .flat_map(|allocation| module.allocations[allocation].ids())
        .map(context)
        .collect()
}

#[test]
fn reads_contexts_with_and_without_sizes_from_clang_19_and_22() {
    const MID: u64 = 0xc29777cd6df2e8bd;
    const MAIN: u64 = 0x72950d3d2e70ef9a;
    for (file, bytes) in [
        ("clang19-lib.o", 0),
        ("clang22-lib.o", 0),
        ("clang19-lib-sizes.o", 1032),
        ("clang22-lib-sizes.o", 1032),
    ] {
        let module = module(&fixture(file));
        assert!(
            contexts(&module, "_Z4leafi").contains(&(true, bytes, vec![MID, MAIN])),
            "{file}"
        );
        assert_eq!(
            (
                module.definitions.len(),
                module.allocations.len(),
                module.aliases.len()
            ),
            (13, 4, 1),
            "{file}"
        );
        let local = module
            .symbols
            .ids()
            .find(|&symbol| module.name_of(symbol) == "_ZL5locali")
            .unwrap();
        assert_eq!(module.symbols[local].guid, 0xa2029370a54b3770, "{file}");
    }
    assert!(
        module(&fixture("clang22-lib-sizes.o"))
            .full_ids
            .items()
            .contains(&0xbf34ecc2fc4a18cf)
    );
}

#[test]
fn follows_jumps_in_the_context_array() {
    let expected = ["caller_a", "caller_b", "caller_c"]
        .into_iter()
        .flat_map(|caller| {
            let frames = |root| {
                [caller, "common", root]
                    .map(|function| stack_hash([(guid(function), 1, 1)]))
                    .to_vec()
            };
            [(true, 0, frames("root_x")), (false, 0, frames("root_y"))]
        });
    let found = contexts(&module(&fixture("clang22-lib-shared-roots.o")), "_Z4leafi");
    assert_eq!(BTreeSet::from_iter(found), expected.collect());
}

#[test]
fn every_container_gives_the_same_summary() {
    let plain = fixture("clang22-lib.o");
    let header = [0x0b17c0de, 0, 20, plain.len() as u32, 7]
        .map(u32::to_le_bytes)
        .concat();
    let member = |name: &str, data: &[u8]| {
        [
            format!("{name:48}{:<10}`\n", data.len()).as_bytes(),
            data,
            &b"\n"[..data.len() % 2],
        ]
        .concat()
    };
    let archive = |members: &[Vec<u8>]| [b"!<arch>\n".to_vec(), members.concat()].concat();
    let cases = [
        ("file", fixture("clang22-lib.thinlink.bc")),
        ("file", [&header[..], &plain, &[0; 12]].concat()),
        ("file(clang22-lib.o)", fixture("clang22-lib.a")),
        (
            "file(a long name.o)",
            archive(&[
                member("//", b"b.o/\na long name.o/\n"),
                member("/0", b"native"),
                member("/5", &plain),
            ]),
        ),
        (
            "file(bsd.o)",
            archive(&[
                member("#1/9", b"__.SYMDEF"),
                member("#1/8", &[b"bsd.o\0\0\0", &plain[..], b"\n\n\n\n"].concat()),
            ]),
        ),
    ];
    let expected = module(&plain);
    for (name, bytes) in cases {
        let found = module(&bytes);
        assert!(recognizes(&bytes), "{name}");
        assert_eq!((&*found.name, found.hash), (name, expected.hash));
        assert_eq!(
            (&found.definitions, &found.context_frames),
            (&expected.definitions, &expected.context_frames),
            "{name}"
        );
    }
}

#[test]
fn a_module_that_is_sent_twice_counts_once() {
    assert_eq!(
        read_fixtures(&["clang22-lib.o", "clang22-lib.a", "clang22-lib.thinlink.bc"])
            .modules
            .len(),
        1
    );
}

#[test]
fn names_the_version_that_it_refuses() {
    let at = |version| {
        Object {
            version,
            ..object("a.o", [function("f", Link::Strong).calls("g", "f:1")])
        }
        .bytes()
    };
    for version in 10..=12 {
        assert_eq!(
            module(&at(version)).frames.rows(),
            hashes("f:1"),
            "{version}"
        );
    }
    for version in [9, 15] {
        let error = refusal(&at(version));
        assert_eq!(error.code, "unsupported_version");
        assert!(
            error.cause.contains(&format!("version {version} "))
                && error.remedy.contains("clang 19 to 23"),
            "{error}"
        );
    }
    assert_eq!(refusal(b"!<thin>\n").code, Code::ThinArchive);
}

#[test]
fn writing_an_index_keeps_what_it_says() {
    for file in ["clang19-lib.o.thinlto.bc", "clang22-lib.o.thinlto.bc"] {
        let describe = |bytes: &[u8]| {
            let functions = index::Index::read(bytes)
                .unwrap()
                .functions
                .into_iter()
                .map(|function| {
                    let sites = Vec::from_iter(
                        function
                            .sites
                            .into_iter()
                            .map(|site| (site.callee, site.frames, site.targets)),
                    );
                    (
                        function.guid,
                        sites,
                        Vec::from_iter(
                            function
                                .allocations
                                .into_iter()
                                .map(|allocation| allocation.hints),
                        ),
                    )
                });
            Vec::from_iter(functions)
        };
        let before = describe(&fixture(file));
        assert!(
            before.contains(&(
                guid("_Z4leafi"),
                vec![],
                vec![vec![hint::NOT_COLD, hint::COLD]]
            )),
            "{file}"
        );
        assert_eq!(
            describe(&index::Index::read(&fixture(file)).unwrap().write().unwrap()),
            before,
            "{file}"
        );
    }
}

const DAMAGED: [&str; 5] = [
    "clang22-lib.thinlink.bc",
    "clang22-lib-sizes.o",
    "clang19-lib.o",
    "clang22-lib.a",
    "clang22-lib.o.thinlto.bc",
];

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    for file in DAMAGED {
        let bytes = fixture(file);
        // An archive may end after any member.
        let first = if file.ends_with(".a") { 500 } else { 4 };
        for length in (first..bytes.len()).step_by(3) {
            let error = refusal(&bytes[..length]);
            assert!(
                error.file.is_some() && error.position.is_some(),
                "{file} at {length}: {error}"
            );
        }
    }
}

#[test]
fn flipped_bits_give_an_error_or_a_program() {
    for file in DAMAGED {
        let mut refused = 0;
        for bytes in bit_flips(&fixture(file), 600) {
            let mut objects = read_fixtures(&["clang22-main.o"]);
            refused += usize::from(
                objects
                    .add(file, &bytes)
                    .and_then(|()| derive(objects, None, &Classification::default()))
                    .is_err(),
            );
        }
        assert!((1..600).contains(&refused), "{file}: {refused}");
    }
}
