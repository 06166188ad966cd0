//! A stable sort that is compiled once.
//!
//! The standard library compiles a whole sort for each type and closure. This one sorts positions
//! through a dynamic call, and then moves the items. That is slower, so inner loops keep `sort_by_key`.

use std::cmp::Ordering;

pub trait OrderBy<T> {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|a, b| key(a).cmp(&key(b)));
    }
}

impl<T> OrderBy<T> for [T] {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        for (a, b) in swaps_that_sort(self.len(), &|a, b| compare(&self[a], &self[b])) {
            self.swap(a, b);
        }
    }
}

/// For `c a b`, places 0, 1 and 2 want the items from 1, 2 and 0. Swapping along that cycle gives
/// `a c b` and then `a b c`.
fn swaps_that_sort(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut sources = Vec::from_iter(0..len);
    sources.sort_by(|&a, &b| compare(a, b));
    let mut swaps = Vec::new();
    for start in 0..len {
        let mut place = start;
        // A place that has its item becomes its own source, so no cycle is walked twice.
        loop {
            let source = std::mem::replace(&mut sources[place], place);
            if source == start {
                break;
            }
            swaps.push((place, source));
            place = source;
        }
    }
    swaps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..100 {
            let mut items = Vec::from_iter((0..len).map(|place| (random.u8(..10), place)));
            let mut expected = items.clone();
            expected.sort_by_key(|&(key, _)| key);
            items.order_by_key(|&(key, _)| key);
            assert_eq!(items, expected);
        }
    }
}
