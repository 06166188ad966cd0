//! Fixed programs, through every compiler mode and linker.

use super::build::{Build, CLANG, CLONE, GNU_LD, GUARD, LLD};

pub const SOURCES: &str = "features.cpp other.cpp";
pub const OBJECTS: &str = "features.o other.o";
/// Each shows that its clone ran.
const PLAIN_FUNCTIONS: [&str; 8] = [
    "switches",
    "recurses",
    "same_name",
    "from_other",
    "in_a_thread",
    "variadic",
    "sets_a_jump",
    "knows_itself",
];
const WITH_HANDLERS: [&str; 4] = ["throws", "rethrows", "catches", "in_both"];

pub fn check_features(build: &Build, link: &str) {
    let run = build.compare(GUARD, link);
    run.assert_clones_ran(&PLAIN_FUNCTIONS, link);
    run.assert_clones_ran(&WITH_HANDLERS, link);
    run.assert_clones_ran(&["only_by_pointer"], link);
}

#[test]
#[ignore = "needs clang 22"]
fn every_way_to_link_gives_the_same_program() {
    let build = Build::new();
    build.compile(CLANG, SOURCES);
    build.write("objects.rsp", "'features.o' @nested.rsp");
    build.write("nested.rsp", "\"other.o\"\n");
    build.sh(
        "mkdir lib twin; ar rc lib/libother.a other.o; ar rcT lib/libthin.a other.o
              cp features.o twin/other.o; ar qc libtwins.a twin/other.o other.o",
    );
    let inputs = [
        OBJECTS,
        "-Wl,--gc-sections other.o features.o",
        "features.o lib/libother.a",
        "features.o -L lib -lother",
        "features.o -Llib -l:libthin.a",
        "-Wl,--whole-archive,lib/libother.a,--no-whole-archive features.o",
        "@objects.rsp",
        "-Wl,@objects.rsp",
        "-static-pie features.o other.o",
    ];
    for linker in [LLD, GNU_LD] {
        for inputs in inputs {
            check_features(&build, &format!("{linker} {inputs}"));
        }
        // The map cannot tell whose copy of `in_both` was taken, since both members have one name.
        let run = build.compare(GUARD, &format!("{linker} libtwins.a"));
        run.assert_clones_ran(&PLAIN_FUNCTIONS, "twins");
        assert!(run.ran.contains("in_both"));

        let run = build.compare(CLONE, &format!("env A=b {linker} {OBJECTS}"));
        assert!(
            run.ran.contains("only_by_pointer"),
            "no call leads to its clone"
        );
        build.compare(GUARD, &format!("{linker} -s -Wl,--gc-sections {OBJECTS}"));
        assert_eq!(build.sh("llvm-nm-22 app"), "");
    }
    check_features(&build, &format!("{LLD} -Wl,--icf=safe {OBJECTS}"));
    check_features(
        &build,
        &format!("{LLD} -Wl,--icf=all,--gc-sections {OBJECTS}"),
    );
}

#[test]
#[ignore = "needs clang 22"]
fn every_way_to_compile_gives_the_same_program() {
    let both = &[LLD, GNU_LD][..];
    let cases = [
        ("-O0 -fno-pie", "-no-pie", both),
        (
            "-Os -fno-pie -gdwarf-4 -fno-unique-section-names",
            "-static",
            both,
        ),
        (
            "-fPIC -fno-plt -fcf-protection -fstack-protector-all -fdata-sections -g -gz",
            "-Wl,--gc-sections",
            both,
        ),
        (
            "-fno-plt -Wa,-mrelax-relocations=no -fbinutils-version=2.40 -gsplit-dwarf -g",
            "-Wl,--gc-sections",
            both,
        ),
        (
            "-Wa,--crel,--allow-experimental-crel -fstack-size-section -mcmodel=medium",
            "",
            &[LLD],
        ),
    ];
    let build = Build::new();
    for (compile, link, linkers) in cases {
        build.compile(&format!("{CLANG} {compile}"), SOURCES);
        for linker in linkers {
            check_features(&build, &format!("{linker} {link} {OBJECTS}"));
        }
    }
    // Every call goes through a register, so only guards lead to clones.
    for (compile, link) in [("-fno-pie", "-no-pie"), ("-fPIE", "-pie")] {
        build.compile(&format!("{CLANG} -mcmodel=large {compile}"), "risky.cpp");
        build.compare(GUARD, &format!("{LLD} {link} risky.o"));
    }
}

#[test]
#[ignore = "needs clang 22 and g++"]
fn every_way_to_compile_with_gcc_gives_the_same_program() {
    let build = Build::new();
    for (compile, link) in [
        ("-fno-reorder-blocks-and-partition -fcf-protection", ""),
        ("-O3 -fno-pie -fno-plt", "-no-pie"),
        ("-flto", "-flto -flto-partition=1to1 -ffunction-sections"),
        (
            "-flto -ffat-lto-objects",
            "-flto -flto-partition=none -ffunction-sections",
        ),
    ] {
        build.compile(&format!("g++ {compile}"), SOURCES);
        check_features(&build, &format!("g++ {link} -Wl,--gc-sections {OBJECTS}"));
    }
}

#[test]
#[ignore = "needs clang 22"]
fn lto_keeps_the_order_of_initializers_and_the_definitions_that_won() {
    let build = Build::new();
    for (flags, ending) in [("", "o"), ("-flto=thin", "thin"), ("-flto", "full")] {
        for name in ["features", "other"] {
            build.compile(
                &format!("{CLANG} {flags} -o {name}.{ending}"),
                &format!("{name}.cpp"),
            );
        }
        build.sh(&format!("llvm-ar-22 rc lib{ending}.a other.{ending}"));
    }
    let inputs = [
        "features.thin other.thin",
        "features.full other.full",
        "features.full other.thin -Wl,--gc-sections",
        "features.thin other.o",
        "other.o features.thin",
        "features.thin -L. -lo",
        "features.o libthin.a",
        "-Wl,--whole-archive libfull.a -Wl,--no-whole-archive features.o",
        "features.thin other.thin -Wl,--thinlto-cache-dir=cache",
    ];
    for inputs in inputs {
        check_features(&build, &format!("{LLD} -O2 -flto=thin {inputs}"));
    }
}

#[test]
#[ignore = "needs clang 22"]
fn a_shared_library_still_lets_the_program_interpose() {
    let build = Build::new();
    build.compile(&format!("{CLANG} -fPIC"), "library.cpp uses_library.cpp");
    for linker in [LLD, GNU_LD] {
        let link = format!("{linker} -shared -Wl,-z,defs library.o -o libshared.so");
        let exports = "llvm-nm-22 -D --format=just-symbols libshared.so";
        let plain_exports = build.sh(&format!("{link}; {exports}"));
        let plain = build.sh(&format!(
            "{linker} uses_library.o -L. -lshared -o app; ./app"
        ));
        assert!(plain.contains("interposed 2"));

        assert_eq!(
            build.sh(&format!("{GUARD} {link}; {exports}")),
            plain_exports
        );
        let run = build.run();
        assert_eq!(run.stdout, plain);
        run.assert_clones_ran(&["inside"], linker);
    }
}

#[test]
#[ignore = "needs clang 22"]
fn objects_may_have_or_come_to_have_more_sections_than_16_bits_count() {
    let build = Build::new();
    build.compile(CLANG, "other.cpp");
    for sections in [65_130, 66_000] {
        let filler = r#".macro fill\n .section .fill.\\@, \"e\"\n .endm\n"#;
        build.write(
            "fill.h",
            &format!(r#"asm("{filler} .rept {sections}\n fill\n .endr\n .text");"#),
        );
        build.compile(&format!("{CLANG} -include fill.h"), "features.cpp");
        let count = build.sh("llvm-readelf-22 -h features.o | grep 'Number of section'");
        assert_eq!(count.contains(" 0 ("), sections > 65_280, "{count}");
        for linker in [LLD, GNU_LD] {
            check_features(&build, &format!("{linker} {OBJECTS}"));
        }
    }
}

#[test]
#[ignore = "needs clang 22"]
fn what_is_not_safe_to_copy_is_left_alone_with_its_reason() {
    let cases = [
        ("-fno-function-sections", "it shares its section"),
        (
            "-DATTRIBUTES='[[gnu::section(\"mine\")]]'",
            "the program's own naming",
        ),
        (
            "-fsanitize=function -fsanitize-trap=function",
            "data before its entry",
        ),
        ("-DLABEL_TABLE", "a label inside it"),
        ("-DLABEL_TABLE -fno-pie", "a label inside it"),
        ("-DPROBE", "probes or patchable entries"),
        (
            "-fpatchable-function-entry=5",
            "probes or patchable entries",
        ),
        (
            "-fxray-instrument -fxray-instruction-threshold=1",
            "probes or patchable entries",
        ),
        ("-fsanitize=kcfi", "-fsanitize=kcfi"),
        ("-DRESOLVER", "an ifunc resolver"),
        ("-DRUNS_ON", "does not look like a compiler's"),
        ("-DDATA_IN_CODE", "does not look like a compiler's"),
    ];
    let build = Build::new();
    let link = format!("{LLD} -no-pie risky.o");
    let is_cloned = |build: &Build| build.sh("llvm-nm-22 app").contains("risky.memprof.1");
    build.compile(CLANG, "risky.cpp");
    build
        .compare(GUARD, &link)
        .assert_clones_ran(&["callee"], "safe");
    assert!(is_cloned(&build));

    for (flags, reason) in cases {
        build.compile(&format!("{CLANG} {flags}"), "risky.cpp");
        build.compare(GUARD, &link);
        assert!(!is_cloned(&build), "{flags}");
        let printed = build.stderr_of(&format!("{CLONE} {link}"));
        assert!(printed.contains(reason), "{flags}: {printed}");
    }
}

const HINT: &str = "$COLDCALL link --clone-everything --hint-everything 200 --";

#[test]
#[ignore = "needs clang 22"]
fn hints_reach_the_overloads_wherever_they_are() {
    let hinted = "new size 1 alignment 0 hint 200\narray size 2 alignment 0 hint 200\n\
                  nothrow size 3 alignment 0 hint 200\nnew size 4 alignment 64 hint 200\n\
                  nothrow size 5 alignment 64 hint 200\nno memory\nnew size 6 alignment 0 hint 200\n";
    let build = Build::new();
    build.compile(&format!("{CLANG} -fPIC"), "overloads.cpp allocates.cpp");
    build.compile(&format!("{CLANG} -fno-plt -o got.o"), "allocates.cpp");
    build.compile(
        &format!("{CLANG} -flto=thin -o overloads.thin"),
        "overloads.cpp",
    );
    build.sh(&format!(
        "ar rc libstatic.a overloads.o; {LLD} -shared overloads.o -o libdynamic.so"
    ));

    let mut links = vec![format!("{LLD} -flto=thin allocates.o overloads.thin")];
    for linker in [LLD, GNU_LD] {
        links.push(format!(
            "{linker} -Wl,--gc-sections allocates.o overloads.o"
        ));
        links.push(format!("{linker} got.o libstatic.a"));
        links.push(format!(
            "{linker} allocates.o -Wl,--as-needed -L. -ldynamic"
        ));
        let without = build.sh(&format!("{HINT} {linker} allocates.o -o app; ./app"));
        assert_eq!(without, "no memory\n");
    }
    for link in links {
        assert_eq!(
            build.sh(&format!("{HINT} {link} -o app; ./app")),
            hinted,
            "{link}"
        );
    }
}

#[test]
#[ignore = "needs clang 22"]
fn a_shared_library_hints_only_if_the_program_has_the_overloads() {
    let build = Build::new();
    build.compile(
        &format!("{CLANG} -fPIC"),
        "library.cpp uses_library.cpp overloads.cpp",
    );
    for linker in [LLD, GNU_LD] {
        build.sh(&format!(
            "{HINT} {linker} -shared -Wl,-z,defs library.o -o libshared.so"
        ));
        let run = |extra| {
            build.sh(&format!(
                "{linker} uses_library.o {extra} -L. -lshared -o app; ./app"
            ))
        };
        let without = run("");
        assert_eq!(
            run("overloads.o"),
            format!("array size 42 alignment 0 hint 200\n{without}")
        );
    }
}

#[test]
#[ignore = "needs clang 22"]
fn clones_have_lines_and_the_output_keeps_its_protections() {
    let build = Build::new();
    build.compile(
        &format!("{CLANG} -fdebug-info-for-profiling -fcf-protection -fPIC"),
        "library.cpp",
    );
    for linker in [LLD, GNU_LD] {
        build.sh(&format!(
            "{GUARD} {linker} -shared -nostartfiles -Wl,--gc-sections library.o -o lib.so"
        ));
        let place = build.sh(
            "llvm-nm-22 lib.so | sed -n 's/ t inside.memprof.1$//p' | llvm-addr2line-22 -e lib.so",
        );
        assert!(place.contains("library.cpp:8"), "{linker}: {place}");
        let headers = build.sh("llvm-readelf-22 --notes --segments lib.so");
        assert!(
            headers.contains("IBT, SHSTK") && !headers.contains("RWE"),
            "{headers}"
        );
    }
}
