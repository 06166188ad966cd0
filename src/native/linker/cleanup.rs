//! Leaves no temporary file and no running child behind, after a failure or a signal.
//!
//! Whatever must be undone is listed behind one lock. Usually its owner undoes it when it is dropped.
//! On a signal, a thread takes the lock for good, stops the children, undoes the list, and lets the
//! signal end the process. The other threads block as soon as they try to start or finish anything.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpid, kill_process, set_child_subreaper};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::hash::Set;
use crate::processes::{descendants, ignores_signal};

const FATAL_SIGNALS: [i32; 4] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT];
/// How long a linker gets to remove its own temporary files, and then to die.
const GRACE: Duration = Duration::from_secs(2);
/// Another thread may add a file to a folder while it is being removed.
const REMOVAL_ATTEMPTS: usize = 100;

static STATE: Mutex<State> = Mutex::new(State {
    is_watching: false,
    pending: BTreeMap::new(),
    next_key: 0,
});

struct State {
    is_watching: bool,
    pending: BTreeMap<u64, Undo>,
    next_key: u64,
}

#[derive(Clone)]
pub enum Undo {
    RemoveFolder(PathBuf),
    /// Removes what is at `path`, and moves `saved` there if it exists.
    Restore {
        path: PathBuf,
        saved: PathBuf,
    },
}

/// A change to the file system, which is undone when this is dropped.
pub struct Pending {
    key: u64,
}

impl Pending {
    /// Makes a change, at a moment when no signal can come between it and its listing.
    pub fn begin<T>(change: impl FnOnce() -> io::Result<(T, Undo)>) -> io::Result<(T, Self)> {
        let mut state = watched_state()?;
        let (result, undo) = change()?;
        let key = state.next_key;
        state.next_key += 1;
        state.pending.insert(key, undo);
        Ok((result, Self { key }))
    }

    pub fn keep(self) {
        state().pending.remove(&self.key);
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let mut state = state();
        if let Some(undo) = state.pending.remove(&self.key) {
            undo.run();
        }
    }
}

impl Undo {
    /// Errors are dropped: this runs on the way out of a failure that is reported already.
    fn run(&self) {
        match self {
            Self::RemoveFolder(folder) => {
                for _ in 0..REMOVAL_ATTEMPTS {
                    if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
                        break;
                    }
                }
            }
            Self::Restore { path, saved } => {
                if fs::rename(saved, path).is_err() {
                    let _ = fs::remove_file(path);
                }
            }
        }
    }
}

/// Runs a command to its end, and collects what it prints.
///
/// It stays in our process group, so that whoever kills the group ends the linker too.
pub fn run(command: &mut Command) -> io::Result<Output> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let state = watched_state()?;
    let child = command.spawn()?;
    drop(state);
    let output = child.wait_with_output();
    // A child that was stopped for a signal is no failure to report.
    drop(self::state());
    output
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watched_state() -> io::Result<MutexGuard<'static, State>> {
    let mut state = state();
    if !state.is_watching {
        watch_signals()?;
        state.is_watching = true;
    }
    Ok(state)
}

fn watch_signals() -> io::Result<()> {
    // With SIGXFSZ caught, a write past the limit on file sizes fails as it does on a full disk.
    let watched = FATAL_SIGNALS.into_iter().chain([SIGXFSZ]);
    let mut signals = Signals::new(watched.filter(|&signal| !ignores_signal(signal)))?;
    std::thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            clean_up_and_die(signal);
        }
    })?;
    Ok(())
}

fn clean_up_and_die(signal: i32) {
    let state = state();
    // The linker then stays our descendant when its driver has ended.
    let _ = set_child_subreaper(Some(getpid()));
    stop_descendants(Signal::TERM);
    stop_descendants(Signal::KILL);
    for undo in state.pending.values().rev() {
        undo.run();
    }
    // Dying of the signal tells a shell or `make` to stop too.
    let _ = emulate_default_handler(signal);
}

fn stop_descendants(signal: Signal) {
    let start = Instant::now();
    let mut told = Set::default();
    while start.elapsed() < GRACE {
        let living = descendants(std::process::id(), &Set::default()).unwrap_or_default();
        if living.is_empty() {
            return;
        }
        for process in living {
            if told.insert(process.pid)
                && let Some(pid) = Pid::from_raw(process.pid as i32)
            {
                let _ = kill_process(pid, signal);
            }
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}
