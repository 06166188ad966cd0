//! A heap profile: every upload's contexts, added up.

pub mod alignment;
mod allocation_functions;
mod arrange;
mod builder;
mod classification;
mod endings;
pub mod health;
mod holding;
mod interner;
mod order;
pub mod parting;
mod pieces;
pub mod recording;
mod sort;
pub mod split;
mod thresholds;

#[cfg(test)]
pub mod tests;

pub use allocation_functions::{
    ALLOCATION_FUNCTIONS, AllocationFunction, C_ALLOCATORS, SUPPLIED_FUNCTIONS,
};
pub use builder::{Observation, Observed, ProfileBuilder, StackId};
pub use classification::{AllocType, Classification, Types, Weights};
pub use endings::Ending;
pub use holding::{ByteTime, Holding};
pub use interner::{Interner, hash_ids, shared_start};
pub use pieces::AddressId;
pub use thresholds::Thresholds;

use crate::arena::{Arena, Lists};
use crate::error::{Code, InputError};
use crate::hash::{self, Guid, Map, Set, StackHash};

define_id!(LocationId);
define_id!(
    /// A context of the profile.
    SampleId
);

define_id!(
    /// A machine call: a run of inlined frames with the frame that they were inlined into.
    SiteId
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
    /// A line's offset in the 16 bits that clang keeps when it matches a call.
    pub fn offset(line: u32, first_line: u32) -> u32 {
        line.wrapping_sub(first_line) & 0xffff
    }

    /// Negative for a line above the function's first, whether the offset has 16 bits or 32.
    pub fn signed_offset(self) -> i32 {
        u16::try_from(self.line_offset)
            .map_or(self.line_offset as i32, |offset| (offset as i16).into())
    }

    /// Without its inline flag.
    pub fn position(&self) -> Self {
        Self {
            inlined: false,
            ..*self
        }
    }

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

impl Counters {
    pub fn add(&mut self, other: Self) {
        self.allocations = self.allocations.saturating_add(other.allocations);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.lifetime_ms = self.lifetime_ms.saturating_add(other.lifetime_ms);
        self.access_density = self.access_density.saturating_add(other.access_density);
    }
}

/// Why no hint can reach some memory, whatever the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    NotOperatorNew,
    ModuleNotUploaded,
    NoDebugInfo,
    /// Its allocation is at an address that no module had when the profile was written.
    Unloaded,
    /// The C or C++ runtime keeps it for itself.
    Runtime,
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

/// How many of a sample's bytes are cold, and how many of those get the hint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shares {
    pub all: u64,
    pub cold: u64,
    pub hinted: u64,
    /// Cold, but the runtime's own, and so not counted as cold.
    pub runtime: u64,
}

/// Decides which functions list a site in an exported profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SiteRole {
    /// Known from debug info alone, so no function lists it.
    Unlisted,
    /// Listed by all its frames but the innermost.
    Allocation,
    /// Listed by all its frames.
    Call,
}

/// What a site calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Callee {
    /// Debug info shows a call through a pointer.
    #[default]
    Indirect,
    /// Debug info shows a call to this function.
    Direct(Guid),
    /// The profile lists this function as a target of an indirect call.
    Target(Guid),
}

impl Callee {
    pub fn direct(self) -> Option<Guid> {
        if let Self::Direct(function) = self {
            Some(function)
        } else {
            None
        }
    }

    pub fn target(self) -> Option<Guid> {
        if let Self::Target(function) = self {
            Some(function)
        } else {
            None
        }
    }
}

/// Its order depends on its content alone, not on the order of the files that it came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub locations: Arena<LocationId, Location>,
    pub samples: Arena<SampleId, Sample>,
    /// Innermost first. Empty where no address could be symbolized.
    pub stacks: Lists<SampleId, LocationId>,
    pub symbols: Map<Guid, Symbol>,
    pub endings: Arena<SampleId, Ending>,
    /// Innermost first. The lists are sorted.
    pub sites: Lists<SiteId, LocationId>,
    pub site_roles: Arena<SiteId, SiteRole>,
    /// Sorted, and empty where unknown. A macro or a duplicated call can give one site several.
    pub callees: Lists<SiteId, Callee>,
    /// Callers with the functions that they leave by a direct tail call, sorted.
    pub tail_calls: Vec<(Guid, Guid)>,
    /// `None` for MemProf's profiles. With one, the counters have only the bytes and the blocks that are held.
    pub recording: Option<recording::Recording>,
    /// Only if every context is from a raw profile.
    pub holding: Option<Holding>,
}

impl Profile {
    /// Roughly the bytes of memory that this holds.
    pub fn weight(&self) -> usize {
        let symbols = self
            .symbols
            .values()
            .map(|symbol| size_of_val(symbol) + symbol.name.len() + symbol.file.len());
        size_of_val(self.locations.rows())
            + size_of_val(self.samples.rows())
            + size_of_val(self.stacks.items())
            + size_of_val(self.sites.items())
            + size_of_val(self.callees.items())
            + size_of_val(&self.tail_calls[..])
            + (self.recording.as_ref()).map_or(0, |it| size_of_val(it.usage.rows()))
            + (self.holding.as_ref()).map_or(0, |it| size_of_val(it.byte_times.rows()))
            + 5 * self.samples.len()
            + 9 * self.sites.len()
            + symbols.sum::<usize>()
    }

    /// Lets hints reach the contexts of `malloc` and its relatives.
    ///
    /// `is_hinted` is given what debug info shows of the allocating call, which may be nothing.
    pub fn admit_c_allocations(&mut self, is_hinted: impl Fn(&[Callee]) -> bool) {
        let sites = self.sites.iter();
        let callees: Map<_, _> = sites
            .map(|(id, frames)| (frames, &self.callees[id]))
            .collect();
        for id in self.samples.ids() {
            let is_c = self.samples[id].obstacle == Some(Obstacle::NotOperatorNew);
            let call = self.runs(&self.stacks[id]).next().filter(|_| is_c);
            if call.is_some_and(|call| is_hinted(callees.get(call).copied().unwrap_or_default())) {
                self.samples[id].obstacle = None;
            }
        }
    }

    /// Whether the stack has lost its outer frames.
    pub fn is_cut_short(&self, sample: SampleId) -> bool {
        self.endings
            .rows()
            .get(sample.0 as usize)
            .is_some_and(|&ending| ending != Ending::Whole)
    }

    /// Whether some stack has ended so.
    pub fn has_ending(&self, ending: Ending) -> bool {
        self.endings.rows().contains(&ending)
    }

    /// Whether the stacks that met the runtime's limit met the highest that it can be given, 255 frames.
    pub fn is_cut_at_most_frames(&self) -> bool {
        // Some of the addresses lie in the runtime and in libraries, and have no frames.
        const NEARLY_MOST: usize = 200;
        let mut cut = self
            .endings
            .iter()
            .filter(|&(_, &ending)| ending == Ending::AtLimit);
        cut.next()
            .is_some_and(|(sample, _)| self.runs(&self.stacks[sample]).count() >= NEARLY_MOST)
    }

    /// Later stages add sizes up without checking, and pprof's are signed.
    pub fn sizes_can_be_summed(&self) -> bool {
        self.samples
            .rows()
            .iter()
            .map(|sample| u128::from(sample.counters.bytes))
            .sum::<u128>()
            <= i64::MAX as u128
    }

    /// Every tail call that can follow a call to one of these functions, sorted.
    pub fn tail_calls_from(&self, functions: impl Iterator<Item = Guid>) -> Vec<(Guid, Guid)> {
        let mut pending = Vec::from_iter(functions);
        let mut visited = Set::default();
        let mut found = Vec::new();
        while let Some(caller) = pending.pop() {
            if visited.insert(caller) {
                let first = self.tail_calls.partition_point(|call| call.0 < caller);
                let leaving = self.tail_calls[first..]
                    .iter()
                    .take_while(|call| call.0 == caller);
                found.extend(leaving.inspect(|call| pending.push(call.1)));
            }
        }
        found.sort_unstable();
        found
    }

    /// Splits a stack into machine calls, innermost first.
    pub fn runs<'a>(&self, stack: &'a [LocationId]) -> impl Iterator<Item = &'a [LocationId]> {
        stack.split_inclusive(|&frame| !self.locations[frame].inlined)
    }
}

/// The name that a function had when clang matched the profile: without the suffixes that later passes add.
///
/// `llvm-profdata` removes only `.llvm.N` and `.part.N`, so its frames in a resumed coroutine match no call.
pub fn canonical_name(mut name: &str) -> &str {
    const NUMBERED: [&str; 5] = [".llvm", ".part", ".cold", ".specialized", ".memprof"];
    const COROUTINE_PARTS: [&str; 4] = ["resume", "destroy", "cleanup", "noalloc"];
    while let Some((start, last)) = name.rsplit_once('.') {
        match NUMBERED
            .iter()
            .find_map(|suffix| start.strip_suffix(suffix))
        {
            Some(stem) => name = stem,
            None if COROUTINE_PARTS.contains(&last) => name = start,
            None => break,
        }
    }
    name
}

/// Stacks share frames in files but not in memory, so a small file can stand for a huge profile.
pub fn check_frame_count(frames: usize) -> Result<(), InputError> {
    const MOST_FRAMES: usize = 500_000_000;
    if frames <= MOST_FRAMES {
        return Ok(());
    }
    let cause = format!("the distinct stacks hold more than {MOST_FRAMES} frames");
    Err(InputError::new(
        Code::TooManyFrames,
        cause,
        "send fewer profiles in a job, or lower malloc_context_size",
    ))
}
