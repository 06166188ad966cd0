//! The worker's end of the process of a job or a view. Dropping it kills the process.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use bytesize::ByteSize;
use rustix::process::Signal;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::Instant;

use super::WorkerSettings;
use super::memory::{self, Account};
use super::runner::{self, Message};
use crate::error::{Code, InputError};
use crate::views::text;

const MEMORY_CHECK_INTERVAL: Duration = Duration::from_millis(20);
const LAST_WORDS_BYTES: usize = 600;

#[derive(Clone, Copy)]
pub enum Work {
    Job,
    View,
}

pub struct Child {
    work: Work,
    process: tokio::process::Child,
    pub pid: u32,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    /// Where its stderr goes.
    log: std::fs::File,
    deadline: Instant,
    timeout: Duration,
    memory: ByteSize,
    account: Account,
}

impl Child {
    pub fn start(work: Work, settings: &WorkerSettings, folder: &Path) -> io::Result<Self> {
        // Still this very program after an upgrade has replaced its file.
        let program = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        };
        let log = tempfile::tempfile_in(folder)?;
        let mut command = Command::new(program);
        // SAFETY: `signal` may be called between fork and exec.
        unsafe { command.pre_exec(ignore_sigterm) };
        let mut process = command
            .arg0("coldcall")
            .arg(runner::COMMAND)
            .env("TMPDIR", folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.try_clone()?)
            // Ctrl-C then reaches the worker alone, which drains.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        let pid = process.id().expect("nobody has waited for it");
        let timeout = match work {
            Work::Job => settings.job_timeout,
            Work::View => settings.view_timeout,
        };
        Ok(Self {
            work,
            pid,
            input: process.stdin.take().expect("it is piped"),
            output: BufReader::new(process.stdout.take().expect("it is piped")).lines(),
            process,
            log,
            deadline: Instant::now() + timeout,
            timeout,
            memory: settings.job_memory(),
            account: Account(pid),
        })
    }

    pub async fn send(&mut self, value: &impl serde::Serialize) -> io::Result<()> {
        match self.input.write_all(&runner::line(value)?).await {
            // `receive` will tell how it died.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            sent => sent,
        }
    }

    /// Its next message. Passing a limit or crashing counts as a refusal, since another attempt would do the same.
    pub async fn receive(&mut self) -> io::Result<Message> {
        loop {
            // Without mapped files, which the kernel can take back.
            let held = self.memory_figure("RssAnon:").unwrap_or(0);
            if let Some(error) = self.limit_passed(held) {
                return Ok(Message::Refused(error));
            }
            if let Some(budget) = memory::for_children()
                && self
                    .account
                    .must_give_way(held, budget.max(self.memory.as_u64()))
            {
                return Err(io::Error::other(
                    "the jobs that ran at once needed more memory than the container has; lower --workers",
                ));
            }
            let Ok(line) =
                tokio::time::timeout(MEMORY_CHECK_INTERVAL, self.output.next_line()).await
            else {
                continue;
            };
            let Some(line) = line? else {
                return self.cause_of_death().await.map(Message::Refused);
            };
            return match runner::parse(&line)? {
                Message::Broke {
                    cause,
                    is_disk_full: true,
                } => Err(io::Error::new(io::ErrorKind::StorageFull, cause)),
                Message::Broke { cause, .. } => Err(io::Error::other(cause)),
                message => Ok(message),
            };
        }
    }

    fn limit_passed(&self, held: u64) -> Option<InputError> {
        let (work, do_less, timeout_flag) = match self.work {
            Work::Job => ("job", "send fewer files", "--job-timeout"),
            Work::View => ("view", "ask for fewer values or nodes", "--view-timeout"),
        };
        let (code, cause, flag) = if Instant::now() >= self.deadline {
            let limit = humantime::format_duration(self.timeout);
            (
                Code::TimeLimit,
                format!("the {work} ran for longer than {limit}"),
                timeout_flag,
            )
        } else if held > self.memory.as_u64() {
            (
                Code::MemoryLimit,
                format!(
                    "the {work} needed more than {} of memory",
                    text::limit(self.memory.as_u64())
                ),
                "--job-memory",
            )
        } else {
            return None;
        };
        Some(InputError::new(
            code,
            cause,
            format!("{do_less}, or raise the worker's {flag}"),
        ))
    }

    /// The most that it has had resident, mapped files included.
    pub fn peak_bytes(&self) -> Option<u64> {
        self.memory_figure("VmHWM:")
    }

    /// In bytes. Only Linux tells.
    fn memory_figure(&self, field: &str) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).ok()?;
        let kibibytes = status
            .lines()
            .find_map(|line| line.strip_prefix(field))?
            .trim()
            .strip_suffix(" kB")?;
        Some(kibibytes.parse::<u64>().ok()? << 10)
    }

    async fn cause_of_death(&mut self) -> io::Result<InputError> {
        let status = self.process.wait().await?;
        if status.signal() == Some(Signal::KILL.as_raw()) {
            return Err(io::Error::other(format!(
                "the job's process was ended from outside ({status})"
            )));
        }
        let mut words = [0; LAST_WORDS_BYTES];
        let length = std::os::unix::fs::FileExt::read_at(&self.log, &mut words, 0)?;
        let cause = format!(
            "the job's process crashed ({status}) {}",
            String::from_utf8_lossy(&words[..length]).trim()
        );
        Ok(InputError::new(
            Code::Crashed,
            cause.trim_end(),
            "report this as a fault of coldcall's, with the job's files",
        ))
    }
}

/// systemd sends it to every process of a service. The worker alone decides whether a job may finish.
fn ignore_sigterm() -> io::Result<()> {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
    Ok(())
}
