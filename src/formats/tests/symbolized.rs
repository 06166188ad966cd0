//! Indexed profiles and YAML.

use super::*;
use crate::formats::yaml;
use crate::hash::guid;
use crate::profile::tests::profile;
use crate::profile::{Callee, Counters};

fn text(name: &str) -> String {
    String::from_utf8(fixture(name).1).unwrap()
}

fn as_yaml(profile: &Profile) -> String {
    let mut text = Vec::new();
    yaml::write(profile, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn every_form_of_one_run_reads_alike() {
    let expected = profile_of(&["profdata22-v4.yaml"]);
    assert_eq!(totals(&expected), (22, 24, 12_544));
    for name in [
        "v2.memprofdata",
        "v3.memprofdata",
        "v4.memprofdata",
        "v4-with-pgo.profdata",
    ] {
        assert_eq!(
            profile_of(&[&format!("profdata22-{name}")]),
            expected,
            "{name}"
        );
    }
    let older = profile_of(&["profdata19-v2.memprofdata"]);
    assert_eq!(
        (totals(&older), older),
        (
            totals(&expected),
            profile_of(&["profdata19-v3.memprofdata"])
        )
    );
}

#[test]
fn any_mix_of_kinds_adds_up_in_any_order() {
    let mut names = [
        "clang22-v5.memprofraw",
        "profdata22-v2.memprofdata",
        "clang22-v5.debug.xz",
        "profdata22-v4.yaml",
        "profdata22-v4.memprofdata",
    ];
    let expected = profile_of(&names);
    assert_eq!(totals(&expected), (22, 4 * 24, 4 * 12_544));
    for turn in 0..names.len() {
        names.swap(0, turn);
        names.reverse();
        assert_eq!(profile_of(&names), expected, "{names:?}");
    }
    let twice = text("profdata22-v4.yaml").repeat(2);
    assert_eq!(
        merged(&[file("joined", twice)]),
        profile_of(&["profdata22-v4.yaml", "profdata22-v4.memprofdata"])
    );
}

#[test]
fn exports_read_back_with_call_sites_and_their_targets() {
    for name in [
        "profdata22-v4.memprofdata",
        "profdata22-v4-data-access.memprofdata",
        "shared-roots.yaml",
    ] {
        let original = Profile {
            symbols: Default::default(),
            ..profile_of(&[name])
        };
        assert_eq!(
            merged(&[file("indexed", exported(&original))]),
            original,
            "{name}"
        );
        assert_eq!(
            merged(&[file("yaml", as_yaml(&original))]),
            original,
            "{name}"
        );
    }
    let named = profile_of(&["named.yaml"]);
    assert_eq!(
        named.callees.items(),
        [Callee::Target(0x1234), Callee::Target(guid("_ZN1A4makeEi"))]
    );
    assert!(exported(&named) == exported(&profile_of(&["profdata22-v4-data-access.memprofdata"])));
    assert_eq!(
        merged(&[file("empty", as_yaml(&Profile::default()))]),
        Profile::default()
    );
}

#[test]
fn a_stack_of_100_000_frames_is_read_and_its_outer_frames_are_stored_once() {
    let outer = "f:1 g:1 ".repeat(50_000) + "main:1";
    let original = profile(&[
        (&format!("a:1 {outer}"), true, 8),
        (&format!("a:1+a:2 {outer}"), false, 8),
    ]);
    let (indexed, yaml) = (exported(&original), as_yaml(&original));
    assert!(indexed.len() < 401_000, "{} bytes", indexed.len());
    let original = Profile {
        symbols: Default::default(),
        ..original
    };
    assert!(
        merged(&[file("indexed", indexed)]) == original
            && merged(&[file("yaml", yaml)]) == original
    );
}

#[test]
fn more_allocations_than_llvm_can_count_keep_their_bytes_and_means() {
    let mut many = profile(&[("a:1 main:1", true, 8)]);
    many.samples.rows_mut()[0].counters = Counters {
        allocations: 1 << 34,
        bytes: 1 << 40,
        lifetime_ms: 500 << 34,
        access_density: 3 << 34,
    };
    let allocations = u64::from(u32::MAX);
    let expected = Counters {
        allocations,
        bytes: 1 << 40,
        lifetime_ms: 500 * allocations,
        access_density: 3 * allocations,
    };
    assert_eq!(
        merged(&[file("indexed", exported(&many))]).samples.rows()[0].counters,
        expected
    );
}

#[test]
fn yaml_as_people_save_it_reads_as_llvms_own() {
    let clean = text("profdata22-v4.yaml");
    let mut variants = vec![
        ("CRLF", clean.replace('\n', "\r\n")),
        ("CR", clean.replace('\n', "\r")),
        ("quoted numbers", clean.replace(" 1024", " '1024'")),
        ("BOM", format!("\u{feff}{clean}")),
        (
            "comments",
            format!(
                "# about\n{}# end",
                clean.replace("\n          ", "\n\n  # note\n          ")
            ),
        ),
        (
            "no markers",
            clean[clean.find("Heap").unwrap()..].replace("...\n", ""),
        ),
        ("wider", clean.replace("\n  ", "\n     ")),
        (
            "quoted",
            clean.replace("0xdb956436e78dd5fa", "'0xdb956436e78dd5fa'"),
        ),
        (
            "decimal",
            clean.replace("0xdb956436e78dd5fa", &0xdb956436e78dd5fa_u64.to_string()),
        ),
    ];
    // The general parser may have to take over at any line.
    for (at, _) in clean.match_indices('\n').skip(8).step_by(3) {
        variants.push((
            "a comment after one line",
            format!("{} # note{}", &clean[..at], &clean[at..]),
        ));
    }
    let expected = profile_of(&["profdata22-v4.yaml"]);
    for (name, text) in variants {
        assert!(
            merged(&[file(name, text.clone())]) == expected,
            "{name}: {text}"
        );
    }
}

#[test]
fn yaml_may_use_flow_style_anchors_and_any_key_order() {
    let text = "{\"HeapProfileRecords\": [{AllocSites: [
        {MemInfoBlock: {TotalLifetime: 300000, AllocCount: 1, MinSize: 8, TotalSize: 8},
         Callstack: [&new {Column: 1, Function: a.llvm.7, IsInlineFrame: false, LineOffset: 1}]},
        {Callstack: [*new, {Function: main, LineOffset: 2, Column: 1, IsInlineFrame: false}],
         MemInfoBlock: {AllocCount: 1, TotalSize: 16, TotalLifetime: 10, TotalLifetimeAccessDensity: 900}}], GUID: a}]}";
    assert_eq!(
        merged(&[file("typed", text)]),
        profile(&[("a:1", true, 8), ("a:1 main:2", false, 16)])
    );
}

#[test]
fn mistakes_in_yaml_are_named_with_their_line() {
    let clean = text("profdata22-v4.yaml");
    for (right, wrong, cause) in [
        ("TotalLifetime: ", "TotalLifetme: ", "no field TotalLifetme"),
        ("Column: ", "Column: -", "32 bits"),
        (", IsInlineFrame: false", "", "IsInlineFrame"),
        ("Function: 0x", "Function: 0xfffff", "64-bit"),
        ("CallSites:", "Callsites:", "Callsites"),
    ] {
        let at = clean.rfind(right).unwrap();
        let error = refusal(&[file(
            "typo",
            format!("{}{wrong}{}", &clean[..at], &clean[at + right.len()..]),
        )]);
        assert!(error.cause.contains(cause), "{error}");
        assert_eq!(
            error.position,
            Some(format!("line {}", clean[..at].matches('\n').count() + 1)),
            "{error}"
        );
    }
}

#[test]
fn other_files_are_refused_by_name() {
    let with_word = |name: &str, at: usize, word: u64| {
        let mut bytes = fixture(name).1;
        bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
        bytes
    };
    let section = u64::from_le_bytes(
        fixture("profdata22-v3.memprofdata").1[40..48]
            .try_into()
            .unwrap(),
    ) as usize;
    let cases: [(Vec<u8>, &str, &str); 9] = [
        (Vec::new(), "empty_file", "empty"),
        (b"hello".into(), "unknown_format", "no kind"),
        (b"\x81rfo".into(), "invalid_profile", "cut off"),
        (
            b"Recorded MIBs (incl. live on exit):\n".into(),
            "text_profile",
            "print_text",
        ),
        (
            b"MemprofProfile:\n  Summary:\n".into(),
            "text_profile",
            "raw profile itself",
        ),
        (
            with_word("profdata22-v3.memprofdata", 8, 13),
            "not_a_heap_profile",
            "-fmemory-profile",
        ),
        (
            with_word("profdata22-v3.memprofdata", section, 0x2000),
            "unsupported_version",
            "version 0",
        ),
        (
            with_word("profdata22-v3.memprofdata", section, 5),
            "unsupported_version",
            "version 5",
        ),
        (
            with_word("clang22-v5.memprofraw", 8, 2),
            "unsupported_version",
            "version 2",
        ),
    ];
    for (bytes, code, words) in cases {
        let error = refusal(&[file("upload", bytes)]);
        assert_eq!(error.code, code, "{error}");
        assert!(
            error.to_string().starts_with("upload at byte") && error.to_string().contains(words),
            "{error}"
        );
    }
}
