//! The step between reading and planning: it gives each context of the profile its type and weight.
//!
//! The rule is chosen here alone. Programs, planners, replay and views read the [`Classification`].

use super::options::Options;
use crate::error::{InputError, Warning};
use crate::profile::{Classification, Profile, health};

pub struct Classified {
    pub classification: Classification,
    /// With a number for each threshold that was `auto`.
    pub options: Options,
    /// Why each of those has its value.
    pub threshold_reasons: Vec<String>,
    /// About the profile's health.
    pub warnings: Vec<Warning>,
}

pub fn classify(profile: Option<&Profile>, given: &Options) -> Result<Classified, InputError> {
    let (options, threshold_reasons) = given.settled(profile)?;
    let check = |profile| health::check(profile, options.thresholds(), given.has_auto_thresholds());
    Ok(Classified {
        classification: by_settled_options(profile, &options),
        warnings: profile.map(check).unwrap_or_default(),
        options,
        threshold_reasons,
    })
}

/// A stored job keeps its profile and its settled options, from which this follows again.
pub fn by_settled_options(profile: Option<&Profile>, options: &Options) -> Classification {
    let classify = |profile| options.thresholds().classify(profile);
    profile.map(classify).unwrap_or_default()
}
