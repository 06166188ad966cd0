//! Holds reports against the programs that clang builds, with debug info wherever real builds put it.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

const FLAGS: &str = "-std=c++20 -O2 -gmlt -fdebug-info-for-profiling -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer";
const INSTRUMENT: &str = "-fmemory-profile -fuse-ld=lld -Wl,--build-id";
const USE_PROFILE: &str = "-flto=thin -fmemory-profile-use=app.memprofdata -mllvm -memprof-ave-lifetime-cold-threshold=0 \
                           -mllvm -memprof-report-hinted-sizes";

// The cold bytes of each kind of allocation in `main.cpp`.
const PLAIN: u64 = 1 << 10;
const ALWAYS_COLD: u64 = 1 << 11;
const INVOKED: u64 = 1 << 12;
const BY_NAME: u64 = 1 << 13;
const BEHIND_THUNK: u64 = 1 << 14;
const IN_COROUTINE: u64 = 1 << 15;
const BEHIND_POINTER: u64 = 1 << 16;
const GLOBAL: u64 = 1 << 9;

struct Workspace(tempfile::TempDir);

struct Report(Value);

impl Workspace {
    fn new() -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        workspace.run(concat!(
            "cp '",
            env!("CARGO_MANIFEST_DIR"),
            "'/tests/fixtures/claims/* ."
        ));
        workspace
    }

    /// With `app`, `run` and `app.memprofdata`.
    fn profiled(flags: &str) -> Self {
        let workspace = Self::new();
        workspace.run(&format!(
            "clang++-22 {FLAGS} {INSTRUMENT} {flags} main.cpp -o app"
        ));
        workspace.record("");
        workspace.run("$COLDCALL analyze run app --profile app.memprofdata");
        workspace
    }

    fn record(&self, arguments: &str) {
        self.run(&format!(
            "MEMPROF_OPTIONS=log_path=pid ./app {arguments}; mv pid.* run"
        ));
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        let mut command = Command::new("bash");
        command
            .args(["-ec", script])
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

    #[track_caller]
    fn analyze(&self, arguments: &str) -> Report {
        self.run(&format!(
            "$COLDCALL analyze {arguments} --cold-lifetime 0 --plan plan.json --report report.json"
        ));
        Report(serde_json::from_str(&self.run("cat report.json")).unwrap())
    }

    fn compile_with_profile(&self, flags: &str) {
        self.run(&format!(
            "clang++-22 {FLAGS} {USE_PROFILE} {flags} -c main.cpp"
        ));
        self.run(
            "clang++-22 -O2 -flto=thin -fuse-ld=lld -Wl,--thinlto-index-only main.o -o unused",
        );
    }

    /// Builds the latest plan, and counts the bytes that the program asks for with the cold hint.
    fn hinted_at_run_time(&self, back_end_flags: &str) -> u64 {
        let sizes = self.run(&format!(
            "$COLDCALL apply --plan plan.json --objects . --out planned main.o.thinlto.bc >&2
            clang++-22 -O2 -c -x ir main.o -fthinlto-index=planned/main.o.thinlto.bc -o native \
              -mllvm -enable-memprof-context-disambiguation -mllvm -optimize-hot-cold-new {back_end_flags}
            clang++-22 native allocator.cpp -o final; ./final"
        ));
        sizes.lines().map(|size| size.parse::<u64>().unwrap()).sum()
    }
}

impl Report {
    fn outcomes(&self) -> BTreeMap<&str, u64> {
        let lines = self.0["ledger"]["outcomes"].as_array().unwrap().iter();
        lines
            .map(|line| {
                (
                    line["outcome"].as_str().unwrap(),
                    line["bytes"].as_u64().unwrap(),
                )
            })
            .collect()
    }

    fn claimed(&self) -> u64 {
        let bytes = |key: &str| self.0["ledger"][key].as_u64().unwrap();
        bytes("cold_bytes") - bytes("missed_bytes")
    }

    fn warnings(&self) -> Vec<&str> {
        let warnings = self.0["warnings"].as_array().unwrap().iter();
        warnings
            .map(|warning| warning["code"].as_str().unwrap())
            .collect()
    }
}

#[test]
#[ignore = "needs clang 22, lld 22 and the MemProf runtime"]
fn objects_claim_exactly_what_the_built_program_hints() {
    let workspace = Workspace::profiled("");
    workspace.compile_with_profile("-fthin-link-bitcode=main.small");
    let report = workspace.analyze("main.o main.o.thinlto.bc run app --profile stacks.folded");
    let expected = [
        ("hinted", PLAIN + BEHIND_THUNK + IN_COROUTINE),
        ("cold_without_cloning", ALWAYS_COLD + GLOBAL),
        ("invoked_new", INVOKED),
        ("explicit_new", BY_NAME),
        ("indirect_call", BEHIND_POINTER),
    ];
    assert_eq!(report.outcomes(), expected.into());
    assert_eq!(report.warnings(), [""; 0]);
    assert_eq!(report.0["ledger"]["is_upper_bound"], false);
    assert!(report.0["ledger"]["runtime_bytes"].as_u64() >= Some(72_704));
    assert_eq!(workspace.hinted_at_run_time(""), report.claimed());
    let folded =
        workspace.run(r"awk '/\[cold, hinted\]/ { sum += $NF } END { print sum }' stacks.folded");
    assert_eq!(folded.trim(), report.claimed().to_string());

    let with_flag = workspace.analyze("main.o main.o.thinlto.bc run app --explicit-new hinted");
    assert_eq!(with_flag.claimed(), report.claimed() + BY_NAME);
    assert_eq!(with_flag.warnings(), ["explicit_new_hinted"]);
    assert_eq!(
        workspace.hinted_at_run_time("-mllvm -optimize-nobuiltin-hot-cold-new-new"),
        with_flag.claimed()
    );

    for blind in ["main.small run app", "run app"] {
        let bound = workspace.analyze(blind);
        assert_eq!(bound.0["ledger"]["is_upper_bound"], true, "{blind}");
        assert!(bound.claimed() > report.claimed(), "{blind}");
    }
}

#[test]
#[ignore = "needs clang 22, lld 22 and the MemProf runtime"]
fn a_salvaged_profile_is_followed_to_where_clang_moved_it() {
    let workspace = Workspace::profiled("");
    workspace.run(r"sed -i 's|// A later edit goes here.|&\n\n|' main.cpp");
    workspace.compile_with_profile("-mllvm -memprof-salvage-stale-profile");
    let report = workspace.analyze("main.o main.o.thinlto.bc app.memprofdata");
    assert!(
        report.warnings().contains(&"salvaged_profile"),
        "{:?}",
        report.warnings()
    );
    assert_eq!(report.claimed() & PLAIN, PLAIN);
    assert_eq!(workspace.hinted_at_run_time(""), report.claimed());
}

#[test]
#[ignore = "needs clang 22, lld 22, llvm 22, dwz and the MemProf runtime"]
fn debug_info_is_found_wherever_the_build_left_it() {
    let expected = Workspace::profiled("-g").analyze("run app");
    let strip = "llvm-objcopy-22 --only-keep-debug app app.debug; llvm-objcopy-22 -g --add-gnu-debuglink=app.debug app";
    let share = "cp app twin; dwz -m common -M common app twin";
    let cases = [
        ("-g -gsplit-dwarf", "true", "*.dwo"),
        (
            "-g -gsplit-dwarf",
            "llvm-dwp-22 -e app -o app.dwp; rm *.dwo",
            "app.dwp",
        ),
        ("-g", strip, "app.debug"),
        ("-gdwarf-4", share, "common"),
        (
            "-gdwarf-4",
            &share.replace("dwz", "dwz --dwarf-5"),
            "common",
        ),
    ];
    for (flags, step, files) in cases {
        let workspace = Workspace::profiled(flags);
        workspace.run(step);
        let on_disk = workspace.analyze("run app");
        // An archive is read as a server reads it.
        workspace.run(&format!("tar cf all.tar run app {files}; rm {files}"));
        for report in [on_disk, workspace.analyze("all.tar")] {
            assert_eq!(report.outcomes(), expected.outcomes(), "{flags}; {step}");
            assert_eq!(report.warnings(), expected.warnings(), "{flags}; {step}");
        }
        let without = workspace.run("$COLDCALL analyze run app 2>&1 || true");
        assert!(without.contains("debug info"), "{step}: {without}");
    }
}

#[test]
#[ignore = "needs clang 22, lld 22 and the MemProf runtime"]
fn calls_through_the_global_offset_table_are_planned_with_a_warning() {
    for flags in ["-fno-plt", "-mcmodel=large"] {
        let report = Workspace::profiled(flags).analyze("run app");
        assert!(
            report.warnings().contains(&"calls_through_pointers"),
            "{flags}"
        );
        assert_eq!(report.claimed() & PLAIN, PLAIN, "{flags}");
    }
    let workspace = Workspace::profiled("");
    workspace.run(&format!(
        "clang++-22 {FLAGS} -ffunction-sections -mcmodel=large main.cpp -o large"
    ));
    let report = workspace.analyze("run app --target large");
    assert!(
        report.warnings().contains(&"large_code_model"),
        "{:?}",
        report.warnings()
    );
    assert_eq!(report.claimed(), 0);
}

#[test]
#[ignore = "needs clang 22, lld 22 and the MemProf runtime"]
fn an_unloaded_library_is_named() {
    let workspace = Workspace::new();
    workspace.run(&format!(
        "clang++-22 {FLAGS} {INSTRUMENT} -DLIBRARY -shared -fPIC plugin.cpp -o plugin.so
        clang++-22 {FLAGS} {INSTRUMENT} -rdynamic plugin.cpp -o app"
    ));
    for (argument, outcome) in [("keep", "cold_without_cloning"), ("", "unloaded_library")] {
        workspace.record(argument);
        let report = workspace.analyze("run app plugin.so");
        assert_eq!(report.outcomes()[outcome], 4096);
        assert_eq!(
            report.warnings().contains(&"unloaded_library"),
            argument.is_empty()
        );
    }
}

#[test]
#[ignore = "needs clang 22, lld 22, llvm 22 and the MemProf runtime"]
fn objects_in_a_static_library_are_refused_with_a_recipe_that_works() {
    let workspace = Workspace::profiled("");
    workspace.compile_with_profile("");
    let link = "clang++-22 -O2 -flto=thin -fuse-ld=lld -Wl,--thinlto-index-only -o unused";
    workspace.run(&format!(
        "rm *.bc; llvm-ar-22 rc libmain.a main.o; {link} libmain.a"
    ));
    let report = workspace.analyze("libmain.a *.thinlto.bc run app");
    assert!(
        report.warnings().contains(&"archived_objects"),
        "{:?}",
        report.warnings()
    );
    let refusal = workspace
        .run("! $COLDCALL apply --plan plan.json --objects . --out planned *.thinlto.bc 2>&1");
    assert!(refusal.contains("--start-lib"), "{refusal}");

    workspace.run(&format!(
        "rm *.bc *.a; {link} -Wl,--start-lib main.o -Wl,--end-lib"
    ));
    let report = workspace.analyze("main.o main.o.thinlto.bc run app");
    assert_eq!(workspace.hinted_at_run_time(""), report.claimed());
}

#[test]
#[ignore = "needs clang 22, lld 22, llvm 22 and the MemProf runtime"]
fn folded_functions_have_the_frames_that_llvm_finds() {
    let workspace =
        Workspace::profiled("-ffunction-sections -no-pie -Wl,-z,noseparate-code -Wl,--icf=all");
    let addresses = workspace
        .run("llvm-nm-22 app | grep -E '_Z(5plain|14behind_pointer)m$' | cut -c1-16 | uniq");
    assert_eq!(
        addresses.lines().count(),
        1,
        "the two functions were not folded"
    );
    workspace.run("llvm-profdata-22 merge run --profiled-binary app -o llvm.memprofdata");
    let allocations = |profile: &str| {
        workspace.run(&format!("llvm-profdata-22 show --memory {profile} | grep -A1 Callstack | grep Function | sort -u"))
    };
    assert_eq!(
        allocations("app.memprofdata"),
        allocations("llvm.memprofdata")
    );
}
