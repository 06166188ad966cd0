//! The cold heap by itself, held against a model. `tests/fixtures/heap/model.c` has the tests.

use super::build::{Build, text};

/// Those that take seeded random steps, with threads and without.
const RANDOM: [&str; 3] = ["one-thread", "threads", "fork"];

fn compiled(compiler: &str) -> Build {
    let build = Build::new();
    let root = env!("CARGO_MANIFEST_DIR");
    build.sh(&format!(
        "{compiler} -O2 -pthread -I'{root}/runtime' '{root}/tests/fixtures/heap/model.c' -o model"
    ));
    build
}

#[track_caller]
fn assert_passes(build: &Build, command: &str) {
    let run = build.try_sh(command);
    assert_eq!(text(&run.stdout) + &text(&run.stderr), "ok\n", "{command}");
}

fn assert_model_holds(build: &Build, tests: &[&str]) {
    for test in tests {
        assert_passes(build, &format!("./model {test} 1"));
        assert_passes(build, &format!("SPILL=$TMPDIR ./model {test} 2"));
    }
}

#[test]
fn blocks_keep_their_bytes_through_random_steps() {
    let build = compiled("cc");
    assert_model_holds(&build, &RANDOM);
    assert_model_holds(&build, &["fork-among-threads", "address-space"]);
}

#[test]
fn blocks_and_pages_are_where_they_should_be() {
    let build = compiled("cc");
    for test in [
        "order",
        "short-holes",
        "churn",
        "pages-stay-untouched",
        "empty-pages-go-back",
        "allowance",
        "foreign-mapping",
    ] {
        assert_passes(&build, &format!("./model {test}"));
    }
    for test in ["full-disk", "file-size-limit"] {
        assert_passes(&build, &format!("SPILL=. ./model {test}"));
    }
}

#[test]
fn a_double_free_stops_the_program() {
    let build = compiled("cc");
    for way in 0..10 {
        let run = build.try_sh(&format!("ulimit -c 0; exec ./model double-free {way}"));
        assert_eq!(run.status.code(), None, "{way}");
        assert!(
            text(&run.stderr).starts_with("coldcall: double free"),
            "{way}"
        );
    }
}

#[test]
#[ignore = "needs clang 22 and its sanitizers"]
fn the_sanitizers_find_nothing() {
    // ThreadSanitizer keeps the heap's usual addresses for itself.
    for sanitizers in [
        "address,undefined -fno-sanitize-recover=all",
        "thread -DZONE=0x8000000000",
    ] {
        assert_model_holds(
            &compiled(&format!("clang-22 -fsanitize={sanitizers}")),
            &RANDOM,
        );
    }
}
