//! A job's contexts in terms that mean the same in every job.

use std::borrow::Cow;
use std::hash::BuildHasher;

use serde::Serialize;

use super::moves::Moves;
use crate::arena::Arena;
use crate::hash::{Set, StackHash};
use crate::profile::LocationId;
use crate::program::{AllocationId, Program};
use crate::replay::ledger::{Entry, EntryId};
use crate::views::heap::HeapViews;

pub struct Stacks<'a> {
    pub job: &'a HeapViews,
    /// The job's, with its frames where the newer job has them.
    pub program: Cow<'a, Program>,
    /// Empty without a profile.
    location_hashes: Arena<LocationId, StackHash>,
    /// A hash of each entry's whole stack.
    pub keys: Arena<EntryId, u64>,
}

impl<'a> Stacks<'a> {
    pub fn of(job: &'a HeapViews, moves: &Moves) -> Self {
        let mut program = Cow::Borrowed(&job.analysis.program);
        if !moves.is_empty() {
            for frame in program.to_mut().frames.rows_mut() {
                *frame = moves.follow(*frame);
            }
        }
        let locations = job
            .analysis
            .profile
            .iter()
            .flat_map(|profile| profile.locations.rows());
        let location_hashes = locations.map(|it| moves.follow(it.stack_hash())).collect();
        let mut stacks = Self {
            job,
            program,
            location_hashes,
            keys: Arena::default(),
        };
        stacks.keys = job
            .ledger()
            .entries
            .rows()
            .iter()
            .map(|entry| stacks.key(entry))
            .collect();
        stacks
    }

    /// Innermost first. Objects without a profile lack their allocations' frames.
    pub fn frames(&self, entry: &Entry) -> Vec<StackHash> {
        let program = &self.program;
        if let Some((profile, sample)) = self.job.analysis.profile.as_ref().zip(entry.sample) {
            return self.hashes(&profile.stacks[sample]);
        }
        let allocation_frames = &program.allocation_frames[AllocationId(entry.site.0)];
        let callers = entry
            .context
            .map_or(&[][..], |context| &program.context_frames[context]);
        allocation_frames
            .iter()
            .chain(callers)
            .map(|&frame| program.frames[frame])
            .collect()
    }

    pub fn hashes(&self, locations: &[LocationId]) -> Vec<StackHash> {
        locations
            .iter()
            .map(|&location| self.location_hashes[location])
            .collect()
    }

    /// An allocation without frames goes by its function and its place there.
    fn key(&self, entry: &Entry) -> u64 {
        let program = &self.program;
        let allocation = AllocationId(entry.site.0);
        let is_unnamed = entry.sample.is_none() && program.allocation_frames[allocation].is_empty();
        let place = is_unnamed.then(|| {
            let function = &program.functions[program.allocations[allocation].function];
            (function.guid, allocation.0 - function.allocations.start.0)
        });
        foldhash::quality::FixedState::default().hash_one((place, self.frames(entry)))
    }

    /// The bytes of the contexts that have frames, and of those whose frames all occur in `other`.
    fn bytes_known_to(&self, other: &Self) -> (u64, u64) {
        let program_frames = other.program.frames.rows();
        let known: Set<StackHash> = other
            .location_hashes
            .rows()
            .iter()
            .chain(program_frames)
            .copied()
            .collect();
        let mut bytes = 0u64;
        let mut known_bytes = 0u64;
        for entry in self.job.ledger().entries.rows() {
            let frames = self.frames(entry);
            if frames.is_empty() {
                continue;
            }
            bytes = bytes.saturating_add(entry.bytes);
            if frames.iter().all(|frame| known.contains(frame)) {
                known_bytes = known_bytes.saturating_add(entry.bytes);
            }
        }
        (bytes, known_bytes)
    }
}

/// Whether two jobs are of one program. A plan hints nothing wrongly on a stranger, and that proves nothing.
#[derive(Serialize)]
pub struct Overlap {
    /// The second job's bytes that have a stack.
    bytes: u64,
    /// Those whose frames all occur in the first job.
    known_bytes: u64,
    /// At least half of one job's bytes are known to the other.
    related: bool,
}

impl Overlap {
    pub fn between(old: &Stacks, new: &Stacks) -> Self {
        let is_mostly_known = |(bytes, known): (u64, u64)| known > 0 && known >= bytes / 2;
        let (bytes, known_bytes) = new.bytes_known_to(old);
        let related =
            is_mostly_known((bytes, known_bytes)) || is_mostly_known(old.bytes_known_to(new));
        Self {
            bytes,
            known_bytes,
            related,
        }
    }
}
