//! `coldcall analyze` on the README's example.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/mail.yaml");

fn analyze(input: &str, flags: &str, folder: &Path) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_coldcall"));
    command
        .args(["analyze", input])
        .args(flags.split_whitespace())
        .current_dir(folder)
        .output()
        .unwrap()
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn the_readme_shows_what_its_first_command_gives() {
    let folder = tempfile::tempdir().unwrap();
    let output = analyze(EXAMPLE, "--plan plan.json --svg graph.svg", folder.path());
    assert!(output.status.success());
    assert!(include_str!("../README.md").contains(&format!(
        "```text\n{}```",
        String::from_utf8_lossy(&output.stdout)
    )));
    assert!(
        fs::read_to_string(folder.path().join("graph.svg"))
            .unwrap()
            .contains("allocate.memprof.1")
    );
    let plan = read_json(&folder.path().join("plan.json"));
    let cloned = plan["functions"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|function| function["versions"] == 2);
    let mut cloned: Vec<_> = cloned
        .map(|function| function["name"].as_str().unwrap())
        .collect();
    cloned.sort_unstable();
    assert_eq!(
        cloned,
        ["_Z5storeR7MessagePKc", "_Z8allocatei", "_Z9copy_textPKc"]
    );
}

#[test]
fn the_report_answers_in_bytes_and_the_program_gives_the_same_score() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        analyze(
            EXAMPLE,
            "--report first.json --program program.json",
            folder.path()
        )
        .status
        .success()
    );
    assert!(
        analyze("program.json", "--report second.json", folder.path())
            .status
            .success()
    );
    let [first, second] =
        ["first.json", "second.json"].map(|name| read_json(&folder.path().join(name)));
    let lines = first["ledger"]["outcomes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| json!([line["outcome"], line["bytes"]]));
    assert_eq!(
        Value::from_iter(lines),
        json!([["hinted", 4_096_000], ["indirect_call", 1_024_000]])
    );
    assert_eq!(first["ledger"]["cold_bytes"], 5_120_000);
    assert_eq!(
        [
            &first["planners"]["classic"],
            &first["planners"]["partition"],
            &second["score"]
        ],
        [&first["score"]; 3]
    );
}

#[test]
fn when_nothing_is_cold_the_warning_suggests_thresholds() {
    let folder = tempfile::tempdir().unwrap();
    let output = analyze(EXAMPLE, "--cold-lifetime 5000", folder.path());
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("cold_lifetime="));
}

#[test]
fn a_refusal_names_its_cause_and_leaves_the_output_alone() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("empty"), "").unwrap();
    fs::write(folder.path().join("notes"), "Dear diary").unwrap();
    for (input, flags, cause) in [
        ("empty", "--plan kept", "the file is empty"),
        ("notes", "--plan kept", "notes"),
        ("absent", "--plan kept", "absent"),
        (
            EXAMPLE,
            "--cold-density=-1 --plan kept",
            "cold_density is -1",
        ),
        (
            EXAMPLE,
            "--planner classic --max-clones 3 --plan kept",
            "max_clones",
        ),
        (EXAMPLE, "--dot kept --stage merged", "no stage \"merged\""),
        (EXAMPLE, "--flat kept", "heap profile"),
        (EXAMPLE, "--profile kept", "names no profile format"),
        (
            EXAMPLE,
            "--plan no/such/folder",
            "cannot write no/such/folder",
        ),
    ] {
        fs::write(folder.path().join("kept"), "earlier work").unwrap();
        let output = analyze(input, flags, folder.path());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains(cause),
            "{input} {flags}: {message}"
        );
        assert_eq!(
            fs::read_to_string(folder.path().join("kept")).unwrap(),
            "earlier work",
            "{flags}"
        );
    }
}

#[test]
fn an_output_replaces_all_of_a_longer_file_and_can_be_a_pipe() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("old.json"),
        "earlier work ".repeat(100_000),
    )
    .unwrap();
    let [fresh, replaced] = ["new.json", "old.json"].map(|name| {
        assert!(
            analyze(EXAMPLE, &format!("--plan {name}"), folder.path())
                .status
                .success()
        );
        fs::read(folder.path().join(name)).unwrap()
    });
    assert_eq!(replaced, fresh);
    assert!(
        analyze(EXAMPLE, "--plan /dev/stdout", folder.path())
            .stdout
            .starts_with(&fresh)
    );
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_draws_every_stage_and_keeps_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let name = r#"<img src=x onerror=alert(1)>"];\N&lt;{"#;
    let contexts = json!([{"type": "cold", "frames": ["r", "r", "a"]}, {"type": "notcold", "frames": ["r", "r", "b"]}]);
    let program = json!({"functions": [
        {"name": "main", "calls": [{"callee": name, "frames": ["a"]}, {"callee": name, "frames": ["b"]}]},
        {"name": name, "calls": [{"callee": name, "frames": ["r"]}], "allocations": [{"contexts": contexts}]},
    ]});
    fs::write(folder.path().join("program.json"), program.to_string()).unwrap();
    for stage in [
        "postbuild",
        "cloned",
        "aftermerge",
        "clonefuncassign",
        "final",
    ] {
        assert!(
            analyze(
                "program.json",
                &format!("--dot graph.dot --stage {stage}"),
                folder.path()
            )
            .status
            .success()
        );
        let drawn = Command::new("dot")
            .args(["-Tsvg", "graph.dot"])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(
            drawn.status.success() && drawn.stderr.is_empty(),
            "{stage}: {}",
            String::from_utf8_lossy(&drawn.stderr)
        );
        let svg = String::from_utf8(drawn.stdout).unwrap();
        assert!(
            svg.contains(r"&lt;img src=x onerror=alert(1)&gt;&quot;];\N&amp;lt;{</text>"),
            "{stage}: {svg}"
        );
        assert!(
            !svg.contains("<img") && svg.contains("stroke-dasharray=\"1,5\""),
            "{stage}"
        );
    }
}
