//! Gives equal stacks one id, and compares stacks quickly.

use std::hash::{BuildHasher, Hash};

use crate::arena::{Id, Lists};
use crate::error::InputError;
use crate::hash::Map;

pub struct Interner<I, T> {
    pub lists: Lists<I, T>,
    /// A list whose hash is taken by another stands at the next free key.
    by_hash: Map<u64, I>,
}

impl<I: Id, T: Id + Hash> Interner<I, T> {
    pub fn reserve(&mut self, lists: usize, items: usize) {
        self.lists.reserve(lists, items);
        self.by_hash.reserve(lists);
    }

    pub fn intern(&mut self, list: &[T]) -> Result<I, InputError> {
        let mut key = self.by_hash.hasher().hash_one(list);
        while let Some(&id) = self.by_hash.get(&key) {
            if self.lists[id].len() == list.len() && shared_start(&self.lists[id], list) == list.len() {
                return Ok(id);
            }
            key = key.wrapping_add(1);
        }
        super::check_frame_count(self.lists.items().len() + list.len())?;
        let id = self.lists.push(list.iter().copied());
        self.by_hash.insert(key, id);
        Ok(id)
    }
}

impl<I, T> Default for Interner<I, T> {
    fn default() -> Self {
        Self { lists: Lists::default(), by_hash: Map::default() }
    }
}

/// So many ids compare as one number, which also shows where they differ without a branch for each.
const LANES: usize = 4;

/// The first id is in the lowest bits.
#[inline(always)]
fn difference<T: Id>(a: &[T], b: &[T], start: usize) -> u128 {
    let packed = |ids: &[T]| {
        let lane = |lane: usize| (ids[lane].index() as u128) << (u32::BITS as usize * lane);
        lane(0) | lane(1) | lane(2) | lane(3)
    };
    packed(&a[start..start + LANES]) ^ packed(&b[start..start + LANES])
}

/// How many frames two stacks share at their inner ends.
#[inline]
pub fn shared_start<T: Id>(a: &[T], b: &[T]) -> usize {
    let (most, mut shared) = (a.len().min(b.len()), 0);
    while shared + LANES <= most {
        match difference(a, b, shared) {
            0 => shared += LANES,
            bits => return shared + (bits.trailing_zeros() / u32::BITS) as usize,
        }
    }
    (shared..most).find(|&at| a[at].index() != b[at].index()).unwrap_or(most)
}
