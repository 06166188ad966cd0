//! Whatever goes wrong, the old output stays, the cause is named, and nothing is left behind.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::build::{Build, CLANG, CLONE, GNU_LD, LLD, text};

const OLD: &str = "the old output";

fn with_old_output() -> Build {
    let build = Build::new();
    build.compile(CLANG, "risky.cpp");
    build.write("app", OLD);
    build
}

/// Returns stderr.
#[track_caller]
fn fail(build: &Build, script: &str, status: i32) -> String {
    let output = build.try_sh(script);
    let printed = text(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{script}: {printed}");
    assert_eq!(text(&build.read("app")), OLD, "{script}");
    printed
}

/// Which links a wrapper acts on, as patterns for their words.
const FIRST: &str = "*/first.map*";
const SECOND: &str = "*/second.map*";
const EVERY: &str = "*";

/// Writes a wrapper for a link command, which runs `action` after some links.
fn wrap(build: &Build, links: &str, action: &str) {
    let script = format!(
        r#"ulimit -S -f unlimited; "$@" || exit
           case "$*" in {links}) {action} ;; esac"#
    );
    build.write("wrapper", &script);
}

#[test]
#[ignore = "needs clang 22"]
fn a_failing_link_says_what_it_would_have_said() {
    let build = with_old_output();
    build.compile(CLANG, "uses_library.cpp");
    for linker in [LLD, GNU_LD] {
        for inputs in [
            "uses_library.o",
            "risky.o missing.o",
            "-r risky.o -Wl,--nonsense",
        ] {
            let plain = build.try_sh(&format!("{linker} {inputs} -o plain"));
            let printed = fail(&build, &format!("{CLONE} {linker} {inputs} -o app"), 1);
            assert_eq!(printed, text(&plain.stderr));
        }
    }
    wrap(&build, EVERY, "echo refused >&2; exit 42");
    let printed = fail(
        &build,
        &format!("{CLONE} sh wrapper {LLD} risky.o -o app"),
        42,
    );
    assert_eq!(printed, "refused\n");
    wrap(&build, EVERY, "echo refused; exit 42");
    let output = build.try_sh(&format!("{CLONE} sh wrapper {LLD} risky.o -o app"));
    assert_eq!(text(&output.stdout), "refused\n");
}

#[test]
#[ignore = "needs clang 22"]
fn what_cannot_be_rewritten_is_refused_with_a_remedy() {
    let build = with_old_output();
    build.write("tiny.c", "void _start(void) {}");
    build.sh("clang-22 --target=aarch64-linux-gnu -c tiny.c -o arm.o");
    build.sh("clang-22 --target=aarch64-linux-gnu -flto=thin -c tiny.c -o arm.thin");
    let arm = format!("{LLD} --target=aarch64-linux-gnu -nostdlib");
    let cases = [
        (format!("{arm} arm.o"), "only x86-64 code"),
        (format!("{arm} -flto=thin arm.thin"), "only x86-64 code"),
        (
            format!("{LLD} risky.cpp"),
            "compile each source with -c first",
        ),
        (
            format!("{CLANG} -fuse-ld=gold risky.o"),
            "not lld, GNU ld or mold",
        ),
        ("ld risky.o".into(), "link through a compiler driver"),
        ("no-such-compiler risky.o".into(), "cannot run it"),
        ("true risky.o".into(), "it wrote no output"),
    ];
    for (link, message) in cases {
        let printed = fail(&build, &format!("{CLONE} {link} -o app"), 1);
        assert!(printed.contains(message), "{link}: {printed}");
    }
}

#[test]
#[ignore = "needs clang 22"]
fn a_second_link_that_fails_or_goes_astray_is_not_delivered() {
    let build = with_old_output();
    let swap_versions = r#"sed -i -E '/ __coldcall/ { s/\.0$/.x/; s/\.1$/.0/; s/\.x$/.1/ }' "$TMPDIR"/.coldcall-*/second.map"#;
    let cases = [
        (
            "echo 'No space left on device' >&2; exit 1",
            "No space left on device",
        ),
        (swap_versions, "goes elsewhere"),
        (
            r#"sed -i /__coldcall/d "$TMPDIR"/.coldcall-*/second.map"#,
            "is missing",
        ),
    ];
    for (action, message) in cases {
        wrap(&build, SECOND, action);
        let printed = fail(
            &build,
            &format!("{CLONE} sh wrapper {LLD} -s risky.o -o app"),
            1,
        );
        assert!(printed.contains(message), "{printed}");
    }
}

#[test]
#[ignore = "needs clang 22"]
fn a_write_that_finds_no_room_is_reported() {
    let build = with_old_output();
    // The wrapper lifts the limit on file sizes for the linker, so only coldcall's own writes fail.
    wrap(&build, EVERY, "true");
    let script = format!("ulimit -S -f 1; {CLONE} sh wrapper {LLD} risky.o -o app");
    let printed = fail(&build, &script, 1);
    assert!(printed.contains("risky.o: cannot write"), "{printed}");
}

#[test]
#[ignore = "needs clang 22"]
fn a_signal_stops_the_linker_and_leaves_nothing() {
    let build = with_old_output();
    // With -r the link is a plain one, which has written the output by the time of the signal.
    for (signal, link, flags) in [
        (Signal::INT, FIRST, ""),
        (Signal::TERM, SECOND, ""),
        (Signal::HUP, EVERY, "-r"),
    ] {
        wrap(
            &build,
            link,
            "sleep 600 & echo $! >started; mv started sleeper; wait",
        );
        let link = format!("{CLONE} sh wrapper {LLD} {flags} risky.o -o app");
        let mut command = build.command(&format!("exec env --default-signal {link}"));
        let mut coldcall = command.spawn().unwrap();
        wait_until(|| build.path("sleeper").exists(), "the link never ran");

        kill_process(Pid::from_child(&coldcall), signal).unwrap();
        assert_eq!(coldcall.wait().unwrap().signal(), Some(signal.as_raw()));
        build.assert_nothing_is_left();
        assert_eq!(text(&build.read("app")), OLD);
        // A process that has ended has no executable, even while nobody has waited for it.
        let sleeper = build.sh("cat sleeper; rm sleeper");
        assert!(fs::read_link(format!("/proc/{}/exe", sleeper.trim())).is_err());
    }
}

#[test]
#[ignore = "needs clang 22"]
fn the_linker_dies_with_its_process_group() {
    let build = with_old_output();
    wrap(
        &build,
        FIRST,
        "echo $$ >started; mv started sleeper; exec sleep 600",
    );
    let mut command = build.command(&format!("exec {CLONE} sh wrapper {LLD} risky.o -o app"));
    let mut coldcall = command.process_group(0).spawn().unwrap();
    wait_until(|| build.path("sleeper").exists(), "the link never ran");

    kill_process_group(Pid::from_child(&coldcall), Signal::KILL).unwrap();
    coldcall.wait().unwrap();
    let executable = format!("/proc/{}/exe", text(&build.read("sleeper")).trim());
    wait_until(
        || fs::read_link(&executable).is_err(),
        "the linker lives on",
    );
    assert_eq!(text(&build.read("app")), OLD);
}

#[test]
#[ignore = "needs clang 22"]
fn a_failure_of_our_first_link_alone_is_not_the_users() {
    let build = with_old_output();
    wrap(&build, FIRST, "echo 'No space left on device' >&2; exit 42");
    let link = format!("sh wrapper {LLD} risky.o -o app");
    assert!(fail(&build, &format!("{CLONE} {link}"), 1).contains("No space left"));
    build.sh(&format!(
        "$COLDCALL link --clone-everything --on-error plain -- {link}; ./app"
    ));
}

#[track_caller]
fn wait_until(has_happened: impl Fn() -> bool, complaint: &str) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < Duration::from_secs(120), "{complaint}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
