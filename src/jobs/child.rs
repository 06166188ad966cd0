//! The worker's end of a job's process. Dropping it kills the process.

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
use super::runner::{self, Message};
use crate::error::{Code, InputError};

const MEMORY_CHECK_INTERVAL: Duration = Duration::from_millis(20);
const LAST_WORDS_BYTES: usize = 600;

pub struct Child {
    process: tokio::process::Child,
    pub pid: u32,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    /// Where its stderr goes.
    log: std::fs::File,
    deadline: Instant,
    timeout: Duration,
    memory: ByteSize,
}

impl Child {
    pub fn start(settings: &WorkerSettings, folder: &Path) -> io::Result<Self> {
        // Still this very program after an upgrade has replaced its file.
        let program = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        };
        let log = tempfile::tempfile_in(folder)?;
        let mut process = Command::new(program)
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
        Ok(Self {
            pid: process.id().expect("nobody has waited for it"),
            input: process.stdin.take().expect("it is piped"),
            output: BufReader::new(process.stdout.take().expect("it is piped")).lines(),
            process,
            log,
            deadline: Instant::now() + settings.job_timeout,
            timeout: settings.job_timeout,
            memory: settings.job_memory,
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
            if let Some(error) = self.limit_passed() {
                return Ok(Message::Refused(error));
            }
            if let Ok(line) =
                tokio::time::timeout(MEMORY_CHECK_INTERVAL, self.output.next_line()).await
            {
                return match line? {
                    Some(line) => runner::parse(&line),
                    None => self.cause_of_death().await.map(Message::Refused),
                };
            }
        }
    }

    fn limit_passed(&self) -> Option<InputError> {
        if Instant::now() >= self.deadline {
            let cause = format!(
                "the job ran for longer than {}",
                humantime::format_duration(self.timeout)
            );
            return Some(InputError::new(
                Code::TimeLimit,
                cause,
                "send fewer files, or raise the worker's --job-timeout",
            ));
        }
        // Without mapped files, which the kernel can take back.
        (self.memory_figure("RssAnon:")? > self.memory.as_u64()).then(|| {
            let cause = format!("the job needed more than {} of memory", self.memory);
            InputError::new(
                Code::MemoryLimit,
                cause,
                "send fewer files, or raise the worker's --job-memory",
            )
        })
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
        if [Signal::KILL, Signal::TERM]
            .iter()
            .any(|signal| status.signal() == Some(signal.as_raw()))
        {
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
