//! Looks at the command's processes after each interval, and writes the recording anew.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::catalog::Catalog;
use super::interval::{self, Interval};
use super::ledger;
use super::process::{Problem, Watched};
use super::session::Session;
use super::windows::Windows;
use crate::demangle::demangle;
use crate::error::{Fault, Warning, WarningCode};
use crate::hash::{Map, Set};
use crate::processes::{self, Pid};
use crate::profile::recording::{Totals, Usage, steady_totals};
use crate::views::text::size;

/// A command that ends within its first second still gets a recording, which says that it is too short.
const FIRST_LOOK: Duration = Duration::from_millis(200);
/// With fewer, the median window may be one of loading.
const LEAST_WINDOWS: usize = 5;
/// With hundreds of processes a look takes long. Intervals then grow, so that it takes at most a tenth of a processor.
const REST_PER_LOOK: u32 = 9;

pub struct Settings<'a> {
    pub output: PathBuf,
    pub skip: Duration,
    /// From the start of the command.
    pub duration: Option<Duration>,
    pub show: &'a (dyn Fn(Glimpse) + Sync),
}

/// The last interval, in bytes.
pub struct Glimpse {
    pub held: u64,
    /// In the blocks that were not touched.
    pub idle: u64,
    pub touched: u64,
}

struct Watcher<'a> {
    settings: &'a Settings<'a>,
    session: &'a Session,
    start: Instant,
    catalog: Catalog,
    processes: Map<Pid, Watched>,
    problems: BTreeSet<Problem>,
    last_look: u64,
    last_interval: Interval,
    has_written: bool,
}

/// `has_ended` gets a message when no process is left.
pub fn watch(
    words: &[OsString],
    settings: &Settings,
    session: &Session,
    has_ended: &Receiver<()>,
) -> Result<(), Fault> {
    // Its arguments may hold secrets, and a recording is meant to be sent.
    let command = words[0].to_string_lossy().into_owned();
    let mut watcher = Watcher {
        settings,
        session,
        start: Instant::now(),
        catalog: Catalog::new(command),
        processes: Map::default(),
        problems: BTreeSet::new(),
        last_look: ledger::now(),
        last_interval: Interval::default(),
        has_written: false,
    };
    let end = settings.duration.unwrap_or(Duration::MAX);
    let mut windows = Windows::default();
    let (mut interval_start, mut pause) = (Duration::ZERO, FIRST_LOOK);
    while interval_start < end {
        pause = pause.min(end - interval_start);
        session.sample_for(pause)?;
        if has_ended.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
            break;
        }
        let look_start = watcher.start.elapsed();
        let cpu_before = cpu_time();
        watcher.look()?;
        let look_cost = cpu_time() - cpu_before;
        let has_memory = watcher.last_interval.totals.resident_bytes > 0.0;
        if has_memory && interval_start >= settings.skip {
            // A shorter interval would see fewer touches, so it counts only until there is a whole one.
            let mut provisional = Windows::default();
            let is_whole = pause >= windows.next_interval();
            let kept = if is_whole {
                &mut windows
            } else {
                &mut provisional
            };
            kept.add(&watcher.last_interval, look_start.as_secs_f64());
            watcher.write(if windows.count() > 0 {
                &windows
            } else {
                &provisional
            })?;
        }
        interval_start = watcher.start.elapsed();
        pause = windows.next_interval().max(look_cost * REST_PER_LOOK);
        if interval_start < settings.skip {
            pause = pause.min(settings.skip - interval_start);
        }
    }
    match watcher.has_written {
        true => Ok(()),
        false => Err(watcher.why_nothing().into()),
    }
}

impl Watcher<'_> {
    fn look(&mut self) -> io::Result<()> {
        let now = ledger::now();
        let alive = processes::descendants(std::process::id(), &Set::default())?;
        (self.processes).retain(|pid, _| alive.iter().any(|process| process.pid == *pid));
        let mut looks = Vec::new();
        for process in alive {
            let watched = self.processes.entry(process.pid).or_default();
            looks.extend(watched.look(process.pid, &mut self.catalog));
        }
        self.session.flush_tlbs()?;
        (self.problems).extend(looks.iter().filter_map(|look| look.problem.clone()));

        let times = [std::mem::replace(&mut self.last_look, now), now];
        self.last_interval = interval::tally(looks, times, &self.last_interval);
        let contexts = self.last_interval.usage.values();
        (self.settings.show)(Glimpse {
            held: contexts.clone().map(Usage::held_bytes).sum::<f64>() as u64,
            idle: contexts.map(Usage::idle_bytes).sum::<f64>() as u64,
            touched: self.last_interval.totals.touched_bytes as u64,
        });
        Ok(())
    }

    /// Writes nothing while no sample has been seen.
    fn write(&mut self, windows: &Windows) -> Result<(), Fault> {
        self.catalog.symbolize_new_places();
        let mut document = self.catalog.document.clone();
        windows.fill_in(&mut document);
        if document
            .windows
            .iter()
            .all(|window| window.held_bytes == 0.0)
        {
            return Ok(());
        }
        let totals = steady_totals(&document.windows);
        let contexts = document.contexts.iter();
        let held = contexts.map(|context| document.steady_usage(context).held_bytes());
        let warnings = [
            too_short(document.windows.len()),
            self.unseen_memory(held.sum(), totals),
        ];
        document.warnings.extend(warnings.into_iter().flatten());

        let path = &self.settings.output;
        let write = || {
            let mut file = BufWriter::new(file_beside(path)?);
            serde_json::to_writer(&mut file, &document)?;
            writeln!(file)?;
            file.into_inner()?.persist(path)?;
            Ok(())
        };
        write().map_err(unwritable(path))?;
        self.has_written = true;
        Ok(())
    }

    fn unseen_memory(&self, held: f64, totals: Totals) -> Option<Warning> {
        // Stacks and the libraries' data take a few megabytes in any program.
        const LEAST_UNSEEN: f64 = 8e6;
        let unseen = totals.anonymous_bytes - held;
        (unseen > held.max(LEAST_UNSEEN)).then(|| {
            let (held, anonymous) = (size(held as u64), size(totals.anonymous_bytes as u64));
            let (cause, remedy) = self.likeliest_cause();
            let message = format!("the sampler saw only {held} of the program's {anonymous} of anonymous memory: {cause}");
            Warning::new(WarningCode::UnseenMemory, message, remedy)
        })
    }

    /// With its remedy.
    fn likeliest_cause(&self) -> (String, &'static str) {
        const RELINK: &str = "if its allocator is linked in, put `coldcall link --recordable --` before its link command";
        match self.problems.last() {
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

    fn why_nothing(&self) -> String {
        let output = self.settings.output.display();
        let seconds = self.start.elapsed().as_secs_f64();
        let (cause, remedy) = if !self.problems.is_empty() {
            self.likeliest_cause()
        } else if self.start.elapsed() < self.settings.skip + Duration::from_secs(2) {
            (
                format!("the run was over after {seconds:.2} s, before there was anything to see"),
                "record it under load for ten seconds or more, after any --skip",
            )
        } else {
            let cause =
                "the program held less than about 64 kB from an allocator that the sampler sees";
            (cause.into(), self.likeliest_cause().1)
        };
        format!("{output} was not written: {cause}; {remedy}")
    }
}

/// This thread's. On a busy machine the clock would make a look seem dear.
fn cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::try_from(time).unwrap_or_default()
}

fn too_short(windows: usize) -> Option<Warning> {
    (windows < LEAST_WINDOWS).then(|| {
        Warning::new(
            WarningCode::TooShort,
            format!("the run was recorded for less than {LEAST_WINDOWS} seconds, which is too short to tell idle memory from new"),
            "record it under load for ten seconds or more after it has loaded its data",
        )
    })
}

fn file_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(".coldcall-")
        .permissions(Permissions::from_mode(0o666));
    builder.tempfile_in(folder.unwrap_or(Path::new(".")))
}

/// Before the command starts, so that no run is wasted.
pub fn check_output(path: &Path) -> Result<(), Fault> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(unwritable(path)(io::Error::other("it is not a regular file")).into());
    }
    Ok(file_beside(path).map(drop).map_err(unwritable(path))?)
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| {
        format!(
            "cannot write {}: {error}; give another --output",
            path.display()
        )
    }
}
