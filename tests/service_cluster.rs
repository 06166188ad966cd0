//! The service on PostgreSQL and S3, which `.ci/services` starts.

/// Runs tests of the suite that `service.rs` shares.
macro_rules! on_each_setup {
    ($($test:ident),* $(,)?) => {
        mod postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL and S3"]
            fn $test() {
                super::$test(&crate::support::Site::cluster());
            })*
        }
    };
}

mod cluster_suite;
mod service_suite;
mod support;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use support::*;

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn a_database_outage_gives_503_and_heals() {
    let site = Site::cluster();
    site.reserve_postgres();
    let server = site.serve("--workers 1");
    let id = server.submit("", slow_program());
    let runner = server.freeze(&id, 1);

    site.without_postgres(|| {
        server.get("/healthz").answer(200);
        assert!(
            server
                .get("/readyz")
                .refused(503, "unavailable")
                .contains("database")
        );
        signal(runner, Signal::CONT);
        let refusal = server.post("/v1/jobs").body(program(1, 2)).answer(503);
        assert!(refusal.headers().contains_key("retry-after"));
        assert_eq!(server.metric("coldcall_database_up"), 0.0);
    });

    server.get("/readyz").answer(200);
    server.succeeded(&id);
    server.succeeded(&server.submit("", program(1, 2)));
    assert_eq!(server.list("").len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn a_blob_store_outage_gives_503_and_costs_no_job_its_attempts() {
    let (site, down) = (Site::cluster(), Arc::new(AtomicBool::new(false)));
    let switch = down.clone();
    let relay = Relay::start(&required_variable("COLDCALL_TEST_S3"), move |_| {
        switch.load(Ordering::Relaxed)
    });
    let server = Process::start(
        site.command("serve", "--max-attempts 1 --s3-retry-for 1s")
            .env("AWS_ENDPOINT", &relay.url),
    )
    .unwrap();
    let first = server.submit("", program(1, 2));
    server.succeeded(&first);

    down.store(true, Ordering::Relaxed);
    assert!(
        server
            .get("/readyz")
            .refused(503, "unavailable")
            .contains("blob store")
    );
    server
        .post("/v1/jobs")
        .body(program(2, 2))
        .refused(503, "unavailable");
    let second = server.post(&format!("/v1/jobs/{first}/rerun")).accepted();
    server.wait_for_log("attempt broke off");

    down.store(false, Ordering::Relaxed);
    assert!(server.succeeded(&second)["attempts"].as_u64().unwrap() > 1);
}

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn a_file_of_several_parts_survives_the_bucket() {
    let site = Site::cluster();
    let server = site.serve("");
    let mut padded = program(1, 2);
    padded.resize(40 << 20, b' ');
    let (plain, large) = (server.submit("", program(1, 2)), server.submit("", padded));
    assert_eq!(
        server.succeeded(&large)["score"],
        server.succeeded(&plain)["score"]
    );
}

#[test]
#[ignore = "needs PostgreSQL and S3"]
fn a_missing_bucket_is_reported_at_the_start() {
    let site = Site::cluster();
    let log = Process::start(&mut site.command("serve", "--blob-url s3://no-such-bucket"))
        .err()
        .unwrap();
    assert!(log.contains("NoSuchBucket"), "{log}");
}
