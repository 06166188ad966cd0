//! The bytes that are alive on average, which say more about memory held than the bytes allocated.
//!
//! A profile sums a context's sizes and its lifetimes apart. The estimate takes all its blocks to be alike,
//! which is wrong where they grow by `realloc`. So it comes with bounds. In a run of 10 seconds:
//!
//! ```text
//!           blocks                              allocated   estimate   bounds
//! archive   1000 of 4 kB for 10 s                  4 MB       4 MB     4 to 4 MB
//! grown     1000 of 1, 2 and 3 kB for a moment,   10 MB     2.5 MB     1 to 4 MB
//!           and then of 4 kB for 10 s
//! ```
//!
//! Only raw profiles have the extreme sizes and the length of the run. Otherwise the longest mean lifetime stands in
//! for that, and all that is sure is that a context holds no more than its bytes, for no longer than its lifetimes.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text::size;
use crate::profile::{Counters, Profile, SampleId};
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
    /// The reports of releases up to 8845383 have none.
    pub bounds: Option<Bounds>,
}

/// The least and the most.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub bytes: [u64; 2],
    pub cold_bytes: [u64; 2],
    pub hinted_bytes: [u64; 2],
}

impl Alive {
    /// `None` if no block lived for a measurable time.
    pub fn new(profile: &Profile, ledger: &Ledger) -> Option<Self> {
        let samples = profile.samples.rows().iter();
        let longest_mean = samples
            .map(|it| mean_lifetime_ms(&it.counters))
            .fold(0.0, f64::max);
        let run_ms = (profile.holding.as_ref()).map_or(longest_mean, |it| it.run_ms as f64);
        let average = |counts: fn(Outcome) -> bool| {
            let mut sums = [0.0; 3];
            for entry in ledger.entries.rows() {
                if let Some(sample) = entry.sample.filter(|_| counts(entry.outcome)) {
                    for (sum, share) in sums.iter_mut().zip(shares_alive(profile, sample, run_ms)) {
                        *sum += entry.bytes as f64 * share;
                    }
                }
            }
            let [least, estimate, most] = sums.map(|sum| sum.round() as u64);
            (estimate, [least, most])
        };
        (run_ms > 0.0).then(|| {
            let all = average(|_| true);
            let cold = average(Outcome::is_cold);
            let hinted = average(Outcome::gets_cold_hint);
            Self {
                seconds: run_ms / 1000.0,
                bytes: all.0,
                cold_bytes: cold.0,
                hinted_bytes: hinted.0,
                bounds: Some(Bounds {
                    bytes: all.1,
                    cold_bytes: cold.1,
                    hinted_bytes: hinted.1,
                }),
            }
        })
    }
}

/// The share of a context's bytes that is alive on average: at least, by the estimate, and at most.
fn shares_alive(profile: &Profile, sample: SampleId, run_ms: f64) -> [f64; 3] {
    let counters = &profile.samples[sample].counters;
    let [least, most] = match &profile.holding {
        Some(holding) => {
            let byte_time = holding.byte_times[sample];
            [byte_time.least, byte_time.most].map(|it| it as f64 / counters.bytes.max(1) as f64)
        }
        None => [0.0, counters.lifetime_ms as f64],
    };
    let estimate = mean_lifetime_ms(counters).max(least).min(most);
    [least, estimate, most].map(|lifetime| (lifetime / run_ms).min(1.0))
}

/// Unlike [`Counters::mean_lifetime_ms`], which rounds as LLVM does, it is 0 without blocks.
fn mean_lifetime_ms(counters: &Counters) -> f64 {
    counters.lifetime_ms as f64 / counters.allocations.max(1) as f64
}

impl fmt::Display for Alive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amount = |estimate: u64, bounds: Option<[u64; 2]>| match bounds {
            Some([least, most]) if least as f64 >= 0.95 * most as f64 => size(estimate),
            Some([0, most]) => format!("at most {}", size(most)),
            Some([least, most]) => format!("{} to {}", size(least), size(most)),
            None => format!("about {}", size(estimate)),
        };
        let bounds = self.bounds.as_ref();
        write!(
            f,
            "On average {} is alive, and {} of that is hinted",
            amount(self.bytes, bounds.map(|it| it.bytes)),
            amount(self.hinted_bytes, bounds.map(|it| it.hinted_bytes))
        )
    }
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
            bounds: Some(Bounds {
                bytes: [0, 4_030_000],
                cold_bytes: [0, 4_000_000],
                hinted_bytes: [0, 4_000_000],
            }),
        };
        assert_eq!(
            Alive::new(heap.profile.as_ref().unwrap(), &heap.ledger()),
            Some(expected)
        );
    }
}
