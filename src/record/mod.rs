//! `coldcall record`: runs a command with the sampler in it, and watches the samples from outside.
//!
//! The sampler, in `runtime/sampler/`, gives a few blocks pages of their own. At the end of each interval this
//! process reads from `smaps` which of them were touched, and clears the kernel's accessed bits again. So the program
//! gets no thread and no open file from us, and either side can be killed at any moment.
//!
//! ```text
//! launch     starts the command, and passes signals and its exit status on
//! session    the files that the sampler needs
//! watch      the loop of intervals, which writes the recording after each
//! process    one look at one process, with its `ledger` of samples
//! catalog    numbers the stacks and the modules of all processes
//! interval   one look at all of them, as each context's usage
//! windows    the intervals of a run of any length, in at most 16 windows
//! diagnosis  why a recording is empty or not to be trusted
//! output     the file
//! ```

mod catalog;
mod diagnosis;
mod interval;
mod launch;
mod ledger;
mod output;
mod process;
mod session;
mod watch;
mod windows;

use std::ffi::OsString;
use std::process::ExitStatus;
use std::sync::mpsc;

pub use launch::exit_like;
pub use watch::{Glimpse, Settings};

use crate::error::Fault;
use session::Session;

/// Returns once the command and all its processes have exited, or the duration is over and the command has.
///
/// `when_written` is called as soon as the recording is final or has failed, which may be long before that.
pub fn run<T: Send>(
    words: &[OsString],
    settings: &Settings,
    when_written: impl FnOnce(Result<(), Fault>) -> T + Send,
) -> Result<(ExitStatus, T), Fault> {
    output::check(&settings.output)?;
    let session = Session::new()?;
    let running = launch::start(words, &session)?;
    let (status, outcome, are_any_left) = std::thread::scope(|scope| {
        // A panic drops the sender too. Otherwise the scope would wait for the watcher for ever.
        let (keeps_watching, has_ended) = mpsc::channel();
        let waker = running.waker();
        let session = &session;
        let watcher = scope.spawn(move || {
            let recorded = watch::watch(words, settings, session, &has_ended);
            session.stop_sampling();
            let outcome = when_written(recorded);
            waker.stop_waiting_for_orphans();
            outcome
        });
        let (status, are_any_left) = running.wait();
        drop(keeps_watching);
        let outcome = watcher.join().expect("watching does not panic");
        (status, outcome, are_any_left)
    });
    if are_any_left {
        // Their helpers will still be told to preload the library.
        session.leave_behind();
    }
    Ok((status, outcome))
}
