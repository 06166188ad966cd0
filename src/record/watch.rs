//! Looks at the command's processes after each interval, and writes the recording anew.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::catalog::Catalog;
use super::interval::{self, Interval};
use super::process::{Problem, Watched};
use super::session::Session;
use super::windows::Windows;
use super::{diagnosis, ledger, output};
use crate::error::Fault;
use crate::hash::{Map, Set};
use crate::processes::{self, Pid};
use crate::profile::recording::{Usage, steady_totals};

/// A command that ends within its first second still gets a recording, which says that it is too short.
const FIRST_LOOK: Duration = Duration::from_millis(200);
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

/// `has_ended` loses its sender when no process is left.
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
    if !watcher.has_written {
        let run = watcher.start.elapsed();
        let why = diagnosis::why_nothing(watcher.problems.last(), run, settings.skip);
        return Err(format!("{} was not written: {why}", settings.output.display()).into());
    }
    Ok(())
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
            diagnosis::too_short(document.windows.len()),
            diagnosis::unseen_memory(self.problems.last(), held.sum(), totals),
        ];
        document.warnings.extend(warnings.into_iter().flatten());

        output::replace(&self.settings.output, &document)?;
        self.has_written = true;
        Ok(())
    }
}

/// This thread's. On a busy machine the clock would make a look seem dear.
fn cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::try_from(time).unwrap_or_default()
}
