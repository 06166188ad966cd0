//! What `--clone-everything` tells the user.

use std::collections::BTreeMap;
use std::fmt;

use crate::error::Warning;
use crate::native::hazard::Hazard;

pub struct Census {
    pub functions: usize,
    pub cloned: usize,
    pub guards: usize,
    pub was_asked_to_hint: bool,
    pub hinted_calls: usize,
    /// About the allocators.
    pub warnings: Vec<Warning>,
    /// How many functions each hazard kept from being cloned.
    pub left_alone: BTreeMap<Hazard, usize>,
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            functions,
            cloned,
            guards,
            ..
        } = self;
        writeln!(
            f,
            "cloned {cloned} of {functions} functions, with {guards} guards"
        )?;
        if self.was_asked_to_hint {
            writeln!(f, "{:8} calls get the hint", self.hinted_calls)?;
        }
        for (hazard, count) in &self.left_alone {
            let reason = hazard.reason();
            writeln!(
                f,
                "{count:8} left alone because {reason}; {}",
                hazard.remedy()
            )?;
        }
        Ok(())
    }
}
