//! A running `coldcall serve` or `coldcall worker`.

use std::io::{BufRead, BufReader};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use super::{Api, Background, eventually};

/// The binary, without the settings or credentials of whoever runs the tests.
pub fn coldcall() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_coldcall"));
    command.env_clear();
    command
}

pub fn signal(pid: u32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// A process that has ended counts as dead before anyone has waited for it.
pub fn is_alive(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/status"))
        .is_ok_and(|status| !status.contains("State:\tZ"))
}

/// Killed when dropped. It stands for its [`Api`].
pub struct Process {
    running: Background,
    log: Arc<Mutex<Vec<Value>>>,
    api: Api,
}

impl Process {
    /// Returns once it is ready, or with its log if it ends first.
    pub fn start(command: &mut Command) -> Result<Self, String> {
        let mut running = Background::start(command.stdin(Stdio::null()).stderr(Stdio::piped()));
        let log = Arc::new(Mutex::new(Vec::new()));
        let (lines, sink) = (
            BufReader::new(running.child.stderr.take().unwrap()).lines(),
            log.clone(),
        );
        let reader = std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                sink.lock().unwrap().push(
                    serde_json::from_str(&line).unwrap_or_else(|_| json!({"not_json": line})),
                );
            }
        });
        let mut process = Self {
            running,
            log,
            api: Api::new(""),
        };
        let ready = eventually("the process is ready", || {
            match process.logged("ready").pop() {
                None if !reader.is_finished() => None,
                ready => Some(ready),
            }
        });
        process.api.url = ready.ok_or_else(|| process.log())?["url"]
            .as_str()
            .unwrap_or_default()
            .into();
        Ok(process)
    }

    pub fn pid(&self) -> u32 {
        self.running.pid()
    }

    pub fn log(&self) -> String {
        self.log
            .lock()
            .unwrap()
            .iter()
            .map(|line| format!("{line}\n"))
            .collect()
    }

    /// The log lines so far whose message starts so.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        let log = self.log.lock().unwrap();
        log.iter()
            .filter(|line| {
                line["message"]
                    .as_str()
                    .is_some_and(|text| text.starts_with(message))
            })
            .cloned()
            .collect()
    }

    #[track_caller]
    pub fn wait_for_log(&self, message: &str) -> Value {
        eventually(&format!("the log says {message:?}"), || {
            self.logged(message).pop()
        })
    }

    /// The process that runs this attempt of a job.
    #[track_caller]
    pub fn runner(&self, job: &str, attempt: u64) -> u32 {
        let is_it = |line: &Value| line["span"]["job"] == job && line["span"]["attempt"] == attempt;
        let line = eventually("the job has started", || {
            self.logged("job started").into_iter().find(is_it)
        });
        line["pid"].as_u64().unwrap() as u32
    }

    /// Suspends that process, so that the job stays running for as long as a test needs.
    #[track_caller]
    pub fn freeze(&self, job: &str, attempt: u64) -> u32 {
        let pid = self.runner(job, attempt);
        signal(pid, Signal::STOP);
        pid
    }

    #[track_caller]
    pub fn exit_status(&mut self) -> ExitStatus {
        self.running.exit_status()
    }

    pub fn kill(&mut self) {
        self.running.kill();
    }
}

impl std::ops::Deref for Process {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log
                .lines()
                .filter(|line| !line.contains(r#""message":"answered""#))
                .collect();
            eprintln!(
                "--- the end of the log of {}\n{}",
                self.pid(),
                lines[lines.len().saturating_sub(20)..].join("\n")
            );
        }
    }
}
