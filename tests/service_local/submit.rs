//! `coldcall submit`.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

/// Runs in the site's folder, and returns stdout and stderr.
#[track_caller]
fn submit(site: &Site, url: &str, arguments: &str, exit_code: i32) -> (String, String) {
    let mut command = coldcall();
    command
        .arg("submit")
        .args(arguments.split(' '))
        .env("COLDCALL_SERVER", url)
        .current_dir(site.path(""));
    // As in a slim image, which has no certificates.
    command.envs([
        ("SSL_CERT_FILE", site.path("none")),
        ("SSL_CERT_DIR", site.path("none")),
    ]);
    let output = command.output().unwrap();
    let [out, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(
        output.status.code(),
        Some(exit_code),
        "{arguments}: {errors}"
    );
    (out.trim().into(), errors)
}

#[test]
fn it_sends_options_and_saves_results() {
    let site = Site::local();
    let server = site.serve("");
    site.write("app.memprofdata", &fixture("profdata22-v4.memprofdata"));
    let wanted = "--plan plan --report report --dot graph --stage cloned --profile p.yaml";
    let (id, _) = submit(
        &site,
        &server.url,
        &format!("app.memprofdata --cold-lifetime 0.5 --label a=b&c {wanted}"),
        0,
    );
    let job = server.job(&id);
    assert_eq!(
        (&job["options"]["cold_lifetime"], &job["labels"]["a"]),
        (&0.5.into(), &"b&c".into())
    );
    for (file, route) in [
        ("plan", "plan"),
        ("report", "report"),
        ("graph", "graph.dot?stage=cloned"),
        ("p.yaml", "profile.yaml"),
    ] {
        assert_eq!(
            std::fs::read(site.path(file)).unwrap(),
            server.result(&id, route),
            "{file}"
        );
    }
}

#[test]
fn its_exit_code_says_what_happened() {
    let site = Site::local();
    let server = site.serve("--write-token right");
    site.write("app.json", &program(1, 4));
    site.write("warm.memprofdata", &fixture("profdata22-v4.memprofdata"));
    site.write("junk", b"?");
    for (arguments, exit_code, said) in [
        ("app.json --min-hinted-percent 100", 0, "(100%)"),
        (
            "app.json --min-hinted-percent 100 --max-clones 2",
            4,
            "less than 100%",
        ),
        (
            "warm.memprofdata --min-hinted-percent 1",
            4,
            "the ceiling is 0",
        ),
        ("warm.memprofdata --min-hinted-percent 0", 0, "succeeded"),
        ("warm.memprofdata --wait", 0, "warning: "),
        ("app.json --wait", 0, "hinted cold by the plan"),
        (
            "app.json --min-hinted-bytes 1GB",
            4,
            "--min-hinted-bytes is 1000000000",
        ),
        ("app.json --baseline-label a=b", 2, "--max-drop-percent"),
        ("junk --wait", 3, "junk"),
        ("missing", 1, "cannot read missing"),
        ("app.json --plan nowhere/plan", 1, "nowhere/plan"),
        ("app.json --profile p.txt", 1, ".memprofdata"),
        ("app.json --min-hinted-percent 101", 2, "0 to 100"),
    ] {
        let (_, errors) = submit(
            &site,
            &server.url,
            &format!("{arguments} --token right"),
            exit_code,
        );
        assert!(errors.contains(said), "{arguments}: {errors}");
    }
    assert!(
        submit(&site, &server.url, "app.json --token wrong", 1)
            .1
            .contains("COLDCALL_TOKEN")
    );
}

#[test]
fn a_drop_from_the_baseline_fails_although_the_share_is_whole() {
    let site = Site::local();
    let server = site.serve("");
    site.write("large.json", &program(1, 8));
    site.write("small.json", &program(1, 1));
    let gates = "--min-hinted-percent 100 --max-drop-percent 20 --baseline-label night=app";
    for (arguments, exit_code, said) in [
        (
            "large.json",
            4,
            "no job that passed has the baseline's label",
        ),
        ("large.json --label night=app", 0, "the first baseline"),
        ("large.json --label night=app", 0, "(100%)"),
        ("small.json", 4, "the hinted bytes fell"),
        (
            "small.json --label night=app --idempotency-key k",
            4,
            "coldcall accept",
        ),
        // The same job again, which is not its own baseline.
        (
            "small.json --label night=app --idempotency-key k",
            4,
            "fell",
        ),
    ] {
        let arguments = format!("{arguments} {gates}");
        let (_, errors) = submit(&site, &server.url, &arguments, exit_code);
        assert!(errors.contains(said), "{arguments}: {errors}");
    }
}

#[test]
fn a_lost_answer_is_retried_and_makes_one_job() {
    let site = Site::local();
    let (server, lost) = (site.serve(""), AtomicBool::new(false));
    let relay = Relay::start(&server.url, move |answer| {
        answer.starts_with(b"HTTP/1.1 202") && !lost.swap(true, Ordering::Relaxed)
    });
    site.write("app.json", &program(1, 1));
    let (id, errors) = submit(&site, &relay.url, "app.json --wait", 0);
    assert!(errors.contains("trying again"), "{errors}");
    assert_eq!(server.list(""), [id]);

    let dead = Relay::start(&server.url, |_| true);
    assert_eq!(
        submit(&site, &dead.url, "app.json --retries 2", 1)
            .1
            .matches("no answer")
            .count(),
        3
    );
}

#[test]
fn an_executable_is_sent_once() {
    let site = Site::local();
    let server = site.serve("");
    let files = [
        ("app", "clang22-v5.exe.xz"),
        ("raw", "clang22-v5.memprofraw"),
    ]
    .map(|(name, source)| site.write(name, &fixture(source)));
    for skips in [false, true] {
        let (_, errors) = submit(
            &site,
            &server.url,
            "app raw --cold-lifetime 1 --plan plan",
            0,
        );
        assert_eq!(errors.contains("has app already"), skips, "{errors}");
        assert_eq!(
            std::fs::read(site.path("plan")).unwrap(),
            site.analyze(&files, "--cold-lifetime 1", "--plan")
        );
    }
    assert_eq!(
        server
            .logged("answered")
            .iter()
            .filter(|line| line["span"]["method"] == "PUT")
            .count(),
        1
    );
}

#[test]
fn it_gives_up_on_a_silent_server() {
    let site = Site::local();
    let server = site.serve("");
    site.write("program.json", &program(1, 1));
    let relay = Relay::judging(&server.url, |packet| {
        if packet.bytes.starts_with(b"POST") {
            Fate::Drop
        } else {
            Fate::Pass
        }
    });
    let (_, errors) = submit(
        &site,
        &relay.url,
        "program.json --silence-timeout 500ms --retries 1",
        1,
    );
    assert!(errors.matches("silent for 500ms").count() >= 2, "{errors}");
}
