//! What an operator sees.

use std::path::Path;

use crate::support::*;

#[test]
fn serve_needs_no_configuration() {
    let site = Site::local();
    let server = Process::start(
        coldcall()
            .args(["serve", "--listen", "127.0.0.1:0"])
            .current_dir(site.path("")),
    )
    .unwrap();
    server.succeeded(&server.submit("", program(1, 1)));
    assert!(site.path("coldcall-data/coldcall.db").exists());

    server.get("/readyz").answer(200);
    std::fs::rename(site.path("coldcall-data/blobs"), site.path("elsewhere")).unwrap();
    server.get("/readyz").refused(503, "unavailable");
    server.get("/healthz").answer(200);
}

#[test]
fn the_description_in_the_repository_is_current() {
    let (site, path) = (
        Site::local(),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("openapi.yaml"),
    );
    let served = site
        .serve("")
        .get("/openapi.yaml")
        .answer(200)
        .text()
        .unwrap();
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(&path, &served).unwrap();
    }
    assert!(
        served == std::fs::read_to_string(path).unwrap(),
        "run this test with UPDATE_OPENAPI=1"
    );
}

#[test]
fn the_api_browser_needs_no_other_host() {
    let site = Site::local();
    let server = site.serve("");
    let page = server.get("/docs").answer(200).text().unwrap();
    let links = page
        .split(" src=\"")
        .skip(1)
        .chain(page.split(" href=\"").skip(1));
    let links: Vec<_> = links.map(|rest| rest.split_once('"').unwrap().0).collect();
    assert!(
        links
            .iter()
            .any(|link| link.ends_with("swagger-ui-bundle.js")),
        "{page}"
    );
    for link in links {
        server.get(&format!("/docs/{link}")).answer(200);
    }
    let settings = server
        .get("/docs/swagger-initializer.js")
        .answer(200)
        .text()
        .unwrap();
    assert!(
        settings.contains("/openapi.yaml") && !settings.contains("https:"),
        "{settings}"
    );
}

#[test]
fn logs_and_metrics_follow_a_job() {
    let site = Site::local();
    let server = site.serve("");
    let response = server
        .post("/v1/jobs")
        .header("x-request-id", "build-7")
        .body(program(1, 1))
        .answer(202);
    assert_eq!(response.headers()["x-request-id"], "build-7");
    let id = response.accepted();
    server.succeeded(&id);
    let queued = server.wait_for_log("job queued");
    assert_eq!(
        (&queued["job"], &queued["span"]["request_id"]),
        (&id.as_str().into(), &"build-7".into())
    );
    assert_eq!(server.wait_for_log("job ended")["job"], id);
    server.failed(&server.submit("", b"?".into()));
    wait_until("both ends are logged", || {
        server.logged("job ended").len() == 2
    });
    assert!(!server.log().contains("not_json"));

    for (series, value) in [
        ("coldcall_queue_depth", 0.0),
        ("coldcall_queue_wait_seconds_count", 2.0),
        ("coldcall_jobs_finished_total{state=\"succeeded\"}", 1.0),
        ("coldcall_jobs_finished_total{state=\"failed\"}", 1.0),
        ("coldcall_stage_seconds_count{stage=\"save\"}", 1.0),
        (
            "coldcall_request_seconds_count{route=\"/v1/jobs\",status=\"202\"}",
            2.0,
        ),
    ] {
        assert_eq!(server.metric(series), value, "{series}");
    }
}
