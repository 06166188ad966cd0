//! The cold heap in linked programs, in front of each allocator.

use serde_json::Value;

use super::build::{Build, text};

const HINT: &str = "$COLDCALL link --clone-everything --hint-everything 0 --";

fn compiled(source: &str, flags: &str) -> Build {
    let build = Build::new();
    build.sh(&format!(
        "cp '{}'/tests/fixtures/heap/*.c .
         cc -O2 -fno-builtin -ffunction-sections {flags} -c {source} -o main.o
         cc -O2 -fPIC -ffunction-sections -c plugin.c",
        env!("CARGO_MANIFEST_DIR")
    ));
    build
}

#[test]
fn it_serves_over_the_c_library_unless_it_is_turned_off() {
    let build = compiled("process.c", "");
    for flags in ["", "-no-pie -Wl,-z,now,--gc-sections", "-static"] {
        build.sh(&format!("{HINT} cc main.o {flags} -o app"));
        for (command, printed) in [
            ("./app fork", "cold cold cold cold cold\n"),
            ("COLDCALL_HEAP=off ./app", "plain\n"),
            ("MALLOC_PERTURB_=255 ./app", "plain\n"),
            (
                "COLDCALL_SPILL=../tmp ./app fork",
                "file file file file file\n",
            ),
        ] {
            assert_eq!(build.sh(command), printed, "{flags}: {command}");
        }
    }
    let run = build.try_sh("COLDCALL_SPILL=missing ./app");
    assert_eq!(text(&run.stdout), "cold\n");
    assert!(text(&run.stderr).contains("stays in memory"));
    let run = build.try_sh("ulimit -c 0; ./app double-free");
    assert!(text(&run.stderr).contains("double free, or"));
}

#[test]
fn a_plugin_gains_only_under_an_executable_with_the_heap() {
    let build = compiled("process.c", "");
    build.sh(&format!("{HINT} cc -shared plugin.o -o plugin.so"));
    assert_eq!(build.sh("cc main.o -o app; ./app plugin"), "plain plain\n");
    build.sh(&format!("{HINT} cc main.o -o app"));
    assert_eq!(build.sh("./app plugin"), "cold cold\n");
    assert_eq!(build.sh("COLDCALL_HEAP=off ./app plugin"), "plain plain\n");
}

#[test]
fn measure_tells_the_cold_heap_from_the_rest() {
    let build = compiled("process.c", "");
    build.sh(&format!("{HINT} cc main.o -o app"));
    for (variable, anonymous_megabytes) in [("", 20), ("COLDCALL_SPILL=.", 0)] {
        let json = build.sh(&format!(
            "{variable} $COLDCALL measure --interval 0.1 --skip 0.5 --json -- ./app sleep"
        ));
        let measured = &serde_json::from_str::<Value>(&json).unwrap()["commands"][0];
        let megabytes = |figure: &Value| figure["median"].as_f64().unwrap() as u64 >> 20;
        assert_eq!(megabytes(&measured["anonymous_bytes"]), anonymous_megabytes);
        assert_eq!(megabytes(&measured["cold_heap"]["resident_bytes"]), 20);
        assert_eq!(megabytes(&measured["cold_heap"]["touched_bytes"]), 0);
    }
}

#[test]
fn where_a_cold_block_could_go_astray_the_link_is_plain_and_says_why() {
    let build = compiled("process.c", "");
    build.write("hiding.map", "{ local: *; };");
    build.write(
        "wrap.c",
        "void __real_free(void *); void __wrap_free(void *block) { __real_free(block); }",
    );
    build.write(
        "own.c",
        "void __libc_free(void *); void free(void *block) { __libc_free(block); }",
    );
    build.sh("cc -c wrap.c own.c");
    for (inputs, reason) in [
        ("-Wl,--version-script=hiding.map", "the link hides free"),
        ("wrap.o -Wl,--wrap=free", "the link wraps free"),
        ("own.o", "the program's free comes from own.o"),
    ] {
        let said = build.stderr_of(&format!("{HINT} cc main.o {inputs} -o app"));
        assert!(
            said.contains(&format!("plainly, because {reason}")),
            "{said}"
        );
        assert_eq!(build.sh("./app"), "plain\n");
    }
}

const ALLOCATORS: [(&str, &str); 6] = [
    ("-DJEMALLOC=", "-ljemalloc"),
    ("-DJEMALLOC=", "-l:libjemalloc_pic.a -lm"),
    ("-DMIMALLOC", "-lmimalloc"),
    ("-DGPERFTOOLS", "-ltcmalloc_minimal"),
    ("-DGPERFTOOLS", "-ltcmalloc"),
    ("-DGPERFTOOLS", "-l:libtcmalloc_minimal.a -lstdc++ -lm"),
];

#[test]
#[ignore = "needs lld, mold, jemalloc, mimalloc and gperftools"]
fn every_function_of_an_allocator_understands_a_cold_block() {
    for (name, libraries) in ALLOCATORS {
        let build = compiled("extensions.c", name);
        build.sh("cc -O2 -ffunction-sections -c process.c");
        for driver in [
            "cc",
            "clang-22 -fuse-ld=lld -Wl,--gc-sections,--as-needed",
            "cc -fuse-ld=mold",
        ] {
            let link = format!("{HINT} {driver} main.o {libraries} -o app; ./app");
            assert_eq!(build.sh(&link), "cold\n", "{link}");
        }
        let link = format!("{HINT} cc process.o {libraries} -o app; COLDCALL_SPILL=. ./app fork");
        assert_eq!(build.sh(&link), "file file file file file\n", "{link}");
    }
}

#[test]
#[ignore = "needs LLVM 22 and jemalloc"]
fn an_allocator_is_found_under_any_prefix() {
    let build = compiled("extensions.c", "-DJEMALLOC=store_");
    build.sh(
        r#"archive=$(cc -print-file-name=libjemalloc_pic.a)
           llvm-nm-22 "$archive" | awk '$2 == "T" && $3 !~ /^(je_|_Z)/ { print $3, "store_" $3 }' > names
           objcopy --redefine-syms=names "$archive" libbundled.a"#,
    );
    for flags in ["", "-static"] {
        let link = format!("{HINT} cc {flags} main.o libbundled.a -lm -o app; ./app");
        assert_eq!(build.sh(&link), "cold\n", "{flags}");
    }
    assert_eq!(build.sh("MALLOC_CONF=junk:true ./app"), "plain\n");
    // Only the program is IR, and not its allocator.
    let flags = "-O2 -fno-builtin -flto -ffunction-sections";
    let link = format!("{HINT} cc {flags} ir.o libbundled.a -lm -o app; ./app");
    assert_eq!(
        build.sh(&format!(
            "cc {flags} -DJEMALLOC=store_ -c extensions.c -o ir.o; {link}"
        )),
        "cold\n"
    );

    // A fork of jemalloc has one more function.
    build.write("peek.c", "int store_peek(void *block) { return !block; }");
    build.write(
        "user.c",
        "int store_peek(void *); int user(void) { return store_peek(0); }",
    );
    build.sh(
        "cc -c peek.c user.c; ar x libbundled.a jemalloc.pic.o
         ld -r jemalloc.pic.o peek.o -o both.o; mv both.o jemalloc.pic.o; ar r libbundled.a jemalloc.pic.o",
    );
    assert_eq!(
        build.sh(&format!("{HINT} cc main.o libbundled.a -lm -o app; ./app")),
        "cold\n"
    );
    build.sh(&format!("{HINT} cc main.o user.o libbundled.a -lm -o app"));
    assert_eq!(build.sh("./app"), "plain\n");
}

#[test]
#[ignore = "needs jemalloc, mimalloc and gperftools"]
fn a_function_that_is_not_taken_over_costs_the_hints() {
    for (name, library, function) in [
        ("-DMIMALLOC", "-lmimalloc", "mi_rezalloc"),
        ("-DGPERFTOOLS", "-ltcmalloc", "MallocExtension_GetOwnership"),
    ] {
        let build = compiled("extensions.c", &format!("{name} -DUNKNOWN"));
        let said = build.stderr_of(&format!("{HINT} cc main.o {library} -o app"));
        assert!(
            said.contains(&format!("the program uses {function}")),
            "{said}"
        );
        assert_eq!(build.sh("./app"), "plain\n");
    }
    let build = compiled("process.c", "");
    build.sh(&format!("{HINT} cc main.o -o app"));
    assert_eq!(build.sh("LD_PRELOAD=libjemalloc.so.2 ./app"), "plain\n");
}
