//! Tokens, other sites and other names.

use reqwest::Method;

use crate::support::*;

#[test]
fn tokens_have_scopes_and_stay_out_of_the_log() {
    let site = Site::local();
    let mut command = site.command("serve", "--workers 0 --log trace");
    command.envs([
        ("COLDCALL_READ_TOKEN", "secret-r1,secret-r2"),
        ("COLDCALL_WRITE_TOKEN", "secret-w"),
    ]);
    let server = Process::start(&mut command).unwrap();
    let post = || server.post("/v1/jobs").body(program(1, 1));

    assert_eq!(post().answer(401).headers()["www-authenticate"], "Bearer");
    for wrong in [
        "Bearer secret",
        "Bearer secret-w2",
        "Bearer ",
        "Basic secret-w",
        "secret-w",
    ] {
        server
            .get("/v1/jobs")
            .header("authorization", wrong)
            .refused(401, "unauthorized");
    }
    post()
        .bearer_auth("secret-r1")
        .refused(403, "read_only_token");
    let job = format!("/v1/jobs/{}", post().bearer_auth("secret-w").accepted());
    server
        .get(&format!("{job}/plan"))
        .refused(401, "unauthorized");
    server
        .request(Method::DELETE, &job)
        .bearer_auth("secret-r2")
        .refused(403, "read_only_token");
    server
        .post(&format!("{job}/apply"))
        .bearer_auth("secret-r2")
        .refused(409, "not_ready");
    for token in ["secret-r2", "secret-w"] {
        server.get(&job).bearer_auth(token).answer(200);
    }
    for open in ["/healthz", "/readyz", "/metrics", "/openapi.yaml", "/docs/"] {
        server.get(open).answer(200);
    }
    server.wait_for_log("job queued");
    assert!(!server.log().contains("secret"));
}

#[test]
fn unsafe_settings_are_refused_before_anything_starts() {
    let (site, decoy) = (
        Site::local(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let address = decoy.local_addr().unwrap();
    for (subcommand, flags, remedy) in [
        ("serve", "--listen 0.0.0.0:0", "--allow-anonymous"),
        ("serve", "--write-token secret,", "a token is empty"),
        (
            "serve",
            &format!("--database-url mysql://user:secret@{address}/jobs"),
            "postgres://",
        ),
        ("serve", "--blob-url s3://bucket", "AWS_ACCESS_KEY_ID"),
        ("serve", "--cors-origin dashboards", "a scheme and a host"),
        ("serve", "--allow-host http://box", "without a scheme"),
        ("serve", "--lease 0s", "from 1ms"),
        ("worker", "--workers 0", "1 or more"),
    ] {
        let mut command = site.command(subcommand, flags);
        command.envs(
            ["AWS_ENDPOINT", "AWS_METADATA_ENDPOINT"]
                .map(|name| (name, format!("http://{address}"))),
        );
        let log = Process::start(command.env("AWS_ALLOW_HTTP", "true"))
            .err()
            .unwrap();
        assert!(
            log.contains(remedy) && !log.contains("secret"),
            "{flags}: {log}"
        );
    }
    decoy.set_nonblocking(true).unwrap();
    assert!(
        decoy.accept().is_err(),
        "a store or a credentials service was called"
    );
}

#[test]
fn only_named_sites_may_call_from_a_browser() {
    let site = Site::local();
    let server = site.serve("--workers 0 --cors-origin https://Friend.example/");
    let from = |origin: &str, method| {
        let request = server
            .request(method, "/v1/jobs")
            .header("origin", origin)
            .header("sec-fetch-site", "cross-site");
        request
            .header("access-control-request-method", "POST")
            .body(program(1, 1))
    };
    for (method, status) in [(Method::OPTIONS, 200), (Method::POST, 202)] {
        let response = from("https://friend.example", method).answer(status);
        assert_eq!(
            response.headers()["access-control-allow-origin"],
            "https://friend.example"
        );
    }
    let response = from("https://stranger.example", Method::GET).answer(200);
    assert!(
        !response
            .headers()
            .contains_key("access-control-allow-origin")
    );
    from("https://stranger.example", Method::POST).refused(403, "foreign_origin");
}

#[test]
fn without_tokens_only_loopback_names_and_listed_ones_are_served() {
    let site = Site::local();
    let server = site.serve("--workers 0 --allow-host Box.example");
    let named = |server: &Api, host: &str, path: &str| server.get(path).header("host", host);
    for host in [
        "localhost:1",
        "LOCALHOST.",
        "a.localhost",
        "127.0.0.2:80",
        "[::1]:8",
        "box.example:443",
    ] {
        named(&server, host, "/v1/jobs").answer(200);
    }
    for host in [
        "rebound.example:8080",
        "localhost.example",
        "127.0.0.1.example",
        "10.0.0.1",
        "a b",
    ] {
        for path in ["/v1/jobs", "/", "/metrics"] {
            named(&server, host, path).refused(403, "foreign_host");
        }
    }
    let guarded = site.serve("--workers 0 --read-token r");
    named(&guarded, "any.example", "/v1/jobs")
        .bearer_auth("r")
        .answer(200);
}
