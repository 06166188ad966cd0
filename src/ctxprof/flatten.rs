//! Sums each function's counters over all its contexts.

use std::collections::BTreeSet;

use super::{Flat, Tree};
use crate::hash::{Guid, Map};

#[derive(Debug, PartialEq)]
pub struct Flattened {
    pub counters: Flat,
    /// The functions whose sums passed 2^64. They wrap, as in LLVM.
    pub wrapped: BTreeSet<Guid>,
}

pub fn flatten(tree: &Tree) -> Flattened {
    let mut sums = Map::<Guid, Vec<u64>>::default();
    let mut wrapped = BTreeSet::new();
    let mut add = |guid: Guid, counters: &[u64], factor: u64| {
        let sums = sums.entry(guid).or_default();
        // Inlining lengthens a function's contexts, but not its flat and unhandled entries.
        sums.resize(sums.len().max(counters.len()), 0);
        for (sum, &counter) in sums.iter_mut().zip(counters) {
            let exact = u128::from(*sum) + u128::from(counter) * u128::from(factor);
            *sum = exact as u64;
            if exact > u64::MAX.into() {
                wrapped.insert(guid);
            }
        }
    };
    for (root, nodes) in tree.by_root() {
        for node in nodes.iter() {
            add(node.guid, &node.counters, root.total_entries);
        }
        for (&guid, counters) in root.unhandled.iter() {
            add(guid, counters, root.total_entries);
        }
    }
    for (&guid, counters) in tree.flat.iter() {
        add(guid, counters, 1);
    }
    Flattened {
        counters: sums.into_iter().collect(),
        wrapped,
    }
}
