//! Gathers what a parallel iterator yields.

use rayon::iter::IndexedParallelIterator;

pub trait CollectVec: IndexedParallelIterator {
    /// As `collect`, which at each use also compiles a second path, for iterators of unknown length.
    fn collect_vec(self) -> Vec<Self::Item> {
        let mut items = Vec::new();
        self.collect_into_vec(&mut items);
        items
    }
}

impl<I: IndexedParallelIterator> CollectVec for I {}
