//! The array in which an indexed profile keeps its stacks.

use std::hash::{Hash, Hasher};

use rayon::prelude::*;

use crate::arena::{Id, Lists};
use crate::hash::Map;
use crate::profile::{LocationId, Profile, SampleId, SiteId, SiteRole, hash_ids};

/// Stacks share their outer frames in runs of this many, which are much quicker to find than single frames.
const SHARED_RUN: usize = 16;

/// Stacks share nothing unless their outermost runs are equal, so the array is made in this many parts at once.
const PARTS: usize = 8;

define_id!(PartId);

/// Frames, with the place of the one outside them.
#[derive(PartialEq, Eq)]
struct Run<'a>(Option<u32>, &'a [LocationId; SHARED_RUN]);

impl Hash for Run<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hash_ids(self.1, hasher);
        hasher.write_u32(self.0.unwrap_or(0));
    }
}

/// Every stack, with equal outer frames stored once.
pub struct StackArray {
    parts: Vec<Vec<[u8; 4]>>,
    /// Where each stack's length stands: the samples', then the sites'.
    ids: Vec<u32>,
    samples: usize,
}

impl StackArray {
    pub fn new(profile: &Profile) -> Self {
        let listed = |(site, frames)| {
            if profile.site_roles[site] == SiteRole::Unlisted {
                &[][..]
            } else {
                frames
            }
        };
        let stacks = profile
            .stacks
            .iter()
            .map(|(_, stack)| stack)
            .chain(profile.sites.iter().map(listed));
        let stacks: Vec<_> = stacks.collect();
        let homes = stacks
            .par_iter()
            .map(|stack| home(stack))
            .collect::<Vec<_>>();
        let members = Lists::grouped(PARTS, homes.iter().copied().zip(0..));
        let pack_part = |part| {
            pack(
                members[PartId::new(part)]
                    .iter()
                    .map(|&index: &usize| stacks[index]),
            )
        };
        let packed = (0..PARTS)
            .into_par_iter()
            .with_max_len(1)
            .map(pack_part)
            .collect::<Vec<_>>();

        let mut parts = Vec::new();
        let mut ids = vec![0; stacks.len()];
        let mut end = 0;
        for ((words, starts), (_, members)) in packed.into_iter().zip(members.iter()) {
            end += words.len() as u32;
            for (&index, from_end) in members.iter().zip(starts) {
                ids[index] = end.saturating_sub(1 + from_end);
            }
            parts.push(words);
        }
        Self {
            parts,
            ids,
            samples: profile.samples.len(),
        }
    }

    /// In the order of the file.
    pub fn bytes(&self) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().map(|words| words.as_flattened())
    }

    pub fn sample_id(&self, sample: SampleId) -> u32 {
        self.ids[sample.index()]
    }

    pub fn site_id(&self, site: SiteId) -> u32 {
        self.ids[self.samples + site.index()]
    }
}

fn home(stack: &[LocationId]) -> PartId {
    let outermost = stack.last_chunk::<SHARED_RUN>().into_iter().flatten();
    PartId::new(outermost.map(|frame| frame.index()).sum::<usize>() % PARTS)
}

/// The words, and how far from their end each stack starts. Jumps go forward, so they are made back to front.
fn pack<'a>(
    stacks: impl ExactSizeIterator<Item = &'a [LocationId]> + Clone,
) -> (Vec<[u8; 4]>, Vec<u32>) {
    let mut starts = Vec::with_capacity(stacks.len());
    let mut reversed = Vec::with_capacity(stacks.clone().map(<[_]>::len).sum::<usize>() / 3);
    // Where a run's innermost frame stands.
    let mut places = Map::with_capacity_and_hasher(2 * stacks.len(), Default::default());
    for stack in stacks {
        let mut unshared = stack;
        let mut outer = None;
        while let Some((inner, run)) = unshared.split_last_chunk::<SHARED_RUN>()
            && let Some(&place) = places.get(&Run(outer, run))
        {
            unshared = inner;
            outer = Some(place);
        }
        reversed.extend(outer.map(|place: u32| place as i32 - reversed.len() as i32));
        let (first, runs) = (reversed.len(), unshared.as_rchunks::<SHARED_RUN>().1);
        for (index, run) in runs.iter().rev().enumerate() {
            let place = (first + (index + 1) * SHARED_RUN - 1) as u32;
            places.insert(Run(outer.replace(place), run), place);
        }
        reversed.extend(unshared.iter().rev().map(|frame| frame.0 as i32));
        starts.push(reversed.len() as u32);
        reversed.extend((!stack.is_empty()).then_some(stack.len() as i32));
    }
    reversed.reverse();
    (reversed.into_iter().map(i32::to_le_bytes).collect(), starts)
}
