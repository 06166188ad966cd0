//! The target's debug info: frames for its sites, and the same lines and frames for its clones.

mod clones;
mod object_file;
#[cfg(test)]
mod tests;

pub use clones::{ClonedFunction, describe_clones};

use super::target::{Function, Site, Target};
use crate::error::InputError;
use crate::formats::Limits;
pub use crate::formats::symbols::{DebugFiles, DebugInfo};

pub fn load<'a>(
    target: &Target<'a>,
    files: DebugFiles,
    limits: Limits,
) -> Result<DebugInfo<'a>, InputError> {
    DebugInfo::load(&target.file, files, limits).map_err(|error| error.in_file(&target.name))
}

/// The address whose frames are a site's: its last byte, which is what the profiler records of a call.
pub fn site_address(function: &Function, site: &Site) -> u64 {
    function.address_of(site.end() - 1)
}
