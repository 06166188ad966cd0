//! The program in ThinLTO objects, with or without a profile.

use super::Derived;
use crate::error::InputError;
use crate::profile::{Profile, Thresholds};

#[derive(Debug, Default)]
pub struct Objects {}

impl Objects {
    pub fn is_empty(&self) -> bool {
        true
    }

    /// Gives names to the profile's functions that have none.
    pub fn name_functions(&self, _profile: &mut Profile) {}
}

pub fn derive(_objects: Objects, _profile: Option<&Profile>, _thresholds: Thresholds) -> Result<Derived, InputError> {
    Err(InputError::new("unsupported", "not built yet", "wait"))
}
