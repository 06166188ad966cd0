//! What is removed, and what must not be.

use reqwest::Method;

use crate::support::*;

on_each_setup!(
    age_removes_finished_jobs_and_their_files,
    size_removes_the_oldest_first,
    a_job_keeps_the_executable_that_it_used,
    collection_does_not_race_uploads,
);

const EAGER: &str = "--retention-interval 20ms --blob-grace 1s";

fn age_removes_finished_jobs_and_their_files(site: &Site) {
    let server = site.serve("");
    let (shared, unshared) = (program(1, 2), program(2, 2));
    for input in [&shared, &unshared] {
        server.succeeded(&server.submit("", input.clone()));
    }
    server
        .request(Method::PUT, &format!("/v1/binaries/{BUILD_ID}"))
        .body(fixture("clang22-v5.exe.xz"))
        .answer(200);
    drop(server);
    let queued = site.serve("--workers 0").submit("", shared.clone());
    assert_eq!((site.copies_of(&shared), site.copies_of(&unshared)), (1, 1));

    let server = site.serve(&format!("--workers 0 --retain-for 100ms {EAGER}"));
    wait_until("the unshared file is gone", || {
        site.copies_of(&unshared) == 0
    });
    assert_eq!(
        (server.list(""), site.copies_of(&shared)),
        (vec![queued.clone()], 1)
    );
    server
        .post(&format!("/v1/jobs/{queued}/cancel"))
        .answer(200);
    wait_until("the store is empty", || site.blobs().is_empty());
}

fn size_removes_the_oldest_first(site: &Site) {
    let server = site.serve(&format!("--retain-size 2500kB {EAGER}"));
    let megabyte = |seed| [program(seed, 1), vec![b' '; 1_000_000]].concat();
    let ids =
        [1, 2, 3, 4].map(|seed| server.succeeded(&server.submit("", megabyte(seed)))["id"].clone());
    wait_until("two files are gone", || {
        site.copies_of(&megabyte(1)) + site.copies_of(&megabyte(2)) == 0
    });
    assert_eq!(
        server.list(""),
        [ids[3].as_str().unwrap(), ids[2].as_str().unwrap()]
    );
}

fn a_job_keeps_the_executable_that_it_used(site: &Site) {
    let server = site.serve(EAGER);
    let put = |bytes| {
        server
            .request(Method::PUT, &format!("/v1/binaries/{BUILD_ID}"))
            .body(bytes)
            .answer(200)
    };
    let executable = fixture("clang22-v5.exe.xz");
    put(executable.clone());
    let first = server.submit_fixtures("cold_lifetime=1", &["clang22-v5.memprofraw"]);
    let score = server.succeeded(&first)["score"].clone();

    // Once a file that was dropped later has been collected, the replaced executable would have been too.
    put(liblzma::decode_all(&executable[..]).unwrap());
    let marker = server.submit("", program(1, 1));
    server
        .request(Method::DELETE, &format!("/v1/jobs/{marker}"))
        .answer(204);
    wait_until("the marker is collected", || {
        site.copies_of(&program(1, 1)) == 0
    });
    assert_eq!(site.copies_of(&executable), 1);
    assert_eq!(
        server.succeeded(&server.post(&format!("/v1/jobs/{first}/rerun")).accepted())["score"],
        score
    );
}

/// Each upload comes about when the collector may remove the copy that the one before left.
/// An upload may then be turned away, but one that is accepted has its file.
fn collection_does_not_race_uploads(site: &Site) {
    let _collector = site.serve("--workers 0 --retention-interval 2ms --blob-grace 60ms");
    let server = site.serve("--workers 0");
    let input = program(1, 1);
    for round in 0..20 {
        std::thread::sleep(std::time::Duration::from_millis(3 * round));
        let id = eventually("an upload is accepted", || {
            match server.post("/v1/jobs").body(input.clone()).send().unwrap() {
                refusal if refusal.status() == 503 => None,
                answer => Some(answer.accepted()),
            }
        });
        assert!(site.copies_of(&input) >= 1);
        server
            .request(Method::DELETE, &format!("/v1/jobs/{id}"))
            .answer(204);
    }
}
