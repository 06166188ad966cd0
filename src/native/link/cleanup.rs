//! Leaves no temporary file and no running child behind, after a failure or a signal.
//!
//! Whatever must be undone is listed behind one lock. Usually its owner undoes it when it is dropped.
//! On a signal, a thread takes the lock for good, stops the child, undoes the list, and lets the
//! signal end the process. The other threads block as soon as they try to start or finish anything.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

const FATAL_SIGNALS: [i32; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
/// How long a linker gets to remove its own temporary files, and then to die.
const GRACE: Duration = Duration::from_secs(2);
/// Another thread may add a file to a folder while it is being removed.
const REMOVAL_ATTEMPTS: usize = 100;

static STATE: Mutex<State> = Mutex::new(State {
    is_watching: false,
    child: None,
    pending: BTreeMap::new(),
    next_key: 0,
});
/// Outside the lock, so that the thread which holds it can see the child end.
static CHILD_IS_RUNNING: AtomicBool = AtomicBool::new(false);
static SIGNAL_PIPE: AtomicI32 = AtomicI32::new(-1);

struct State {
    is_watching: bool,
    /// It leads a process group, which holds the linker too.
    child: Option<Pid>,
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
pub fn run(command: &mut Command) -> io::Result<Output> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = {
        let mut state = watched_state()?;
        let child = command.process_group(0).spawn()?;
        state.child = Some(Pid::from_child(&child));
        CHILD_IS_RUNNING.store(true, Ordering::SeqCst);
        child
    };
    // The pipes close only when the driver's children have ended too.
    let output = child.wait_with_output();
    CHILD_IS_RUNNING.store(false, Ordering::SeqCst);
    state().child = None;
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
    extern "C" fn forward(signal: i32) {
        let byte = signal as u8;
        // SAFETY: `write` may be called in a signal handler, and the pipe is never closed.
        unsafe {
            libc::write(
                SIGNAL_PIPE.load(Ordering::SeqCst),
                (&raw const byte).cast(),
                1,
            )
        };
    }
    extern "C" fn do_nothing(_: i32) {}

    let (mut reader, writer) = io::pipe()?;
    SIGNAL_PIPE.store(writer.into_raw_fd(), Ordering::SeqCst);
    std::thread::Builder::new().spawn(move || {
        let mut signal = [0];
        if reader.read_exact(&mut signal).is_ok() {
            clean_up_and_die(signal[0].into());
        }
    })?;
    for signal in FATAL_SIGNALS {
        handle(signal, forward);
    }
    // A write past the limit on file sizes then fails as it does on a full disk.
    handle(libc::SIGXFSZ, do_nothing);
    Ok(())
}

/// A signal that is ignored, as under `nohup`, stays so.
fn handle(signal: i32, handler: extern "C" fn(i32)) {
    // SAFETY: the handlers only make calls that are safe in one.
    unsafe {
        if libc::signal(signal, handler as libc::sighandler_t) == libc::SIG_IGN {
            libc::signal(signal, libc::SIG_IGN);
        }
    }
}

fn clean_up_and_die(signal: i32) {
    let state = state();
    if let Some(child) = state.child {
        for signal in [Signal::TERM, Signal::KILL] {
            let _ = kill_process_group(child, signal);
            let start = Instant::now();
            while CHILD_IS_RUNNING.load(Ordering::SeqCst) && start.elapsed() < GRACE {
                std::thread::sleep(Duration::from_millis(2));
            }
        }
    }
    for undo in state.pending.values().rev() {
        undo.run();
    }
    // SAFETY: neither call touches memory. Dying of the signal tells a shell or `make` to stop too.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
