//! `coldcall link` with a real profile, as a user runs it.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::build::{Build, LLD, text};

pub const FLAGS: &str = "-O2 -gmlt -fdebug-info-for-profiling";
pub const PROFILE: &str = "run.memprofraw app.inst --cold-lifetime 0";
pub const OBJECTS: &str = "app.o store.o hints.o";

/// The project of `tests/fixtures/launcher`, profiled and compiled.
pub fn profiled() -> Build {
    let build = Build::new();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/launcher");
    build.sh(&format!(
        "cp '{}'/* .
         {LLD} {FLAGS} -fmemory-profile -fno-omit-frame-pointer -fno-optimize-sibling-calls -Wl,--build-id app.cpp store.cpp -o app.inst
         MEMPROF_OPTIONS=log_path=raw ./app.inst; mv raw.* run.memprofraw
         {LLD} {FLAGS} -ffunction-sections -w -c app.cpp store.cpp hints.cpp",
        fixtures.display()
    ));
    build
}

pub fn link(options: &str, objects: &str) -> String {
    format!("$COLDCALL link {PROFILE} {options} -- {LLD} {objects} -o app")
}

pub fn hinted_bytes(build: &Build, program: &str) -> u64 {
    build.stderr_of(program).trim().parse().unwrap()
}

fn report(build: &Build) -> Value {
    serde_json::from_slice(&build.read("report.json")).unwrap()
}

fn ledger(report: &Value) -> BTreeMap<&str, u64> {
    let lines = report["ledger"]["outcomes"].as_array().unwrap().iter();
    lines
        .map(|line| {
            (
                line["outcome"].as_str().unwrap(),
                line["bytes"].as_u64().unwrap(),
            )
        })
        .collect()
}

#[test]
#[ignore = "needs clang 22"]
fn the_program_keeps_the_promise_and_the_ledger_names_each_miss() {
    let build = profiled();
    let said = build.stderr_of(&link("--report report.json", OBJECTS));
    assert_eq!(hinted_bytes(&build, "./app"), 65);
    assert!(
        said.contains("will ask for 65 B with the cold hint"),
        "{said}"
    );
    let whole = report(&build);
    assert!(
        whole["ledger"]
            .to_string()
            .contains("template class std::basic_string<char>")
    );
    let outcomes = [
        "hinted",
        "cold_without_cloning",
        "left_alone",
        "outside_target",
    ]
    .map(|outcome| ledger(&whole)[outcome]);
    assert_eq!(outcomes, [64, 1, 128, 256]);
    assert_eq!(whole["target"]["promised_bytes"], 65);
    assert_eq!(whole["target"]["guards"], 1);
    let left_alone = &whole["target"]["left_alone"][0];
    assert_eq!(left_alone["function"], "dispatch(unsigned long)");
    assert_eq!(left_alone["missed_bytes"], 128);

    build.sh(&link("--max-growth 16 --report report.json", OBJECTS));
    assert_eq!(hinted_bytes(&build, "./app"), 1);
    assert_eq!(ledger(&report(&build))["over_budget"], 64);

    build.sh(&link("--cold-hint 7", OBJECTS));
    assert_eq!(hinted_bytes(&build, "./app"), 0, "only hint 0 is counted");
}

#[test]
#[ignore = "needs clang 22"]
fn a_gate_that_fails_leaves_the_report_and_no_output() {
    let build = profiled();
    let gated = build.try_sh(&link(
        "--min-hinted-bytes 66 --on-error plain --report report.json",
        OBJECTS,
    ));
    assert_eq!(gated.status.code(), Some(4));
    assert!(text(&gated.stderr).contains("app was not written: 65 cold bytes"));
    assert!(!build.path("app").exists());
    assert_eq!(report(&build)["target"]["promised_bytes"], 65);

    build.sh(&link("--min-hinted-bytes 65", OBJECTS));
    assert_eq!(hinted_bytes(&build, "./app"), 65);
}

#[test]
#[ignore = "needs clang 22"]
fn a_target_alone_is_assumed_safe() {
    let build = profiled();
    build.sh(&format!("{LLD} {OBJECTS} -o app"));
    let said = build.stderr_of(&format!(
        "$COLDCALL analyze {PROFILE} --target app --report report.json"
    ));
    assert!(said.contains("assumed safe"), "{said}");
    assert_eq!(ledger(&report(&build))["hinted"], 64 + 128);
}

#[test]
#[ignore = "needs clang 22"]
fn a_link_that_could_hint_nothing_is_refused_unless_a_plain_one_will_do() {
    let build = profiled();
    build.sh(&format!("{LLD} -O2 -ffunction-sections -w -c app.cpp -o bare_app.o; {LLD} -O2 -ffunction-sections -w -c store.cpp -o bare_store.o"));
    for (options, objects, cause) in [
        ("--allocator jemalloc", "app.o store.o", "-ljemalloc"),
        ("", "bare_app.o bare_store.o hints.o", "-gmlt"),
        ("missing.memprofdata", OBJECTS, "missing.memprofdata"),
    ] {
        let refused = build.try_sh(&link(options, objects));
        assert_eq!(refused.status.code(), Some(1), "{objects}");
        assert!(
            text(&refused.stderr).contains(cause),
            "{}",
            text(&refused.stderr)
        );
        assert!(!build.path("app").exists(), "{objects}");

        let said = build.stderr_of(&link(&format!("{options} --on-error plain"), objects));
        assert!(
            said.contains("linked plainly") && said.contains(cause),
            "{said}"
        );
        build.sh(&format!("{LLD} {objects} -o plain; cmp app plain; rm app"));
    }
}

#[test]
#[ignore = "needs clang 22"]
fn objects_without_function_sections_are_named_as_the_cause() {
    let build = profiled();
    build.sh(&format!("{LLD} {FLAGS} -w -c app.cpp store.cpp"));
    let said = build.stderr_of(&link("--report report.json", OBJECTS));
    assert!(said.contains("-ffunction-sections"), "{said}");
    assert_eq!(
        hinted_bytes(&build, "./app"),
        report(&build)["target"]["promised_bytes"]
    );
}

#[test]
#[ignore = "needs clang 22 and CMake"]
fn as_a_launcher_it_plans_the_profiled_program_and_links_the_others_plainly() {
    let build = profiled();
    let said = build.stderr_of(&format!(
        r#"cmake -S . -B out -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_CXX_FLAGS='{FLAGS} -ffunction-sections' \
           -DCMAKE_CXX_LINKER_LAUNCHER="$COLDCALL;link;$PWD/run.memprofraw;$PWD/app.inst;--cold-lifetime;0;--"
           cmake --build out"#
    ));
    assert!(
        said.contains("coldcall: linked plainly, because the profile does not describe tool\n"),
        "{said}"
    );
    assert_eq!(build.sh("out/tool"), "another program\n");
    assert_eq!(hinted_bytes(&build, "out/app"), 65);
}

#[test]
#[ignore = "needs clang 22"]
fn stacks_that_the_profiler_lost_are_not_called_another_programs() {
    let build = Build::new();
    let said = build.stderr_of(&format!(
        "{LLD} {FLAGS} -fmemory-profile -fno-omit-frame-pointer -Wl,--build-id fiber.cpp -o app.inst
         MEMPROF_OPTIONS=log_path=raw ./app.inst; mv raw.* run.memprofraw
         {LLD} {FLAGS} -ffunction-sections -c fiber.cpp
         {}",
        link("--allocator count", "fiber.o")
    ));
    assert!(
        said.contains("recorded no stack") && said.contains("fibers"),
        "{said}"
    );
}
