//! Data folders that earlier releases wrote must open whole.
//!
//! `tests/fixtures/service/data/` has an archive for each. Never replace one. When a stored format changes, add one:
//! `KEEP_DATA_FOLDER=NAME cargo test --test service a_folder_written_now`.

use std::fs::File;
use std::path::Path;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

/// Each is asked of every job, and whatever it answered is kept.
const JSON_ROUTES: [&str; 8] = [
    "report",
    "plan",
    "edits",
    "program",
    "contexts",
    "allocations",
    "flat",
    "graph.json",
];
const OTHER_ROUTES: [&str; 5] = [
    "graph.dot",
    "graph.dot?stage=cloned",
    "profile.yaml",
    "profile.memprofdata",
    "sweep",
];

#[test]
fn every_kept_folder_opens_whole() {
    let archives: Vec<_> = std::fs::read_dir(fixture_path("data"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!archives.is_empty());
    for archive in &archives {
        check(archive);
    }
}

#[test]
fn a_folder_written_now_opens_whole_in_another_place() {
    let site = Site::local();
    let archive = match std::env::var("KEEP_DATA_FOLDER") {
        Ok(name) => fixture_path(&format!("data/{name}.tar.xz")),
        Err(_) => site.path("now.tar.xz"),
    };
    write_jobs(&site);
    std::fs::remove_file(site.path("data/coldcall.db.reserve")).unwrap();
    let mut tar = tar::Builder::new(liblzma::write::XzEncoder::new(
        File::create_new(&archive).unwrap(),
        1,
    ));
    tar.mode(tar::HeaderMode::Deterministic);
    tar.append_dir_all("data", site.path("data")).unwrap();
    tar.append_path_with_name(site.path("answers.json"), "answers.json")
        .unwrap();
    tar.into_inner().unwrap().finish().unwrap();
    check(&archive);
}

fn keyed(server: &Api) -> String {
    server
        .post("/v1/jobs?planner=classic&label=app=a")
        .header("idempotency-key", "kept")
        .body(program(1, 2))
        .accepted()
}

/// Leaves jobs of every kind and state, and a note of what the API said of them.
fn write_jobs(site: &Site) {
    let server = site.serve("");
    server
        .request(Method::PUT, &format!("/v1/binaries/{BUILD_ID}"))
        .body(fixture("clang22-v5.exe.xz"))
        .answer(200);
    let profile_job = server.submit_fixtures("cold_lifetime=1", &["clang22-v5.memprofraw"]);
    server.succeeded(&profile_job);
    for id in [
        keyed(&server),
        server.submit_fixtures(
            &format!("target={TARGET}&profile_job={profile_job}"),
            &[TARGET],
        ),
        server.submit_fixtures(
            "cold_lifetime=1",
            &[
                "clang22-main.o",
                "clang22-lib.o",
                "profdata22-v4.memprofdata",
            ],
        ),
        server.submit("", fixture("../thinlto/clang23-claims.o")),
        server.submit_fixtures("never_cold=add_key", &["server-v1.coldrec"]),
        server.submit_fixtures("", &["input.ctxprof", "decisions.json"]),
    ] {
        server.succeeded(&id);
    }
    server.failed(&server.submit("", b"?".into()));
    drop(server);

    let mut server = site.serve("--workers 0");
    server
        .post(&format!(
            "/v1/jobs/{}/cancel",
            server.submit("", program(2, 2))
        ))
        .answer(200);
    server.submit("max_clones=1", program(3, 2));
    let answers: Vec<_> = server
        .list("")
        .iter()
        .map(|id| answers(&server, id))
        .collect();
    site.write("answers.json", json!(answers).to_string().as_bytes());
    signal(server.pid(), Signal::TERM);
    assert!(server.exit_status().success());
}

fn answers(server: &Api, id: &str) -> Value {
    let mut answers = json!({"job": server.job(id)});
    for route in JSON_ROUTES.iter().chain(&OTHER_ROUTES) {
        let response = server
            .get(&format!("/v1/jobs/{id}/{route}"))
            .send()
            .unwrap();
        if response.status() == 200 {
            answers[route] = if JSON_ROUTES.contains(route) {
                response.json().unwrap()
            } else {
                json!("served")
            };
        }
    }
    answers
}

fn check(archive: &Path) {
    let site = Site::local();
    tar::Archive::new(liblzma::read::XzDecoder::new(File::open(archive).unwrap()))
        .unpack(site.path(""))
        .unwrap();
    let kept: Vec<Value> =
        serde_json::from_slice(&std::fs::read(site.path("answers.json")).unwrap()).unwrap();
    let id = |answers: &Value| answers["job"]["id"].as_str().unwrap().to_owned();
    let server = site.serve("--workers 0");
    assert_eq!(server.list(""), kept.iter().map(id).collect::<Vec<_>>());
    for then in &kept {
        assert_holds(
            &answers(&server, &id(then)),
            then,
            &archive.display().to_string(),
        );
    }
    for then in kept.iter().filter(|then| then["job"]["verdict"].is_null()) {
        assert_keeps_its_meaning(&server.job(&id(then)), &then["job"]);
    }
    assert_eq!([keyed(&server)], *server.list("label=app=a"));
    server
        .request(Method::HEAD, &format!("/v1/binaries/{BUILD_ID}"))
        .answer(200);

    let mut to_run = server.list("state=queued");
    let reruns = server
        .list("state=succeeded")
        .into_iter()
        .map(|id| server.post(&format!("/v1/jobs/{id}/rerun")));
    to_run.extend(reruns.map(Checked::accepted));
    let _worker = site.worker("");
    to_run.iter().for_each(|id| drop(server.succeeded(id)));
}

/// For a job from before there were verdicts.
fn assert_keeps_its_meaning(job: &Value, then: &Value) {
    assert_eq!(job["verdict"], "passed");
    assert_eq!(job["shipped_at"].is_null(), job["profile_job"].is_null());
    if then["options"]["cold_originals"].is_null() {
        assert_eq!(job["options"]["cold_originals"], "allow");
    }
}

/// A later release may add keys and give better remedies, and nothing else.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            for (key, then) in then.iter().filter(|&(key, _)| key != "remedy") {
                assert_holds(&now[key], then, &format!("{place}/{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter()
                .zip(then)
                .for_each(|(now, then)| assert_holds(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}
