//! Submitting, finding and ending jobs.

use reqwest::Method;
use serde_json::json;

use crate::support::*;

on_each_setup!(
    a_job_goes_from_upload_to_the_plan_that_analyze_makes,
    a_waiting_request_hears_of_another_process,
    the_list_filters_and_pages,
    cancel_and_delete_can_be_repeated,
    a_rerun_keeps_what_it_is_not_given,
    a_key_makes_retries_safe,
    the_queue_has_a_depth,
    bad_files_fail_once_and_say_why,
    a_stored_executable_serves_raw_profiles,
);

fn a_job_goes_from_upload_to_the_plan_that_analyze_makes(site: &Site) {
    let (server, input) = (site.serve(""), program(1, 5));
    let response = server
        .post("/v1/jobs?planner=classic&label=app=a=b&name=app.json")
        .body(input.clone())
        .answer(202);
    let location = response.headers()["location"].clone();
    let id = response.accepted();
    assert_eq!(location, format!("/v1/jobs/{id}"));

    let job = server.succeeded(&id);
    assert_eq!(
        (&job["kind"], &job["progress"], &job["attempts"]),
        (&json!("heap"), &json!(1.0), &json!(1))
    );
    assert_eq!(
        (&job["labels"], &job["options"]["planner"]),
        (&json!({"app": "a=b"}), &json!("classic"))
    );
    assert_eq!(
        job["files"],
        json!([{"name": "app.json", "size": input.len()}])
    );
    assert!(
        ["created_at", "started_at", "finished_at"]
            .map(|time| job[time].as_str().unwrap())
            .is_sorted()
    );
    assert_eq!(job["score"], server.result_json(&id, "report")["score"]);
    assert!(job["score"]["hinted_bytes"].as_u64().unwrap() > 0);

    let files = [site.write("app.json", &input)];
    assert_eq!(
        server.result(&id, "plan"),
        site.analyze(&files, "--planner classic", "--plan")
    );
    assert_eq!(
        server.result(&id, "program"),
        site.analyze(&files, "--planner classic", "--program")
    );
    wait_until("the scratch folder is empty", || {
        site.scratch_files().is_empty()
    });
}

fn a_waiting_request_hears_of_another_process(site: &Site) {
    let server = site.serve("--workers 0");
    let id = server.submit("", program(1, 2));
    assert_eq!(
        server.get(&format!("/v1/jobs/{id}?wait=0.1")).json_of(200)["state"],
        "queued"
    );
    server
        .get(&format!("/v1/jobs/{id}/plan"))
        .refused(409, "not_ready");
    assert_eq!(server.metric("coldcall_queue_depth"), 1.0);
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| server.get(&format!("/v1/jobs/{id}?wait=100")).json_of(200));
        let worker = site.worker("");
        assert_eq!(waiter.join().unwrap()["state"], "succeeded");
        worker.get("/readyz").answer(200);
        worker.get("/v1/jobs").refused(404, "no_route");
    });
}

fn the_list_filters_and_pages(site: &Site) {
    let server = site.serve("--workers 0");
    let labels = [
        "label=app=a&label=os=x",
        "label=app=b&label=os=x",
        "label=app=a",
        "label=app=%27%25%3B--",
        "",
    ];
    let ids = labels.map(|labels| server.submit(labels, program(1, 1)));
    server
        .post(&format!("/v1/jobs/{}/cancel", ids[2]))
        .answer(200);
    for (query, expected) in [
        ("", &[4, 3, 2, 1, 0][..]),
        ("label=app=a", &[2, 0]),
        ("label=app=a&label=os=x", &[0]),
        ("label=app=%27%25%3B--", &[3]),
        ("label=app=%25", &[]),
        ("state=cancelled", &[2]),
        ("state=queued&label=app=a", &[0]),
    ] {
        assert_eq!(
            server.list(query),
            expected
                .iter()
                .map(|&index| &*ids[index])
                .collect::<Vec<_>>(),
            "{query}"
        );
    }

    let cursor =
        |query: &str| server.get(&format!("/v1/jobs?{query}")).json_of(200)["next_cursor"].clone();
    let second_page = format!("limit=3&cursor={}", cursor("limit=2").as_str().unwrap());
    server.submit("", program(1, 1));
    assert_eq!(server.list(&second_page), [&*ids[2], &*ids[1], &*ids[0]]);
    assert!(cursor(&second_page).is_null());
}

fn cancel_and_delete_can_be_repeated(site: &Site) {
    let server = site.serve("--workers 0");
    let (cancelled, kept) = (
        server.submit("", program(1, 1)),
        server.submit("", program(1, 1)),
    );
    let cancel = |id: &str| server.post(&format!("/v1/jobs/{id}/cancel"));
    let first = cancel(&cancelled).json_of(200);
    assert_eq!(first["state"], "cancelled");
    server
        .get(&format!("/v1/jobs/{cancelled}/report"))
        .refused(409, "job_cancelled");

    let _worker = site.worker("--workers 1");
    let done = server.succeeded(&kept);
    assert_eq!(
        (cancel(&cancelled).json_of(200), cancel(&kept).json_of(200)),
        (first, done)
    );
    for _ in 0..2 {
        server
            .request(Method::DELETE, &format!("/v1/jobs/{kept}"))
            .answer(204);
    }
    cancel(&kept).refused(404, "job_not_found");
    server
        .get(&format!("/v1/jobs/{kept}/plan"))
        .refused(404, "job_not_found");
}

fn a_rerun_keeps_what_it_is_not_given(site: &Site) {
    let server = site.serve("");
    let first = server.submit(
        "max_clones=2&cold_lifetime=0.25&label=app=a&label=try=1",
        program(1, 5),
    );
    let rerun = |query: &str| server.post(&format!("/v1/jobs/{first}/rerun?{query}"));
    rerun("planner=classic").refused(400, "invalid_option");
    let second = rerun("max_clones=none&label=try=2").accepted();
    let tight = server.succeeded(&first);
    server
        .request(Method::DELETE, &format!("/v1/jobs/{first}"))
        .answer(204);

    let job = server.succeeded(&second);
    assert_eq!(job["labels"], json!({"app": "a", "try": "2"}));
    assert_eq!(
        (
            &job["options"]["cold_lifetime"],
            &job["options"]["max_clones"]
        ),
        (&json!(0.25), &json!(null))
    );
    assert!(job["score"]["hinted_bytes"].as_u64() > tight["score"]["hinted_bytes"].as_u64());
    rerun("").refused(404, "job_not_found");
}

fn a_key_makes_retries_safe(site: &Site) {
    let server = site.serve("--workers 0 --max-queued 1");
    let post = |query: &str, seed| {
        server
            .post(&format!(
                "/v1/jobs?cold_density=0.21291890726713458&{query}"
            ))
            .header("idempotency-key", "build 7")
            .body(program(seed, 1))
    };
    let ids = std::thread::scope(|scope| {
        [(); 8]
            .map(|()| scope.spawn(|| post("", 1).accepted()))
            .map(|thread| thread.join().unwrap())
    });
    assert!(ids.iter().all(|id| *id == ids[0]));
    post("", 2).refused(409, "idempotency_key_reused");
    post("max_clones=1", 1).refused(409, "idempotency_key_reused");
    assert_eq!(server.list(""), ids[..1]);
    assert_eq!(site.copies_of(&program(1, 1)), 1);
}

fn the_queue_has_a_depth(site: &Site) {
    let server = site.serve("--workers 0 --max-queued 3");
    let post = || server.post("/v1/jobs").body(program(1, 1)).send().unwrap();
    let answers = std::thread::scope(|scope| {
        [(); 10]
            .map(|()| scope.spawn(post))
            .map(|thread| thread.join().unwrap())
    });
    let refusals: Vec<_> = answers
        .into_iter()
        .filter(|answer| answer.status() != 202)
        .collect();
    assert_eq!(refusals.len(), 7);
    for refusal in refusals {
        assert!(refusal.headers().contains_key("retry-after"));
        refusal.refused(429, "queue_full");
    }
    server
        .post(&format!("/v1/jobs/{}/cancel", server.list("")[0]))
        .answer(200);
    post().accepted();
}

fn bad_files_fail_once_and_say_why(site: &Site) {
    let server = site.serve("--max-expanded 1MiB");
    server.post("/v1/jobs").refused(400, "empty_upload");
    let bomb =
        zstd::encode_all(&[&program(1, 1)[..], &vec![b' '; 2 << 20]].concat()[..], 1).unwrap();
    for (name, bytes) in [
        ("unknown", b"\x01\x02 neither this nor that".to_vec()),
        ("cut.json", program(1, 2)[..200].to_vec()),
        (
            "cut.memprofdata",
            fixture("profdata22-v4.memprofdata")[..2000].to_vec(),
        ),
        ("expands.zst", bomb),
    ] {
        let id = server.submit(&format!("name={name}"), bytes);
        let error = server.failed(&id);
        assert_eq!(
            (&error["file"], &server.job(&id)["attempts"]),
            (&json!(name), &json!(1)),
            "{error:#}"
        );
        let detail = server
            .get(&format!("/v1/jobs/{id}/plan"))
            .refused(409, "job_failed");
        assert!(
            detail.contains(error["cause"].as_str().unwrap()),
            "{detail}"
        );
    }
}

fn a_stored_executable_serves_raw_profiles(site: &Site) {
    let server = site.serve("");
    let raw = || server.submit_fixtures("cold_lifetime=1", &["clang22-v5.memprofraw"]);
    let put = |build_id: &str, name| {
        server
            .request(Method::PUT, &format!("/v1/binaries/{build_id}"))
            .body(fixture(name))
    };
    let head = || server.request(Method::HEAD, &format!("/v1/binaries/{BUILD_ID}"));
    head().answer(404);
    assert!(
        server.failed(&raw())["detail"]
            .as_str()
            .unwrap()
            .contains(BUILD_ID)
    );
    server
        .post(&format!("/v1/jobs?binary={BUILD_ID}"))
        .body(program(1, 1))
        .refused(404, "binary_not_found");

    assert!(
        put("abcd", "clang22-v5.exe.xz")
            .refused(422, "wrong_build_id")
            .contains(BUILD_ID)
    );
    put(BUILD_ID, "decisions.json").refused(422, "no_build_id");
    put("xyz", "clang22-v5.exe.xz").refused(400, "invalid_build_id");
    put(&BUILD_ID.to_uppercase(), "clang22-v5.exe.xz").answer(200);
    head().answer(200);

    let (alone, both) = (
        raw(),
        server.submit_fixtures(
            "cold_lifetime=1",
            &["clang22-v5.memprofraw", "clang22-v5.exe.xz"],
        ),
    );
    assert_eq!(
        server.succeeded(&alone)["score"],
        server.succeeded(&both)["score"]
    );
    assert_eq!(server.result(&alone, "plan"), server.result(&both, "plan"));
}
