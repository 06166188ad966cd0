//! Samples a command that it runs, or a process that is running, with all that descend from it.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::hash::{Map, Set};
use crate::processes::memory::{self, Memory};
use crate::processes::{self, Pid, Process};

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
    #[error("there is no such process; check the number")]
    NoSuchProcess,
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

#[derive(Clone, Default, Serialize)]
pub struct Interval {
    pub start_seconds: f64,
    pub end_seconds: f64,
    #[serde(flatten)]
    pub memory: Memory,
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
            let processes = processes::descendants(std::process::id(), &self.strays);
            match processes.and_then(|it| sample(&it, start, start_seconds, &mut ticks)) {
                Ok(interval) => intervals.extend(interval),
                Err(error) => {
                    // The command is not ours to kill, nor to leave running behind the shell's prompt.
                    let _ = exits.recv();
                    return Err(error.into());
                }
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
            peak_bytes: peak(&exit, &intervals),
            intervals,
            processes_left: left.len(),
        })
    }
}

/// Ends after `duration`, or with the process.
pub fn watch(pid: Pid, interval: Duration, duration: Duration) -> Result<Run, RunError> {
    let family = || {
        let mut family = processes::descendants(pid, &Set::from_iter([std::process::id()]))?;
        family.extend(processes::find(pid).filter(|process| !process.has_exited));
        io::Result::Ok(family)
    };
    let start = Instant::now();
    let mut ticks = Map::default();
    // The bits and the times are those since it started, so this only clears them.
    sample(&family()?, start, 0.0, &mut ticks)?.ok_or(RunError::NoSuchProcess)?;

    let mut intervals = Vec::new();
    let mut peak_bytes = 0;
    while intervals.is_empty() || start.elapsed() + interval / 2 < duration {
        let start_seconds = start.elapsed().as_secs_f64();
        peak_bytes = processes::peak(pid).unwrap_or(peak_bytes);
        std::thread::sleep(interval);
        match sample(&family()?, start, start_seconds, &mut ticks)? {
            Some(interval) => intervals.push(interval),
            None => break,
        }
    }
    Ok(Run {
        seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: intervals.iter().map(|interval| interval.cpu_seconds).sum(),
        peak_bytes: peak_bytes.max(most_resident(&intervals).unwrap_or(0)),
        intervals,
        processes_left: 0,
    })
}

/// Ends an interval. `None` if no process is left. `ticks` has each one's CPU time at the last sample.
fn sample(
    processes: &[Process],
    start: Instant,
    start_seconds: f64,
    ticks: &mut Map<Pid, u64>,
) -> io::Result<Option<Interval>> {
    let end_seconds = start.elapsed().as_secs_f64();
    let mut mappings = Vec::new();
    let mut new_ticks = 0;
    for process in processes {
        mappings.extend(memory::read_and_clear(process.pid)?);
        let earlier = ticks.insert(process.pid, process.cpu_ticks).unwrap_or(0);
        new_ticks += process.cpu_ticks.saturating_sub(earlier);
    }
    Ok((!mappings.is_empty()).then(|| Interval {
        start_seconds,
        end_seconds,
        memory: Memory::of(&mappings),
        cpu_seconds: new_ticks as f64 / rustix::param::clock_ticks_per_second() as f64,
        processes: mappings.len(),
    }))
}

fn most_resident(intervals: &[Interval]) -> Option<u64> {
    let intervals = intervals.iter();
    intervals.map(|it| it.memory.resident_bytes).max()
}

/// The kernel knows the peak of the largest process, and the samples show what all had at once.
fn peak(exit: &Exit, intervals: &[Interval]) -> u64 {
    let largest_process = (exit.usage.ru_maxrss as u64) << 10;
    // A child's peak starts at its parent's, so a lower one is hidden.
    let is_hidden = Some(largest_process) <= processes::peak(std::process::id());
    match most_resident(intervals) {
        Some(sampled) if is_hidden => sampled,
        sampled => largest_process.max(sampled.unwrap_or(0)),
    }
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
