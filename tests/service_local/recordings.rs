//! A recording in every place that takes a heap profile.

use serde_json::{Value, json};

use crate::support::*;

/// Of `tests/fixtures/record/server.c`, whose notes are idle and whose keys are busy.
const RECORDING: &str = "server-v1.coldrec";
const HELD_BYTES: u64 = 74_689_536;
const NOTE_BYTES: u64 = 65_694_720;

fn edited(edit: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut recording = serde_json::from_slice(&fixture(RECORDING)).unwrap();
    edit(&mut recording);
    serde_json::to_vec_pretty(&recording).unwrap()
}

#[test]
fn a_recording_has_every_view_but_those_of_memprof() {
    let site = Site::local();
    let server = site.serve("");
    let id = server.submit("", fixture(RECORDING));
    server.succeeded(&id);
    let report = server.result_json(&id, "report");
    assert_eq!(report["recording"]["held_bytes"], HELD_BYTES);
    assert_eq!(report["score"]["hinted_bytes"], NOTE_BYTES);

    let folded = String::from_utf8(server.result(&id, "profile.folded")).unwrap();
    assert!(folded.contains("add_note;filled"), "{folded}");
    for route in ["profile.pprof", "plan", "graph.dot", "contexts", "sweep"] {
        assert!(!server.result(&id, route).is_empty(), "{route}");
    }
    let export = server.get(&format!("/v1/jobs/{id}/profile.memprofdata"));
    export.refused(404, "wrong_job_kind");
}

#[test]
fn runs_add_up_and_a_file_that_is_sent_twice_counts_once() {
    let site = Site::local();
    let other = edited(|recording| recording["command"] = json!("./other"));
    let other = site.write("other.coldrec", &other);
    let copy = site.write("copy.coldrec", &fixture(RECORDING));
    for (second, runs) in [(other, 2), (copy, 1)] {
        let report = site.analyze(&[fixture_path(RECORDING), second], "", "--report");
        let report: Value = serde_json::from_slice(&report).unwrap();
        assert_eq!(report["recording"]["held_bytes"], runs * HELD_BYTES);
    }
}

#[test]
fn a_user_overrules_it_by_function_and_a_diff_shows_that() {
    let site = Site::local();
    let server = site.serve("");
    let first = server.submit("", fixture(RECORDING));
    server.succeeded(&first);
    let rerun = |query: &str| (server.post(&format!("/v1/jobs/{first}/rerun?{query}"))).accepted();

    let second = rerun("never_cold=add_note&never_cold=add_key");
    server.succeeded(&second);
    let overrides = &server.result_json(&second, "report")["overrides"];
    assert_eq!(overrides[0]["changed_bytes"], NOTE_BYTES);
    assert_eq!(overrides[1]["changed_bytes"], 0);
    let diff = server.result_json(&first, &format!("diff/{second}"));
    assert!(diff.to_string().contains("add_note"), "{diff}");

    let misspelt = server.failed(&rerun("cold_through=add_notes"));
    assert!(misspelt.to_string().contains("add_notes"), "{misspelt}");
}

#[test]
fn what_does_not_fit_a_recording_is_refused_with_the_reason() {
    let site = Site::local();
    let server = site.serve("");
    let damaged = |pointer: &str, value: Value| {
        let edit = |recording: &mut Value| *recording.pointer_mut(pointer).unwrap() = value;
        server.submit("", edited(edit))
    };
    let beside = |other: &str| server.submit_fixtures("", &[RECORDING, other]);
    let whole = fixture(RECORDING);
    for (id, said) in [
        (
            server.submit("cold_lifetime=1", whole.clone()),
            "cold_lifetime",
        ),
        (beside("profdata22-v4.memprofdata"), "MemProf profile"),
        (beside("clang22-main.o"), "ThinLTO objects"),
        (server.submit("", whole[..2000].into()), "EOF"),
        (damaged("/coldcall_recording", json!(2)), "upgrade"),
        (damaged("/windows", json!([])), "1 to 16 windows"),
        (damaged("/contexts/0/stack/0", json!(99)), "no such place"),
        (damaged("/places/0/module", json!(99)), "no such module"),
        (
            damaged("/places/0/frames/0/0", json!(99)),
            "no such function",
        ),
        (damaged("/contexts/0/usage", json!([{}])), "each window"),
        (
            damaged("/contexts/0/usage/0", json!({"samples": -1})),
            "negative",
        ),
    ] {
        let error = server.failed(&id).to_string();
        assert!(error.contains(said), "{said}: {error}");
    }
}
