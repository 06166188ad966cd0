//! Forms of rayon's calls that compile less code at each use.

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

/// As `rayon::join`, which compiles its scheduler again for each pair of closures.
pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut a, mut b) = (None, None);
    join_boxed(
        Box::new(|| a = Some(first())),
        Box::new(|| b = Some(second())),
    );
    a.zip(b).expect("rayon runs both, or passes on a panic")
}

type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

fn join_boxed(first: Task, second: Task) {
    rayon::join(first, second);
}
