//! One fault at a time.

use reqwest::Method;
use rustix::process::Signal;

use crate::support::*;

on_each_setup!(
    a_killed_server_finishes_its_jobs_after_a_restart,
    a_stale_worker_cannot_publish,
    a_job_that_outlives_its_lease_keeps_it,
    attempts_are_bounded,
    a_job_past_a_limit_fails_alone,
    a_crash_fails_its_job_alone,
    cancel_and_delete_stop_running_work,
    sigterm_finishes_what_is_running,
    sigterm_hands_back_what_takes_too_long,
);

fn a_killed_server_finishes_its_jobs_after_a_restart(site: &Site) {
    let mut server = site.serve("--workers 1 --lease 2s");
    let running = server.submit("", slow_program());
    let runner = server.freeze(&running, 1);
    let queued = [1, 2, 3].map(|seed| server.submit("", program(seed, 2)));
    assert_eq!(
        (
            server.list("state=running").len(),
            server.list("state=queued").len()
        ),
        (1, 3)
    );
    signal(runner, Signal::CONT);
    server.kill();
    wait_until("the job's process has died with the server", || {
        !is_alive(runner)
    });

    let server = site.serve("");
    assert_eq!(server.succeeded(&running)["attempts"], 2);
    for id in queued {
        assert_eq!(server.succeeded(&id)["attempts"], 1);
    }
    wait_until("the scratch folder is empty", || {
        site.scratch_files().is_empty()
    });
}

fn a_stale_worker_cannot_publish(site: &Site) {
    let (server, stale) = (
        site.serve("--workers 0"),
        site.worker("--workers 1 --lease 2s"),
    );
    let id = server.submit("", slow_program());
    stale.runner(&id, 1);
    signal(stale.pid(), Signal::STOP);

    let _successor = site.worker("");
    let (job, report) = (server.succeeded(&id), server.result(&id, "report"));
    assert_eq!(job["attempts"], 2);
    signal(stale.pid(), Signal::CONT);
    stale.wait_for_log("job dropped");
    assert_eq!(
        (server.job(&id), server.result(&id, "report")),
        (job, report)
    );
}

fn a_job_that_outlives_its_lease_keeps_it(site: &Site) {
    let server = site.serve("--workers 2 --lease 3s");
    let id = server.submit("", slow_program());
    let runner = server.freeze(&id, 1);
    let job = server.get(&format!("/v1/jobs/{id}?wait=4.5")).json_of(200);
    assert!(
        job["state"] == "running" && job["stage"].is_string(),
        "{job:#}"
    );
    signal(runner, Signal::CONT);
    assert_eq!(server.succeeded(&id)["attempts"], 1);
}

fn attempts_are_bounded(site: &Site) {
    let (server, flags) = (
        site.serve("--workers 0"),
        "--workers 1 --lease 1s --max-attempts 2",
    );
    let id = server.submit("", slow_program());
    for attempt in [1, 2] {
        site.worker(flags).runner(&id, attempt);
    }
    let worker = site.worker(flags);
    assert_eq!(server.failed(&id)["code"], "worker_lost");

    let id = server.submit("", slow_program());
    for attempt in [1, 2] {
        signal(worker.runner(&id, attempt), Signal::KILL);
    }
    assert!(
        server.failed(&id)["cause"]
            .as_str()
            .unwrap()
            .contains("SIGKILL")
    );
}

fn a_job_past_a_limit_fails_alone(site: &Site) {
    let server = site.serve("--workers 1 --job-timeout 3s");
    let id = server.submit("", slow_program());
    let (runner, next) = (server.freeze(&id, 1), server.submit("", program(1, 1)));
    assert_eq!(server.failed(&id)["code"], "time_limit");
    wait_until("the job's process is gone", || !is_alive(runner));
    server.succeeded(&next);
    drop(server);

    let server = site.serve("--workers 1 --job-memory 48MiB");
    let (large, small) = (
        server.submit("", program(1, 30_000)),
        server.submit("", program(1, 1)),
    );
    assert_eq!(server.failed(&large)["code"], "memory_limit");
    assert_eq!(server.job(&large)["attempts"], 1);
    server.succeeded(&small);
}

fn a_crash_fails_its_job_alone(site: &Site) {
    let server = site.serve("--workers 1");
    let id = server.submit("", slow_program());
    signal(server.runner(&id, 1), Signal::USR1);
    assert_eq!(server.failed(&id)["code"], "crashed");
    server.succeeded(&server.submit("", program(1, 1)));
}

fn cancel_and_delete_stop_running_work(site: &Site) {
    let (server, worker) = (site.serve("--workers 0"), site.worker("--workers 1"));
    for (method, route, status) in [(Method::POST, "/cancel", 200), (Method::DELETE, "", 204)] {
        let id = server.submit("", slow_program());
        let runner = worker.freeze(&id, 1);
        server
            .request(method, &format!("/v1/jobs/{id}{route}"))
            .answer(status);
        wait_until("the job's process is gone", || !is_alive(runner));
    }
    server.succeeded(&server.submit("", program(1, 1)));
    assert_eq!(server.list("state=cancelled").len(), 1);
}

fn sigterm_finishes_what_is_running(site: &Site) {
    let mut server = site.serve("--workers 1 --drain-timeout 2m");
    let running = server.submit("", slow_program());
    let (runner, queued) = (server.freeze(&running, 1), server.submit("", program(1, 1)));
    // As systemd does.
    signal(runner, Signal::TERM);
    signal(server.pid(), Signal::TERM);
    server.wait_for_log("draining");
    signal(runner, Signal::CONT);
    assert!(server.exit_status().success());

    let server = site.serve("--workers 0");
    assert_eq!(
        (server.list("state=succeeded"), server.list("state=queued")),
        (vec![running], vec![queued])
    );
}

fn sigterm_hands_back_what_takes_too_long(site: &Site) {
    let flags = "--workers 1 --drain-timeout 100ms --lease 1h --max-attempts 1";
    let (server, mut worker) = (site.serve("--workers 0"), site.worker(flags));
    let id = server.submit("", slow_program());
    worker.freeze(&id, 1);
    signal(worker.pid(), Signal::TERM);
    assert!(worker.exit_status().success());
    assert_eq!(server.job(&id)["state"], "queued");

    let _successor = site.worker(flags);
    assert_eq!(server.succeeded(&id)["attempts"], 2);
}
