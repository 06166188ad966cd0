//! The step between reading and planning: it gives each context of the profile its type and weight.
//!
//! The rule is chosen here alone: thresholds for MemProf's profiles, and a split for a recording. Then the user
//! may overrule it. Programs, planners, replay and views read the [`Classification`].

use super::options::Options;
use super::overrides::{self, Override};
use crate::error::{Code, InputError, Warning};
use crate::profile::{Classification, Profile, Thresholds, Types, health, split};

pub struct Classified {
    pub classification: Classification,
    /// With a number for each threshold that was `auto`.
    pub options: Options,
    /// Why each of those has its value.
    pub threshold_reasons: Vec<String>,
    pub overrides: Vec<Override>,
    /// About the profile's health.
    pub warnings: Vec<Warning>,
}

pub fn classify(profile: Option<&Profile>, given: &Options) -> Result<Classified, InputError> {
    let is_recording = profile.is_some_and(|profile| profile.recording.is_some());
    if is_recording && let Some(option) = given.first_only_for_memprof() {
        return Err(InputError::new(
            Code::InvalidOption,
            format!(
                "{option} means nothing for a recording, whose contexts are split by the pages that they touch"
            ),
            "leave it out; cold_through and never_cold can overrule the split",
        ));
    }
    let (options, threshold_reasons) = given.settled(profile)?;
    let (classification, overrides) = by_settled_options(profile, &options);
    overrides::check(&options, &overrides)?;
    let check = |profile| health::check(profile, options.thresholds(), given.has_auto_thresholds());
    Ok(Classified {
        classification,
        warnings: profile.map(check).unwrap_or_default(),
        options,
        threshold_reasons,
        overrides,
    })
}

/// A stored job keeps its profile and its settled options, from which this follows again.
pub fn by_settled_options(
    profile: Option<&Profile>,
    options: &Options,
) -> (Classification, Vec<Override>) {
    let Some(profile) = profile else {
        return Default::default();
    };
    let mut classification = options.thresholds().classify(profile);
    if let Some(recording) = &profile.recording {
        classification.types = split::types(recording);
    }
    let overrides = overrides::apply(profile, options, &mut classification);
    (classification, overrides)
}

/// The types that a job would have with other thresholds.
pub fn at_thresholds(profile: &Profile, options: &Options, thresholds: Thresholds) -> Types {
    let mut classification = thresholds.classify(profile);
    overrides::apply(profile, options, &mut classification);
    classification.types
}
