//! Starts the command, and stands in for it towards whoever started us: signals go in, and its exit status comes out.
//!
//! Signals are blocked in every thread of ours, and the main thread takes them one at a time.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, mem, ptr};

use libc::{c_int, pid_t, sigset_t};

use super::session::Session;
use crate::error::Fault;
use crate::hash::Set;
use crate::processes;

/// These stop or resume us along with the command, or report a fault of our own.
const NOT_BLOCKED: [c_int; 10] = [
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
    libc::SIGCONT,
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGPIPE,
];

/// Rust ignores SIGPIPE before `main`, and gives a child the default. systemd starts a service with it ignored.
static WAS_SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: `sigaction` is plain data, and without a new action the call only reads.
        let action = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(libc::SIGPIPE, ptr::null(), &mut action);
            action
        };
        WAS_SIGPIPE_IGNORED.store(action.sa_sigaction == libc::SIG_IGN, Ordering::Relaxed);
    }
    note
};

pub struct Running {
    command: pid_t,
    blocked: sigset_t,
    waits_for_orphans: Arc<AtomicBool>,
}

pub struct Waker(Arc<AtomicBool>);

/// No other thread may exist yet, or it would get the signals.
pub fn start(words: &[OsString], session: &Session) -> Result<Running, Fault> {
    // A daemon then stays a descendant of ours.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // SAFETY: the sets are plain data, and these calls change only this thread's mask and the handling of SIGCHLD.
    let (blocked, mask_before, sigchld_before) = unsafe {
        let (mut blocked, mut before): (sigset_t, sigset_t) = mem::zeroed();
        libc::sigfillset(&mut blocked);
        for signal in NOT_BLOCKED {
            libc::sigdelset(&mut blocked, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        (blocked, before, libc::signal(libc::SIGCHLD, libc::SIG_DFL))
    };

    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(session.variables());
    // SAFETY: the closure makes only calls that are safe after a fork.
    unsafe {
        command.pre_exec(move || {
            if WAS_SIGPIPE_IGNORED.load(Ordering::Relaxed) {
                libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            }
            libc::signal(libc::SIGCHLD, sigchld_before);
            libc::pthread_sigmask(libc::SIG_SETMASK, &mask_before, ptr::null_mut());
            Ok(())
        });
    }
    let cannot_run = |error: io::Error| {
        format!(
            "cannot run {}: {error}; check the command after --",
            words[0].display()
        )
    };
    Ok(Running {
        command: command.spawn().map_err(cannot_run)?.id() as pid_t,
        blocked,
        waits_for_orphans: Arc::new(AtomicBool::new(true)),
    })
}

impl Running {
    pub fn waker(&self) -> Waker {
        Waker(Arc::clone(&self.waits_for_orphans))
    }

    /// Returns the command's status, and whether any of its processes is still running.
    pub fn wait(&self) -> (ExitStatus, bool) {
        let mut status = None;
        loop {
            let are_any_left = self.reap(&mut status);
            let is_over = !are_any_left || !self.waits_for_orphans.load(Ordering::SeqCst);
            if let Some(status) = status.filter(|_| is_over) {
                return (status, are_any_left);
            }
            // SAFETY: `siginfo_t` is plain data, which the call fills.
            let (signal, info) = unsafe {
                let mut info: libc::siginfo_t = mem::zeroed();
                (libc::sigwaitinfo(&self.blocked, &mut info), info)
            };
            if signal > 0 && signal != libc::SIGCHLD {
                self.pass_on(signal, &info, status.is_some());
            }
        }
    }

    /// Returns whether we have children left.
    fn reap(&self, of_command: &mut Option<ExitStatus>) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: the pointer is to a live integer.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::__WALL) } {
                0 => return true,
                ..0 => return false,
                pid if pid == self.command => *of_command = Some(ExitStatus::from_raw(status)),
                _ => {}
            }
        }
    }

    /// To the command, or else to the daemons that it has left.
    fn pass_on(&self, signal: c_int, info: &libc::siginfo_t, has_command_exited: bool) {
        let us = std::process::id();
        let family = processes::descendants(us, &Set::default()).unwrap_or_default();
        let is_from_a_process = info.si_code <= 0;
        // SAFETY: such a signal has its sender.
        let sender = is_from_a_process.then(|| unsafe { info.si_pid() } as u32);
        if family.iter().any(|process| Some(process.pid) == sender) {
            return;
        }
        // A terminal signals the whole group, but tells only the session's leader that it has hung up.
        let is_only_for_us = is_from_a_process || signal == libc::SIGHUP && leads_session();
        for child in family.iter().filter(|process| process.parent == us) {
            let pid = child.pid as pid_t;
            let has_missed_it = is_only_for_us || !is_in_our_group(pid);
            if (has_command_exited || pid == self.command) && has_missed_it {
                // SAFETY: it is a child that has not been reaped, so the number is still its own.
                unsafe { libc::kill(pid, signal) };
            }
        }
    }
}

// A session or a group has the number 0 if its leader is outside our container, and rustix allows no such number.

fn leads_session() -> bool {
    // SAFETY: these calls only return numbers.
    unsafe { libc::getsid(0) == libc::getpid() }
}

fn is_in_our_group(pid: pid_t) -> bool {
    // SAFETY: these calls only return numbers.
    unsafe { libc::getpgid(pid) == libc::getpgrp() }
}

impl Waker {
    pub fn stop_waiting_for_orphans(&self) {
        self.0.store(false, Ordering::SeqCst);
        let _ = rustix::process::kill_process(
            rustix::process::getpid(),
            rustix::process::Signal::CHILD,
        );
    }
}

/// Dies of the signal that the command died of, but without a core dump of our own.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    // SAFETY: the set is plain data, and the process is about to end.
    unsafe {
        let mut only: sigset_t = mem::zeroed();
        libc::sigaddset(&mut only, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only, ptr::null_mut());
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
