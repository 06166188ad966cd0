//! The hinted functions keep the contracts of the plain ones.

use std::path::Path;

use serde_json::Value;

use super::build::{Build, text};

const FLAGS: &str = "-O2 -gmlt -fdebug-info-for-profiling -w";
const C: &str = "clang-22";
const CXX: &str = "clang++-22 -std=c++20 -fsized-deallocation";

/// A program of `tests/fixtures/gain`, profiled and compiled to `main.o`.
fn profiled(compiler: &str, source: &str) -> Build {
    let build = Build::new();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/gain");
    build.sh(&format!(
        "cp '{}'/* .
         {compiler} {FLAGS} -fmemory-profile -fno-omit-frame-pointer -Wl,--build-id {source} -o app.inst
         MEMPROF_OPTIONS=log_path=raw ./app.inst train; mv raw.* run.memprofraw
         {compiler} {FLAGS} -ffunction-sections -c {source} -o main.o",
        fixtures.display()
    ));
    build
}

fn link(allocator: &str, command: &str) -> String {
    format!(
        "$COLDCALL link run.memprofraw app.inst --cold-lifetime 0.2 --cold-density 1000 \
         {allocator} --report report.json -- {command} -o app"
    )
}

fn counted_bytes(build: &Build) -> u64 {
    let said = build.stderr_of("./app train");
    let counts: Value = serde_json::from_str(said.lines().last().unwrap()).unwrap();
    counts["cold_bytes"].as_u64().unwrap()
}

fn promised_bytes(build: &Build) -> u64 {
    let report: Value = serde_json::from_slice(&build.read("report.json")).unwrap();
    report["target"]["promised_bytes"].as_u64().unwrap()
}

#[track_caller]
fn assert_contracts_hold(compiler: &str, source: &str, cold_bytes: u64) {
    let build = profiled(compiler, source);
    build.sh(&link("--allocator count", &format!("{compiler} main.o")));
    assert_eq!(
        [counted_bytes(&build), promised_bytes(&build)],
        [cold_bytes; 2]
    );
    assert_eq!(build.sh("./app plain"), "ok\n");

    for libraries in [
        "",
        "-static",
        "-ltcmalloc_minimal",
        "-fuse-ld=lld -ljemalloc",
        "-fuse-ld=bfd -Wl,--as-needed -ljemalloc",
        "-fuse-ld=lld -l:libjemalloc_pic.a -lm -lstdc++",
    ] {
        build.sh(&link("", &format!("{compiler} main.o {libraries}")));
        assert_eq!(build.sh("./app cold"), "ok\n", "{libraries}");
    }
}

#[test]
#[ignore = "needs clang 22 and jemalloc"]
fn malloc_and_its_relatives_keep_their_contracts() {
    assert_contracts_hold(C, "malloc.c", 255);
}

#[test]
#[ignore = "needs clang 22 and jemalloc"]
fn every_form_of_new_keeps_its_contract() {
    assert_contracts_hold(CXX, "new.cpp", 12 * 512);
}

#[test]
#[ignore = "needs clang 22 and jemalloc"]
fn a_program_s_own_allocator_is_never_bypassed() {
    let build = profiled(CXX, "keeper.cpp");
    build.sh(&format!(
        "{CXX} {FLAGS} -ffunction-sections -c replaced_new.cpp
         {C} -O2 -fPIC -fno-builtin -c replaced_malloc.c; {C} -shared replaced_malloc.o -o libreplaced.so"
    ));
    // jemalloc's own operator new would not call a replaced malloc, even in a plain link.
    let libraries = "-lstdc++ -ljemalloc";
    for (inputs, said) in [
        ("replaced_new.o", "replaces or wraps"),
        ("replaced_malloc.o", "linked plainly"),
    ] {
        let command = format!("{CXX} main.o {inputs} {libraries}");
        let messages = build.stderr_of(&link("--allocator jemalloc", &command));
        assert!(messages.contains(said), "{inputs}: {messages}");
        assert_eq!(build.sh("./app plain"), "ok\n", "{inputs}");
    }

    build.sh(&link(
        "--allocator jemalloc",
        &format!("{CXX} main.o {libraries}"),
    ));
    assert_eq!(build.sh("./app cold"), "ok\n");
    assert_eq!(build.sh("LD_PRELOAD=./libreplaced.so ./app plain"), "ok\n");

    let refused = build.try_sh(&link("--allocator jemalloc", &format!("{CXX} main.o")));
    assert_eq!(refused.status.code(), Some(1));
    assert!(text(&refused.stderr).contains("add -ljemalloc"));
}

#[test]
#[ignore = "needs clang 22 and jemalloc"]
fn the_manual_s_commands_go_from_source_to_a_measured_drop() {
    let root = env!("CARGO_MANIFEST_DIR");
    let page = std::fs::read_to_string(format!("{root}/docs/profiles.md")).unwrap();
    let mut blocks = page
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let commands = blocks
        .find(|block| block.contains("coldcall measure"))
        .unwrap();

    let build = Build::new();
    let printed = build.sh(&format!(
        "cp -r '{root}/examples' .; PATH=$(dirname \"$COLDCALL\"):$PATH\n{commands}"
    ));
    let ratios = printed.split_once("the second over the first").unwrap().1;
    let mut words = ratios
        .split_whitespace()
        .skip_while(|&word| word != "touched");
    let ratio: f64 = words.nth(1).unwrap().parse().unwrap();
    assert!(ratio < 0.6, "{printed}");
}
