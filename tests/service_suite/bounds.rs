//! Views that plan or lay out have limits, stop when nobody waits, and hold up nothing else.

use rustix::process::Signal;

use crate::support::*;

on_each_setup!(
    a_sweep_is_planned_once_and_kept,
    an_abandoned_view_is_stopped_and_holds_up_no_list,
    a_view_past_its_limit_is_refused,
    a_sweep_outlives_its_worker
);

fn a_sweep_is_planned_once_and_kept(site: &Site) {
    let server = site.serve("");
    let id = server.submit("", program(1, 5));
    server.succeeded(&id);
    let sweep = server.result(&id, "sweep");
    server
        .get(&format!("/v1/jobs/{id}/sweep?budgets=x"))
        .refused(400, "invalid_query");
    drop(server);

    let server = site.serve("--view-timeout 1ms");
    assert_eq!(server.result(&id, "sweep"), sweep);
    assert_eq!(server.logged("view started").len(), 0);
}

/// Asks for a view, and suspends the process that draws it.
fn frozen_view(server: &Process, id: &str, route: &str) -> (std::net::TcpStream, u32) {
    let before = server.logged("view started").len();
    let client = server.connect(&format!(
        "GET /v1/jobs/{id}/{route} HTTP/1.1\r\nHost: localhost\r\n\r\n"
    ));
    let line = eventually("the view has started", || {
        server.logged("view started").get(before).cloned()
    });
    let pid = line["pid"].as_u64().unwrap() as u32;
    signal(pid, Signal::STOP);
    (client, pid)
}

fn an_abandoned_view_is_stopped_and_holds_up_no_list(site: &Site) {
    let server = site.serve("--renders 1 --workers 1");
    let id = server.submit("", slow_program());
    server.succeeded(&id);
    for route in ["sweep", "graph.svg"] {
        let (client, pid) = frozen_view(&server, &id, route);
        server.result(&id, "contexts");
        server.succeeded(&server.submit("", program(1, 1)));
        assert!(is_alive(pid));
        drop(client);
        wait_until("the view's process is gone", || !is_alive(pid));
    }
}

fn a_view_past_its_limit_is_refused(site: &Site) {
    let server = site.serve("");
    let id = server.submit("", slow_program());
    server.succeeded(&id);
    drop(server);
    for (flag, code, route) in [
        ("--view-timeout 1ms", "time_limit", "sweep"),
        ("--job-memory 100kB", "memory_limit", "sweep?budgets=1"),
    ] {
        let server = site.serve(flag);
        for route in [route, "graph.svg"] {
            let detail = server
                .get(&format!("/v1/jobs/{id}/{route}"))
                .refused(422, code);
            assert!(detail.contains(flag.split(' ').next().unwrap()), "{detail}");
        }
    }
}

fn a_sweep_outlives_its_worker(site: &Site) {
    let mut first = site.serve("--lease 1s");
    let id = first.submit("", slow_program());
    first.succeeded(&id);
    let (_client, _) = frozen_view(&first, &id, "sweep?budgets=1");
    let second = site.serve("--workers 0");
    std::thread::scope(|scope| {
        let asking = scope.spawn(|| second.result_json(&id, "sweep?budgets=1"));
        first.kill();
        assert_eq!(asking.join().unwrap()["budgets"][0]["max_clones"], 1);
    });
}
