//! A heap profile: every upload's contexts, added up.

mod classify;

pub use classify::Thresholds;

use crate::arena::{Arena, Lists};
use crate::hash::{self, Guid, Map, StackHash};

define_id!(LocationId);
define_id!(
    /// A context of the profile.
    SampleId
);

/// A frame, as a profile has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub function: Guid,
    pub line_offset: u32,
    pub column: u32,
    /// The next frame outwards is part of the same machine call.
    pub inlined: bool,
}

impl Location {
    pub fn stack_hash(self) -> StackHash {
        hash::stack_hash([(self.function, self.line_offset, self.column)])
    }
}

/// The counters that decide a context's type and weight. All are sums over its allocations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub allocations: u64,
    pub bytes: u64,
    pub lifetime_ms: u64,
    /// Accesses per byte per second, times 100.
    pub access_density: u64,
}

/// Why no hint can reach some memory, whatever the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    NotOperatorNew,
    ModuleNotUploaded,
    NoDebugInfo,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub counters: Counters,
    pub obstacle: Option<Obstacle>,
}

/// Where a function is defined.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Symbol {
    /// Mangled.
    pub name: String,
    /// Empty when unknown.
    pub file: String,
    pub first_line: u32,
}

/// Its order depends on its content alone, not on the order of the files that it came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub locations: Arena<LocationId, Location>,
    pub samples: Arena<SampleId, Sample>,
    /// Innermost first. Empty where no address could be symbolized.
    pub stacks: Lists<SampleId, LocationId>,
    pub symbols: Map<Guid, Symbol>,
}
