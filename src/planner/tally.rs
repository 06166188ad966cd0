//! The types and bytes of a group of chains, and the hint that the group should get.

/// Bytes of each type; `None` where there is no such chain.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub cold: Option<u64>,
    pub notcold: Option<u64>,
}

impl Tally {
    /// From each chain's coldness and bytes.
    pub fn of(chains: impl Iterator<Item = (bool, u64)>) -> Self {
        let mut tally = Self::default();
        for (cold, bytes) in chains {
            let total = if cold {
                &mut tally.cold
            } else {
                &mut tally.notcold
            };
            *total = Some(total.unwrap_or(0).saturating_add(bytes));
        }
        tally
    }

    pub fn is_mixed(self) -> bool {
        self.cold.is_some() && self.notcold.is_some()
    }

    /// Otherwise only the types that are present decide a hint.
    pub fn weighs_bytes(min_cold_percent: f64) -> bool {
        min_cold_percent < 100.0
    }

    /// The hint for chains that nothing can tell apart.
    pub fn is_cold(self, min_cold_percent: f64) -> bool {
        match (self.cold, self.notcold) {
            (Some(cold), Some(notcold)) => {
                Self::weighs_bytes(min_cold_percent)
                    && cold as f64 * 100.0 >= min_cold_percent * (cold as f64 + notcold as f64)
            }
            (cold, _) => cold.is_some(),
        }
    }

    /// The hint for chains that share their calls so far, or `None` if the callers should decide.
    ///
    /// `open` are those that end here in any version: whatever is hinted beyond them is hinted for them too.
    pub fn verdict(self, open: Self, min_cold_percent: f64) -> Option<bool> {
        if !self.is_mixed() || open.notcold.is_some() {
            return Some(self.is_cold(min_cold_percent));
        }
        Self {
            cold: open.cold,
            ..self
        }
        .is_cold(min_cold_percent)
        .then_some(true)
    }
}
