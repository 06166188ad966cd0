//! Says why a recording is empty or not to be trusted, and what to do about it.

use std::time::Duration;

use super::process::Problem;
use crate::demangle::demangle;
use crate::error::{Warning, WarningCode};
use crate::profile::recording::Totals;
use crate::views::text::size;

/// With fewer, the median window may be one of loading.
const LEAST_WINDOWS: usize = 5;

pub fn too_short(windows: usize) -> Option<Warning> {
    (windows < LEAST_WINDOWS).then(|| {
        Warning::new(
            WarningCode::TooShort,
            format!("the run was recorded for less than {LEAST_WINDOWS} seconds, which is too short to tell idle memory from new"),
            "record it under load for ten seconds or more after it has loaded its data",
        )
    })
}

pub fn unseen_memory(problem: Option<&Problem>, held: f64, totals: Totals) -> Option<Warning> {
    // Stacks and the libraries' data take a few megabytes in any program.
    const LEAST_UNSEEN: f64 = 8e6;
    let unseen = totals.anonymous_bytes - held;
    (unseen > held.max(LEAST_UNSEEN)).then(|| {
        let (held, anonymous) = (size(held as u64), size(totals.anonymous_bytes as u64));
        let (cause, remedy) = likeliest_cause(problem);
        let message = format!(
            "the sampler saw only {held} of the program's {anonymous} of anonymous memory: {cause}"
        );
        Warning::new(WarningCode::UnseenMemory, message, remedy)
    })
}

/// With its remedy.
fn likeliest_cause(problem: Option<&Problem>) -> (String, &'static str) {
    const RELINK: &str = "if its allocator is linked in, put `coldcall link --recordable --` before its link command";
    match problem {
        Some(Problem::Unreadable(error)) => (
            format!("a process cannot be read in /proc ({error})"),
            "record as the user that it runs as, or with CAP_SYS_PTRACE",
        ),
        Some(Problem::Refused(function)) => (
            format!("the preloaded sampler cannot stand in for the program's {}", demangle(function)),
            RELINK,
        ),
        Some(Problem::OtherVersion) => (
            "it was linked by another release of coldcall".into(),
            "record it with that release, or link it again",
        ),
        Some(Problem::NoSampler) => (
            "a process has no sampler, as happens if it is static or set-uid, or is started without LD_PRELOAD".into(),
            "put `coldcall link --recordable --` before its link command, and pass COLDCALL_RECORD on to it",
        ),
        None => (
            "the rest is mapped by the program itself, or is free in its allocator, or comes from an allocator that is linked in".into(),
            RELINK,
        ),
    }
}

pub fn why_nothing(problem: Option<&Problem>, run: Duration, skip: Duration) -> String {
    let seconds = run.as_secs_f64();
    let (cause, remedy) = if problem.is_some() {
        likeliest_cause(problem)
    } else if run < skip + Duration::from_secs(2) {
        (
            format!("the run was over after {seconds:.2} s, before there was anything to see"),
            "record it under load for ten seconds or more, after any --skip",
        )
    } else {
        let cause =
            "the program held less than about 64 kB from an allocator that the sampler sees";
        (cause.into(), likeliest_cause(problem).1)
    };
    format!("{cause}; {remedy}")
}
