//! Real programs, built and profiled by clang 22, and exports opened by the tools that they are for.

use std::collections::BTreeSet;
use std::process::Command;

const INSTRUMENT: &str = "-O2 -fdebug-info-for-profiling -fmemory-profile -fno-omit-frame-pointer \
                          -mno-omit-leaf-frame-pointer -Wl,--build-id main.cpp lib.cpp -o app";

/// A folder with the sample program's sources.
struct Workspace(tempfile::TempDir);

impl Workspace {
    fn with(files: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for file in files {
            let fixture = format!(
                "{}/tests/fixtures/profiles/{file}",
                env!("CARGO_MANIFEST_DIR")
            );
            std::fs::copy(fixture, folder.path().join(file)).unwrap();
        }
        Self(folder)
    }

    /// Runs a command that must succeed, and returns what it prints.
    fn run(&self, script: &str) -> String {
        let script = script.replace("coldcall", "\"$COLDCALL\"");
        let mut command = Command::new("bash");
        command
            .args(["-ec", &script])
            .env("COLDCALL", env!("CARGO_BIN_EXE_coldcall"))
            .current_dir(&self.0);
        let output = command.output().unwrap();
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn profile(&self, flags: &str, options: &str) {
        self.run(&format!(
            "clang++-22 {flags} {INSTRUMENT}; MEMPROF_OPTIONS=log_path=run:{options} ./app; mv run.* run"
        ));
    }

    /// The allocations and call sites of each function, as LLVM reads them, in no order.
    fn entries(&self, profile: &str) -> BTreeSet<(String, String)> {
        let listing = self
            .run(&format!("llvm-profdata-22 show --memory {profile}"))
            .replace("    CallSites:\n", "");
        let entries = |record: &str| {
            let mut parts = record.trim_end_matches("...\n").split("      - ");
            let function = parts
                .next()
                .unwrap()
                .split_whitespace()
                .next()
                .unwrap()
                .to_owned();
            parts
                .map(|entry| (function.clone(), entry.to_owned()))
                .collect::<Vec<_>>()
        };
        listing
            .split("  - GUID:")
            .skip(1)
            .flat_map(entries)
            .collect()
    }
}

#[test]
#[ignore = "needs clang 22, lld 22 and llvm-profdata 22"]
fn frames_equal_llvms_in_every_kind_of_build() {
    for flags in [
        "-gmlt",
        "-g -gz=zlib -fno-pie -no-pie",
        "-g -gdwarf-4 -fuse-ld=lld -ffunction-sections -Wl,--gc-sections",
        "-g -flto -fuse-ld=lld",
    ] {
        let work = Workspace::with(&["main.cpp", "lib.cpp", "lib.h"]);
        work.profile(flags, "");
        work.run("llvm-profdata-22 merge run --profiled-binary app -o theirs");
        work.run("coldcall analyze run app --profile ours.memprofdata");
        work.run("coldcall analyze run app --profile ours.yaml; llvm-profdata-22 merge ours.yaml -o from-yaml");
        let theirs = work.entries("theirs");
        assert!(theirs.len() > 40, "{flags}: {theirs:?}");
        assert_eq!(work.entries("ours.memprofdata"), theirs, "{flags}");
        assert_eq!(work.entries("from-yaml"), theirs, "{flags}");
    }
}

#[test]
#[ignore = "needs clang 22 and llvm-profdata 22"]
fn clang_compiles_the_same_code_from_the_export_as_from_llvms_profile() {
    let work = Workspace::with(&["main.cpp", "lib.cpp", "lib.h", "named.yaml"]);
    work.profile("-gmlt", "");
    work.run("llvm-profdata-22 merge run --profiled-binary app -o theirs");
    work.run("coldcall analyze run app --profile ours.memprofdata");
    let compile = |profile: &str| {
        work.run(&format!(
            "clang++-22 -O2 -gmlt -fdebug-info-for-profiling -Werror -fmemory-profile-use={profile} \
             -mllvm -memprof-ave-lifetime-cold-threshold=1 -S -emit-llvm lib.cpp -o -"
        ))
    };
    let ours = compile("ours.memprofdata");
    assert!(ours.contains("!\"cold\"") && ours.contains("!callsite"));
    assert!(ours == compile("theirs"));

    work.run("coldcall analyze named.yaml --profile targets.memprofdata");
    assert!(compile("targets.memprofdata").contains("\"memprof\"=\"cold\""));
    assert!(
        work.entries("targets.memprofdata")
            .iter()
            .any(|(_, entry)| entry.contains("0x1234"))
    );
}

#[test]
#[ignore = "needs clang 22"]
fn stacks_that_the_runtime_cuts_short_are_noticed() {
    let work = Workspace::with(&[]);
    work.run(
        "touch lib.cpp; echo '[[gnu::noinline]] char *down(int n) { char *p = n ? down(n - 1) : new char[8]; *p = n; return p; }
         int main() { delete[] down(3); delete[] down(40); }' > main.cpp",
    );
    for (options, cut) in [
        ("", true),
        ("malloc_context_size=12", true),
        ("malloc_context_size=255", false),
    ] {
        work.profile("-gmlt", options);
        let report = work.run("coldcall analyze run app --report report.json; cat report.json");
        assert_eq!(
            report.contains("1 of 2 stacks (50%) end at the runtime's limit"),
            cut,
            "{options}: {report}"
        );
        assert!(
            !report.contains("missing_frame_pointers"),
            "{options}: {report}"
        );
    }
}

#[test]
#[ignore = "needs Go, for its pprof"]
fn pprof_opens_the_export_and_finds_the_reports_totals() {
    let work = Workspace::with(&["clang22-v5.memprofraw", "clang22-v5.debug.xz"]);
    work.run(
        "coldcall analyze clang22-v5.* --cold-lifetime 1 --profile heap.pprof --report report.json",
    );
    let report: serde_json::Value = serde_json::from_str(&work.run("cat report.json")).unwrap();
    let hinted = 12_296 - report["ledger"]["missed_bytes"].as_u64().unwrap();
    // 72704 bytes are libstdc++'s reserve for exceptions, which has no frames and is not counted as cold.
    for (sample_type, bytes) in [
        ("total", 12_544 + 72_704),
        ("cold", 12_296),
        ("hinted", hinted),
    ] {
        let top = work.run(&format!(
            "go tool pprof -top -lines -unit=B -sample_index={sample_type} heap.pprof"
        ));
        assert!(top.contains(&format!(" of {bytes}B total")), "{top}");
        assert!(top.contains("leaf(int) lib.cpp:2"), "{top}");
    }
}

#[test]
#[ignore = "needs clang 22"]
fn a_daemon_s_blocks_count_once_through_its_dumps_and_forks() {
    let workspace = Workspace::with(&["daemon.c"]);
    let instrument = INSTRUMENT.replace("main.cpp lib.cpp", "daemon.c");
    let stacks = workspace.run(&format!(
        "clang-22 -gmlt -fno-optimize-sibling-calls {instrument}; MEMPROF_OPTIONS=log_path=run ./app
         coldcall analyze run.* app --profile app.folded --report report.json > /dev/null; cat app.folded"
    ));
    for (function, bytes) in [
        ("settings", 100_000),
        ("history", 3 * 200_000),
        ("scratch", 3 * 300_000),
        ("session", 4 * 400_000),
        ("grown", 50_000_000),
    ] {
        let lines = stacks.lines().filter(|line| line.contains(function));
        let sizes = lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap());
        assert_eq!(sizes.sum::<u64>(), bytes, "{function} in\n{stacks}");
    }

    // `grown` holds 20 MB of the 50 that it allocates, and the others 2.3 MB at most.
    let report: serde_json::Value =
        serde_json::from_str(&workspace.run("cat report.json")).unwrap();
    let [least, most] = [0, 1].map(|end| report["alive"]["bounds"]["bytes"][end].as_u64().unwrap());
    assert!(
        least < 20_000_000 && (15_000_000..23_000_000).contains(&most),
        "{:#}",
        report["alive"]
    );
}
