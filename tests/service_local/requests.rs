//! Requests that are wrong, too large or too slow.

use std::io::{Cursor, Read, Write};
use std::net::TcpStream;

use reqwest::Method;
use reqwest::blocking::Body;
use reqwest::blocking::multipart::Form;

use crate::support::*;

#[test]
fn a_wrong_request_is_refused_by_name() {
    let site = Site::local();
    let server = site.serve("--workers 0");
    let job = format!("/v1/jobs/{}", server.submit("", program(1, 1)));
    let many_labels: String = (0..33).map(|number| format!("&label={number}=x")).collect();
    for (method, path, status, code, named) in [
        (
            Method::POST,
            "/v1/jobs?cold-lifetime=1",
            400,
            "unknown_parameter",
            "cold-lifetime",
        ),
        (
            Method::POST,
            "/v1/jobs?cold_lifetime=soon",
            400,
            "invalid_option",
            "cold_lifetime is \"soon\"",
        ),
        (
            Method::POST,
            "/v1/jobs?cold_lifetime=NaN",
            400,
            "invalid_option",
            "cold_lifetime",
        ),
        (
            Method::POST,
            "/v1/jobs?cold_lifetime=none",
            400,
            "invalid_option",
            "cold_lifetime",
        ),
        (
            Method::POST,
            "/v1/jobs?planner=best",
            400,
            "invalid_option",
            "partition",
        ),
        (
            Method::POST,
            "/v1/jobs?max_clones=1&max_clones=2",
            400,
            "invalid_option",
            "max_clones",
        ),
        (
            Method::POST,
            "/v1/jobs?label=bare",
            400,
            "invalid_label",
            "bare",
        ),
        (
            Method::POST,
            "/v1/jobs?label=a=%00",
            400,
            "invalid_label",
            "control character",
        ),
        (
            Method::POST,
            "/v1/jobs?label=a=1&label=a=2",
            400,
            "invalid_label",
            "two values",
        ),
        (
            Method::POST,
            &format!("/v1/jobs?{many_labels}"),
            400,
            "invalid_label",
            "32",
        ),
        (
            Method::POST,
            "/v1/jobs?name=a%1b",
            400,
            "malformed_upload",
            "control character",
        ),
        (
            Method::GET,
            "/v1/jobs?state=done",
            400,
            "invalid_query",
            "succeeded",
        ),
        (
            Method::GET,
            "/v1/jobs?limit=0",
            400,
            "invalid_query",
            "limit",
        ),
        (
            Method::GET,
            "/v1/jobs?cursor=x",
            400,
            "invalid_query",
            "cursor",
        ),
        (
            Method::GET,
            &format!("{job}?wait=-1"),
            400,
            "invalid_query",
            "wait",
        ),
        (
            Method::GET,
            &format!("{job}/plan?stage=final"),
            400,
            "unknown_parameter",
            "stage",
        ),
        (Method::GET, "/v1/jobs/17", 404, "job_not_found", "17"),
        (Method::GET, "/v1/jobs/%ff", 404, "job_not_found", "no job"),
        (Method::GET, "/v2/jobs", 404, "no_route", "/v2/jobs"),
        (Method::PATCH, &job, 405, "wrong_method", "PATCH"),
    ] {
        let detail = server
            .request(method, path)
            .body(program(1, 1))
            .refused(status, code);
        assert!(detail.contains(named), "{path}: {detail}");
    }
    server
        .post("/v1/jobs")
        .multipart(form(&["decisions.json"]).text("max_clones", "1"))
        .refused(400, "invalid_option");
    server
        .post("/v1/jobs")
        .multipart(Form::new().text("file", ""))
        .refused(400, "empty_upload");
    assert_eq!(server.list("").len(), 1);
}

#[test]
fn uploads_have_limits_and_leave_nothing_behind() {
    let site = Site::local();
    let server = site.serve("--workers 0 --max-upload 40MiB --max-files 2");
    let post = || server.post("/v1/jobs");
    let too_much = vec![b'x'; (40 << 20) + 1];
    post().body(too_much.clone()).refused(413, "too_large");
    post()
        .body(Body::new(Cursor::new(too_much)))
        .refused(413, "too_large");
    post()
        .multipart(form(&["decisions.json"; 3]))
        .refused(413, "too_many_files");

    let multipart = |body: Vec<u8>| {
        post()
            .header("content-type", "multipart/form-data; boundary=B")
            .body(body)
    };
    multipart(b"--B\r\nContent-Disposition: form-data; name=\"file\"\r\n\r\ncut".into())
        .refused(400, "malformed_upload");
    assert!(
        multipart(vec![b'x'; 34 << 20])
            .refused(400, "malformed_upload")
            .contains("belong to no file")
    );
    post()
        .header("content-type", "multipart/form-data")
        .body("x")
        .refused(400, "malformed_upload");

    wait_until("the scratch folder is empty", || {
        site.scratch_files().is_empty()
    });
    assert!(site.blobs().is_empty());
    post().multipart(form(&["decisions.json"; 2])).accepted();
}

#[test]
fn an_upload_that_stalls_or_breaks_off_makes_no_job() {
    let site = Site::local();
    let server = site.serve("--workers 0 --stall-timeout 200ms");
    for (hangs_up, code) in [(false, "upload_stalled"), (true, "malformed_upload")] {
        let mut connection =
            TcpStream::connect(server.url.strip_prefix("http://").unwrap()).unwrap();
        connection
            .write_all(
                b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\nhalf",
            )
            .unwrap();
        if hangs_up {
            connection.shutdown(std::net::Shutdown::Write).unwrap();
        }
        let mut answer = String::new();
        connection.read_to_string(&mut answer).unwrap();
        assert!(answer.contains(code), "{answer}");
    }
    wait_until("the scratch folder is empty", || {
        site.scratch_files().is_empty()
    });
    assert!(server.list("").is_empty());
}

#[test]
fn a_limit_is_named_as_its_flag_gave_it() {
    for (flag, named) in [("3kB", "over 3 kB"), ("2KiB", "over 2 KiB")] {
        let site = Site::local();
        let server = site.serve(&format!("--workers 0 --max-upload {flag}"));
        let refusal = server
            .post("/v1/jobs")
            .body(vec![b' '; 4000])
            .refused(413, "too_large");
        assert!(refusal.contains(named), "{refusal}");
    }
}
