//! Stores that go silent, or that refuse for good.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::support::*;

fn through(relay: &Relay, site: &Site, subcommand: &str, flags: &str) -> Process {
    let mut command = site.command(subcommand, &format!("{flags} --database-timeout 2s"));
    Process::start(command.env("COLDCALL_DATABASE_URL", &relay.url)).unwrap()
}

fn has(packet: &Packet, text: &str) -> bool {
    memchr::memmem::find(packet.bytes, text.as_bytes()).is_some()
}

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn a_server_that_goes_silent_in_a_transaction_loses_its_lock() {
    let site = Site::cluster();
    // The connection on which a job was inserted. By its commit, it holds the lock on admission.
    let (admitting, has_dropped) = (AtomicUsize::new(usize::MAX), AtomicBool::new(false));
    let relay = Relay::judging(&site.postgres_url(), move |packet| {
        if has(&packet, "INSERT INTO jobs") {
            admitting.store(packet.connection, Relaxed);
        }
        let commits = has(&packet, "COMMIT") && packet.connection == admitting.load(Relaxed);
        if commits && !has_dropped.swap(true, Relaxed) {
            Fate::Drop
        } else {
            Fate::Pass
        }
    });
    let (silent, other) = (
        through(&relay, &site, "serve", "--workers 0"),
        site.serve(""),
    );
    silent
        .post("/v1/jobs")
        .body(program(1, 1))
        .refused(503, "unavailable");
    other.succeeded(&other.submit("", program(2, 1)));
    silent.succeeded(&silent.submit("", program(3, 1)));
    assert_eq!(other.list("").len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn a_worker_whose_claims_go_unanswered_connects_again() {
    let site = Site::cluster();
    // More than a pool has connections, so none may keep its place.
    let answers_to_drop = Arc::new(AtomicUsize::new(10));
    let left = answers_to_drop.clone();
    let relay = Relay::judging(&site.postgres_url(), move |packet| {
        let takes_one = || {
            left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
                .is_ok()
        };
        if has(&packet, "state = 'running', attempt") && takes_one() {
            Fate::Drop
        } else {
            Fate::Pass
        }
    });
    let (server, worker) = (
        site.serve("--workers 0"),
        through(&relay, &site, "worker", ""),
    );
    assert_eq!(
        server.succeeded(&server.submit("", program(1, 1)))["attempts"],
        1
    );
    assert_eq!(answers_to_drop.load(Relaxed), 0);

    // Only PostgreSQL itself can end the sessions that were left behind.
    drop((server, worker));
    let count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()";
    let sessions = || {
        Command::new("psql")
            .args([&site.postgres_url(), "-Atc", count])
            .output()
            .unwrap()
            .stdout
    };
    wait_until("no other session is left", || sessions() == b"1\n");
}

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn a_bucket_that_refuses_for_good_fails_the_job() {
    let site = Site::cluster();
    let relay = Relay::judging(
        &required_variable("COLDCALL_TEST_S3"),
        |packet| match packet.bytes.starts_with(b"PUT ") {
            true => Fate::Answer(
                "HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
            ),
            false => Fate::Pass,
        },
    );
    let server = site.serve("--workers 0");
    let _worker = Process::start(
        site.command("worker", "--max-attempts 2")
            .env("AWS_ENDPOINT", &relay.url),
    )
    .unwrap();
    assert_eq!(
        server.failed(&server.submit("", program(1, 1)))["code"],
        "storage_refused"
    );
}

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn a_bucket_without_bulk_deletes_is_emptied() {
    let site = Site::cluster();
    let relay = Relay::judging(&required_variable("COLDCALL_TEST_S3"), |packet| {
        match has(&packet, "?delete") {
            true => Fate::Answer(
                "HTTP/1.1 501 Not Implemented\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
            ),
            false => Fate::Pass,
        }
    });
    let mut command = site.command("serve", "--blob-grace 3s --retention-interval 100ms");
    let server = Process::start(command.env("AWS_ENDPOINT", &relay.url)).unwrap();
    let id = server.submit("", program(1, 1));
    server.succeeded(&id);
    server
        .request(reqwest::Method::DELETE, &format!("/v1/jobs/{id}"))
        .answer(204);
    wait_until("the bucket is empty", || site.blobs().is_empty());
}
