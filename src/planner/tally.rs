//! Decides whether a node of an allocation's call stack trie settles the hint, or leaves it to the
//! callers (LLVM: the test for a single type in `CallStackTrie::buildMIBNodes`).
//!
//! A node whose chains have one type settles it. A node with both types normally does not. The
//! exception is an open chain that ends at the node: it may run in any version of the function, so
//! it would get every hint that is given to the callers.
//!
//! ```text
//! chains at the node           of them, open and ending there    hint
//! 60 cold                      none                              cold
//! 60 cold, 40 notcold          none                              left to the callers
//! 60 cold, 40 notcold          1 notcold                         notcold
//! ```
//!
//! So no notcold chain is hinted cold, unless `min_cold_percent` is below 100. At 60, the last row
//! is cold.

use crate::profile::AllocType;

/// The bytes of each type in a group of chains; `None` where no chain has the type.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub cold: Option<u64>,
    pub notcold: Option<u64>,
}

impl Tally {
    /// From each chain's type and bytes.
    pub fn of(chains: impl Iterator<Item = (AllocType, u64)>) -> Self {
        let mut tally = Self::default();
        for (alloc_type, bytes) in chains {
            let total = match alloc_type {
                AllocType::Cold => &mut tally.cold,
                AllocType::Notcold => &mut tally.notcold,
            };
            *total = Some(total.unwrap_or(0).saturating_add(bytes));
        }
        tally
    }

    pub fn cold_bytes(self) -> u64 {
        self.cold.unwrap_or(0)
    }

    fn is_mixed(self) -> bool {
        self.cold.is_some() && self.notcold.is_some()
    }

    /// Otherwise only the types that are present decide a hint.
    pub fn weighs_bytes(min_cold_percent: f64) -> bool {
        min_cold_percent < 100.0
    }

    /// The hint for chains that nothing can tell apart.
    pub fn hint(self, min_cold_percent: f64) -> AllocType {
        let (Some(cold), Some(notcold)) = (self.cold, self.notcold) else {
            return AllocType::cold_if(self.cold.is_some());
        };
        let total = cold as f64 + notcold as f64;
        let is_enough = cold as f64 * 100.0 >= min_cold_percent * total;
        AllocType::cold_if(Self::weighs_bytes(min_cold_percent) && is_enough)
    }

    /// The hint for the chains at a trie node, or `None` if their callers decide.
    ///
    /// `open` are the open chains among them that end at the node.
    pub fn settled_hint(self, open: Self, min_cold_percent: f64) -> Option<AllocType> {
        if !self.is_mixed() || open.notcold.is_some() {
            return Some(self.hint(min_cold_percent));
        }
        // The open cold chains are only hinted if every caller is, the notcold ones included.
        let at_stake = Self {
            cold: open.cold,
            notcold: self.notcold,
        };
        Some(at_stake.hint(min_cold_percent)).filter(|hint| hint.is_cold())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::AllocType::{Cold, Notcold};

    #[test]
    fn a_hint_is_settled_by_one_type_or_by_an_open_notcold_chain() {
        let none = Tally::default();
        let cold = Tally::of([(Cold, 60)].into_iter());
        let mixed = Tally::of([(Cold, 60), (Notcold, 39), (Notcold, 1)].into_iter());
        let open_notcold = Tally::of([(Notcold, 1)].into_iter());
        assert_eq!(cold.settled_hint(none, 100.0), Some(Cold));
        assert_eq!(mixed.settled_hint(none, 100.0), None);
        assert_eq!(mixed.settled_hint(open_notcold, 100.0), Some(Notcold));
        assert_eq!(mixed.settled_hint(open_notcold, 60.0), Some(Cold));
    }
}
