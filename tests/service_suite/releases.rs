//! The release loop: which jobs count for their labels.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

on_each_setup!(
    a_failed_gate_fails_again_until_the_job_is_accepted,
    a_rerun_is_a_trial_until_it_is_accepted,
    a_link_counts_once_it_has_shipped,
    only_a_job_that_succeeded_gets_a_verdict,
    links_go_before_the_jobs_that_labels_resolve_to,
    jobs_from_before_verdicts_have_passed_and_shipped,
    jobs_are_found_by_their_text_and_by_the_build_that_they_recorded,
);

const PROFILE: &str = "profdata22-v4.memprofdata";

/// Returns the exit code, stdout and stderr.
fn run(site: &Site, server: &Api, arguments: &str) -> (i32, String, String) {
    let mut command = coldcall();
    command
        .args(arguments.split(' '))
        .current_dir(site.path(""));
    let output = command
        .env("COLDCALL_SERVER", &server.url)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

/// The ids of the label's profile and baseline.
fn current(server: &Api, label: &str) -> [Value; 2] {
    let found = server
        .get(&format!("/v1/current?label={label}"))
        .json_of(200);
    ["profile", "baseline"].map(|role| found[role]["id"].clone())
}

fn change(server: &Api, id: &str, route: &str) -> Value {
    server.post(&format!("/v1/jobs/{id}/{route}")).json_of(200)
}

fn finished(server: &Api, query: &str, files: &[&str]) -> String {
    let id = server.submit_fixtures(query, files);
    server.succeeded(&id);
    id
}

/// As `coldcall link` leaves it while it is at work.
fn planned_link(server: &Api, profile: &str, labels: &str) -> String {
    let query = format!("target={TARGET}&profile_job={profile}&pending=true{labels}");
    finished(server, &query, &[TARGET])
}

fn a_failed_gate_fails_again_until_the_job_is_accepted(site: &Site) {
    let server = site.serve("");
    site.write("large.json", &program(1, 8));
    site.write("small.json", &program(1, 1));
    let submit = |file: &str| {
        let gate = "--label night=app --baseline-label night=app --max-drop-percent 20";
        run(site, &server, &format!("submit {file} {gate}"))
    };
    let find = || run(site, &server, "find --profile-label night=app").1;
    let (_, good, _) = submit("large.json");
    assert_eq!(server.job(&good)["verdict"], "passed");

    assert_eq!(submit("small.json").0, 4);
    let (exit_code, dropped, said) = submit("small.json");
    assert_eq!((exit_code, find()), (4, good.clone()));
    assert!(
        said.contains(&format!("coldcall accept {dropped}")),
        "{said}"
    );
    let job = server.job(&dropped);
    assert_eq!(job["verdict"], "failed");
    assert!(job["shortfalls"][0].as_str().unwrap().contains(&good));

    assert_eq!(run(site, &server, &format!("accept {dropped}")).0, 0);
    assert_eq!(find(), dropped);
    assert_eq!(submit("small.json").0, 0);

    // To accept an older job is to go back to it, and a client's gate cannot undo that.
    run(site, &server, &format!("accept {good}"));
    change(&server, &good, "verdict?passed=false");
    assert_eq!(find(), good);
}

fn a_rerun_is_a_trial_until_it_is_accepted(site: &Site) {
    let server = site.serve("");
    let nightly = finished(&server, "label=night=app", &[PROFILE]);
    let rerun = format!("/v1/jobs/{nightly}/rerun?max_clones=0");
    let trial = server.post(&rerun).accepted();
    let job = server.succeeded(&trial);
    assert_eq!(
        (&job["verdict"], &job["rerun_of"]),
        (&json!("trial"), &json!(nightly))
    );
    assert_eq!(job["labels"], json!({"night": "app"}));

    change(&server, &trial, "verdict?passed=true");
    finished(&server, "label=night=app", &["input.ctxprof"]);
    assert_eq!(current(&server, "night=app"), [&*nightly; 2]);
    change(&server, &trial, "accept");
    assert_eq!(current(&server, "night=app"), [&*trial; 2]);
}

fn a_link_counts_once_it_has_shipped(site: &Site) {
    let server = site.serve("");
    let profile = finished(&server, "label=app=a&cold_lifetime=1", &[PROFILE]);
    let link = planned_link(&server, &profile, "&label=app=a");
    assert_eq!(current(&server, "app=a"), [&*profile; 2]);

    let job = change(&server, &link, "ship?build_id=AB12");
    assert_eq!(
        (&job["verdict"], &job["shipped_build_id"]),
        (&json!("passed"), &json!("ab12"))
    );
    let trial = server.post(&format!("/v1/jobs/{link}/rerun")).accepted();
    assert!(server.succeeded(&trial)["shipped_at"].is_null());
    let overlapping = planned_link(&server, &profile, "&label=app=a");
    assert_eq!(current(&server, "app=a"), [&*profile, &*link]);
    assert_eq!(
        current(&server, &format!("app=a&before={link}")),
        [&*profile; 2]
    );

    assert_eq!(server.list("link=true"), [&*overlapping, &*trial, &*link]);
    assert_eq!(server.list("link=false"), [&*profile]);
    let lender = server.job(&profile);
    server
        .request(Method::DELETE, &format!("/v1/jobs/{profile}"))
        .answer(204);
    for key in ["files", "labels", "created_at"] {
        assert_eq!(server.job(&trial)["lender"][key], lender[key], "{key}");
    }
}

fn only_a_job_that_succeeded_gets_a_verdict(site: &Site) {
    let server = site.serve("");
    let failed = server.submit("", b"?".into());
    server.failed(&failed);
    let post = |id: &str, route: &str| server.post(&format!("/v1/jobs/{id}/{route}"));
    for route in ["accept", "ship", "verdict?passed=true"] {
        post(&failed, route).refused(409, "job_failed");
    }
    let id = finished(&server, "pending=true", &[PROFILE]);
    post(&id, "ship").refused(404, "wrong_job_kind");
    for query in ["", "passed=true&shortfall=x", "passed=false&shortfall=%0A"] {
        post(&id, &format!("verdict?{query}")).refused(400, "invalid_query");
    }
    assert_eq!(server.job(&id)["verdict"], "pending");
    server
        .get("/v1/current?label=x")
        .refused(400, "invalid_label");
}

fn links_go_before_the_jobs_that_labels_resolve_to(site: &Site) {
    let server = site.serve("");
    let padded = |seed| [program(seed, 1), vec![b' '; 1_000_000]].concat();
    let submit =
        |query: &str, seed| server.succeeded(&server.submit(query, padded(seed)))["id"].clone();
    let profile = finished(&server, "label=night=app&cold_lifetime=1", &[PROFILE]);
    let release = planned_link(&server, &profile, "&label=release=app");
    change(&server, &release, "ship");
    current(&server, "night=app");
    current(&server, "release=app");
    let superseded = submit("label=night=other", 1);
    let unasked = submit("label=night=other", 2);
    let link = planned_link(&server, &profile, "");
    change(&server, &link, "ship");
    let newest = submit("", 3);
    drop(server);

    let kept_within = |size: &str, gone: &Value| {
        let server = site.serve(&format!(
            "--workers 0 --retain-size {size} --retention-interval 20ms"
        ));
        wait_until("there is room", || {
            !server.list("").iter().any(|id| gone == id)
        });
        json!(server.list(""))
    };
    assert_eq!(
        kept_within("2900kB", &superseded),
        json!([newest, link, unasked, release, profile])
    );
    assert_eq!(
        kept_within("1900kB", &newest),
        json!([unasked, release, profile])
    );
    assert_eq!(kept_within("900kB", &unasked), json!([release, profile]));
}

/// SQLite's old folders are opened by `upgrade`. This takes a database of either kind back to the old schema.
fn jobs_from_before_verdicts_have_passed_and_shipped(site: &Site) {
    let server = site.serve("");
    let profile = finished(
        &server,
        "label=app=a&cold_lifetime=1&pending=true",
        &[PROFILE],
    );
    let link = planned_link(&server, &profile, "&label=app=a");
    drop(server);
    let mut undo = String::from("DROP TABLE wanted_labels; DROP TABLE recorded_builds;");
    for column in [
        "verdict",
        "shortfalls",
        "accepted_at",
        "shipped_at",
        "shipped_build_id",
    ] {
        undo += &format!("ALTER TABLE jobs DROP COLUMN {column};");
    }
    site.execute_sql(undo + "DELETE FROM _sqlx_migrations WHERE version = 3");

    let server = site.serve("--workers 0");
    assert_eq!(current(&server, "app=a"), [&*profile, &*link]);
    assert!(server.job(&profile)["shipped_at"].is_null());
    assert_eq!(
        server.job(&link)["shipped_at"],
        server.job(&link)["finished_at"]
    );
}

fn jobs_are_found_by_their_text_and_by_the_build_that_they_recorded(site: &Site) {
    let server = site.serve("");
    let recording = finished(&server, "label=Load=100%25", &["server-v1.coldrec"]);
    let profile = finished(&server, "label=load=1000", &[PROFILE]);
    for (search, found) in [
        ("lOAD", vec![&*profile, &*recording]),
        ("100%25", vec![&*recording]),
        ("PROFDATA22", vec![&*profile]),
        ("profdata_2", vec![]),
        (&profile[24..], vec![&*profile]),
    ] {
        assert_eq!(server.list(&format!("search={search}")), found, "{search}");
    }
    let headline = &server.job(&recording)["headline"]["recording"];
    let build_id = headline["build_ids"][0].as_str().unwrap();
    assert_eq!(
        server.list(&format!("recorded_build=00&recorded_build={build_id}")),
        [recording]
    );
    assert_eq!(server.list("recorded_build=00"), [""; 0]);
}
