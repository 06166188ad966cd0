//! Links that need only the machine's own C compiler, so that `cargo test` runs rewritten programs too.

use super::build::{Build, CLONE, GUARD, text};

pub const COUNT: &str = "$COLDCALL link store.yaml --allocator count";

/// The C fixtures, compiled with `compiler`. The plugin's object is in a folder that `plugins.ld` names.
pub fn compiled_c(compiler: &str) -> Build {
    let build = Build::new();
    let is_clang = build.sh(&format!("{compiler} --version")).contains("clang");
    let profiling = if is_clang {
        "-fdebug-info-for-profiling"
    } else {
        ""
    };
    build.sh(&format!(
        "cp '{}'/tests/fixtures/link/c/* .
         {compiler} -O2 -g1 -fPIC -ffunction-sections {profiling} -c *.c
         mkdir plugins; mv plugin.o plugins",
        env!("CARGO_MANIFEST_DIR")
    ));
    build
}

/// Links `app` with the profile, and checks that exactly the kept block gets the hint.
#[track_caller]
pub fn assert_hints_kept_block(build: &Build, link: &str) {
    let said = build.stderr_of(&format!("{COUNT} -- {link} -o app"));
    let run = build.try_sh("./app");
    assert_eq!(text(&run.stdout), "stored\n", "{link}");
    let counts = text(&run.stderr);
    assert!(
        counts.contains(r#""cold_bytes": 1000,"#),
        "{link}: {counts}{said}"
    );
}

#[test]
fn only_the_cold_block_gets_the_hint() {
    let build = compiled_c("cc");
    build.sh("ar rc libstore.a store.o");
    for inputs in ["store.o", "-s -Wl,--gc-sections store.o", "-L. -lstore"] {
        assert_hints_kept_block(&build, &format!("cc {inputs}"));
    }
}

#[test]
fn a_program_with_every_function_cloned_does_the_same() {
    let build = compiled_c("cc");
    for (inputs, printed) in [
        ("store.o", "stored\n"),
        (
            "registry.o plugins/plugin.o constant.o -Wl,-T,plugins.ld",
            "1 1 1\n",
        ),
        (
            "registry.o ./plugins/../plugins/plugin.o -Wl,-T,plugins.ld",
            "1 0 1\n",
        ),
    ] {
        assert_eq!(
            build.compare(GUARD, &format!("cc {inputs}")).stdout,
            printed
        );
        assert!(build.sh("nm app").contains("main.memprof.1"), "{inputs}");
    }
}

#[test]
fn an_object_that_a_script_picks_by_its_whole_path_is_left_alone() {
    let build = compiled_c("cc");
    build.sh(r"sed -i 's/\*plugins/plugins/' plugins.ld");
    let link = "cc registry.o plugins/plugin.o -Wl,-T,plugins.ld";
    assert_eq!(build.compare(GUARD, link).stdout, "1 0 1\n");
    let said = build.stderr_of(&format!("{CLONE} {link}"));
    assert!(said.contains("a linker script picks its object"), "{said}");
}

#[test]
fn timings_name_the_steps_in_their_order() {
    let build = compiled_c("cc");
    let said = build.stderr_of(&format!("{COUNT} --timings -- cc store.o"));
    let steps: Vec<&str> = said
        .lines()
        .filter_map(|line| Some(line.split_once(" ms  ")?.1))
        .collect();
    assert_eq!(steps.first(), Some(&"first link"));
    assert!(
        steps.contains(&"plan") && steps.contains(&"second link"),
        "{steps:?}"
    );
    assert_eq!(steps.last(), Some(&"deliver"));
}

#[test]
fn a_link_that_fails_in_any_way_leaves_no_output() {
    let build = compiled_c("cc");
    for (options, inputs, cause) in [
        (
            "--report missing/report.json",
            "store.o",
            "cannot write missing/report.json",
        ),
        (
            "--expect-match",
            "registry.o",
            "the profile does not describe app",
        ),
    ] {
        let failed = build.try_sh(&format!("{COUNT} {options} -- cc {inputs} -o app"));
        assert_eq!(failed.status.code(), Some(1), "{options}");
        assert!(
            text(&failed.stderr).contains(cause),
            "{}",
            text(&failed.stderr)
        );
        assert!(!build.path("app").exists(), "{options}");

        let said = build.stderr_of(&format!(
            "{COUNT} {options} --on-error plain -- cc {inputs} -o app; ./app; rm app"
        ));
        assert!(
            said.contains("linked plainly") && said.contains(cause),
            "{said}"
        );

        let gated = format!("{COUNT} {options} --on-error plain --min-hinted-bytes 1");
        let withheld = build.try_sh(&format!("{gated} -- cc {inputs} -o app"));
        assert_eq!(withheld.status.code(), Some(4), "{options}");
        assert!(!build.path("app").exists(), "{options}");
    }
}

#[test]
fn a_link_that_hints_nothing_ends_by_saying_why() {
    let build = compiled_c("cc");
    let said = build.stderr_of(&format!("{COUNT} --max-growth 0 -- cc store.o"));
    let last = said.lines().last().unwrap();
    assert!(
        last.starts_with("warning: nothing is hinted") && last.contains("budget"),
        "{said}"
    );
}

#[test]
fn the_temporary_folder_may_have_any_name() {
    let build = compiled_c("cc");
    build.sh(&format!(
        "mkdir 'a%2F, b'; TMPDIR=$PWD/'a%2F, b' {COUNT} -- cc store.o -o app; rmdir a%*"
    ));
    assert!(build.stderr_of("./app").contains(r#""cold_bytes": 1000,"#));
}

#[test]
fn a_library_s_constants_may_be_copied_in_another_order() {
    let build = Build::new();
    // So many clones make GNU ld grow its symbol table.
    build.sh(r#"for n in $(seq 40); do
             echo "const char c$n[$n] __attribute__((aligned(1 << $n % 6))) = {1};" >> library.c
             echo "extern const char c$n[]; int get$n(void) { return c$n[0]; }" >> main.c
           done
           seq 5000 | sed 's/.*/int f&(void) { return &; }/' >> main.c
           echo 'int main(void) { return get7() - get40(); }' >> main.c
           cc -shared -fPIC library.c -o libconstants.so
           cc -fno-pie -ffunction-sections -c main.c"#);
    build.sh(&format!(
        "{CLONE} cc -no-pie main.o -L. -lconstants -o app; ./app"
    ));
}
