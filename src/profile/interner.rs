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

/// So many ids compare as one vector.
const LANES: usize = 8;

#[inline(always)]
fn same<T: Id>(a: &[T], b: &[T]) -> bool {
    let mut difference = 0;
    for lane in 0..LANES {
        difference |= a[lane].index() as u32 ^ b[lane].index() as u32;
    }
    difference == 0
}

/// How many frames two stacks share at their inner ends.
#[inline]
pub fn shared_start<T: Id>(a: &[T], b: &[T]) -> usize {
    let (most, mut shared) = (a.len().min(b.len()), 0);
    while shared + LANES <= most && same(&a[shared..shared + LANES], &b[shared..shared + LANES]) {
        shared += LANES;
    }
    while shared < most && a[shared].index() == b[shared].index() {
        shared += 1;
    }
    shared
}

/// How many frames two stacks share at their outer ends.
#[inline]
pub fn shared_end<T: Id>(a: &[T], b: &[T]) -> usize {
    let most = a.len().min(b.len());
    let (a, b, mut left) = (&a[a.len() - most..], &b[b.len() - most..], most);
    while left >= LANES && same(&a[left - LANES..left], &b[left - LANES..left]) {
        left -= LANES;
    }
    while left > 0 && a[left - 1].index() == b[left - 1].index() {
        left -= 1;
    }
    most - left
}
