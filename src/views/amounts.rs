//! The bytes of some contexts, added up by what becomes of them.

use serde::Serialize;

use crate::replay::Outcome;
use crate::replay::ledger::Entry;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Amounts {
    pub contexts: usize,
    pub bytes: u64,
    pub cold_bytes: u64,
    /// By the plan. The cold bytes that are neither hinted nor missed need no clone.
    pub hinted_bytes: u64,
    pub missed_bytes: u64,
}

impl Amounts {
    pub fn of<'a>(entries: impl Iterator<Item = &'a Entry>) -> Self {
        let mut amounts = Self::default();
        for entry in entries {
            amounts.add(entry);
        }
        amounts
    }

    pub fn add(&mut self, entry: &Entry) {
        let add_if = |counts: bool, total: &mut u64| {
            *total = total.saturating_add(entry.bytes * u64::from(counts));
        };
        self.contexts += 1;
        add_if(true, &mut self.bytes);
        add_if(entry.outcome.is_cold(), &mut self.cold_bytes);
        add_if(entry.outcome == Outcome::Hinted, &mut self.hinted_bytes);
        add_if(entry.outcome.is_miss(), &mut self.missed_bytes);
    }
}

/// The bytes of each outcome that occurs, in the ledger's order. JSON has them by name.
pub struct ByOutcome(pub Vec<(Outcome, u64)>);

impl ByOutcome {
    pub fn of<'a>(entries: impl Iterator<Item = &'a Entry>) -> Self {
        let mut totals: Vec<Option<u64>> = Outcome::all().map(|_| None).collect();
        for entry in entries {
            let total = totals[entry.outcome as usize].get_or_insert(0);
            *total = total.saturating_add(entry.bytes);
        }
        let pairs = Outcome::all().zip(totals);
        Self(Vec::from_iter(
            pairs.filter_map(|(outcome, total)| Some((outcome, total?))),
        ))
    }
}

impl Serialize for ByOutcome {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            self.0
                .iter()
                .map(|(outcome, bytes)| (outcome.name(), bytes)),
        )
    }
}
