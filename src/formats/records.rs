//! Sorts a profile into the records that LLVM's formats have, one for each function.

use std::collections::BTreeMap;

use crate::arena::{Id, IdRange};
use crate::hash::Guid;
use crate::profile::{Callee, Counters, Profile, SampleId, SiteId, SiteRole};

#[derive(Default)]
pub struct Record {
    pub allocations: Vec<IdRange<SampleId>>,
    pub sites: Vec<SiteId>,
}

impl Record {
    pub fn allocation_count(&self) -> usize {
        self.allocations.iter().map(|samples| samples.len()).sum()
    }
}

/// Clang reads only the record of the function that it compiles, so an entry goes to each of its inlined frames.
/// Contexts without frames go nowhere.
pub fn records(profile: &Profile) -> BTreeMap<Guid, Record> {
    let mut records = BTreeMap::<Guid, Record>::new();
    let owned: Vec<_> = profile
        .stacks
        .iter()
        .map(|(id, stack)| (profile.runs(stack).next(), id))
        .collect();
    for alike in owned.chunk_by(|a, b| a.0 == b.0) {
        let (frames, start) = alike[0];
        let samples = IdRange {
            start,
            end: SampleId::new(start.index() + alike.len()),
        };
        for &frame in frames.unwrap_or_default() {
            records
                .entry(profile.locations[frame].function)
                .or_default()
                .allocations
                .push(samples);
        }
    }
    for (site, frames) in profile.sites.iter() {
        let unlisted = match profile.site_roles[site] {
            SiteRole::Unlisted => continue,
            // A site of one frame has this role only if a file listed it under a stranger.
            SiteRole::Allocation => usize::from(frames.len() > 1),
            SiteRole::Call => 0,
        };
        for &frame in frames.iter().skip(unlisted) {
            let sites = &mut records
                .entry(profile.locations[frame].function)
                .or_default()
                .sites;
            if sites.last() != Some(&site) {
                sites.push(site);
            }
        }
    }
    records
}

pub fn targets(callees: &[Callee]) -> impl Iterator<Item = Guid> + Clone {
    callees.iter().filter_map(|callee| callee.target())
}

/// LLVM counts allocations in 32 bits. Past that, the sums shrink together, so the bytes and the means stay.
#[inline]
pub fn narrowed(counters: Counters) -> Counters {
    let most = u64::from(u32::MAX);
    if counters.allocations <= most {
        return counters;
    }
    let scaled =
        |sum: u64| (u128::from(sum) * u128::from(most) / u128::from(counters.allocations)) as u64;
    Counters {
        allocations: most,
        lifetime_ms: scaled(counters.lifetime_ms),
        access_density: scaled(counters.access_density),
        ..counters
    }
}
