//! LLVM's own tool reads the contextual profiles that coldcall writes.

use std::fs;
use std::path::Path;
use std::process::Command;

fn run(command: &mut Command) {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
#[ignore = "needs llvm-ctxprof-util 22"]
fn llvm_reads_both_formats_and_finds_the_profile_that_it_would_make() {
    let scratch = tempfile::tempdir().unwrap();
    let convert = |arguments: &str| {
        run(Command::new("llvm-ctxprof-util-22")
            .args(arguments.split(' '))
            .current_dir(&scratch))
    };
    let read = |name: &str| fs::read(scratch.path().join(name)).unwrap();
    let cases = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/ctxprof")
        .read_dir()
        .unwrap();
    let cases = Vec::from_iter(cases.map(|case| case.unwrap().path()));
    assert!(!cases.is_empty());
    for case in cases {
        for output in ["ours.ctxprof", "ours.yaml"] {
            let inputs = [case.join("input.ctxprof"), case.join("decisions.json")];
            run(Command::new(env!("CARGO_BIN_EXE_coldcall"))
                .arg("analyze")
                .args(inputs)
                .args(["--profile", output])
                .current_dir(&scratch));
        }
        convert("toYAML --input=ours.ctxprof --output=theirs.yaml");
        assert_eq!(
            read("theirs.yaml").trim_ascii(),
            fs::read(case.join("expected.yaml")).unwrap().trim_ascii(),
            "{case:?}"
        );
        convert("fromYAML --ctx-prof-include-empty --input=ours.yaml --output=theirs.ctxprof");
        assert_eq!(read("theirs.ctxprof"), read("ours.ctxprof"), "{case:?}");
    }
}
