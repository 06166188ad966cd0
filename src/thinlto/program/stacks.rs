//! A profile's stacks in the program's frame ids, sorted so that those with one inner end lie together.

use std::ops::Range;

use rayon::prelude::*;

use crate::arena::{Arena, Lists};
use crate::hash::{self, Guid, Map, StackHash};
use crate::profile::{Classification, LocationId, Profile, SampleId, Types, Weights};
use crate::program::FrameId;

/// The most frames that inlining is taken to have merged into one call.
pub const MOST_INLINED: usize = 128;

pub struct Stacks<'a> {
    pub profile: &'a Profile,
    /// Innermost first.
    pub frames: Lists<SampleId, FrameId>,
    /// The function that each frame is in, where the profile has the frame.
    pub functions: Arena<FrameId, Option<Guid>>,
    pub types: &'a Types,
    pub weights: &'a Weights,
    /// The samples that a hint could reach, by their frames.
    pub sorted: Vec<SampleId>,
    /// How many of the sorted samples before each position are cold.
    cold_before: Vec<u32>,
}

/// The innermost frames that some stacks share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Prefix {
    pub depth: usize,
    start: usize,
    end: usize,
}

impl Prefix {
    /// Positions in [`Stacks::sorted`].
    pub fn positions(self) -> Range<usize> {
        self.start..self.end
    }
}

impl<'a> Stacks<'a> {
    /// Adds the profile's frames to `table`, under these hashes.
    pub fn new(
        profile: &'a Profile,
        hashes: &Arena<LocationId, StackHash>,
        classification: &'a Classification,
        table: &mut Arena<FrameId, StackHash>,
    ) -> Self {
        let mut ids: Map<StackHash, FrameId> = table.iter().map(|(id, &hash)| (hash, id)).collect();
        let by_location: Arena<LocationId, FrameId> = hashes
            .rows()
            .iter()
            .map(|&hash| *ids.entry(hash).or_insert_with(|| table.push(hash)))
            .collect();
        let mut functions = Arena::filled(None, table.len());
        for (location, &frame) in by_location.iter() {
            functions[frame] = Some(profile.locations[location].function)
        }

        let mut frames = Lists::<SampleId, _>::default();
        for (_, stack) in profile.stacks.iter() {
            frames.push(stack.iter().map(|&location| by_location[location]));
        }
        let Classification { types, weights } = classification;
        let mut sorted: Vec<_> = profile
            .samples
            .ids()
            .filter(|&id| profile.samples[id].obstacle.is_none())
            .collect();
        sorted.par_sort_unstable_by_key(|&sample| (&frames[sample], sample));
        let mut cold_before = vec![0];
        cold_before.extend(sorted.iter().scan(0, |count, &sample| {
            *count += u32::from(types[sample].is_cold());
            Some(*count)
        }));
        Self {
            profile,
            frames,
            functions,
            types,
            weights,
            sorted,
            cold_before,
        }
    }

    pub fn at(&self, position: usize) -> &[FrameId] {
        &self.frames[self.sorted[position]]
    }

    /// The first `depth` frames of the stack at a position.
    pub fn prefix(&self, position: usize, depth: usize) -> Prefix {
        let frames = &self.at(position)[..depth];
        let differs = |&sample: &SampleId| !self.frames[sample].starts_with(frames);
        let start = self.sorted[..position].partition_point(differs);
        let end = position + self.sorted[position..].partition_point(|sample| !differs(sample));
        Prefix { depth, start, end }
    }

    pub fn frames_of(&self, prefix: Prefix) -> &[FrameId] {
        &self.at(prefix.start)[..prefix.depth]
    }

    /// Each distinct prefix once, as the first position that has it and its depth.
    pub fn prefixes(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.sorted.len()).flat_map(|position| {
            let stack = self.at(position);
            let before = position
                .checked_sub(1)
                .map_or(&[][..], |before| self.at(before));
            let shared = stack
                .iter()
                .zip(before)
                .take(MOST_INLINED)
                .take_while(|(ours, theirs)| ours == theirs)
                .count();
            (shared + 1..=stack.len().min(MOST_INLINED)).map(move |depth| (position, depth))
        })
    }

    pub fn has_both_types(&self, prefix: Prefix) -> bool {
        let cold = (self.cold_before[prefix.end] - self.cold_before[prefix.start]) as usize;
        cold > 0 && cold < prefix.positions().len()
    }

    pub fn full_ids(&self) -> Arena<SampleId, StackHash> {
        let Profile {
            locations,
            stacks,
            samples,
            ..
        } = self.profile;
        let full_id = |sample: u32| {
            let stack = stacks[SampleId(sample)]
                .iter()
                .map(|&location| locations[location]);
            hash::stack_hash(
                stack.map(|location| (location.function, location.line_offset, location.column)),
            )
        };
        Vec::into(
            (0..samples.len() as u32)
                .into_par_iter()
                .map(full_id)
                .collect::<Vec<_>>(),
        )
    }
}
