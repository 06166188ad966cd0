//! How much of a profile fits the target.

use serde::{Deserialize, Serialize};

use super::matches::{Fit, Matches};
use crate::arena::Arena;
use crate::error::{Warning, WarningCode};
use crate::profile::{SampleId, Weights};
use crate::program::Placement;

/// A warning comes when more than this share of the bytes is unmatched.
const STALE_PERCENT: u64 = 20;

/// The bytes, cold or not, that the target's own code allocates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Matching {
    pub exact_bytes: u64,
    /// Some frame was not in its place, and was found again.
    pub aligned_bytes: u64,
    /// Some frame was not found. What lies below it can still be hinted.
    pub unmatched_bytes: u64,
    /// Functions or most calls have moved. Otherwise the optimizer alone may explain all that is not exact.
    #[serde(default)]
    pub is_of_older_source: bool,
}

impl Matching {
    pub(super) fn count(
        weights: &Weights,
        matches: &Matches,
        placements: &Arena<SampleId, Placement>,
    ) -> Self {
        let mut matching = Self {
            is_of_older_source: matches.is_edited,
            ..Self::default()
        };
        for (sample, found) in matches.of_sample.iter() {
            if matches!(
                placements[sample],
                Placement::InAnotherModule
                    | Placement::Obstructed
                    | Placement::UnhintedFunction
                    | Placement::IndirectAllocation
            ) {
                continue;
            }
            let total = match found.fit {
                Fit::Exact => &mut matching.exact_bytes,
                Fit::Aligned => &mut matching.aligned_bytes,
                Fit::Unmatched => &mut matching.unmatched_bytes,
            };
            *total += weights[sample];
        }
        matching
    }

    pub(super) fn warning(self) -> Option<Warning> {
        let all = self.exact_bytes + self.aligned_bytes + self.unmatched_bytes;
        let percent = (100.0 * self.unmatched_bytes as f64 / all.max(1) as f64) as u64;
        let remedy = match self.is_of_older_source {
            true => "profile the source that is linked",
            false => "profile the same source, built by the same compiler with the same macros",
        };
        (percent > STALE_PERCENT).then(|| {
            Warning::new(
                WarningCode::StaleProfile,
                format!("{percent}% of the profile's bytes run through calls that the target does not have"),
                remedy,
            )
        })
    }
}
