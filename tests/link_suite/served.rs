//! `coldcall link --server`.

use serde_json::{Value, json};

use super::build::{Build, LLD, text};
use super::profiled::{self, FLAGS, OBJECTS, PROFILE, hinted_bytes, profiled};
use crate::support::{Checked, Process, Site};

/// Returns the job's id.
fn submit_profile(build: &Build, server: &Process) -> String {
    let url = &server.url;
    let submit = format!("$COLDCALL submit {PROFILE} --server {url} --label nightly=app --wait");
    build.sh(&submit).trim().into()
}

fn link(url: &str, options: &str) -> String {
    format!("$COLDCALL link --server {url} {options} -- {LLD} {OBJECTS} -o app")
}

#[test]
#[ignore = "needs clang 22"]
fn the_server_gives_the_bytes_and_the_results_of_a_local_link() {
    let (build, site) = (profiled(), Site::local());
    let server = site.serve("");
    let profile_job = submit_profile(&build, &server);
    let report = |name| serde_json::from_slice::<Value>(&build.read(name)).unwrap();

    for (debug_info, options) in [
        ("", "--max-growth 16"),
        ("", "--allocator count"),
        ("-g -gsplit-dwarf", ""),
    ] {
        build.sh(&format!(
            "{LLD} {FLAGS} {debug_info} -ffunction-sections -w -c app.cpp store.cpp"
        ));
        let outputs = |name| format!("{options} --plan {name}.plan --report {name}.json");
        build.sh(&profiled::link(&outputs("local"), OBJECTS));
        build.sh("mv app local");
        build.sh(&link(
            &server.url,
            &format!("--job {profile_job} {}", outputs("served")),
        ));
        build.sh("cmp app local; cmp served.plan local.plan");
        for key in ["options", "ledger", "target"] {
            assert_eq!(
                report("served.json")[key],
                report("local.json")[key],
                "{options}: {key}"
            );
        }
    }
    assert_eq!(hinted_bytes(&build, "./app"), 65);
}

#[test]
#[ignore = "needs clang 22"]
fn a_link_s_job_has_its_own_labels_and_outlasts_the_profile_s() {
    let (build, site) = (profiled(), Site::local());
    let server = site.serve("");
    submit_profile(&build, &server);
    let newest = submit_profile(&build, &server);
    build.sh(&link(
        &server.url,
        "--profile-label nightly=app --label release=app",
    ));

    let id = server.list("").remove(0);
    let job = server.job(&id);
    assert_eq!(job["profile_job"], newest);
    assert_eq!(job["labels"], json!({"release": "app"}));
    assert_eq!(job["options"]["cold_lifetime"], 0.0);
    for view in ["graph.svg", "contexts", "allocations", "icicle", "sweep"] {
        assert!(!server.result(&id, view).is_empty(), "{view}");
    }

    server
        .request(reqwest::Method::DELETE, &format!("/v1/jobs/{newest}"))
        .answer(204);
    let rerun = server.post(&format!("/v1/jobs/{id}/rerun")).accepted();
    assert_eq!(server.succeeded(&rerun)["profile_job"], newest);
    assert_eq!(server.result(&rerun, "edits"), server.result(&id, "edits"));
}

#[test]
#[ignore = "needs clang 22"]
fn only_a_link_that_shipped_or_was_accepted_is_a_baseline() {
    let (build, site) = (profiled(), Site::local());
    let server = site.serve("");
    submit_profile(&build, &server);
    let gated = "--profile-label nightly=app --label release=app --baseline-label release=app --max-drop-percent 10";
    build.sh(&link(&server.url, gated));
    let shipped = server.job(&server.list("").remove(0));
    assert!(shipped["shipped_at"].is_string(), "{shipped:#}");
    let build_id = shipped["shipped_build_id"].as_str().unwrap();
    build.sh(&format!("readelf -n app | grep {build_id}; rm app"));

    // Twice, since the first collapse must not become the baseline of the second.
    for _ in 0..2 {
        let collapsed = build.try_sh(&link(&server.url, &format!("{gated} --max-growth 16")));
        assert_eq!(collapsed.status.code(), Some(4));
        assert!(text(&collapsed.stderr).contains("fell from 65"));
        assert!(!build.path("app").exists());
    }
    let url = &server.url;
    let withheld = server.list("").remove(0);
    assert_eq!(server.job(&withheld)["verdict"], "failed");
    build.sh(&format!("$COLDCALL accept {withheld} --server {url}"));
    assert!(server.job(&withheld)["shipped_at"].is_null());
    build.sh(&link(url, &format!("{gated} --max-growth 16")));

    let jobs = server.list("");
    let said = build.stderr_of(&format!(
        "{LLD} {FLAGS} -ffunction-sections -c tool.cpp
         $COLDCALL link --server {url} --profile-label nightly=app -- {LLD} tool.o -o tool"
    ));
    assert!(
        said.contains("the profile does not describe tool"),
        "{said}"
    );
    assert_eq!(server.list(""), jobs);
}

#[test]
#[ignore = "needs clang 22"]
fn without_a_plan_from_the_server_a_link_fails_or_is_plain() {
    let (build, site) = (profiled(), Site::local());
    submit_profile(&build, &site.serve(""));
    let mut idle = site.serve("--workers 0");
    let url = idle.url.clone();
    build.sh(&format!("{LLD} {OBJECTS} -o plain"));
    let assert_falls_back = |options: &str, cause: &str| {
        let failed = build.try_sh(&link(&url, options));
        assert_eq!(failed.status.code(), Some(1), "{options}");
        assert!(!build.path("app").exists(), "{options}");

        let said = build.stderr_of(&link(&url, &format!("{options} --on-error plain")));
        assert!(
            said.contains("linked plainly") && said.contains(cause),
            "{said}"
        );
        build.sh("cmp app plain; rm app");
    };
    assert_falls_back("--profile-label nightly=typo", "nightly=typo");
    assert_falls_back(
        "--profile-label nightly=app --timeout 1s",
        "no result after 1s",
    );
    idle.kill();
    assert_falls_back("--profile-label nightly=app --retries 0", "no answer");

    let gated = "--profile-label nightly=app --retries 0 --on-error plain --min-hinted-bytes 1";
    assert_eq!(build.try_sh(&link(&url, gated)).status.code(), Some(4));
    assert!(!build.path("app").exists());

    let unused = build.try_sh(&link(&url, PROFILE));
    assert_eq!(unused.status.code(), Some(2), "--server with files");
}
