//! Matches real profiles against real targets, and reads the debug info of the clones with other tools.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const CLANG: &str = "clang++-22 -O2 -gmlt -fdebug-info-for-profiling";
const PROFILING: &str = "-DPROFILED -fmemory-profile -fno-omit-frame-pointer \
                         -mno-omit-leaf-frame-pointer -fuse-ld=lld -Wl,--build-id";
const KEEP_TAIL_FRAMES: &str = "-fno-optimize-sibling-calls";
const RAW: &str = "run.memprofraw profiled";
const INDEXED: &str = "run.memprofdata";
/// In the order of `main.cpp`, where shape k allocates `16 << k` cold bytes.
const SHAPES: [&str; 8] = [
    "inlining",
    "merged",
    "loop",
    "jumps",
    "jumps_by_pointer",
    "thunk",
    "constructor",
    "one_name",
];
const COLD_BYTES: u64 = (16 << SHAPES.len()) - 16;

struct Build(TempDir);

impl Build {
    fn profiled_with(flags: &str) -> Self {
        let build = Self(tempfile::tempdir().unwrap());
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/target");
        for source in sources.read_dir().unwrap() {
            let source = source.unwrap();
            fs::copy(source.path(), build.0.path().join(source.file_name())).unwrap();
        }
        build.run(&format!(
            "{CLANG} {PROFILING} {flags} main.cpp library.cpp -o profiled
             ./profiled
             mv memprof.profraw.* run.memprofraw
             llvm-profdata-22 merge run.memprofraw --profiled-binary profiled -o run.memprofdata
             clang++-22 -O2 -c count.cpp"
        ));
        build
    }

    fn try_run(&self, script: &str) -> Output {
        Command::new("sh")
            .args(["-ec", script])
            .env("COLDCALL", env!("CARGO_BIN_EXE_coldcall"))
            .current_dir(self.0.path())
            .output()
            .unwrap()
    }

    /// Both streams.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        let output = self.try_run(script);
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{script}: {printed}");
        printed
    }

    fn compile(&self, flags: &str) {
        self.run(&format!(
            "{CLANG} -ffunction-sections {flags} -c main.cpp library.cpp"
        ));
    }

    fn link(&self, profile: &str, flags: &str) -> String {
        self.run(&link_script(profile, flags))
    }

    fn report(&self) -> Value {
        serde_json::from_slice(&fs::read(self.0.path().join("report.json")).unwrap()).unwrap()
    }

    fn promised_bytes(&self) -> u64 {
        let mut promised = 0;
        for row in self.report()["ledger"]["outcomes"].as_array().unwrap() {
            if row["outcome"] == "hinted" || row["outcome"] == "cold_without_cloning" {
                let bytes = row["bytes"].to_string();
                promised += bytes.trim_matches('"').parse::<u64>().unwrap();
            }
        }
        promised
    }

    #[track_caller]
    fn assert_every_shape_is_hinted(&self, case: &str) {
        let hinted: u64 = self.run("./app").parse().unwrap();
        let shapes = SHAPES.iter().enumerate();
        let missed: Vec<_> = shapes.filter(|(k, _)| hinted & 16 << k == 0).collect();
        assert_eq!(hinted, COLD_BYTES, "{case}: missed {missed:?}");
        assert_eq!(self.promised_bytes(), COLD_BYTES, "{case}");
    }
}

fn link_script(profile: &str, flags: &str) -> String {
    format!(
        r#""$COLDCALL" link {profile} --cold-lifetime 0 --report report.json -- \
           clang++-22 -O2 -fuse-ld=lld {flags} main.o library.o count.o -o app"#
    )
}

#[test]
#[ignore = "needs clang 22, lld 22, llvm 22 and the MemProf runtime"]
fn every_shape_is_hinted_however_the_two_builds_differ() {
    let builds = [
        ("", ""),
        ("-O3 -g", "-fuse-ld=bfd"),
        ("-O1", ""),
        ("-Os", ""),
        ("-g -gdwarf-4 -gz -fno-pie", "-no-pie"),
        ("-fno-plt -Wa,-mrelax-relocations=no", "-static-libstdc++"),
        ("-fcf-protection", "-Wl,-z,now"),
        ("-flto=thin", "-flto=thin"),
        ("-flto -g", "-flto"),
    ];
    for profiling in [KEEP_TAIL_FRAMES, ""] {
        let build = Build::profiled_with(profiling);
        for (compiling, linking) in builds {
            build.compile(compiling);
            for profile in [RAW, INDEXED] {
                build.link(profile, linking);
                build
                    .assert_every_shape_is_hinted(&format!("{profile} ({profiling}), {compiling}"));
            }
        }
    }
}

#[test]
#[ignore = "needs clang 22, lld 22, llvm 22, the MemProf runtime and gdb"]
fn a_backtrace_through_clones_has_files_lines_and_inlined_frames() {
    let build = Build::profiled_with(KEEP_TAIL_FRAMES);
    let builds = [
        ("", ""),
        ("-g", "-fuse-ld=bfd -Wl,--gc-sections"),
        ("-g -gsplit-dwarf", ""),
        ("-g -gdwarf-4 -gsplit-dwarf", ""),
        ("-flto=thin", "-flto=thin"),
    ];
    for (compiling, linking) in builds {
        build.compile(compiling);
        build.link(RAW, linking);
        let printed = build.run(
            "gdb -nx -batch -ex 'break *_Znwm12__hot_cold_t' -ex run -ex backtrace -ex up -ex 'info symbol $pc' ./app",
        );
        assert!(printed.contains(".memprof.1"), "{compiling}: {printed}");
        let frames: Vec<_> = printed
            .lines()
            .filter(|line| line.starts_with('#'))
            .collect();
        let expected = [
            ("innermost", 11),
            ("middle", 12),
            ("outer", 13),
            ("inlining", 14),
            ("main", 52),
        ];
        for (depth, (function, line)) in expected.into_iter().enumerate() {
            let frame = frames.get(depth + 1).unwrap_or(&"");
            assert!(
                frame.contains(function) && frame.ends_with(&format!("main.cpp:{line}")),
                "{compiling}: {printed}"
            );
        }
        // The check of string offsets is left out: it objects to the strings that GNU ld merges in any link.
        build.run("llvm-dwarfdump-22 --verify --debug-abbrev --debug-info --debug-line app");
    }
}

#[test]
#[ignore = "needs clang 22, lld 22, llvm 22 and the MemProf runtime"]
fn split_debug_info_comes_from_its_files_or_from_a_package() {
    let build = Build::profiled_with(KEEP_TAIL_FRAMES);
    for version in [4, 5] {
        build.compile(&format!("-g -gdwarf-{version} -gsplit-dwarf"));
        build.link(RAW, "");
        build.assert_every_shape_is_hinted(&format!("DWARF {version}, .dwo"));

        build.run("llvm-dwp-22 main.dwo library.dwo -o package && rm library.dwo");
        let printed = build.link(RAW, "");
        assert!(printed.contains("library.dwo"), "{printed}");

        build.run("rm main.dwo");
        let refusal = build.try_run(&link_script(RAW, ""));
        let printed = String::from_utf8_lossy(&refusal.stderr);
        assert!(
            !refusal.status.success() && printed.contains("main.dwo"),
            "{printed}"
        );

        build.run("mv package app.dwp");
        build.link(RAW, "");
        build.assert_every_shape_is_hinted(&format!("DWARF {version}, .dwp"));
        build.run("rm app.dwp");
    }
}

#[test]
#[ignore = "needs clang 22, lld 22, llvm 22 and the MemProf runtime"]
fn only_the_profiled_program_needs_debug_info_and_gets_hints() {
    let build = Build::profiled_with(KEEP_TAIL_FRAMES);
    for (flags, remedy) in [
        ("-g0", "-gmlt"),
        (
            "-fno-debug-info-for-profiling",
            "-fdebug-info-for-profiling",
        ),
    ] {
        build.compile(flags);
        let refusal = build.try_run(&link_script(RAW, ""));
        let printed = String::from_utf8_lossy(&refusal.stderr);
        assert!(
            !refusal.status.success() && printed.contains(remedy),
            "{printed}"
        );
    }

    // Another program, which shares library.cpp.
    build.run(
        r#"echo '#include "shapes.h"
                 int main() { used(Buffer(8).block); }' > main.cpp"#,
    );
    build.compile("");
    build.link(RAW, "");
    assert_eq!(build.run("./app"), "0");

    build.run(
        "echo 'int main() { return __builtin_printf(\"%d\", 1) < 0; }' > main.cpp && : > library.cpp",
    );
    build.compile("-g0");
    build.link(RAW, "");
}
