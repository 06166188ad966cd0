//! Turns what a builder has gathered into a profile whose order depends on its content alone.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::builder::Entry;
use super::{Callee, Location, LocationId, Obstacle, Profile, ProfileBuilder, Sample, SiteId, endings, shared_start};
use crate::arena::{Arena, Id, Lists};
use crate::error::InputError;
use crate::hash::{self, Set};

/// The C library's allocators, for which no hinted form exists.
const C_ALLOCATORS: [&str; 11] = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "aligned_alloc",
    "memalign",
    "posix_memalign",
    "valloc",
    "pvalloc",
    "strdup",
    "strndup",
];

impl ProfileBuilder {
    pub fn finish(mut self) -> Result<Profile, InputError> {
        let mut profile = Profile { symbols: std::mem::take(&mut self.symbols), ..Profile::default() };
        let mut order: Vec<LocationId> = self.locations.ids().collect();
        order.sort_unstable_by_key(|&id| self.locations[id]);
        let mut renamed = Arena::filled(LocationId(0), order.len());
        for old in order {
            renamed[old] = profile.locations.push(self.locations[old]);
        }
        rename(&mut self.stacks.lists, &renamed);
        rename(&mut self.sites.lists, &renamed);
        self.order_sites(&mut profile);
        self.order_samples(&mut profile);
        drop_unused_symbols(&mut profile);

        let bytes = profile.samples.rows().iter().map(|sample| u128::from(sample.counters.bytes)).sum::<u128>();
        if bytes > i64::MAX as u128 {
            let cause = "the contexts' sizes add up to more than 2^63 bytes";
            return Err(InputError::new("invalid_profile", cause, "a size is damaged: make the profile again"));
        }
        Ok(profile)
    }

    fn order_sites(&mut self, profile: &mut Profile) {
        let mut order: Vec<_> = self.sites.lists.iter().collect();
        order.sort_unstable_by_key(|&(_, frames)| frames);
        let mut renamed = Arena::filled(SiteId(0), order.len());
        for (old, frames) in order {
            renamed[old] = profile.sites.push(frames.iter().copied());
            profile.site_roles.push(self.site_roles[old]);
        }
        let mut callees: Vec<_> = self.callees.iter().map(|&(site, callee)| (renamed[site], callee)).collect();
        callees.sort_unstable();
        profile.callees = Lists::grouped(profile.sites.len(), callees.iter().copied());
        profile.tail_calls = std::mem::take(&mut self.tail_calls);
        profile.tail_calls.sort_unstable();
        profile.tail_calls.dedup();
        profile.tail_calls = profile.tail_calls_from(callees.iter().filter_map(|(_, callee)| callee.direct()));
    }

    fn order_samples(&mut self, profile: &mut Profile) {
        let (stacks, locations) = (&self.stacks.lists, &profile.locations);
        let identity = |entry: &Entry| entry.observation.map_or(0, |seen| seen.identity);
        let mut order: Vec<_> = self.entries.iter().map(|entry| (&stacks[entry.stack], entry)).collect();
        let compare = |a: &(&[LocationId], &Entry), b: &(&[LocationId], &Entry)| {
            compare_positions(locations, a.0, b.0).then_with(|| identity(a.1).cmp(&identity(b.1)))
        };
        order.par_sort_unstable_by(compare);

        let c_allocations = c_allocations(profile);
        let (mut samples, mut frames, mut seen_endings) = (Arena::default(), Lists::default(), Vec::new());
        for equals in order.chunk_by(|a, b| a.0.len() == b.0.len() && compare(a, b).is_eq()) {
            // Of stacks that differ only in inlining, the most inlined one is listed by the most functions.
            let stack = equals.iter().map(|equal| equal.0).max().unwrap_or_default();
            let mut counters = equals[0].1.counters;
            equals[1..].iter().for_each(|equal| counters.add(equal.1.counters));
            let observation = equals.iter().filter_map(|equal| equal.1.observation).min();
            let obstacle = observation.map_or_else(
                || {
                    profile
                        .runs(stack)
                        .next()
                        .filter(|own| c_allocations.contains(own))
                        .map(|_| Obstacle::NotOperatorNew)
                },
                |seen| seen.obstacle,
            );
            samples.push(Sample { counters, obstacle });
            frames.push(stack.iter().copied());
            seen_endings.push(observation.map(|seen| seen.ending));
        }
        (profile.samples, profile.stacks) = (samples, frames);
        profile.endings = endings::complete(profile, &seen_endings);
    }
}

/// An executable names far more functions than a profile meets.
fn drop_unused_symbols(profile: &mut Profile) {
    let mut used: Set<_> = profile.locations.rows().iter().map(|location| location.function).collect();
    used.extend(profile.callees.items().iter().filter_map(|callee| callee.direct().or(callee.target())));
    used.extend(profile.tail_calls.iter().map(|&(_, callee)| callee));
    profile.symbols.retain(|function, _| used.contains(function));
}

fn rename<I: Id>(lists: &mut Lists<I, LocationId>, renamed: &Arena<LocationId, LocationId>) {
    for list in (0..lists.len()).map(I::new) {
        lists[list].iter_mut().for_each(|frame| *frame = renamed[*frame]);
    }
}

/// Compares stacks as LLVM's context ids do: without their inline flags.
fn compare_positions(locations: &Arena<LocationId, Location>, mut a: &[LocationId], mut b: &[LocationId]) -> Ordering {
    loop {
        let shared = shared_start(a, b);
        let (Some(&left), Some(&right)) = (a.get(shared), b.get(shared)) else { return a.len().cmp(&b.len()) };
        // Locations are sorted, so two at one position are neighbours.
        let position = |id| Location { inlined: false, ..locations[id] };
        if left.0.abs_diff(right.0) > 1 || position(left) != position(right) {
            return left.cmp(&right);
        }
        (a, b) = (&a[shared + 1..], &b[shared + 1..]);
    }
}

/// The sites at which debug info shows nothing but calls to C allocators.
fn c_allocations(profile: &Profile) -> Set<&[LocationId]> {
    let allocators = C_ALLOCATORS.map(|name| Callee::Direct(hash::guid(name)));
    let only_allocators =
        |callees: &[Callee]| !callees.is_empty() && callees.iter().all(|own| allocators.contains(own));
    profile
        .callees
        .iter()
        .filter(|(_, callees)| only_allocators(callees))
        .map(|(site, _)| &profile.sites[site])
        .collect()
}
