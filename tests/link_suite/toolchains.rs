//! Every compiler and linker that docs/link.md lists, and the options that ordinary builds give them.

use super::build::{Build, CLONE, GUARD, LLD, text};
use super::programs::{OBJECTS, SOURCES, check_features};
use super::with_cc::{assert_hints_kept_block, compiled_c};

/// A C compiler with its flags, its C++ driver, and the linkers that it works with.
const TOOLCHAINS: [(&str, &str, &[&str]); 5] = [
    ("clang-22", "clang++-22", &["lld", "bfd", "mold"]),
    (
        "clang-22 -flto=thin",
        "clang++-22 -flto=thin",
        &["lld", "bfd", "mold"],
    ),
    (
        "clang-22 -flto",
        "clang++-22 -flto",
        &["lld", "bfd", "mold"],
    ),
    ("gcc", "g++", &["lld", "bfd", "mold"]),
    ("gcc -flto", "g++ -flto", &["bfd", "mold"]),
];

/// GCC knows no name for lld with a version in it.
fn link_with(driver: &str, linker: &str) -> String {
    format!("{driver} -O2 -g1 -ffunction-sections -B/usr/lib/llvm-22/bin -fuse-ld={linker}")
}

#[test]
#[ignore = "needs clang 22, GCC and mold"]
fn each_toolchain_hints_the_cold_block() {
    for (compiler, _, linkers) in TOOLCHAINS {
        let build = compiled_c(compiler);
        for linker in linkers {
            assert_hints_kept_block(&build, &format!("{} store.o", link_with(compiler, linker)));
        }
    }
}

#[test]
#[ignore = "needs clang 22, GCC and mold"]
fn each_toolchain_gives_the_same_program_with_everything_cloned() {
    let build = Build::new();
    for (_, driver, linkers) in TOOLCHAINS {
        build.compile(driver, SOURCES);
        build.sh("rm -f libother.a; PATH=/usr/lib/llvm-22/bin:$PATH; gcc-ar rc libother.a other.o");
        if driver.starts_with("clang") {
            build.sh("llvm-ranlib-22 libother.a");
        }
        for linker in linkers {
            let link = link_with(driver, linker);
            check_features(&build, &format!("{link} {OBJECTS}"));
            check_features(
                &build,
                &format!("{link} -Wl,--gc-sections features.o -L. -lother"),
            );
            if *linker != "bfd" {
                check_features(&build, &format!("{link} -Wl,--icf=all {OBJECTS}"));
            }
            build.compare(GUARD, &format!("{link} -s -static {OBJECTS}"));
        }
    }
}

#[test]
#[ignore = "needs clang 22, GCC and mold"]
fn split_functions_are_cloned_with_their_fragments() {
    let build = Build::new();
    for (compiler, linkers) in [
        ("g++", &["lld", "bfd", "mold"][..]),
        // With lld, even the plain link of this one cannot catch an exception.
        (
            "clang++-22 -fbasic-block-sections=all -fdebug-info-for-profiling",
            &["bfd", "mold"],
        ),
    ] {
        build.compile(compiler, SOURCES);
        for linker in linkers {
            let link = format!("{} {OBJECTS}", link_with("g++", linker));
            let run = build.compare(GUARD, &link);
            let is_fragment =
                |name: &String| name.contains("catches") && name.contains(".memprof.1.");
            assert!(
                run.ran.iter().any(is_fragment),
                "{compiler}, {linker}: {:?}",
                run.ran
            );
        }
        // The last byte, since GCC gives a landing pad's first no line.
        let place = build.sh(
            r"set -- $(llvm-nm-22 -S app | grep ' catches\.memprof\.1\.' | sort -k2 | tail -1)
              llvm-addr2line-22 -i -e app $(printf %x $((0x$1 + 0x$2 - 1)))",
        );
        assert!(place.contains("features.cpp"), "{compiler}: {place}");
    }
}

#[test]
#[ignore = "needs clang 22"]
fn so_are_those_that_clang_splits_by_a_profile() {
    let build = Build::new();
    build.sh(
        "clang++-22 -O2 -w -fprofile-generate=counts risky.cpp -o app; ./app; llvm-profdata-22 merge counts -o run.profdata",
    );
    build.compile(
        "clang++-22 -fprofile-use=run.profdata -fsplit-machine-functions",
        "risky.cpp",
    );
    let printed = build.sh(&format!("{GUARD} {LLD} risky.o -o app; ./app $(seq 200)"));
    assert_eq!(printed, "large\n404\n");
    assert!(build.sh("nm app").contains("risky.memprof.1.cold"));
}

#[test]
#[ignore = "needs clang 22 and GCC"]
fn ordinary_options_do_not_get_in_the_way() {
    let cases = [
        ("clang-22 -mretpoline", "clang-22 -fuse-ld=lld store.o"),
        (
            "gcc -mindirect-branch=thunk -mfunction-return=thunk -fcf-protection=none",
            "gcc store.o",
        ),
        (
            "clang-22",
            "clang-22 -fuse-ld=lld --config=./collect.cfg store.o",
        ),
        (
            "clang-22",
            "clang-22 -fuse-ld=lld -Wl,--symbol-ordering-file=order,--gc-sections,--fatal-warnings store.o",
        ),
        ("clang-22", "clang-22 -fuse-ld=lld own/libm.a -lm"),
        (
            "clang-22 -flto=thin",
            "clang-22 -flto=thin -fuse-ld=lld store.o -Wl,--format=binary,order,--format=default",
        ),
        (
            "clang-22 -flto=thin",
            "clang-22 -flto=thin -fuse-ld=lld -rdynamic own/libm.a -Wl,--exclude-libs,ALL",
        ),
        (
            "clang-22 -flto=thin",
            "clang-22 -O2 -flto=thin -fuse-ld=lld store.bc",
        ),
        (
            "clang-22 -flto=thin",
            "clang-22 -O2 -ffunction-sections store.bc",
        ),
        ("gcc -flto", "gcc -O2 -g1 -ffunction-sections store.o"),
    ];
    for (compiler, link) in cases {
        let build = compiled_c(compiler);
        build.write(
            "collect.cfg",
            "# For a release\n-Wl,--gc-sections,--icf=all\n",
        );
        build.write("order", "make\nkeep\nmain\n");
        build.sh("cp store.o store.bc; mkdir own; llvm-ar-22 rc own/libm.a store.o");
        assert_hints_kept_block(&build, link);
    }
}

#[test]
#[ignore = "needs clang 22"]
fn a_shared_library_keeps_its_versions_through_lto() {
    let build = Build::new();
    build.write(
        "table.c",
        r#"int dropped(int x) { return x + 1; }
           int open_2(int x) { return dropped(x); }
           int close_2(int x) { return 2 * x; }
           __asm__(".symver close_2, close@@@V2");"#,
    );
    build.write(
        "versions",
        "V2 { global: open_2; close; local: dropped; *; };",
    );
    for flags in ["", "-flto"] {
        build.sh(&format!(
            "clang-22 -O2 -fPIC -ffunction-sections {flags} -c table.c"
        ));
        let link = format!(
            "clang-22 -O2 {flags} -fuse-ld=lld -shared -Wl,--version-script=versions table.o"
        );
        let said = build.stderr_of(&format!("{CLONE} {link}"));
        assert!(!said.contains("map does not tell"), "{said}");
        assert!(build.sh("nm a.out").contains("close.memprof.1"), "{flags}");
    }
}

#[test]
#[ignore = "needs GCC and binutils 2.40"]
fn clones_are_listed_in_sframe() {
    let build = compiled_c("gcc -Wa,--gsframe");
    assert_hints_kept_block(&build, "gcc store.o");
    let clone = build.sh("nm app | sed -n 's/^0*\\(.*\\) . make.memprof.1$/\\1/p'");
    let listed = build.sh("readelf --sframe app");
    assert!(
        listed.contains(&format!("pc = 0x{},", clone.trim())),
        "{clone}{listed}"
    );
}

#[test]
#[ignore = "needs clang 22"]
fn what_the_linker_tells_of_its_work_is_of_the_users_link() {
    let build = compiled_c("clang-22");
    build.sh("ar rc libstore.a store.o");
    let link = "clang-22 -fuse-ld=lld libstore.a -Wl,--why-extract=why,--time-trace,--time-trace-granularity=0,--trace -o app";
    let plain = build.sh(&format!("{link}; cat why; rm why app.time-trace"));
    assert_eq!(build.sh(&format!("{CLONE} {link}; cat why")), plain);
    let trace = text(&build.read("app.time-trace"));
    assert!(
        trace.contains("libstore.a") && !trace.contains("/copy"),
        "{trace}"
    );
}

#[test]
#[ignore = "needs clang 22 and GCC"]
fn gccs_copies_and_local_functions_match_a_profile_from_clang() {
    let build = Build::new();
    let flags = "-O2 -g1 -ffunction-sections -w";
    build.sh(&format!(
        "clang++-22 {flags} -fdebug-info-for-profiling -fmemory-profile -fno-omit-frame-pointer \
           -fno-optimize-sibling-calls -Wl,--build-id locals.cpp -o app.inst
         MEMPROF_OPTIONS=log_path=raw ./app.inst; mv raw.* run.raw"
    ));
    for (lto, suffixes) in [
        ("", &[".part.", ".isra.", ".constprop."][..]),
        ("-flto -flto-partition=max", &[".lto_priv."]),
    ] {
        let said = build.stderr_of(&format!(
            "g++ {flags} {lto} -c locals.cpp
             $COLDCALL link run.raw app.inst --cold-lifetime 0 --allocator count -- g++ {flags} {lto} locals.o -o app"
        ));
        assert!(!said.contains("older source"), "{said}");
        let counts = build.stderr_of("./app");
        assert!(
            counts.contains(r#""cold_bytes": 15872,"#),
            "{lto}: {counts}{said}"
        );
        let symbols = build.sh("nm app");
        for suffix in suffixes {
            assert!(symbols.contains(suffix), "GCC made no {suffix}: {symbols}");
        }
    }
}

#[test]
#[ignore = "needs clang 22 and mold"]
fn a_caller_that_a_guard_tests_is_not_folded_into_its_twin() {
    let build = compiled_c("clang-22");
    build.sh(
        "sed -i 's/busy = make(64)/kept = maker(1000)/; s/kept && busy/kept/' store.c
         clang-22 -O2 -g1 -ffunction-sections -fdebug-info-for-profiling -c store.c",
    );
    let link = |linker| format!("clang-22 -fuse-ld={linker} -Wl,--icf=all store.o");
    let places = build.sh(&format!(
        "{}; nm a.out | grep -wE 'keep|use' | cut -c1-16 | sort -u",
        link("lld")
    ));
    assert_eq!(places.lines().count(), 1, "a plain link folds the twins");
    assert_hints_kept_block(&build, &link("lld"));
    assert_hints_kept_block(&build, &link("mold"));
}

#[test]
#[ignore = "needs GCC"]
fn an_allocator_whose_registers_gcc_counts_on_gets_no_hint() {
    let build = compiled_c("gcc");
    build.sh("gcc -O2 -g1 -ffunction-sections -fno-builtin -c own_allocator.c");
    let hint = "$COLDCALL link --clone-everything --hint-everything 0 --allocator count --";
    assert_eq!(build.compare(hint, "gcc own_allocator.o").stdout, "right\n");
}
