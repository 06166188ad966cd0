//! The comparison with the plain link, alone. A wrapper puts a fault into every link but the user's own.

use super::build::{Build, CLONE, text};
use super::with_cc::compiled_c;

/// `change` is a `case` branch or several, which may set `word`. An empty one is dropped.
#[track_caller]
fn assert_caught(build: &Build, change: &str, link: &str, difference: &str) {
    let script = format!(
        r#"case "$*" in *--no-fatal-warnings*) ;; *) exec "$@" ;; esac
           for word; do shift; case $word in {change} esac; [ -z "$word" ] || set -- "$@" $word; done
           exec "$@""#
    );
    build.write("saboteur", &script);
    build.sh(&format!("rm -f app; {CLONE} {link} -o app; rm app"));

    let refused = build.try_sh(&format!("{CLONE} sh saboteur {link} -o app"));
    let said = text(&refused.stderr);
    assert_eq!(refused.status.code(), Some(1), "{link}: {said}");
    assert!(
        said.contains("would differ from a plain link") && said.contains(difference),
        "{link}: {said}"
    );
    assert!(!build.path("app").exists());

    let fallback = "$COLDCALL link --clone-everything --on-error plain --";
    build.sh(&format!(
        "{fallback} sh saboteur {link} -o app; mv app ours; {link} -o app; cmp app ours"
    ));
}

#[test]
fn it_sees_a_copy_that_the_script_does_not_find() {
    let build = compiled_c("cc");
    let elsewhere = "*/copy*/plugin.o) cp $word moved.o; word=moved.o ;;";
    let link = "cc registry.o plugins/plugin.o -Wl,-T,plugins.ld";
    assert_caught(
        &build,
        elsewhere,
        link,
        "entry is not between plugins_start and plugins_end",
    );
    assert_caught(
        &build,
        elsewhere,
        &format!("{link} -s"),
        ".plugins lacks entries of plugins/plugin.o",
    );
}

#[test]
#[ignore = "needs GCC"]
fn it_sees_an_object_that_an_option_swallows() {
    let build = compiled_c("gcc");
    let link = "gcc registry.o -Wl,-rpath, plugins/plugin.o";
    assert_eq!(build.compare(CLONE, link).stdout, "1 0 0\n");
    assert_caught(
        &build,
        "-Wl,) word= ;;",
        link,
        ".init_array does not run add_plugin",
    );
}

#[test]
#[ignore = "needs clang 22"]
fn it_sees_an_object_of_lto_that_is_dropped() {
    let build = compiled_c("clang-22 -flto=thin");
    let link = "clang-22 -O2 -flto=thin -fuse-ld=lld registry.o constant.o";
    assert_eq!(build.compare(CLONE, link).stdout, "0 1 0\n");
    assert_caught(
        &build,
        "*/lto1.o) word= ;;",
        link,
        "constants has 4 bytes, not 8",
    );
}

#[test]
fn it_sees_other_initializers_symbols_libraries_and_protections() {
    let build = compiled_c("cc");
    build.sh(
        "sed s/add_plugin/add_other/ plugin.c | cc -O2 -ffunction-sections -xc -c - -o other.o",
    );
    let link = "cc registry.o other.o plugins/plugin.o";
    let swap = r#"*other.o) held=$word; word= ;; *plugin.o) word="$word $held" ;;"#;
    assert_caught(&build, swap, link, "runs add_plugin in place of add_other");
    assert_caught(
        &build,
        swap,
        &format!("{link} -s"),
        "add_plugin+0x0 in place of",
    );
    for (option, difference) in [
        ("-rdynamic", "it exports"),
        ("-Wl,--no-as-needed,-lm", "it needs the libraries"),
        ("-Wl,-z,execstack", "its stack is executable"),
    ] {
        assert_caught(
            &build,
            &format!("-o) word='{option} -o' ;;"),
            link,
            difference,
        );
    }
}
