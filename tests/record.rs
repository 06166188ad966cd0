//! `coldcall record` on real processes, and links from what it writes. They need only `cc`.

mod support;

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use rustix::process::Signal;
use serde_json::Value;
use support::{Background, eventually, is_alive, signal, wait_until};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// What `server.c` holds.
const IDLE_BYTES: f64 = 64e6;
const HELD_BYTES: f64 = 72e6;

/// It has `server.c`, `server.o` and `server`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.sh(&format!(
            "cp '{ROOT}/tests/fixtures/record/server.c' .
            cc -O2 -g -ffunction-sections -c server.c
            cc server.o -pthread -o server"
        ));
        folder
    }

    fn command(&self, script: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_coldcall")).parent().unwrap();
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.0);
        command.env("PATH", path).env("TMPDIR", self.0.path());
        command
    }

    fn try_sh(&self, script: &str) -> Output {
        self.command(script).output().unwrap()
    }

    /// Returns stdout.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let output = self.try_sh(script);
        assert!(output.status.success(), "{script}: {}", errors(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Returns the recorder, and the process id of the server once it serves.
    fn start(&self, arguments: &str) -> (Background, u32) {
        let mut command = self.command(&format!("exec coldcall record {arguments}"));
        let recorder = Background::start(command.stdout(Stdio::piped()));
        let pid = eventually("the server serves", || {
            self.read("pid")?.trim().parse().ok()
        });
        (recorder, pid)
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.0.path().join(name)).ok()
    }

    fn json(&self, name: &str) -> Option<Value> {
        Some(serde_json::from_str(&self.read(name)?).expect("it is whole at every moment"))
    }

    fn wait_for_windows(&self, count: usize) {
        wait_until("the recording is long enough", || {
            let recording = self.json("server.coldrec").unwrap_or_default();
            recording["windows"].get(count - 1).is_some()
        });
    }

    fn report(&self, arguments: &str) -> Value {
        self.sh(&format!("coldcall analyze {arguments} --report r.json"));
        self.json("r.json").unwrap()
    }
}

fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

#[track_caller]
fn assert_near(figure: &Value, expected: f64) {
    let error = figure.as_f64().unwrap() / expected - 1.0;
    assert!(error.abs() < 0.15, "{figure} is not {expected}");
}

#[track_caller]
fn assert_only_the_notes_are_cold(report: &Value) {
    assert_near(&report["recording"]["held_bytes"], HELD_BYTES);
    assert_near(&report["recording"]["spillable_bytes"], IDLE_BYTES);
    assert_eq!(report["score"]["function_clones"], 1, "{report}");
}

#[test]
fn the_readme_s_commands_leave_a_fraction_of_the_memory_touched() {
    let readme = fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    let blocks = readme.split("```sh\n").skip(1);
    let mut blocks = blocks.map(|rest| rest.split("```").next().unwrap());
    let commands = blocks.find(|it| it.contains("coldcall record")).unwrap();

    let printed = Folder::new().sh(&format!("cp -r '{ROOT}/examples' .\n{commands}"));
    let ratios = printed.split_once("the second over the first").unwrap().1;
    let mut words = ratios.split_whitespace().skip_while(|&it| it != "touched");
    let ratio: f64 = words.nth(1).unwrap().parse().unwrap();
    assert!(ratio < 0.3, "{printed}");
}

#[test]
fn threads_workers_helpers_and_daemons_are_followed() {
    let ways = [
        "./server threads 600",
        "./server worker 600",
        "./server daemon 600",
        "sh -c 'ls >/dev/null; ./server plain 600; true'",
    ];
    let started = ways.map(|way| {
        let folder = Folder::new();
        let (recorder, pid) = folder.start(&format!("-o server.coldrec -- {way}"));
        (folder, recorder, pid)
    });
    for (folder, mut recorder, pid) in started {
        folder.wait_for_windows(7);
        signal(pid, Signal::KILL);
        recorder.exit_status();
        assert_only_the_notes_are_cold(&folder.report("server.coldrec"));
    }
}

#[test]
fn a_static_program_is_recorded_once_it_is_linked_for_that() {
    let folder = Folder::new();
    let link = "cc -static server.o -pthread -o server";
    let unseen = folder.try_sh(&format!("{link}; coldcall record -- ./server plain 2"));
    assert_eq!(unseen.status.code(), Some(1));
    assert!(errors(&unseen).contains("--recordable"), "{unseen:?}");
    assert_eq!(folder.read("server.coldrec"), None);

    folder.sh(&format!(
        "coldcall link --recordable -- {link}; coldcall record -- ./server plain 8"
    ));
    assert_only_the_notes_are_cold(&folder.report("server.coldrec"));
}

#[test]
fn a_recording_serves_edited_source_and_the_next_one_shows_what_is_touched() {
    let folder = Folder::new();
    folder.sh("coldcall record -- ./server plain 8
        sed -i 's/{ /{\\n\\n /' server.c
        cc -O2 -g -ffunction-sections -c server.c
        coldcall link server.coldrec -- cc server.o -pthread -o hinted");
    let gated = "coldcall record --max-cold-touched-percent 5 -- ./hinted";
    folder.sh(&format!("{gated} plain 7"));
    let heap = &folder.report("hinted.coldrec")["recording"]["cold_heap"];
    assert_near(&heap["resident_bytes"], IDLE_BYTES);

    let busy = folder.try_sh(&format!("{gated} busy 7"));
    assert_eq!(busy.status.code(), Some(4), "{busy:?}");
    assert!(errors(&busy).contains("add_note"), "{busy:?}");
}

#[test]
#[ignore = "needs g++ and gperftools"]
fn static_functions_of_cxx_are_found_after_an_edit_and_gperftools_is_recorded() {
    let folder = Folder::new();
    folder.sh(
        "sed -i -e '/_GNU_SOURCE/d; s/^NOINLINE void add/static void add/; s/^NOINLINE char/static &/' server.c
        compile='g++ -x c++ -fpermissive -w -O2 -g -ffunction-sections -c server.c'
        $compile; g++ server.o -ltcmalloc_minimal -o server
        coldcall record -- ./server plain 8
        sed -i '1i // One more line.' server.c; $compile
        coldcall link server.coldrec --report r.json -- g++ server.o -ltcmalloc_minimal -o server",
    );
    let report = folder.json("r.json").unwrap();
    assert_near(&report["target"]["promised_bytes"], IDLE_BYTES);
}

#[test]
fn the_program_keeps_its_input_output_status_and_memory() {
    let folder = Folder::new();
    let script = "./server digest 3; cat; exit 7";
    let run = |launcher: &str| {
        let mut command = folder.command(&format!("{launcher} sh -c '{script}'"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(b"input").unwrap();
        let output = child.wait_with_output().unwrap();
        (output.status.code(), output.stdout)
    };
    let plain = run("");
    assert!(plain.0 == Some(7) && plain.1.ends_with(b"served\ninput"));
    assert_eq!(run("coldcall record --"), plain);
    assert!(folder.read("sh.coldrec").is_some());
}

#[test]
fn a_signal_reaches_the_program_and_its_death_comes_back() {
    let folder = Folder::new();
    let (mut recorder, pid) = folder.start("-- ./server plain 600");
    folder.wait_for_windows(1);
    signal(recorder.pid(), Signal::USR1);
    let status = recorder.exit_status();
    assert_eq!(status.signal(), Some(Signal::USR1.as_raw()));
    assert!(!is_alive(pid));
}

/// There the leaders of the session and of the group have no number, and the first process cannot kill itself.
#[test]
#[ignore = "needs the right to make namespaces"]
fn a_signal_reaches_the_program_when_the_recorder_is_a_container_s_first_process() {
    let folder = Folder::new();
    let mut container = folder.command(
        "exec unshare --map-root-user --pid --kill-child --mount-proc coldcall record -- ./server plain 100",
    );
    let mut container = Background::start(&mut container);
    folder.wait_for_windows(1);
    let recorder = folder.sh(&format!("cat /proc/{0}/task/{0}/children", container.pid()));
    signal(recorder.trim().parse().unwrap(), Signal::TERM);
    let status = container.exit_status();
    assert_eq!(status.code(), Some(128 + Signal::TERM.as_raw()));
}

#[test]
fn the_program_outlives_the_recorder() {
    let folder = Folder::new();
    let (mut recorder, _) = folder.start("-- ./server plain 3");
    signal(recorder.pid(), Signal::KILL);
    let printed = std::io::read_to_string(recorder.child.stdout.take().unwrap());
    assert_eq!(printed.unwrap(), "served\n");
}

#[test]
fn only_the_time_between_skip_and_duration_is_recorded() {
    let folder = Folder::new();
    let printed = folder.sh("coldcall record --skip 2 --duration 5 -- ./server plain 9");
    assert_eq!(printed, "served\n");
    let recording = folder.json("server.coldrec").unwrap();
    for window in recording["windows"].as_array().unwrap() {
        let end = window["end_seconds"].as_f64().unwrap();
        assert!((2.0..8.0).contains(&end), "{window}");
    }
}

#[test]
fn a_recording_that_says_little_says_why() {
    let folder = Folder::new();
    folder.sh("coldcall record -- ./server mapped 3");
    let warnings = folder.report("server.coldrec")["warnings"].to_string();
    for code in ["too_short", "unseen_memory"] {
        assert!(warnings.contains(code), "{warnings}");
    }
    for (arguments, said) in [
        ("-- true", "before there was anything to see"),
        ("-- ./missing", "cannot run ./missing"),
        ("-o no/such.coldrec -- true", "give another --output"),
        ("--skip 2 --duration 1 -- true", "raise it"),
    ] {
        let output = folder.try_sh(&format!("coldcall record {arguments}"));
        assert_eq!(output.status.code(), Some(1), "{arguments}");
        assert!(errors(&output).contains(said), "{output:?}");
    }
}
