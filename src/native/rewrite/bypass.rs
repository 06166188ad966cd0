//! Finds the direct calls and jumps to guarded functions.
//!
//! Their symbols move to the guards, and a direct call would follow. That costs time, and a tail jump
//! could match a guard that is meant for another way into the function.

use rayon::prelude::*;

use super::tasks::Bypass;
use crate::hash::Set;
use crate::native::edits::Guard;
use crate::native::target::{Destination, Function, Target};

/// Leaves out the callers that cannot be edited. Their calls pass through the guards, which is harmless.
pub fn find(
    target: &Target,
    guards: &[Guard],
    is_editable: impl Fn(u64) -> bool + Sync,
) -> Vec<Bypass> {
    let guarded: Set<u64> = guards.iter().map(|guard| guard.callee).collect();
    if guarded.is_empty() {
        return Vec::new();
    }
    let bypasses_in = |caller: &Function| {
        let mut bypasses = Vec::new();
        for site in target.sites(caller).unwrap_or_default() {
            if let Destination::Function(callee) = site.destination
                && guarded.contains(&callee)
            {
                bypasses.push(Bypass {
                    caller: caller.address,
                    offset: site.offset,
                    callee,
                });
            }
        }
        if !bypasses.is_empty() && !is_editable(caller.address) {
            bypasses.clear();
        }
        bypasses
    };
    let functions = target.functions().par_iter();
    functions.flat_map_iter(bypasses_in).collect()
}
