//! What a finished job serves.

use std::io::Read;

use crate::support::*;

on_each_setup!(
    every_view_of_a_heap_job_is_served_from_one_decoding,
    a_contextual_job_serves_its_own_views,
    results_are_tagged_and_compressed,
    apply_writes_the_index_that_the_command_writes,
);

fn every_view_of_a_heap_job_is_served_from_one_decoding(site: &Site) {
    let server = site.serve("");
    let id = server.submit_fixtures("cold_lifetime=1", &["profdata22-v4.memprofdata"]);
    server.succeeded(&id);
    let views: [(&str, &str, &[u8]); 17] = [
        ("program", "application/json", b"\"functions\""),
        ("graph.dot", "text/vnd.graphviz", b"digraph"),
        ("graph.dot?stage=postbuild", "text/vnd.graphviz", b"digraph"),
        (
            "graph.dot?stage=cloned&max_nodes=5",
            "text/vnd.graphviz",
            b"digraph",
        ),
        (
            "graph.dot?stage=aftermerge&allocation=0",
            "text/vnd.graphviz",
            b"digraph",
        ),
        (
            "graph.dot?stage=clonefuncassign&context=0",
            "text/vnd.graphviz",
            b"digraph",
        ),
        ("graph.json", "application/json", b"\"nodes\""),
        ("graph.svg", "image/svg+xml", b"<svg"),
        ("allocations", "application/json", b"\"next_cursor\""),
        ("contexts?limit=2", "application/json", b"\"next_cursor\""),
        (
            "profile.memprofdata",
            "application/octet-stream",
            b"\xfflprofi\x81",
        ),
        ("profile.yaml", "application/yaml", b"HeapProfileRecords"),
        ("profile.pprof", "application/gzip", b"\x1f\x8b"),
        ("profile.folded", "text/plain", b";"),
        ("sweep", "application/json", b"hinted_bytes"),
        ("icicle", "application/json", b"bytes"),
        (&format!("diff/{id}"), "application/json", b"appeared"),
    ];
    std::thread::scope(|scope| {
        for (route, content_type, mark) in views {
            let request = server.get(&format!("/v1/jobs/{id}/{route}"));
            scope.spawn(move || {
                let response = request.answer(200);
                assert!(
                    response.headers()["content-type"]
                        .to_str()
                        .unwrap()
                        .starts_with(content_type),
                    "{route}"
                );
                assert!(
                    memchr::memmem::find(&response.bytes().unwrap(), mark).is_some(),
                    "{route}"
                );
            });
        }
    });
    assert_eq!(server.metric("coldcall_cache_loads_total"), 1.0);
    assert!(server.metric("coldcall_cache_bytes") > 0.0);

    for (route, status, code) in [
        ("flat", 404, "wrong_job_kind"),
        ("profile.ctxprof", 404, "wrong_job_kind"),
        ("graph.dot?stage=sideways", 400, "invalid_query"),
        ("graph.dot?max_nodes=-1", 400, "invalid_query"),
        ("graph.dot?allocation=99999", 404, "not_found"),
        ("graph.dot?maxnodes=5", 400, "unknown_parameter"),
        (
            "diff/00000000-0000-0000-0000-000000000000",
            404,
            "job_not_found",
        ),
    ] {
        server
            .get(&format!("/v1/jobs/{id}/{route}"))
            .refused(status, code);
    }
}

fn a_contextual_job_serves_its_own_views(site: &Site) {
    let (server, names) = (site.serve(""), ["input.ctxprof", "decisions.json"]);
    let id = server.submit_fixtures("", &names);
    assert_eq!(server.succeeded(&id)["kind"], "contextual");
    assert_eq!(
        server.result(&id, "flat"),
        site.analyze(&names.map(fixture_path), "", "--flat")
    );
    assert!(server.result(&id, "profile.ctxprof").starts_with(b"CTXP"));
    assert_ne!(
        server.result(&id, "graph.dot?stage=before"),
        server.result(&id, "graph.dot?stage=after")
    );
    for route in ["plan", "program", "contexts", "profile.pprof"] {
        server
            .get(&format!("/v1/jobs/{id}/{route}"))
            .refused(404, "wrong_job_kind");
    }
}

fn results_are_tagged_and_compressed(site: &Site) {
    let server = site.serve("--cache-size 1");
    let id = server.submit("", program(1, 300));
    server.succeeded(&id);
    let mut earlier_tag = "\"none\"".parse().unwrap();
    for route in [
        "plan",
        "program",
        "graph.dot?max_nodes=20",
        "graph.dot?max_nodes=21",
    ] {
        let get = || server.get(&format!("/v1/jobs/{id}/{route}"));
        let response = get()
            .header("if-none-match", &earlier_tag)
            .header("accept-encoding", "gzip")
            .answer(200);
        earlier_tag = response.headers()["etag"].clone();
        let mut unpacked = Vec::new();
        flate2::read::GzDecoder::new(response)
            .read_to_end(&mut unpacked)
            .unwrap();
        assert!(unpacked == server.result(&id, route), "{route}");
        get().header("if-none-match", &earlier_tag).answer(304);
    }
    assert_eq!(server.metric("coldcall_cache_bytes"), 0.0);
}

fn apply_writes_the_index_that_the_command_writes(site: &Site) {
    let server = site.serve("");
    let id = server.submit_fixtures(
        "cold_lifetime=1",
        &[
            "clang22-main.o",
            "clang22-lib.o",
            "profdata22-v4.memprofdata",
        ],
    );
    let without_objects = server.submit("", program(1, 1));
    server.succeeded(&id);
    server.succeeded(&without_objects);
    let apply = |id: &str, index: &[u8]| {
        server
            .post(&format!("/v1/jobs/{id}/apply?name=lib.bc"))
            .body(index.to_vec())
    };

    let index = fixture("clang22-lib.o.plain.thinlto.bc");
    std::fs::create_dir(site.path("objects")).unwrap();
    for object in ["clang22-main.o", "clang22-lib.o"] {
        site.write(&format!("objects/{object}"), &fixture(object));
    }
    site.write("plan.json", &server.result(&id, "plan"));
    site.write("lib.bc", &index);
    let command = "apply --plan plan.json --objects objects --out out lib.bc".split(' ');
    assert!(
        coldcall()
            .args(command)
            .current_dir(site.path(""))
            .output()
            .unwrap()
            .status
            .success()
    );

    let rewritten = apply(&id, &index).answer(200).bytes().unwrap();
    assert_ne!(rewritten, index);
    assert_eq!(rewritten, std::fs::read(site.path("out/lib.bc")).unwrap());
    assert_eq!(apply(&id, &index[..100]).json_of(422)["file"], "lib.bc");
    apply(&without_objects, &index).refused(404, "wrong_job_kind");
}
