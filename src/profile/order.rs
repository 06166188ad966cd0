//! Turns what a builder has gathered into a profile whose order depends on its content alone.

use super::arrange::{Arranged, FrameOrder, arrange};
use super::{
    ByteTime, C_ALLOCATORS, Callee, Counters, Holding, Location, LocationId, Obstacle, Profile,
    ProfileBuilder, Sample, SampleId, SiteId, endings,
};
use crate::arena::{Arena, Lists};
use crate::error::{Code, InputError};
use crate::hash::{self, Set};

impl ProfileBuilder {
    pub fn finish(self) -> Result<Profile, InputError> {
        Ok(self.finish_with_samples()?.0)
    }

    /// Also returns the sample that each context has gone into, in the order in which they were given.
    pub fn finish_with_samples(mut self) -> Result<(Profile, Vec<SampleId>), InputError> {
        let mut profile = Profile {
            symbols: std::mem::take(&mut self.symbols),
            ..Profile::default()
        };
        let mut order: Vec<LocationId> = self.locations.ids().collect();
        order.sort_unstable_by_key(|&id| self.locations[id]);
        let mut renamed = Arena::filled(LocationId(0), order.len());
        for old in order {
            renamed[old] = profile.locations.push(self.locations[old]);
        }
        for site in self.site_roles.ids() {
            for frame in self.sites.lists[site].iter_mut() {
                *frame = renamed[*frame];
            }
        }
        self.order_sites(&mut profile);
        let holding = self.holding.take();
        let sample_of = self.order_samples(&mut profile, renamed);
        if let Some((run_ms, of_contexts)) = holding {
            let mut byte_times = Arena::filled(ByteTime::default(), profile.samples.len());
            for (&sample, byte_time) in sample_of.iter().zip(of_contexts) {
                byte_times[sample].add(byte_time);
            }
            profile.holding = Some(Holding { run_ms, byte_times });
        }

        if !profile.sizes_can_be_summed() {
            let cause = "the contexts' sizes add up to more than 2^63 bytes";
            return Err(InputError::new(
                Code::InvalidProfile,
                cause,
                "a size is damaged: make the profile again",
            ));
        }
        Ok((profile, sample_of))
    }

    fn order_sites(&mut self, profile: &mut Profile) {
        let mut order: Vec<_> = self.sites.lists.iter().collect();
        order.sort_unstable_by_key(|&(_, frames)| frames);
        let mut renamed = Arena::filled(SiteId(0), order.len());
        for (old, frames) in order {
            renamed[old] = profile.sites.push(frames.iter().copied());
            profile.site_roles.push(self.site_roles[old]);
        }
        let mut callees: Vec<_> = self
            .callees
            .iter()
            .map(|&(site, callee)| (renamed[site], callee))
            .collect();
        callees.sort_unstable();
        profile.callees = Lists::grouped(profile.sites.len(), callees.iter().copied());
        profile.tail_calls = std::mem::take(&mut self.tail_calls);
        profile.tail_calls.sort_unstable();
        profile.tail_calls.dedup();
        profile.tail_calls =
            profile.tail_calls_from(callees.iter().filter_map(|(_, callee)| callee.direct()));
    }

    fn order_samples(
        &self,
        profile: &mut Profile,
        renamed: Arena<LocationId, LocationId>,
    ) -> Vec<SampleId> {
        let sorted = profile.locations.rows();
        let key = |location: &Location| {
            1 + sorted.partition_point(|other| other.position() < location.position()) as u32
        };
        let frames = FrameOrder {
            keys: self.locations.rows().iter().map(key).collect(),
            renamed,
        };
        let (Arranged { stacks, entries }, ()) =
            rayon::join(|| arrange(self, &frames), || drop_unused_symbols(profile));
        let add_up = |(_, equals): (_, &[u32])| {
            let entries = equals.iter().map(|&entry| &self.entries[entry as usize]);
            let mut counters = Counters::default();
            for entry in entries.clone() {
                counters.add(entry.counters);
            }
            let observation = entries.filter_map(|entry| entry.observation).min();
            (
                Sample {
                    counters,
                    obstacle: observation.and_then(|seen| seen.obstacle),
                },
                observation.map(|seen| seen.ending),
            )
        };
        let (mut samples, seen_endings): (Vec<_>, Vec<_>) = entries.iter().map(add_up).unzip();

        let c_allocations = c_allocations(profile);
        for ((sample, (_, stack)), seen) in samples.iter_mut().zip(stacks.iter()).zip(&seen_endings)
        {
            let is_c = || {
                profile
                    .runs(stack)
                    .next()
                    .is_some_and(|function| c_allocations.contains(function))
            };
            if seen.is_none() && !c_allocations.is_empty() && is_c() {
                sample.obstacle = Some(Obstacle::NotOperatorNew);
            }
        }
        profile.samples = samples.into();
        profile.stacks = stacks;
        profile.endings = endings::complete(profile, &seen_endings);

        let mut sample_of = vec![SampleId(0); self.entries.len()];
        for (sample, equals) in entries.iter() {
            for &entry in equals {
                sample_of[entry as usize] = sample;
            }
        }
        sample_of
    }
}

/// An executable names far more functions than a profile meets.
fn drop_unused_symbols(profile: &mut Profile) {
    let mut used: Set<_> = profile
        .locations
        .rows()
        .iter()
        .map(|location| location.function)
        .collect();
    used.extend(
        profile
            .callees
            .items()
            .iter()
            .filter_map(|callee| callee.direct().or(callee.target())),
    );
    used.extend(profile.tail_calls.iter().map(|&(_, callee)| callee));
    profile
        .symbols
        .retain(|function, _| used.contains(function));
}

/// The sites at which debug info shows nothing but calls to C allocators.
fn c_allocations(profile: &Profile) -> Set<&[LocationId]> {
    let allocators = C_ALLOCATORS.map(|name| Callee::Direct(hash::guid(name)));
    let only_allocators = |callees: &[Callee]| {
        !callees.is_empty() && callees.iter().all(|callee| allocators.contains(callee))
    };
    profile
        .callees
        .iter()
        .filter(|(_, callees)| only_allocators(callees))
        .map(|(site, _)| &profile.sites[site])
        .collect()
}
