//! Clients, proxies and neighbours that do not behave.

use std::io::Read;
use std::process::Stdio;

use rustix::process::Signal;

use crate::support::*;

const HALF_A_HEAD: &str = "POST /v1/jobs HTTP/1.1\r\nHo";

#[test]
fn a_client_that_stalls_in_its_headers_is_dropped_and_holds_up_no_drain() {
    let site = Site::local();
    let server = site.serve("--stall-timeout 100ms");
    server
        .connect(HALF_A_HEAD)
        .read_to_end(&mut Vec::new())
        .unwrap();

    let mut server = site.serve("--stall-timeout 1h --drain-timeout 1h");
    let _stalled = server.connect(HALF_A_HEAD);
    server.get("/healthz").answer(200);
    signal(server.pid(), Signal::TERM);
    assert!(server.exit_status().success());
}

#[test]
fn a_download_has_its_length_in_http_1_0_and_is_the_same_compressed() {
    let site = Site::local();
    let server = site.serve("");
    let id = server.submit("", program(1, 3000));
    server.succeeded(&id);
    let whole = server.result(&id, "program");
    assert!(whole.len() > 4 << 20, "it would be measured in memory");
    for encoding in ["identity", "gzip"] {
        let request =
            format!("GET /v1/jobs/{id}/program HTTP/1.0\r\nAccept-Encoding: {encoding}\r\n\r\n");
        let mut answer = Vec::new();
        server.connect(&request).read_to_end(&mut answer).unwrap();
        let (head, mut body) =
            answer.split_at(memchr::memmem::find(&answer, b"\r\n\r\n").unwrap() + 4);
        assert!(
            String::from_utf8_lossy(head).contains(&format!("content-length: {}\r\n", body.len()))
        );
        let mut unpacked = Vec::new();
        match encoding {
            "gzip" => flate2::read::GzDecoder::new(body)
                .read_to_end(&mut unpacked)
                .unwrap(),
            _ => body.read_to_end(&mut unpacked).unwrap(),
        };
        assert!(unpacked == whole, "{encoding}");
    }
}

#[test]
fn a_location_gets_the_prefix_that_a_proxy_names() {
    let site = Site::local();
    let server = site.serve("--workers 0");
    for (prefix, start) in [
        ("/tools/coldcall/", "/tools/coldcall/v1/jobs/"),
        ("//example.com", "/v1/jobs/"),
        ("", "/v1/jobs/"),
    ] {
        let answer = server
            .post("/v1/jobs")
            .header("x-forwarded-prefix", prefix)
            .body(program(1, 1))
            .answer(202);
        assert!(
            answer.headers()["location"]
                .to_str()
                .unwrap()
                .starts_with(start),
            "{prefix}"
        );
    }
}

#[test]
fn servers_that_start_at_once_on_a_new_folder_all_start() {
    for _ in 0..10 {
        let site = Site::local();
        std::thread::scope(|scope| {
            let servers = [(); 3].map(|()| scope.spawn(|| site.serve("")));
            for server in servers {
                server.join().unwrap().get("/readyz").answer(200);
            }
        });
    }
}

#[test]
fn text_in_an_upload_stays_short_and_on_its_line() {
    let site = Site::local();
    let kind = format!(r"x\nFORGED \u001b[31m{}", "y".repeat(100_000));
    let hostile = format!(
        r#"{{"functions": [{{"name": "a", "allocations": [{{"contexts": [{{"type": "{kind}"}}]}}]}}]}}"#
    );
    let file = site.write("program.json", hostile.as_bytes());
    let server = site.serve("--workers 0");
    let mut worker = site
        .command("worker", "--log-format text")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let submit = coldcall()
        .args(["submit", "--wait", "--server", &server.url])
        .arg(&file)
        .output();
    worker.kill().unwrap();
    let analyze = coldcall().arg("analyze").arg(&file).output();
    for output in [submit, analyze, worker.wait_with_output()] {
        let text = String::from_utf8(output.unwrap().stderr).unwrap();
        assert!(
            text.contains(r"x\nFORGED") && !text.contains('\x1b') && text.len() < 4000,
            "{text}"
        );
    }
}

#[test]
fn a_file_keeps_its_name_or_is_refused_for_it() {
    let site = Site::local();
    let server = site.serve("--workers 0");
    let submit = |name: &str| {
        site.write(name, &program(1, 1));
        coldcall()
            .args(["submit", "--server", &server.url, name])
            .current_dir(site.path(""))
            .output()
            .unwrap()
    };
    for name in [r"a\b", r"ends\", "a\"b", "a%22 +&=é"] {
        let id = String::from_utf8(submit(name).stdout).unwrap();
        assert_eq!(server.job(id.trim())["files"][0]["name"], name);
    }
    let refusal = String::from_utf8(submit("a\nb").stderr).unwrap();
    assert!(
        refusal.contains(r"a\nb") && refusal.contains("rename"),
        "{refusal}"
    );
}
