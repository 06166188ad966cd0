use std::path::PathBuf;

use proptest::prelude::*;

use super::*;
use crate::ctxprof::tests::{chain, tree};
use crate::ctxprof::{MOST_DEPTH, apply, flatten};
use crate::formats::bitstream::Writer;
use crate::formats::bitstream::tests::{bit_flips, seeded};

fn cases() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/ctxprof")
}

fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(cases().join(path)).unwrap()
}

fn read(bytes: &[u8]) -> Result<Inputs, InputError> {
    let mut inputs = Inputs::default();
    inputs.add("file", bytes).map(|()| inputs)
}

fn profile(bytes: impl AsRef<[u8]>) -> Tree {
    assert!(recognizes(bytes.as_ref()));
    read(bytes.as_ref()).unwrap().profile.unwrap().1
}

fn yaml(tree: &Tree) -> Vec<u8> {
    let mut text = Vec::new();
    yaml_writer::write(tree, &mut text).unwrap();
    text
}

#[test]
fn reads_writes_inlines_and_flattens_as_llvm_does() {
    let names = Vec::from_iter(
        cases()
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap()),
    );
    assert_eq!(names.len(), 16);
    for name in names {
        let file = |file: &str| fixture(&format!("{name}/{file}"));
        let mut tree = profile(file("input.ctxprof"));
        assert_eq!(tree, profile(file("input.yaml")), "{name}");
        assert_eq!(binary::write(&tree), file("input.ctxprof"), "{name}");
        assert_eq!(
            yaml(&tree).trim_ascii(),
            file("input.yaml").trim_ascii(),
            "{name}"
        );

        apply(
            &mut tree,
            &read(&file("decisions.json")).unwrap().decisions.unwrap().1,
        )
        .unwrap();
        assert_eq!(tree, profile(file("expected.yaml")), "{name}");
        let mut flat = Vec::new();
        write_flat(&flatten(&tree).counters, &mut flat).unwrap();
        let parse = |json: &[u8]| serde_json::from_slice::<serde_json::Value>(json).unwrap();
        assert_eq!(parse(&flat), parse(&file("expected-flat.json")), "{name}");
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn both_formats_survive_a_round_trip(tree in tree()) {
        prop_assert_eq!(&profile(binary::write(&tree)), &tree);
        prop_assert_eq!(&profile(yaml(&tree)), &tree);
    }
}

const PLAIN: &str = "Contexts: [{Guid: 1, TotalRootEntryCount: 1, Counters: [8], Callsites: [[], [{Guid: 2, Counters: [16]}]]}]";

#[test]
fn yaml_may_be_written_in_any_style() {
    for text in [
        "\u{feff}# a note\r\n---\r\nContexts:\r\n- Callsites:\r\n  -\r\n  - - {Counters: [0x10], Guid: '2'} # hot\r\n  Counters:\r\n  - 010\r\n  Guid: 1\r\n  TotalRootEntryCount: 1\r\n...\r\n",
        r#"{"FlatProfiles": [], "Contexts": [{"Guid": 1, "TotalRootEntryCount": 1, "Counters": [8], "Callsites": [[], [{"Guid": 2, "Counters": [16]}], []]}]}"#,
        "\n- Guid: 1\n  Counters: [ 8 ]\n  Callsites:\n    - [ ]\n    - - Guid: 2\n        Counters: [ 16 ]\n",
    ] {
        assert_eq!(profile(text), profile(PLAIN), "{text}");
    }
    for other in [
        "---\nHeapProfileRecords:\n",
        r#"{"functions": [{"name": "Contexts"}]}"#,
        "",
        "[section]",
    ] {
        assert!(!recognizes(other.as_bytes()), "{other}");
    }
}

#[test]
fn bad_yaml_is_refused_with_its_line() {
    for (from, to, cause) in [
        (
            "Guid: 2",
            "Guid: 2, Name: f",
            "the key \"Name\" is not one of Guid, Counters, Callsites",
        ),
        ("Guid: 2", "Guid: 2, Guid: 3", "given twice"),
        ("Guid: 2, ", "", "no Guid"),
        ("TotalRootEntryCount: 1, ", "", "no TotalRootEntryCount"),
        ("[16]", "[]", "no counters"),
        ("[16]", "[18446744073709551616]", "not a whole number"),
        ("[16]", "16", "expected a list"),
        (
            "Guid: 2, Counters: [16]",
            "Guid: 1, Counters: [1, 6]",
            "in another context",
        ),
        (
            "{Guid: 2, Counters: [16]}",
            "{Guid: 2, Counters: [1]}, {Guid: 2, Counters: [6]}",
            "target 2 twice",
        ),
        (
            "]]}]",
            "]]}, {Guid: 1, TotalRootEntryCount: 1, Counters: [8]}]",
            "a root twice",
        ),
        ("]]}]", "]]", ""),
    ] {
        let error = read(format!("\n\n{}", PLAIN.replace(from, to)).as_bytes()).unwrap_err();
        assert!(error.cause.contains(cause), "{cause}: {error}");
        assert_eq!(error.position.unwrap(), "line 3");
    }
}

/// A file whose metadata block has this version and then these entries: a block to enter, `None` to leave one, or a
/// record.
fn bitstream(version: u64, entries: &[Result<Option<u64>, (u64, u64)>]) -> Vec<u8> {
    let mut writer = Writer::new(binary::MAGIC);
    for entry in [
        &[Ok(Some(0)), Ok(None), Ok(Some(8)), Err((1, version))],
        entries,
        &[Ok(None)],
    ]
    .concat()
    {
        match entry {
            Ok(Some(block)) => writer.enter(block, 2),
            Ok(None) => writer.leave(),
            Err((code, operand)) => writer.record(code, &[operand]),
        }
    }
    writer.finish()
}

#[test]
fn reads_version_1_and_skips_unknown_records_but_not_unknown_blocks() {
    let version_1 = |callsite, block| {
        let (root, leave) = ([Ok(Some(9)), Err((2, 1)), Err((4, 8))], Ok(None));
        [
            &root[..],
            &[
                Err((77, 0)),
                Ok(Some(block)),
                Err((2, 2)),
                Err((3, callsite)),
                Err((4, 16)),
                leave,
                leave,
            ],
        ]
        .concat()
    };
    assert_eq!(profile(bitstream(1, &version_1(1, 9))), profile(PLAIN));
    for (bytes, cause) in [
        (bitstream(1, &version_1(1, 30)), "block 30 is unknown"),
        (bitstream(1, &version_1(1 << 32, 9)), "not below the limit"),
        (bitstream(5, &[]), "version 5 is not supported"),
    ] {
        assert!(read(&bytes).unwrap_err().cause.contains(cause), "{cause}");
    }
}

#[test]
fn depth_has_a_limit_and_needs_no_stack() {
    let flow = |depth: usize| {
        let contexts = (1..depth).map(|level| {
            format!(
                "Callsites: [[{{Guid: {}, Counters: [1, {level}],\n",
                1 + level % 2
            )
        });
        let root = "Contexts: [{Guid: 1, TotalRootEntryCount: 1, Counters: [1, 0],";
        format!(
            "{root} {} {}}}]",
            String::from_iter(contexts),
            "}]]".repeat(depth - 1)
        )
    };
    let check = move || {
        let mut deepest = chain(MOST_DEPTH);
        assert!(
            profile(binary::write(&deepest)) == deepest && profile(flow(MOST_DEPTH)) == deepest
        );
        yaml_writer::write(&chain(2000), &mut io::sink()).unwrap();
        let decisions = read(br#"[{"caller": "1", "callsite": 0, "callee": "1"}, {"caller": "1", "callsite": 0, "callee": "2", "callsites": []}]"#);
        assert_eq!(
            apply(&mut deepest, &decisions.unwrap().decisions.unwrap().1).unwrap()[1].lost_contexts,
            MOST_DEPTH - 2
        );
        for bytes in [
            binary::write(&chain(MOST_DEPTH + 1)),
            flow(MOST_DEPTH + 1).into(),
        ] {
            assert!(
                read(&bytes)
                    .unwrap_err()
                    .cause
                    .contains("more than 10000 deep")
            );
        }
    };
    std::thread::Builder::new()
        .stack_size(256 << 10)
        .spawn(check)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn decisions_name_their_faults_and_unknown_keys() {
    let error = read(
        br#"[{"caller": "a", "callsite": 0, "callee": "b"}, {"caller": "a", "callsite": -1}]"#,
    )
    .unwrap_err();
    assert_eq!(
        (error.code.name(), error.position.unwrap()),
        ("bad_decision", "decision 2 (index 1)".into())
    );
    let misspelt = br#"[{"caller": "a", "callsite": 0, "callee": "b", "counter": []}]"#;
    assert_eq!(
        read(misspelt).unwrap_err().cause,
        r#"there is no key "counter""#
    );
    let mut inputs = read(
        b"\xef\xbb\xbf [\r\n{\"callee\": \"b\", \"callsite\": 0, \"caller\": \"a\", \"_why\": 1}]",
    )
    .unwrap();
    assert_eq!(
        inputs.add("second", b"[]").unwrap_err().code,
        "too_many_inputs"
    );
}

#[test]
fn a_bitstream_that_is_cut_anywhere_is_refused() {
    let bytes = fixture("flat-and-unhandled/input.ctxprof");
    for length in 4..bytes.len() {
        let error = read(&bytes[..length]).unwrap_err();
        assert!(
            error.cause.contains("cut short") && error.position.is_some(),
            "{length}: {error}"
        );
    }
}

#[test]
fn flipped_bits_give_an_error_or_a_sound_result() {
    let [binary, text, decisions] = ["input.ctxprof", "input.yaml", "decisions.json"]
        .map(|file| fixture(&format!("recursion/{file}")));
    let damaged_profiles = bit_flips(&binary, 1500)
        .chain(bit_flips(&text, 500))
        .map(|profile| (profile, decisions.clone()));
    let mut sound = 0;
    for (profile, decisions) in damaged_profiles
        .chain(bit_flips(&decisions, 500).map(|decisions| (binary.clone(), decisions)))
    {
        if let (
            Ok(Inputs {
                profile: Some((_, mut tree)),
                ..
            }),
            Ok(Inputs {
                decisions: Some((_, decisions)),
                ..
            }),
        ) = (read(&profile), read(&decisions))
            && apply(&mut tree, &decisions).is_ok()
        {
            assert_eq!(binary::read(&binary::write(&tree)).unwrap(), tree);
            sound += 1;
        }
    }
    assert!((1..2500).contains(&sound));
}
