//! The array in which an indexed profile keeps its stacks.

use std::hash::{Hash, Hasher};

use crate::arena::Arena;
use crate::hash::Map;
use crate::profile::{LocationId, Profile, SampleId, SiteId, SiteRole, hash_ids};

/// Stacks share their outer frames in runs of this many, which are much quicker to find than single frames.
const SHARED_RUN: usize = 16;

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

/// Every stack, with equal outer frames stored once. Jumps go forward in the file, so it is built back to front.
pub struct StackArray {
    words: Vec<[u8; 4]>,
    /// Where each stack's length stands, counted from the end.
    samples: Arena<SampleId, u32>,
    sites: Arena<SiteId, u32>,
}

impl StackArray {
    pub fn new(profile: &Profile) -> Self {
        let listed = |(site, frames)| if profile.site_roles[site] == SiteRole::Unlisted { &[][..] } else { frames };
        let stacks = profile.stacks.iter().map(|(_, stack)| stack).chain(profile.sites.iter().map(listed));
        let mut starts = Vec::with_capacity(profile.stacks.len() + profile.sites.len());
        let mut reversed = Vec::with_capacity(profile.stacks.items().len() / 2);
        // Where a run's innermost frame stands.
        let mut places = Map::with_capacity_and_hasher(starts.capacity(), Default::default());
        for stack in stacks {
            let (mut own, mut outer) = (stack, None);
            while let Some((inner, run)) = own.split_last_chunk::<SHARED_RUN>()
                && let Some(&place) = places.get(&Run(outer, run))
            {
                (own, outer) = (inner, Some(place));
            }
            reversed.extend(outer.map(|place: u32| place as i32 - reversed.len() as i32));
            let (first, runs) = (reversed.len(), own.as_rchunks::<SHARED_RUN>().1);
            for (index, run) in runs.iter().rev().enumerate() {
                let place = (first + (index + 1) * SHARED_RUN - 1) as u32;
                places.insert(Run(outer.replace(place), run), place);
            }
            reversed.extend(own.iter().rev().map(|frame| frame.0 as i32));
            starts.push(reversed.len() as u32);
            reversed.extend((!stack.is_empty()).then_some(stack.len() as i32));
        }
        let sites = starts.split_off(profile.samples.len()).into();
        reversed.reverse();
        Self { words: reversed.into_iter().map(i32::to_le_bytes).collect(), samples: starts.into(), sites }
    }

    pub fn bytes(&self) -> &[u8] {
        self.words.as_flattened()
    }

    pub fn sample_id(&self, sample: SampleId) -> u32 {
        self.id(self.samples[sample])
    }

    pub fn site_id(&self, site: SiteId) -> u32 {
        self.id(self.sites[site])
    }

    fn id(&self, start: u32) -> u32 {
        self.words.len() as u32 - 1 - start
    }
}
