//! Sorts the dumps of an executable into processes, and those into families: a process and its forks.
//!
//! Nothing in a dump names its process. But the loader places modules anew for each run, and a fork keeps
//! them where they are. Families add up. Within one, [`repeats`] and [`forks`] count each block once.

use std::collections::BTreeMap;

use super::dump::Segment;
use super::sighting::{Sighting, Stacks};
use super::{forks, repeats};
use crate::hash::Map;
use crate::profile::StackId;

/// Where the first modules lie. Later ones may be loaded between two dumps.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Placement(Vec<u64>);

impl Placement {
    pub fn of(segments: &[Segment]) -> Self {
        const MODULES: usize = 3;
        Self(segments.iter().take(MODULES).map(|it| it.start).collect())
    }

    /// Under a debugger or `setarch -R`, Linux puts libraries at the very top in every run.
    fn is_random(&self) -> bool {
        const FIXED_LIBRARIES: u64 = 0x7fff_f000_0000;
        self.0.iter().skip(1).any(|&start| start < FIXED_LIBRARIES)
    }
}

/// One dump, with what tells its process from others.
pub struct Seen {
    pub placement: Placement,
    /// Whether it follows another dump in its file.
    pub follows_another: bool,
    pub stacks: Stacks,
}

/// One run of the executable.
pub struct Family {
    pub processes: usize,
    /// Each block once.
    pub stacks: Stacks,
}

impl Family {
    /// From about the start of the first process to the last dump.
    pub fn duration_ms(&self) -> u32 {
        // The clock starts up to a second before the process, and early blocks of the runtime have the time 0.
        const LATEST_START: u32 = 1000;
        let sightings = || self.stacks.iter().map(|(_, sighting)| sighting);
        let timed = sightings().filter(|it| it.last.allocated_at > 0);
        let start = timed.map(Sighting::first_allocated_by).min().unwrap_or(0);
        let end = sightings().map(|it| it.last.freed_at).max().unwrap_or(0);
        end.saturating_sub(start.min(LATEST_START))
    }
}

/// `dumps` are in the order of their files.
pub fn sort_out(dumps: Vec<Seen>) -> Vec<Family> {
    let mut groups = BTreeMap::<Placement, Vec<Vec<Seen>>>::new();
    for dump in dumps {
        let is_random = dump.placement.is_random();
        let families = groups.entry(dump.placement.clone()).or_default();
        let is_kin = |family: &&mut Vec<Seen>| {
            is_random || family.last().is_some_and(|it| share_a_block(it, &dump))
        };
        match families.iter_mut().rev().find(is_kin) {
            Some(family) => family.push(dump),
            None => families.push(vec![dump]),
        }
    }
    groups.into_values().flatten().map(count_once).collect()
}

fn share_a_block(a: &Seen, b: &Seen) -> bool {
    let times = a.stacks.iter().map(|(id, it)| (*id, it.last.allocated_at));
    let times: Map<StackId, u32> = times.filter(|&(_, time)| time > 0).collect();
    let mut others = b.stacks.iter();
    others.any(|(id, it)| times.get(id) == Some(&it.last.allocated_at))
}

fn count_once(mut dumps: Vec<Seen>) -> Family {
    if let [only] = &mut dumps[..] {
        return Family {
            processes: 1,
            stacks: std::mem::take(&mut only.stacks),
        };
    }
    let processes = Vec::from_iter(by_process(dumps).into_iter().map(repeats::merge));
    Family {
        processes: processes.len(),
        stacks: forks::merge(processes),
    }
}

/// A process appends to its own file, but files may have been joined.
fn by_process(dumps: Vec<Seen>) -> Vec<Vec<Stacks>> {
    let mut processes: Vec<Vec<Stacks>> = Vec::new();
    for dump in dumps {
        let stacks = one_for_each_stack(dump.stacks);
        let is_next =
            |before: &Stacks| dump.follows_another && repeats::may_follow(before, &stacks);
        match processes.last_mut() {
            Some(process) if process.last().is_some_and(is_next) => process.push(stacks),
            _ => processes.push(vec![stacks]),
        }
    }
    processes
}

/// Sorted. Stacks that differ only in unloaded code are one stack here.
fn one_for_each_stack(mut stacks: Stacks) -> Stacks {
    stacks.sort_by_key(|stack| stack.0);
    stacks.dedup_by(|next, kept| {
        let is_same = next.0 == kept.0;
        if is_same {
            kept.1 = kept.1.plus(next.1);
        }
        is_same
    });
    stacks
}
