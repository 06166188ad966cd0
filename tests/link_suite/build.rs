//! A folder in which to compile, link and run.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const CLANG: &str = "clang++-22";
pub const LLD: &str = "clang++-22 -fuse-ld=lld";
pub const GNU_LD: &str = "clang++-22 -fuse-ld=bfd";
/// Goes before a link command.
pub const CLONE: &str = "$COLDCALL link --clone-everything --";
/// Enough guards for every indirect call of a small program.
pub const GUARD: &str = "$COLDCALL link --clone-everything --guard-everything 64 --";

pub struct Build {
    root: tempfile::TempDir,
}

/// What a program did.
pub struct Run {
    pub stdout: String,
    /// The symbols of the functions in which `HERE()` ran.
    pub ran: BTreeSet<String>,
}

impl Build {
    /// The folder starts with the fixtures' sources.
    pub fn new() -> Self {
        let build = Self {
            root: tempfile::tempdir().unwrap(),
        };
        fs::create_dir(build.path("")).unwrap();
        fs::create_dir(build.temporary()).unwrap();
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/link");
        build.sh(&format!("cp '{0}'/*.cpp '{0}'/*.h .", fixtures.display()));
        build
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("build").join(name)
    }

    fn temporary(&self) -> PathBuf {
        self.root.path().join("tmp")
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn command(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.path(""));
        command.env("COLDCALL", env!("CARGO_BIN_EXE_coldcall"));
        command.env("TMPDIR", self.temporary());
        command.env("LD_LIBRARY_PATH", self.path(""));
        command
    }

    pub fn try_sh(&self, script: &str) -> Output {
        let output = self.command(script).output().unwrap();
        self.assert_nothing_is_left();
        output
    }

    #[track_caller]
    fn checked(&self, script: &str) -> Output {
        let output = self.try_sh(script);
        let stderr = text(&output.stderr);
        assert!(
            output.status.success(),
            "{script}: {}\n{stderr}",
            output.status
        );
        output
    }

    /// Returns stdout.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        text(&self.checked(script).stdout)
    }

    #[track_caller]
    pub fn stderr_of(&self, script: &str) -> String {
        text(&self.checked(script).stderr)
    }

    /// `compiler` has its flags with it.
    #[track_caller]
    pub fn compile(&self, compiler: &str, sources: &str) {
        let (driver, flags) = compiler.split_once(' ').unwrap_or((compiler, ""));
        self.sh(&format!(
            "{driver} -std=c++20 -O2 -g1 -ffunction-sections -w {flags} -c {sources}"
        ));
    }

    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        let names = |folder: PathBuf| {
            folder
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().file_name())
        };
        let hidden = names(self.path("")).filter(|name| name.as_encoded_bytes().starts_with(b"."));
        let left: Vec<_> = names(self.temporary()).chain(hidden).collect();
        assert!(left.is_empty(), "temporary files are left: {left:?}");
    }

    /// Runs `./app`.
    #[track_caller]
    pub fn run(&self) -> Run {
        let output = self.checked("./app");
        let stderr = text(&output.stderr);
        let places = stderr
            .lines()
            .filter_map(|line| line.strip_prefix("ran ")?.split_once(' '));
        let places: BTreeSet<(&str, &str)> = places.collect();
        let modules: BTreeSet<&str> = places.iter().map(|&(module, _)| module).collect();
        let mut ran = BTreeSet::new();
        for module in modules {
            let offsets = places.iter().filter(|place| place.0 == module);
            ran.extend(self.functions_at(module, offsets.map(|place| hex(place.1)).collect()));
        }
        Run {
            stdout: text(&output.stdout),
            ran,
        }
    }

    /// Links `app` plainly and then through `coldcall`, and checks that both print the same.
    #[track_caller]
    pub fn compare(&self, coldcall: &str, link: &str) -> Run {
        self.sh(&format!("{link} -o app"));
        let plain = self.sh("./app");
        self.sh(&format!("rm app; {coldcall} {link} -o app"));
        let run = self.run();
        assert_eq!(run.stdout, plain, "{coldcall} {link}");
        run
    }

    /// The offsets count from the start of the file's image.
    fn functions_at(&self, module: &str, offsets: Vec<u64>) -> Vec<String> {
        let table = self.sh(&format!(
            "llvm-nm-22 --format=posix --defined-only {module}"
        ));
        let rows: Vec<Vec<&str>> = table.lines().map(|row| row.split(' ').collect()).collect();
        let header = rows.iter().find(|row| row[0] == "__ehdr_start");
        let base = header.map_or(0, |row| hex(row[2]));
        let mut names = Vec::new();
        for row in &rows {
            let (start, size) = (hex(row[2]), hex(row[3]));
            let is_inside = |offset: &u64| (start..start + size).contains(&(base + offset));
            if "tTW".contains(row[1]) && offsets.iter().any(is_inside) {
                names.push(row[0].to_string());
            }
        }
        names
    }
}

impl Run {
    /// Takes a C++ name for a C one, and ignores the suffixes that compilers add.
    pub fn ran_clone_of(&self, function: &str) -> bool {
        let is_clone = |name: &String| name.contains(function) && name.contains(".memprof.1");
        self.ran.iter().any(is_clone)
    }

    #[track_caller]
    pub fn assert_clones_ran(&self, functions: &[&str], case: &str) {
        for function in functions {
            assert!(
                self.ran_clone_of(function),
                "{case}: no clone of {function} in {:?}",
                self.ran
            );
        }
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn hex(digits: &str) -> u64 {
    u64::from_str_radix(digits, 16).unwrap()
}
