//! Runs a command once, and samples it with all the processes that it starts.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::hash::{Map, Set};
use crate::processes::{self, Pid};

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("cannot run it: {0}; check the command after --")]
    NotStarted(io::Error),
    #[error("it failed ({0}), so nothing is reported; measure a run that exits with 0")]
    Failed(ExitStatus),
    #[error(
        "cannot read its memory in /proc: {0}; measure on Linux 4.14 or later, as the user that it runs as"
    )]
    Unreadable(#[from] io::Error),
}

#[derive(Clone, Serialize)]
pub struct Run {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
    /// The time after the last whole one is missing, since a process's pages go when it exits.
    pub intervals: Vec<Interval>,
    /// Those that were still running when the command exited.
    pub processes_left: usize,
}

/// Sums over the command's processes, so a page that several of them use counts for each.
#[derive(Clone, Default, Serialize)]
pub struct Interval {
    pub start_seconds: f64,
    pub end_seconds: f64,
    pub touched_bytes: u64,
    pub resident_bytes: u64,
    pub cpu_seconds: f64,
    pub processes: usize,
}

pub struct Runner {
    interval: Duration,
    /// Whether the command's stdout goes to stderr.
    diverts_stdout: bool,
    /// Left running by earlier runs.
    strays: Set<Pid>,
}

struct Exit {
    status: ExitStatus,
    time: Instant,
    usage: libc::rusage,
}

impl Runner {
    pub fn new(interval: Duration, diverts_stdout: bool) -> io::Result<Self> {
        // A process whose parent exits then stays a descendant of this one.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        Ok(Self {
            interval,
            diverts_stdout,
            strays: Set::default(),
        })
    }

    /// `words` is not empty.
    pub fn run(&mut self, words: &[OsString]) -> Result<Run, RunError> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        if self.diverts_stdout {
            command.stdout(io::stderr());
        }
        let start = Instant::now();
        let pid = command.spawn().map_err(RunError::NotStarted)?.id();
        let (sender, exits) = mpsc::channel();
        std::thread::spawn(move || drop(sender.send(wait_for(pid))));

        let mut intervals = Vec::new();
        let mut ticks = Map::default();
        let exit = loop {
            let start_seconds = start.elapsed().as_secs_f64();
            match exits.recv_timeout(self.interval) {
                Ok(exit) => break exit?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => unreachable!("the waiter always sends"),
            }
            let mut interval = Interval {
                start_seconds,
                end_seconds: start.elapsed().as_secs_f64(),
                ..Interval::default()
            };
            if let Err(error) = self.sample(&mut interval, &mut ticks) {
                // The command is not ours to kill, nor to leave running behind the shell's prompt.
                let _ = exits.recv();
                return Err(error.into());
            }
            if interval.processes > 0 {
                intervals.push(interval);
            }
        };
        if !exit.status.success() {
            return Err(RunError::Failed(exit.status));
        }

        let left = processes::descendants(std::process::id(), &self.strays)?;
        self.strays.extend(left.iter().map(|process| process.pid));
        Ok(Run {
            seconds: (exit.time - start).as_secs_f64(),
            cpu_seconds: seconds(exit.usage.ru_utime) + seconds(exit.usage.ru_stime),
            peak_bytes: peak(&exit, &intervals)?,
            intervals,
            processes_left: left.len(),
        })
    }

    /// `ticks` has each process's CPU time at the last sample.
    fn sample(&self, interval: &mut Interval, ticks: &mut Map<Pid, u64>) -> io::Result<()> {
        let mut new_ticks = 0;
        for process in processes::descendants(std::process::id(), &self.strays)? {
            let Some(memory) = processes::read_and_clear(process.pid)? else {
                continue;
            };
            let earlier = ticks.insert(process.pid, process.cpu_ticks).unwrap_or(0);
            new_ticks += process.cpu_ticks.saturating_sub(earlier);
            interval.touched_bytes += memory.touched_bytes;
            interval.resident_bytes += memory.resident_bytes;
            interval.processes += 1;
        }
        interval.cpu_seconds = new_ticks as f64 / rustix::param::clock_ticks_per_second() as f64;
        Ok(())
    }
}

/// The kernel knows the peak of the largest process, and the samples show what all had at once.
fn peak(exit: &Exit, intervals: &[Interval]) -> io::Result<u64> {
    let largest_process = (exit.usage.ru_maxrss as u64) << 10;
    let sampled = intervals
        .iter()
        .map(|interval| interval.resident_bytes)
        .max();
    // A child's peak starts at its parent's, so a lower one is hidden.
    let is_hidden = largest_process <= processes::peak_of_self()?;
    Ok(match sampled {
        Some(sampled) if is_hidden => sampled,
        _ => largest_process.max(sampled.unwrap_or(0)),
    })
}

fn seconds(time: libc::timeval) -> f64 {
    time.tv_sec as f64 + time.tv_usec as f64 / 1e6
}

fn wait_for(pid: Pid) -> io::Result<Exit> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values of the types that `wait4` writes.
    while unsafe { libc::wait4(pid as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(Exit {
        status: ExitStatus::from_raw(status),
        time: Instant::now(),
        usage,
    })
}
