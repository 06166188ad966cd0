//! A disk that fills up.

use std::path::Path;

use reqwest::Method;
use rustix::process::Signal;

use crate::support::*;

fn fill(disk: &Path) {
    std::fs::write(disk.join("filler"), vec![0; 32 << 20]).unwrap_err();
}

/// One test after another has the small disk to itself.
fn small_disk() -> (std::fs::File, tempfile::TempDir) {
    let root = required_variable("COLDCALL_TEST_SMALL_DISK");
    let turn = std::fs::File::open(&root).unwrap();
    turn.lock().unwrap();
    (turn, tempfile::tempdir_in(root).unwrap())
}

#[test]
#[ignore = "needs a file system of 16 MiB"]
fn a_full_disk_is_named_and_damages_nothing() {
    let site = Site::local();
    let (_turn, disk) = small_disk();
    let start = || {
        Process::start(
            site.command("serve", "")
                .env("COLDCALL_DATA_DIR", disk.path()),
        )
        .unwrap()
    };
    let server = start();
    let before = server.submit("", program(1, 2));
    server.succeeded(&before);
    let plan = server.result(&before, "plan");

    server
        .post("/v1/jobs")
        .body(vec![b' '; 32 << 20])
        .refused(507, "storage_full");
    let filler = disk.path().join("filler");
    // The refused upload is removed in the background, which makes room again.
    wait_until("the disk is full", || {
        fill(disk.path());
        filler.metadata().unwrap().len() > 12 << 20
    });
    server
        .post("/v1/jobs")
        .body(program(2, 2))
        .refused(507, "storage_full");
    server
        .post(&format!("/v1/jobs/{before}/rerun"))
        .refused(507, "storage_full");
    assert_eq!(server.result(&before, "plan"), plan);

    std::fs::remove_file(filler).unwrap();
    let after = server.submit("", program(2, 2));
    server.succeeded(&after);
    drop(server);
    assert_eq!(start().list("state=succeeded"), [after, before]);
}

#[test]
#[ignore = "needs a file system of 16 MiB"]
fn on_a_full_disk_a_job_says_so_and_deleting_makes_room() {
    let site = Site::local();
    let (_turn, disk) = small_disk();
    let mut command = site.command(
        "serve",
        "--max-attempts 1 --blob-grace 1s --retention-interval 100ms",
    );
    let server = Process::start(command.env("COLDCALL_DATA_DIR", disk.path())).unwrap();
    let running = server.submit("", slow_program());
    let runner = server.freeze(&running, 1);
    fill(disk.path());
    assert!(
        server
            .get("/readyz")
            .refused(503, "unavailable")
            .contains("disk is full")
    );
    signal(runner, Signal::CONT);
    assert_eq!(server.failed(&running)["code"], "storage_full");

    server
        .request(Method::DELETE, &format!("/v1/jobs/{running}"))
        .answer(204);
    wait_until("there is room again", || {
        server.get("/readyz").send().unwrap().status() == 200
    });
    server.succeeded(&server.submit("", program(1, 2)));
}
