//! Tells whether a stack reaches the start of its thread.

use super::{Profile, SampleId};
use crate::arena::Arena;
use crate::hash::{self, Set};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Whole,
    /// It has as many addresses as the runtime records.
    AtLimit,
    /// The unwinder lost its way.
    Broken,
}

impl Ending {
    /// The runtime's default for `malloc_context_size`. The first address is the allocator's own.
    pub const DEFAULT_LIMIT: usize = 30;
}

/// Addresses in system libraries count towards the limit but leave no frame. So many are allowed for.
const UNSEEN_CALLS: usize = 4;

/// Estimates the endings that no raw profile has shown.
pub(super) fn complete(profile: &Profile, seen: &[Option<Ending>]) -> Arena<SampleId, Ending> {
    if let Some(all) = seen.iter().copied().collect() {
        return all;
    }
    let mut has_caller = Arena::filled(false, profile.locations.len());
    let is_call: Arena<_, _> = profile
        .locations
        .rows()
        .iter()
        .map(|location| !location.inlined)
        .collect();
    let mut depths = Vec::with_capacity(seen.len());
    for (_, stack) in profile.stacks.iter() {
        let inner = &stack[..stack.len().saturating_sub(1)];
        for &frame in inner.iter() {
            has_caller[frame] = true;
        }
        depths.push(1 + inner.iter().filter(|&&frame| is_call[frame]).count());
    }
    let called = profile.locations.iter().filter(|&(id, _)| has_caller[id]);
    let called: Set<_> = called.map(|(_, location)| location.function).collect();
    let main = hash::guid("main");
    let deepest = depths.iter().copied().max().unwrap_or(0);
    let full = Ending::DEFAULT_LIMIT - 1;

    let estimate = |((_, stack), depth): ((SampleId, &[_]), usize)| match stack.last() {
        Some(&top) if profile.locations[top].function != main => {
            let mid_way = called.contains(&profile.locations[top].function);
            if depth == full && deepest == full
                || mid_way && depth + UNSEEN_CALLS >= deepest.max(full)
            {
                Ending::AtLimit
            } else if deepest == 1 {
                Ending::Broken
            } else {
                Ending::Whole
            }
        }
        _ => Ending::Whole,
    };
    profile
        .stacks
        .iter()
        .zip(depths)
        .zip(seen)
        .map(|(sample, seen)| seen.unwrap_or_else(|| estimate(sample)))
        .collect()
}
