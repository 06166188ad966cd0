//! Classifies the contexts of a MemProf profile, by LLVM's arithmetic.

use super::parting::NOISE;
use super::{AllocType, Classification, Counters, Profile, Types};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    /// Cold memory lives at least this many seconds on average.
    pub lifetime: f64,
    /// Cold memory has fewer accesses per byte per second than this.
    pub density: f64,
}

impl Thresholds {
    /// MemProf sees every allocation, so a context weighs the bytes that it allocated.
    pub fn classify(self, profile: &Profile) -> Classification {
        let samples = profile.samples.rows().iter();
        Classification {
            types: self.types(profile),
            weights: samples.map(|sample| sample.counters.bytes).collect(),
        }
    }

    pub fn types(self, profile: &Profile) -> Types {
        let samples = profile.samples.rows().iter();
        let types = samples.map(|sample| AllocType::cold_if(self.is_cold(&sample.counters)));
        types.collect()
    }

    /// Rounds to `f32` after every step, so that borderline contexts fall on the same side as in clang.
    pub fn is_cold(self, counters: &Counters) -> bool {
        counters.density() < self.density as f32
            && counters.mean_lifetime_ms() >= (self.lifetime * 1000.0) as f32
    }

    /// Whether another run of the program may well give the other type.
    pub fn is_borderline(self, counters: &Counters) -> bool {
        let loosened = |factor: f64| Self {
            lifetime: self.lifetime / factor,
            density: self.density * factor,
        };
        loosened(NOISE).is_cold(counters) != loosened(1.0 / NOISE).is_cold(counters)
    }
}

impl Counters {
    /// Not a number, or infinite, without allocations; neither is below a threshold.
    pub fn density(&self) -> f32 {
        self.access_density as f32 / self.allocations as f32 / 100.0
    }

    pub fn mean_lifetime_ms(&self) -> f32 {
        self.lifetime_ms as f32 / self.allocations as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_as_clang_does() {
        let thresholds = Thresholds {
            lifetime: 200.0,
            density: 0.05,
        };
        for (allocations, lifetime_ms, access_density, cold) in [
            (1, 200_000, 4, true),
            (1, 200_000, 5, false),
            (1, 199_999, 0, false),
            (3, 600_000, 14, true),
            (3, 600_000, 15, false),
            (100, 19_999_999, 0, true),
            (100, 19_999_998, 0, false),
            (10_000_000, 10_000_000_000_000, 49_999_990, true),
            (10_000_000, 10_000_000_000_000, 49_999_999, false),
            (0, 500_000, 0, false),
        ] {
            let counters = Counters {
                allocations,
                bytes: 8,
                lifetime_ms,
                access_density,
            };
            assert_eq!(thresholds.is_cold(&counters), cold, "{counters:?}");
        }
    }
}
