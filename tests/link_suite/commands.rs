//! What a link writes besides a working program.

use super::build::{Build, CLANG, CLONE, GNU_LD, GUARD, LLD, text};

#[test]
#[ignore = "needs clang 22"]
fn the_same_inputs_give_the_same_bytes_and_stay_as_they_are() {
    let build = Build::new();
    build.compile(
        &format!("{CLANG} -fPIC"),
        "features.cpp other.cpp library.cpp",
    );
    build.compile(
        &format!("{CLANG} -flto=thin -g -gsplit-dwarf -o features.thin"),
        "features.cpp",
    );
    build.write("versions", "V1 { global: *; };");
    build.sh("ar rc libother.a other.o; mkdir another-folder");
    let inputs = build.sh("sha256sum *.o *.a");
    let links = [
        format!("{LLD} features.o libother.a"),
        format!("{GNU_LD} features.o libother.a"),
        format!("{LLD} -flto=thin -g -gsplit-dwarf features.thin libother.a"),
        // Without a soname, the output's path names its first symbol version.
        format!("{LLD} -shared -Wl,--version-script=versions library.o"),
    ];
    for link in links {
        let link = format!("{GUARD} {link} -Wl,--build-id -o out");
        build.sh(&link);
        let first = build.read("out");
        build.sh(&format!("RAYON_NUM_THREADS=1 TMPDIR=another-folder {link}"));
        assert!(first == build.read("out"), "{link}");
        assert!(!text(&first).contains(".coldcall-"), "{link}");
    }
    assert_eq!(build.sh("sha256sum *.o *.a"), inputs);
    assert!(build.sh("ls out-dwo").contains(".dwo"));
    assert_eq!(build.sh("ls -A another-folder"), "");
}

#[test]
#[ignore = "needs clang 22"]
fn the_output_goes_where_the_command_says() {
    let build = Build::new();
    build.compile(CLANG, "risky.cpp");
    build.sh("mkdir 'a folder'");
    for (option, output) in [
        ("", "a.out"),
        ("-ojoined", "joined"),
        ("--output='a folder/x'", "a folder/x"),
    ] {
        build.sh(&format!("{CLONE} {LLD} risky.o {option}"));
        assert!(
            build
                .sh(&format!("llvm-nm-22 '{output}'"))
                .contains("risky.memprof.1")
        );
    }
    // Too long for one command line, once it is expanded.
    build.write("long.rsp", &"-Wl,-z,now ".repeat(4000));
    build
        .compare(CLONE, &format!("{LLD} risky.o @long.rsp"))
        .assert_clones_ran(&["callee"], "long");
}

#[test]
#[ignore = "needs clang 22"]
fn the_users_map_and_dependency_file_name_the_users_files() {
    let build = Build::new();
    build.compile(CLANG, "risky.cpp");
    for linker in [LLD, GNU_LD] {
        let link =
            format!("{linker} risky.o -Wl,-Map,app.map -Xlinker --dependency-file=app.d -o app");
        let plain = build.sh(&format!("{link}; cat app.d; rm app.d app.map"));
        assert_eq!(build.sh(&format!("{CLONE} {link}; cat app.d")), plain);
        let map = text(&build.read("app.map"));
        assert!(
            map.contains("risky.memprof.1") && map.contains(" risky.o"),
            "{map}"
        );
        assert!(
            build
                .sh(&format!("{CLONE} {linker} risky.o -Wl,-M"))
                .contains("risky.memprof.1")
        );
    }
}

#[test]
#[ignore = "needs clang 22"]
fn warnings_are_printed_once() {
    let build = Build::new();
    build.compile(CLANG, "risky.cpp");
    for linker in [LLD, GNU_LD] {
        let printed = build.stderr_of(&format!("{CLONE} {linker} risky.o -Wl,-z,nonsense"));
        assert_eq!(printed.matches("nonsense").count(), 1, "{printed}");
    }
}

#[test]
#[ignore = "needs clang 22"]
fn a_command_that_makes_no_program_runs_as_it_is() {
    let build = Build::new();
    build.compile(CLANG, "risky.cpp");
    for (flags, output) in [
        ("-r risky.o", "out"),
        ("-c risky.cpp", "out"),
        ("risky.o", "/dev/null"),
    ] {
        let link = format!("{CLANG} {flags} -o {output}");
        build.sh(&link);
        let plain = build.read(output);
        let printed = build.stderr_of(&format!("rm -f out; {CLONE} {link}"));
        assert!(printed.contains("linked plainly, because"), "{printed}");
        assert!(build.read(output) == plain, "{link}");
    }
}
