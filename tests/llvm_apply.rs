//! Builds a program from a coldcall plan with stock clang, and looks at the hints that it passes at run time.

use std::fs;
use std::path::Path;
use std::process::Command;

const COMPILE: &str = "clang++-22 -O2 -gmlt -fdebug-info-for-profiling -fno-exceptions -fno-pie \
                       -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer";
const LINK: &str = "-no-pie -fuse-ld=lld -Wl,--build-id -Wl,-z,noseparate-code";

fn run(folder: &Path, line: &str) -> String {
    let output = Command::new("sh")
        .args(["-ec", line])
        .env("COLDCALL", env!("CARGO_BIN_EXE_coldcall"))
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs clang 22, lld 22, llvm 22 and the MemProf runtime"]
fn the_built_program_hints_exactly_its_cold_allocations() {
    let scratch = tempfile::tempdir().unwrap();
    let run = |line: &str| run(scratch.path(), line);
    for source in Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/apply")
        .read_dir()
        .unwrap()
    {
        let source = source.unwrap();
        fs::copy(source.path(), scratch.path().join(source.file_name())).unwrap();
    }
    run(&format!(
        "{COMPILE} {LINK} -fmemory-profile main.cpp library.cpp -o profiled && ./profiled wait"
    ));
    run("llvm-profdata-22 merge memprof.profraw.* --profiled-binary profiled -o run.memprofdata");
    let use_profile = "-flto=thin -fmemory-profile-use=run.memprofdata -mllvm -memprof-ave-lifetime-cold-threshold=1";
    run(&format!("{COMPILE} {use_profile} -c main.cpp library.cpp"));
    run(&format!(
        "clang++-22 -O2 {LINK} -flto=thin -Wl,--thinlto-index-only main.o library.o -o /dev/null"
    ));

    // The objects are not in the order of the link, so the indexes must settle which copies prevail.
    run(
        r#""$COLDCALL" analyze library.o main.o *.thinlto.bc run.memprofdata --cold-lifetime 1 --plan plan.json"#,
    );
    run(r#""$COLDCALL" apply --plan plan.json --objects . --out planned *.thinlto.bc"#);
    for name in ["main", "library"] {
        run(&format!(
            "clang++-22 -O2 -fno-pie -c -x ir {name}.o -fthinlto-index=planned/{name}.o.thinlto.bc -o {name}.native \
             -mllvm -enable-memprof-context-disambiguation -mllvm -optimize-hot-cold-new -mllvm -cold-new-hint-value=0"
        ));
    }
    let printed = run(&format!(
        "clang++-22 {LINK} main.native library.native allocator.cpp -o app && ./app"
    ));
    let sizes = |hint| {
        Vec::from_iter(
            printed
                .lines()
                .filter_map(|line| line.strip_suffix(hint)?.parse::<u32>().ok()),
        )
    };
    assert_eq!(
        sizes(" cold"),
        [1 << 12 | 16, 1 << 13, 1 << 14, 1 << 15, 1 << 16, 1 << 17]
    );
    assert_eq!(sizes(" other"), [16, 32, 64, 128, 256, 512]);
}
