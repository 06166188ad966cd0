//! `coldcall measure`, on a program that touches a known amount.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Output, Stdio};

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

fn folder_with_toucher() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/gain/toucher.c");
    let mut compile = Command::new("cc");
    compile
        .args(["-O1", "-pthread", source, "-o"])
        .arg(folder.path().join("toucher"));
    assert!(compile.status().unwrap().success());
    folder
}

#[track_caller]
fn assert_near(figure: &Value, expected: f64) {
    let error = figure["median"].as_f64().unwrap() / expected - 1.0;
    assert!(error.abs() < 0.1, "{figure} is not {expected}");
}

#[test]
fn a_running_server_s_workers_share_their_pages() {
    let folder = folder_with_toucher();
    let mut server = Command::new(folder.path().join("toucher"));
    let mut server = server
        .arg("workers")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    server
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut [0])
        .unwrap();

    let arguments = format!("--pid {} --interval 0.5 --duration 1.5 --json", server.id());
    let output = measure(folder.path(), &arguments);
    server.kill().unwrap();
    server.wait().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let measured = &report["commands"][0];
    assert_near(&measured["touched_bytes"], 32.0 * MIB);
    assert_near(&measured["most_touched_bytes"], 96.0 * MIB);
    assert_near(&measured["anonymous_bytes"], 96.0 * MIB);
    assert_eq!(measured["runs"][0]["intervals"][0]["processes"], 3);
    assert_eq!(measured["cold_heap"], Value::Null);
}

#[test]
fn it_tells_the_memory_touched_from_the_memory_held() {
    let folder = folder_with_toucher();
    let arguments =
        "--interval 0.5 --runs 1 --svg chart.svg --json -- ./toucher -- ./toucher <twice>";
    let output = measure(folder.path(), arguments);
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_near(&report["commands"][0]["touched_bytes"], 32.0 * MIB);
    assert_near(&report["commands"][0]["peak_bytes"], 96.0 * MIB);
    assert_near(&report["ratio"]["touched"], 2.0);
    let chart = std::fs::read_to_string(folder.path().join("chart.svg")).unwrap();
    assert!(chart.contains("./toucher &lt;twice"), "{chart}");
}

#[test]
fn what_cannot_be_measured_gives_no_figure() {
    for (arguments, exit_code, said) in [
        ("-- false", 1, "it failed"),
        ("-- ./missing", 1, "cannot run it"),
        ("-- true -- true -- true", 1, "--separator"),
        ("--pid 4194305", 1, "no such process"),
        ("--pid 1 -- true", 2, "cannot be used with"),
        ("--interval 0 -- true", 2, "the shortest is"),
        ("--interval 60 -- true", 0, "what it touched is unknown"),
    ] {
        let output = measure(Path::new("."), arguments);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(exit_code), "{arguments}");
        assert!(errors.contains(said), "{arguments}: {errors}");
    }
}
