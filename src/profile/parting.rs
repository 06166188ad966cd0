//! Chooses thresholds where a profile's bytes part.
//!
//! Lifetimes and densities spread over many powers of ten, so all distances here are ratios.
//!
//! ```text
//!  bytes       █                             █
//!          ▂   █ ▃                         ▅ █
//!  density ┴───┴─┴───────────┬─────────────┴─┴──
//!          0.1   0.8      threshold       90 200
//! ```
//!
//! 1. The lifetime must let in nearly all the memory that is held, which is bytes times lifetime.
//! 2. The long-lived bytes are split by density into the two groups that lie furthest apart (Otsu's method).
//!
//! Each threshold is then the round number in its range that has the fewest bytes near it, so that the next
//! run of the program gives the same types.

use super::{Counters, Profile};

/// The share of the memory held that may be too short-lived to count.
const SHORT_LIVED_SHARE: f64 = 0.05;
/// How far below the long-lived memory a lifetime is looked for.
const LIFETIME_RANGE: f64 = 10.0;
/// Two groups of densities whose means are closer than this are one.
const LEAST_RATIO: f64 = 4.0;
/// Accesses per byte when each word is written once. Fewer are no colder.
const WRITTEN_ONCE: f64 = 1.0 / 8.0;
/// The profiler's resolutions: seconds, and accesses per byte per second.
const SHORTEST_LIFETIME: f64 = 0.001;
const LOWEST_DENSITY: f64 = 0.01;
/// A context's figures differ by about this factor from one run to the next.
pub const NOISE: f64 = 1.25;

/// A threshold, and what completes "it is this, because ...".
pub struct Choice {
    pub value: f64,
    pub reason: String,
}

/// A context at its lifetime or density.
#[derive(Clone, Copy)]
struct Point {
    value: f64,
    weight: f64,
}

/// Sorted by value. Values and weights are above 0.
struct Points(Vec<Point>);

pub fn lifetime(profile: &Profile) -> Choice {
    let held = memory_held(profile);
    let Some(long) = held
        .quantile(SHORT_LIVED_SHARE)
        .filter(|&long| long > SHORTEST_LIFETIME)
    else {
        return Choice {
            value: 0.0,
            reason: "lifetimes are too short to tell apart".into(),
        };
    };
    let allocated = Points::new(contexts(profile).map(|counters| Point {
        value: seconds(counters),
        weight: counters.bytes as f64,
    }));
    let value = allocated.valley(long / LIFETIME_RANGE, long / NOISE);
    let percent = 100.0 * (1.0 - held.share_below(value));
    Choice {
        value,
        reason: format!("{percent:.0}% of the memory held lives longer, and few bytes lie near it"),
    }
}

/// Among the contexts that live at least `lifetime` seconds.
pub fn density(profile: &Profile, lifetime: f64) -> Choice {
    let points = densities(profile, lifetime);
    if let Some((low, high)) = points
        .two_groups()
        .filter(|(low, high)| high / low >= LEAST_RATIO)
    {
        let value = points.valley(low, high);
        let percent = 100.0 * points.share_below(value);
        let [low, high] = [low, high].map(with_two_digits);
        return Choice {
            value,
            reason: format!(
                "{percent:.0}% of the long-lived bytes have densities around {low}, and the rest around {high}"
            ),
        };
    }
    let typical_lifetime = memory_held(profile).quantile(0.5).unwrap_or(1.0);
    Choice {
        value: round_above(1.0 / typical_lifetime),
        reason: "the long-lived bytes do not part by density, and this is about one access per byte in their life".into(),
    }
}

/// Round lifetimes that each let in this share of the memory held.
pub fn lifetimes_admitting(profile: &Profile, shares: &[f64]) -> Vec<f64> {
    let held = memory_held(profile);
    let values = shares.iter().filter_map(|share| held.quantile(1.0 - share));
    values.map(round_below).collect()
}

/// Round densities that each make this share of the long-lived bytes cold.
pub fn densities_admitting(profile: &Profile, lifetime: f64, shares: &[f64]) -> Vec<f64> {
    let points = densities(profile, lifetime);
    let values = shares.iter().filter_map(|&share| points.quantile(share));
    values.map(round_above).collect()
}

/// One without frames is the runtime's own.
fn contexts(profile: &Profile) -> impl Iterator<Item = &Counters> {
    let samples = profile.samples.iter();
    let with_frames = samples.filter(|&(id, _)| !profile.stacks[id].is_empty());
    let counters = with_frames.map(|(_, sample)| &sample.counters);
    counters.filter(|counters| counters.allocations > 0 && counters.bytes > 0)
}

fn seconds(counters: &Counters) -> f64 {
    (f64::from(counters.mean_lifetime_ms()) / 1000.0).max(SHORTEST_LIFETIME)
}

/// Lifetimes, weighed by bytes times lifetime.
fn memory_held(profile: &Profile) -> Points {
    let measured = contexts(profile).filter(|counters| counters.lifetime_ms > 0);
    Points::new(measured.map(|counters| Point {
        value: seconds(counters),
        weight: counters.bytes as f64 * f64::from(counters.mean_lifetime_ms()),
    }))
}

fn densities(profile: &Profile, lifetime: f64) -> Points {
    let long_lived = contexts(profile).filter(|counters| seconds(counters) >= lifetime);
    Points::new(long_lived.map(|counters| {
        let lowest = LOWEST_DENSITY.max(WRITTEN_ONCE / seconds(counters));
        Point {
            value: f64::from(counters.density()).max(lowest),
            weight: counters.bytes as f64,
        }
    }))
}

impl Points {
    fn new(points: impl Iterator<Item = Point>) -> Self {
        let mut points = Vec::from_iter(points);
        points.sort_by(|a, b| a.value.total_cmp(&b.value));
        Self(points)
    }

    fn total(&self) -> f64 {
        self.0.iter().map(|point| point.weight).sum()
    }

    fn share_below(&self, value: f64) -> f64 {
        let below = self.0.iter().take_while(|point| point.value < value);
        below.map(|point| point.weight).sum::<f64>() / self.total()
    }

    /// The value that this share of the weight does not exceed.
    fn quantile(&self, share: f64) -> Option<f64> {
        let mut left = share * self.total();
        for point in &self.0 {
            left -= point.weight;
            if left <= 0.0 {
                return Some(point.value);
            }
        }
        self.0.last().map(|point| point.value)
    }

    /// The geometric means of the lower and the upper group, split so that the variance between them is greatest.
    fn two_groups(&self) -> Option<(f64, f64)> {
        let moment = |point: &Point| point.weight * point.value.ln();
        let (all_weight, all_moment) = (self.total(), self.0.iter().map(moment).sum::<f64>());
        let mut low_weight = 0.0;
        let mut low_moment = 0.0;
        let mut greatest = 0.0;
        let mut means = None;
        for point in self.0.split_last()?.1 {
            low_weight += point.weight;
            low_moment += moment(point);
            let high_weight = all_weight - low_weight;
            let low = low_moment / low_weight;
            let high = (all_moment - low_moment) / high_weight;
            let variance = low_weight * high_weight * (high - low).powi(2);
            if variance > greatest {
                greatest = variance;
                means = Some((low.exp(), high.exp()));
            }
        }
        means
    }

    /// The round number between these two with the least weight near it.
    fn valley(&self, low: f64, high: f64) -> f64 {
        let crowding = |candidate: f64| {
            let nearness =
                |point: &Point| point.weight / (1.0 + (point.value / candidate).log2().powi(4));
            self.0.iter().map(nearness).sum::<f64>()
        };
        let candidates = round_numbers().filter(|&number| low < number && number <= high);
        let crowded = candidates.map(|candidate| (candidate, crowding(candidate)));
        let least = crowded.min_by(|a, b| a.1.total_cmp(&b.1));
        least.map_or(high, |(candidate, _)| candidate)
    }
}

/// The numbers with one significant digit, from 0.001 on.
fn round_numbers() -> impl Iterator<Item = f64> {
    (0..24).flat_map(|power| (1..10).map(move |digit| (digit * 10u128.pow(power)) as f64 / 1000.0))
}

fn round_above(value: f64) -> f64 {
    round_numbers()
        .find(|&number| number >= value * NOISE)
        .unwrap_or(value)
}

fn round_below(value: f64) -> f64 {
    round_numbers()
        .take_while(|&number| number <= value / NOISE)
        .last()
        .unwrap_or(0.0)
}

fn with_two_digits(value: f64) -> f64 {
    format!("{value:.1e}").parse().expect("it was a number")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Thresholds;
    use crate::profile::tests::profile;

    /// Each context is its bytes, its lifetime in seconds and its density.
    fn measured(contexts: &[(u64, f64, f64)]) -> Profile {
        let stacks = Vec::from_iter((0..contexts.len()).map(|line| format!("main:{line}")));
        let rows = Vec::from_iter(
            stacks
                .iter()
                .zip(0..)
                .map(|(stack, row)| (&**stack, true, row)),
        );
        let mut profile = profile(&rows);
        for sample in profile.samples.rows_mut() {
            let (bytes, lifetime, density) = contexts[sample.counters.bytes as usize];
            sample.counters = Counters {
                allocations: 1,
                bytes,
                lifetime_ms: (lifetime * 1000.0) as u64,
                access_density: (density * 100.0) as u64,
            };
        }
        profile
    }

    #[test]
    fn the_thresholds_fall_between_the_groups() {
        type Case<'a> = (&'a str, &'a [(u64, f64, f64)], u64);
        #[rustfmt::skip]
        let cases: &[Case] = &[
            ("the example", &[(1, 2.0, 0.1), (8, 2.0, 0.5), (2, 2.0, 0.8), (5, 2.0, 90.0), (8, 2.0, 200.0)], 11),
            ("churn that outweighs all else", &[(10, 60.0, 0.0), (20, 60.0, 5.0), (10_000, 0.001, 0.0)], 10),
            ("hot memory of a short run", &[(10, 2.0, 0.01), (20, 2.0, 0.6)], 10),
            ("all is idle", &[(10, 2.0, 0.0), (20, 2.0, 0.1)], 30),
            ("all is busy", &[(10, 2.0, 100.0), (20, 2.0, 150.0)], 0),
            ("no lifetimes", &[(10, 0.0, 50.0), (20, 0.0, 90_000.0)], 10),
            ("no bytes", &[(0, 1.0, 1.0)], 0),
        ];
        for &(name, contexts, expected) in cases {
            let profile = measured(contexts);
            let lifetime = lifetime(&profile).value;
            let density = density(&profile, lifetime).value;
            let thresholds = Thresholds { lifetime, density };
            let counters = profile.samples.rows().iter().map(|sample| sample.counters);
            let cold = counters.filter(|counters| thresholds.is_cold(counters));
            let bytes: u64 = cold.map(|counters| counters.bytes).sum();
            assert_eq!(bytes, expected, "{name}: {thresholds:?}");
        }
    }

    #[test]
    fn a_grid_has_a_density_above_each_large_context_that_lives_long() {
        let profile = measured(&[
            (30, 9.0, 0.04),
            (40, 9.0, 0.2),
            (30, 9.0, 0.8),
            (900, 0.0, 900.0),
        ]);
        assert_eq!(
            densities_admitting(&profile, 1.0, &[0.25, 0.5, 0.95]),
            [0.05, 0.3, 2.0]
        );
    }
}
