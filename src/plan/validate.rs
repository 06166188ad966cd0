//! Refuses a plan that contradicts itself, and that no compiler could build.
//!
//! The planners' plans pass through here before they are served, and users' plans before they are applied.

use super::document::{Call, Document, Function, Reference, bad_plan};
use crate::error::InputError;
use crate::hash::{self, Guid, Map};

const MOST_VERSIONS: u32 = 100_000;

impl Document<'_> {
    /// For a plan whose calls name their callees exactly.
    pub fn validate(&self) -> Result<(), InputError> {
        self.validate_with(|_, call| call.callee.id())
    }

    /// `callee_of` gives the function that a call leads to, which only the objects know for an alias.
    pub fn validate_with(
        &self,
        callee_of: impl Fn(&Function, &Call) -> Guid,
    ) -> Result<(), InputError> {
        let mut versions = Map::default();
        for function in &self.functions {
            check_shape(function).map_err(|error| function.locate(error))?;
            if versions.insert(function.id(), function.versions).is_some() {
                return Err(function.locate(bad_plan("it is listed twice")));
            }
        }
        for function in &self.functions {
            for call in &function.calls {
                let available = versions
                    .get(&callee_of(function, call))
                    .copied()
                    .unwrap_or(1);
                if let Some(target) = call.targets.iter().find(|&&target| target >= available) {
                    let cause = format!(
                        "it calls version {target} of {}, which has {available}",
                        call.callee
                    );
                    return Err(function.locate(bad_plan(cause)));
                }
            }
        }
        Ok(())
    }
}

fn check_shape(function: &Function) -> Result<(), InputError> {
    if let Some(Reference::Name(guid)) = &function.guid {
        return Err(bad_plan(format!("its guid {guid:?} is not a number")));
    }
    if let Some(module) = &function.module
        && !hash::are_module_digits(module)
    {
        return Err(bad_plan("its module is not 40 hex digits"));
    }
    let count = function.versions;
    if !(1..=MOST_VERSIONS).contains(&count) {
        return Err(bad_plan(format!(
            "it has {count} versions, not 1 to {MOST_VERSIONS}"
        )));
    }
    let targets = function.calls.iter().map(|call| call.targets.len());
    let hints = function
        .allocations
        .iter()
        .map(|allocation| allocation.hints.len());
    if targets
        .chain(hints)
        .any(|entries| entries != count as usize)
    {
        return Err(bad_plan(format!(
            "a list of targets or hints does not have its {count} versions"
        )));
    }
    Ok(())
}
