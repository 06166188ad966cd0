//! Gives equal lists one id.

use std::hash::{BuildHasher, Hash};

use crate::arena::{Id, Lists};
use crate::error::InputError;
use crate::hash::Map;

pub struct Interner<I, T> {
    pub lists: Lists<I, T>,
    /// A list whose hash is taken by another stands at the next free key.
    by_hash: Map<u64, I>,
}

impl<I: Id, T: Copy + Eq + Hash> Interner<I, T> {
    pub fn intern(&mut self, list: &[T]) -> Result<I, InputError> {
        let mut key = self.by_hash.hasher().hash_one(list);
        while let Some(&id) = self.by_hash.get(&key) {
            if self.lists[id] == *list {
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
