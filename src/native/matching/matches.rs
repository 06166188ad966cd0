//! What a matcher finds: for each context of the profile, the sites of the target that it runs through.
//!
//! Nothing here says how they were found, so the steps after matching serve any matcher.

use super::sites::{Position, SiteId, Sites};
use crate::arena::Arena;
use crate::hash::{Map, StackHash};
use crate::profile::{Location, SampleId};
use crate::program::Placement;

pub struct Matches {
    pub sites: Sites,
    pub of_sample: Arena<SampleId, ContextMatch>,
    /// Whether the source is known to have changed since the profile was made.
    pub is_edited: bool,
    /// The profile's own frame for each position that it has.
    pub profiled: Map<Position, Location>,
}

pub struct ContextMatch {
    /// Every way in which the target can run the context, or else why there is none.
    pub paths: Result<Vec<Path>, Placement>,
    pub fit: Fit,
}

pub struct Path {
    /// The allocation, then the calls from the inside out.
    pub sites: Vec<SiteId>,
    /// The context's frames above those. `None` if any version of the last function may be running.
    pub rest: Option<Vec<Position>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    Exact,
    /// Some frame is elsewhere in the target, and was found again.
    Aligned,
    /// Some frame was not found.
    Unmatched,
}

impl ContextMatch {
    pub fn paths(&self) -> &[Path] {
        self.paths.as_deref().unwrap_or_default()
    }
}

impl Matches {
    /// The profile's own id for a frame, where it has one, so that views can name it.
    pub fn stack_hash(&self, position: Position) -> StackHash {
        let unprofiled = Location {
            function: position.function,
            line_offset: position.line_offset.into(),
            column: position.column,
            inlined: false,
        };
        let location = self.profiled.get(&position).unwrap_or(&unprofiled);
        location.stack_hash()
    }
}
