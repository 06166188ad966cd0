//! The bytes that are alive on average, which say more about memory held than the bytes allocated.
//!
//! A context's blocks hold its bytes for their mean lifetime. In a run of 10 seconds:
//!
//! ```text
//!             allocated   mean lifetime   alive on average
//! archive        4 MB        10 s            4 MB
//! scratch      900 MB         0.001 s        0.09 MB
//! ```
//!
//! A profile does not record how long its run took. The longest mean lifetime stands in for that.

use serde::{Deserialize, Serialize};

use crate::profile::{Counters, Profile};
use crate::replay::Outcome;
use crate::replay::ledger::Ledger;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Alive {
    /// What the others are averaged over.
    pub seconds: f64,
    pub bytes: u64,
    pub cold_bytes: u64,
    /// Cold, and hinted with or without a clone.
    pub hinted_bytes: u64,
}

impl Alive {
    /// `None` if no block lived for a measurable time.
    pub fn new(profile: &Profile, ledger: &Ledger) -> Option<Self> {
        let samples = profile.samples.rows().iter();
        let lifetimes = samples.map(|sample| mean_lifetime(&sample.counters));
        let seconds = lifetimes.fold(0.0, f64::max);
        let average = |counts: fn(Outcome) -> bool| {
            let mut byte_seconds = 0.0;
            for entry in ledger.entries.rows() {
                if let Some(sample) = entry.sample.filter(|_| counts(entry.outcome)) {
                    let lifetime = mean_lifetime(&profile.samples[sample].counters);
                    byte_seconds += entry.bytes as f64 * lifetime;
                }
            }
            (byte_seconds / seconds).round() as u64
        };
        (seconds > 0.0).then(|| Self {
            seconds,
            bytes: average(|_| true),
            cold_bytes: average(Outcome::is_cold),
            hinted_bytes: average(Outcome::gets_cold_hint),
        })
    }
}

/// In seconds.
fn mean_lifetime(counters: &Counters) -> f64 {
    counters.lifetime_ms as f64 / 1000.0 / counters.allocations.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::upload::Upload;
    use crate::analysis::{self, Analysis, Extras, Options, Progress};
    use crate::profile::tests::profile;

    #[test]
    fn short_lived_bytes_count_for_their_share_of_the_run() {
        // Cold contexts live for 300 s, and the others for 10 ms.
        let profile = profile(&[
            ("make:1 archive:1 main:1", true, 4_000_000),
            ("make:1 scratch:1 main:2", false, 900_000_000),
        ]);
        let upload = Upload {
            profile: Some(profile),
            ..Upload::default()
        };
        let extras = Extras {
            other_planner: false,
            graphs: false,
        };
        let analyzed = analysis::analyze(upload, &Options::default(), extras, &Progress::silent());
        let Ok((Analysis::Heap(heap), _)) = analyzed else {
            panic!("it is a heap profile")
        };
        let expected = Alive {
            seconds: 300.0,
            bytes: 4_030_000,
            cold_bytes: 4_000_000,
            hinted_bytes: 4_000_000,
        };
        assert_eq!(
            Alive::new(heap.profile.as_ref().unwrap(), &heap.ledger()),
            Some(expected)
        );
    }
}
