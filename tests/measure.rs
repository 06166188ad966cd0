//! `coldcall measure`, on a program that touches a known amount.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

const MIB: f64 = (1 << 20) as f64;

fn measure(folder: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_coldcall"));
    command
        .arg("measure")
        .args(arguments.split(' '))
        .current_dir(folder);
    command.output().unwrap()
}

#[test]
fn it_tells_the_memory_touched_from_the_memory_held() {
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/gain/toucher.c");
    let mut compile = Command::new("cc");
    compile
        .args(["-O1", source, "-o"])
        .arg(folder.path().join("toucher"));
    assert!(compile.status().unwrap().success());

    let arguments =
        "--interval 0.5 --runs 1 --svg chart.svg --json -- ./toucher -- ./toucher <twice>";
    let output = measure(folder.path(), arguments);
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    for (figure, expected) in [
        (&report["commands"][0]["touched_bytes"], 32.0 * MIB),
        (&report["commands"][0]["peak_bytes"], 96.0 * MIB),
        (&report["ratio"]["touched"], 2.0),
    ] {
        let error = figure["median"].as_f64().unwrap() / expected - 1.0;
        assert!(error.abs() < 0.1, "{figure} is not {expected}");
    }
    let chart = std::fs::read_to_string(folder.path().join("chart.svg")).unwrap();
    assert!(chart.contains("./toucher &lt;twice"), "{chart}");
}

#[test]
fn what_cannot_be_measured_gives_no_figure() {
    for (arguments, exit_code, said) in [
        ("-- false", 1, "it failed"),
        ("-- ./missing", 1, "cannot run it"),
        ("-- true -- true -- true", 1, "--separator"),
        ("--interval 0 -- true", 2, "the shortest is"),
        ("--interval 60 -- true", 0, "what it touched is unknown"),
    ] {
        let output = measure(Path::new("."), arguments);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(exit_code), "{arguments}");
        assert!(errors.contains(said), "{arguments}: {errors}");
    }
}
