//! `analyze` and `apply` on real ThinLTO objects.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/thinlto");

fn coldcall(line: &str, scratch: &Path) -> Output {
    let arguments = line.split(' ').map(|word| {
        word.strip_prefix("OUT/")
            .map_or(word.into(), |name| scratch.join(name))
    });
    Command::new(env!("CARGO_BIN_EXE_coldcall"))
        .args(arguments)
        .current_dir(FIXTURES)
        .output()
        .unwrap()
}

/// The report. The plan is left in the scratch folder.
fn analyze(files: &str, scratch: &Path) -> Value {
    let output = coldcall(
        &format!(
            "analyze {files} --cold-lifetime 1 --recursion unroll --cold-originals allow --report OUT/report --plan OUT/plan"
        ),
        scratch,
    );
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&fs::read(scratch.join("report")).unwrap()).unwrap()
}

#[test]
fn objects_with_and_without_full_context_ids_score_alike() {
    let scratch = tempfile::tempdir().unwrap();
    let with_ids = analyze(
        "clang22-main-sizes.o clang22-lib-sizes.o profdata22-v4.memprofdata",
        scratch.path(),
    );
    assert_eq!(
        with_ids["score"]["hinted_bytes"],
        with_ids["score"]["ceiling_bytes"]
    );
    assert_ne!(
        with_ids["score"]["hinted_bytes"]
            .to_string()
            .trim_matches('"'),
        "0"
    );
    for files in [
        "clang22-main.o clang22-lib.o profdata22-v4.memprofdata",
        "clang22-main.o clang22-lib.a profdata22-v4.memprofdata",
        "clang19-main.o clang19-lib.o profdata19-v3.memprofdata",
    ] {
        assert_eq!(
            analyze(files, scratch.path())["score"],
            with_ids["score"],
            "{files}"
        );
    }
}

/// The object is of `tests/fixtures/claims/main.cpp`.
#[test]
fn an_object_of_clang_23_shows_the_allocations_that_get_no_hint() {
    let report = analyze("clang23-claims.o", tempfile::tempdir().unwrap().path());
    let lines = report["ledger"]["outcomes"].as_array().unwrap().iter();
    let outcomes: Vec<_> = lines
        .map(|line| format!("{} {}", line["outcome"].as_str().unwrap(), line["bytes"]))
        .collect();
    assert_eq!(
        outcomes,
        [
            "hinted 50176",
            "unknown_call 65536",
            "invoked_new 4096",
            "explicit_new 8192"
        ]
    );
}

#[test]
fn apply_writes_every_index_or_none() {
    let scratch = tempfile::tempdir().unwrap();
    let indexes = "clang22-lib.o.plain.thinlto.bc clang22-main.o.plain.thinlto.bc";
    let apply = || {
        coldcall(
            &format!("apply --plan OUT/plan --objects . --out OUT/new {indexes}"),
            scratch.path(),
        )
    };

    analyze("clang22-lib.o clang22-main.o", scratch.path());
    let refused = apply();
    let message = String::from_utf8_lossy(&refused.stderr);
    assert!(
        !refused.status.success() && message.contains("_Z6sharedi") && message.contains("discards"),
        "{message}"
    );
    assert!(!scratch.path().join("new").exists());

    analyze(
        &format!("clang22-lib.o clang22-main.o {indexes}"),
        scratch.path(),
    );
    assert!(apply().status.success());
    assert!(
        indexes
            .split(' ')
            .all(|index| scratch.path().join("new").join(index).is_file())
    );
}
