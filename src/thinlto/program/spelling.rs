//! The stack id by which the objects know each frame of a profile. It is nearly always the frame's own.

use rayon::prelude::*;

use super::salvage;
use crate::arena::Arena;
use crate::error::{Warning, WarningCode};
use crate::hash::{Map, Set, StackHash};
use crate::profile::{Location, LocationId, Profile, Types};
use crate::program::{FrameId, Program};

pub struct Spelling {
    pub hashes: Arena<LocationId, StackHash>,
    pub warnings: Vec<Warning>,
}

/// `allocations` are the frames of the objects' allocations. The program's contexts are still the summaries'.
pub fn spell(
    program: &mut Program,
    allocations: &[&[Location]],
    profile: &Profile,
    types: &Types,
) -> Spelling {
    let locations = profile.locations.rows().par_iter();
    let mut hashes: Arena<LocationId, StackHash> = Vec::into(
        locations
            .map(|location| location.stack_hash())
            .collect::<Vec<_>>(),
    );
    let mut warnings = Vec::from_iter(follow_wide_offsets(program, profile, &mut hashes));

    let moved = salvage::moved_frames(program, allocations, profile, &hashes, types);
    let mut count = 0;
    for hash in hashes.rows_mut() {
        if let Some(&new) = moved.get(hash) {
            *hash = new;
            count += 1;
        }
    }
    if count > 0 {
        move_frames_of_contexts(program, &moved);
        let message = format!(
            "the profile is of older source, and {count} of its frames were moved to where clang salvaged them"
        );
        warnings.push(Warning::new(
            WarningCode::SalvagedProfile,
            message,
            "profile the present source for an exact match",
        ));
    }
    Spelling { hashes, warnings }
}

/// The contexts of objects that were compiled with `llvm-profdata`'s profile have 32 bits of a negative offset.
fn follow_wide_offsets(
    program: &Program,
    profile: &Profile,
    hashes: &mut Arena<LocationId, StackHash>,
) -> Option<Warning> {
    let mut wide = Map::default();
    for (id, &location) in profile.locations.iter() {
        let line_offset = location.signed_offset() as u32;
        if line_offset != location.line_offset {
            wide.insert(
                Location {
                    line_offset,
                    ..location
                }
                .stack_hash(),
                id,
            );
        }
    }
    let mut count = 0;
    for hash in program.frames.rows() {
        if let Some(&id) = wide.get(hash) {
            hashes[id] = *hash;
            count += 1;
        }
    }
    let message = format!(
        "clang could not match {count} frames, because the profile that it was given has their negative line offsets in 32 bits"
    );
    let remedy = "compile with the profile that coldcall exports from the raw one";
    (count > 0).then(|| Warning::new(WarningCode::WideLineOffsets, message, remedy))
}

/// Clang moves only the frames of the module in hand, so a context keeps the old ones of other modules.
fn move_frames_of_contexts(program: &mut Program, moved: &Map<StackHash, StackHash>) {
    let in_calls: Set<FrameId> = program.call_frames.items().iter().copied().collect();
    let by_hash: Map<StackHash, FrameId> = in_calls
        .iter()
        .map(|&frame| (program.frames[frame], frame))
        .collect();
    let follow = |frame: FrameId| {
        let new = moved
            .get(&program.frames[frame])
            .and_then(|new| by_hash.get(new));
        new.copied()
            .filter(|_| !in_calls.contains(&frame))
            .unwrap_or(frame)
    };
    program.context_frames = std::mem::take(&mut program.context_frames).map(follow);
}
