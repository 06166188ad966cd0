//! Gives equal stacks one id, and compares stacks quickly.

use std::hash::{BuildHasher, Hasher};

use crate::arena::{Id, Lists};
use crate::error::InputError;
use crate::hash::Map;

pub struct Interner<I, T> {
    pub lists: Lists<I, T>,
    /// A list whose hash is taken by another stands at the next free key.
    by_hash: Map<u64, I>,
}

impl<I: Id, T: Id> Interner<I, T> {
    pub fn reserve(&mut self, lists: usize, items: usize) {
        self.lists.reserve(lists, items);
        self.by_hash.reserve(lists);
    }

    pub fn intern(&mut self, list: &[T]) -> Result<I, InputError> {
        let mut hasher = self.by_hash.hasher().build_hasher();
        hasher.write_usize(list.len());
        hash_ids(list, &mut hasher);
        let mut key = hasher.finish();
        while let Some(&id) = self.by_hash.get(&key) {
            if self.lists[id].len() == list.len()
                && shared_start(&self.lists[id], list) == list.len()
            {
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
        Self {
            lists: Lists::default(),
            by_hash: Map::default(),
        }
    }
}

/// So many ids compare as one number, which also shows where they differ without a branch for each.
const LANES: usize = 4;

/// The first id is in the lowest bits.
#[inline(always)]
fn packed<T: Id>(ids: &[T]) -> u128 {
    ids.iter()
        .rev()
        .fold(0, |packed, id| packed << u32::BITS | id.index() as u128)
}

/// Quicker than hashing them one by one. It leaves out their number.
#[inline]
pub fn hash_ids<T: Id>(ids: &[T], hasher: &mut impl Hasher) {
    let (whole, rest) = ids.as_chunks::<LANES>();
    for lanes in whole.iter() {
        hasher.write_u128(packed(lanes));
    }
    if !rest.is_empty() {
        hasher.write_u128(packed(rest));
    }
}

/// How many frames two stacks share at their inner ends.
#[inline]
pub fn shared_start<T: Id>(a: &[T], b: &[T]) -> usize {
    let mut shared = 0;
    for (a, b) in a
        .as_chunks::<LANES>()
        .0
        .iter()
        .zip(b.as_chunks::<LANES>().0)
    {
        match packed(a) ^ packed(b) {
            0 => shared += LANES,
            bits => return shared + (bits.trailing_zeros() / u32::BITS) as usize,
        }
    }
    shared
        + a[shared..]
            .iter()
            .zip(&b[shared..])
            .take_while(|(a, b)| a.index() == b.index())
            .count()
}
