//! Files to upload.

use std::fmt::Write;
use std::path::{Path, PathBuf};

/// Of `clang22-v5.exe.xz`, which wrote `clang22-v5.memprofraw`.
pub const BUILD_ID: &str = "398c41cfffbd2123c3fd9d408c829db67e19b0cc";

/// The optimized build of the program that `clang22-v5.memprofraw` is a profile of.
pub const TARGET: &str = "clang22-target.exe.xz";

pub fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/service")
        .join(name)
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(fixture_path(name)).unwrap()
}

/// A program in which `main` reaches each allocation through a wrapper, from eight callers that disagree on its type.
/// Each seed gives other names and sizes, and so another plan.
pub fn program(seed: u64, allocations: usize) -> Vec<u8> {
    const CALLERS: usize = 8;
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut functions, mut main_calls) = (String::new(), Vec::new());
    for site in 0..allocations {
        let (make, wrap, mut contexts) = (
            format!("make_{seed}_{site}"),
            format!("wrap_{site}"),
            Vec::new(),
        );
        for caller in 0..CALLERS {
            let name = format!("caller_{site}_{caller}");
            let kind = if caller == 0 || caller > 1 && random.bool() {
                "cold"
            } else {
                "notcold"
            };
            let (frames, bytes) = (
                format!(r#"["{wrap}:1", "{name}:1", "main:{name}"]"#),
                random.u32(8..1 << 20),
            );
            contexts.push(format!(
                r#"{{"type": "{kind}", "frames": {frames}, "bytes": {bytes}}}"#
            ));
            main_calls.push(format!(
                r#"{{"callee": "{name}", "frames": ["main:{name}"]}}"#
            ));
            writeln!(functions, r#"{{"name": "{name}", "calls": [{{"callee": "{wrap}", "frames": ["{name}:1"]}}]}},"#)
                .unwrap();
        }
        let allocation = format!(
            r#"{{"frames": ["{make}:1"], "contexts": [{}]}}"#,
            contexts.join(", ")
        );
        writeln!(
            functions,
            r#"{{"name": "{wrap}", "calls": [{{"callee": "{make}", "frames": ["{wrap}:1"]}}]}},"#
        )
        .unwrap();
        writeln!(
            functions,
            r#"{{"name": "{make}", "allocations": [{allocation}]}},"#
        )
        .unwrap();
    }
    format!(
        r#"{{"functions": [{functions} {{"name": "main", "calls": [{}]}}]}}"#,
        main_calls.join(", ")
    )
    .into_bytes()
}

/// Runs for long enough that a test can catch its process.
pub fn slow_program() -> Vec<u8> {
    program(
        0,
        if cfg!(debug_assertions) {
            1_500
        } else {
            20_000
        },
    )
}
