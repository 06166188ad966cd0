//! Reruns that change a job's files and labels, and jobs that lean on stored files.

use reqwest::Method;
use reqwest::blocking::multipart::Part;
use serde_json::json;

use crate::support::*;

#[test]
fn a_failed_job_is_mended_by_adding_and_removing_files() {
    let site = Site::local();
    let server = site.serve("");
    let files =
        form(&["clang22-v5.memprofraw"]).part("file", Part::text("notes").file_name("stray"));
    let first = server
        .post("/v1/jobs?label=a=1&label=b=2")
        .multipart(files)
        .accepted();
    assert_eq!(server.failed(&first)["code"], "unknown_format");
    let rerun = |query: &str| server.post(&format!("/v1/jobs/{first}/rerun?{query}"));
    let executable = || form(&["clang22-v5.exe.xz"]);

    assert_eq!(
        server.failed(&rerun("without_file=stray").accepted())["code"],
        "missing_executable"
    );
    let mended = server.succeeded(
        &rerun("without_file=stray&without_label=a")
            .multipart(executable())
            .accepted(),
    );
    assert_eq!(
        (&mended["file_count"], &mended["labels"]),
        (&json!(2), &json!({"b": "2"}))
    );

    let skipping = rerun("skip_unknown=true")
        .multipart(executable())
        .accepted();
    server.succeeded(&skipping);
    let warnings = server.result_json(&skipping, "report")["warnings"].to_string();
    assert!(warnings.contains("passed over stray"), "{warnings}");

    rerun("without_file=other").refused(400, "invalid_option");
    rerun("without_file=stray&without_file=clang22-v5.memprofraw").refused(400, "empty_upload");
}

#[test]
fn a_plan_is_applied_although_the_executable_was_stored_apart() {
    let site = Site::local();
    let server = site.serve("");
    server
        .request(Method::PUT, &format!("/v1/binaries/{BUILD_ID}"))
        .body(fixture("clang22-v5.exe.xz"))
        .answer(200);
    let id = server.submit_fixtures(
        "cold_lifetime=1",
        &["clang22-main.o", "clang22-lib.o", "clang22-v5.memprofraw"],
    );
    server.succeeded(&id);
    let index = fixture("clang22-lib.o.plain.thinlto.bc");
    let applied = server
        .post(&format!("/v1/jobs/{id}/apply"))
        .body(index.clone())
        .answer(200);
    assert_ne!(applied.bytes().unwrap(), index);
}

#[test]
fn cold_originals_follow_the_planner_unless_they_are_given() {
    let site = Site::local();
    let server = site.serve("--workers 0");
    let mut id = server.submit("", program(1, 1));
    for (query, expected) in [
        ("", "forbid"),
        ("planner=classic", "allow"),
        ("planner=partition", "forbid"),
        ("cold_originals=allow", "allow"),
        ("planner=partition", "allow"),
    ] {
        id = server
            .post(&format!("/v1/jobs/{id}/rerun?{query}"))
            .accepted();
        assert_eq!(
            server.job(&id)["options"]["cold_originals"],
            expected,
            "{query}"
        );
    }
    let both = format!("/v1/jobs/{id}/rerun?planner=classic&cold_originals=forbid");
    server.post(&both).refused(400, "invalid_option");
}
