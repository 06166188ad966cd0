//! Follows the frames that clang moved when it salvaged a stale profile (LLVM: `undriftMemProfRecord`).
//!
//! With `-memprof-salvage-stale-profile`, clang pairs the calls of an edited function with those of
//! the profile, and writes the new positions into the object. The profile still has the old ones.
//! A summary holds only hashes, so the new positions are found by hashing those near the old. Then
//! the calls of one callee are paired in the order of the source:
//!
//! ```text
//! profile                  object
//! main +1:3  make    ─►    main +3:3  make
//! main +2:9  make    ─►    main +4:9  make
//! ```
//!
//! A wrong pair could hint busy memory. So a function's frames move only if each is then on stacks
//! of every type that the object's own contexts show for it.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::arena::Arena;
use crate::hash::{Guid, Map, Set, StackHash, guid};
use crate::profile::{AllocType, Location, LocationId, Profile, Types, canonical_name};
use crate::program::Program;

/// How many lines a call may have moved past the last one of its function.
const MOST_LINES_ADDED: u32 = 256;
/// A function is not searched beyond this line offset.
const LAST_LINE: u32 = 4096;
/// Changes of indentation, the likeliest first.
const SHIFTS: [i32; 9] = [0, 2, 4, -2, -4, 1, -1, 8, -8];

/// A function, and what it calls there. An allocation has no callee.
type Role = (Guid, Option<Guid>);
type Positions = BTreeMap<Role, BTreeSet<Location>>;

/// The new stack id for the old one of each frame that clang moved.
///
/// `hashes` are those of the profile's frames, and `allocations` the frames of the objects' allocations.
pub fn moved_frames(
    program: &Program,
    allocations: &[&[Location]],
    profile: &Profile,
    hashes: &Arena<LocationId, StackHash>,
    types: &Types,
) -> Map<StackHash, StackHash> {
    let locations = profile.locations.rows().iter().map(Location::position);
    let mut decoded: Map<StackHash, Location> =
        hashes.rows().iter().copied().zip(locations).collect();
    let in_calls = program
        .call_frames
        .items()
        .iter()
        .map(|&frame| program.frames[frame]);
    let unknown: Set<StackHash> = in_calls
        .filter(|hash| !decoded.contains_key(hash))
        .collect();
    let new_frames = search_near(profile, hashes, program, &unknown);
    let allocation_frames = allocations.iter().copied().flatten();
    let new_allocations =
        allocation_frames.filter(|frame| !decoded.contains_key(&frame.stack_hash()));
    let edited: Set<Guid> = new_frames
        .iter()
        .chain(new_allocations)
        .map(|frame| frame.function)
        .collect();
    if edited.is_empty() {
        return Map::default();
    }
    decoded.extend(
        new_frames
            .into_iter()
            .map(|frame| (frame.stack_hash(), frame)),
    );

    let old = positions_in_profile(profile, &edited);
    let mut pairs = Vec::new();
    for (role, new) in positions_in_objects(program, allocations, &decoded) {
        pairs.extend(old.get(&role).into_iter().flat_map(|old| pair(old, &new)));
    }
    pairs.retain(|(old, new)| old != new);
    let doubtful = functions_with_other_types(&pairs, program, profile, hashes, types);
    pairs.retain(|(old, _)| !doubtful.contains(&old.function));
    one_to_one(&pairs)
}

/// The frames with unknown stack ids, in the functions that have a frame which the objects lack.
fn search_near(
    profile: &Profile,
    hashes: &Arena<LocationId, StackHash>,
    program: &Program,
    unknown: &Set<StackHash>,
) -> Vec<Location> {
    if unknown.is_empty() {
        return Vec::new();
    }
    let in_objects: Set<StackHash> = program.frames.rows().iter().copied().collect();
    let lost = profile
        .locations
        .iter()
        .filter(|&(id, _)| !in_objects.contains(&hashes[id]));
    let suspects: Set<Guid> = lost.map(|(_, frame)| frame.function).collect();
    let search = |frames: &[Location]| {
        let found = SHIFTS
            .iter()
            .map(|&shift| search_function(frames, shift, unknown));
        found
            .into_iter()
            .find(|found| !found.is_empty())
            .unwrap_or_default()
    };
    (profile
        .locations
        .rows()
        .par_chunk_by(|a, b| a.function == b.function))
    .filter(|frames| suspects.contains(&frames[0].function))
    .flat_map_iter(search)
    .collect()
}

fn search_function(frames: &[Location], shift: i32, unknown: &Set<StackHash>) -> Vec<Location> {
    let offsets = frames.iter().map(|frame| frame.line_offset);
    let last = offsets
        .filter(|&offset| offset < LAST_LINE)
        .max()
        .unwrap_or(0);
    let columns: BTreeSet<u32> = frames
        .iter()
        .filter_map(|frame| frame.column.checked_add_signed(shift))
        .collect();
    let mut found = Vec::new();
    for column in columns {
        let candidates = (0..=last + MOST_LINES_ADDED).map(|line_offset| Location {
            line_offset,
            column,
            ..frames[0].position()
        });
        found.extend(candidates.filter(|frame| unknown.contains(&frame.stack_hash())));
    }
    found
}

fn positions_in_profile(profile: &Profile, edited: &Set<Guid>) -> Positions {
    let mut seen = Set::default();
    for (_, stack) in profile
        .stacks
        .iter()
        .filter(|&(sample, _)| profile.samples[sample].obstacle.is_none())
    {
        let mut callee = None;
        for &id in stack {
            let function = profile.locations[id].function;
            if edited.contains(&function) {
                seen.insert((id, callee));
            }
            callee = Some(function);
        }
    }
    let mut positions = Positions::new();
    for (id, callee) in seen {
        let frame = profile.locations[id].position();
        positions
            .entry((frame.function, callee))
            .or_default()
            .insert(frame);
    }
    positions
}

fn positions_in_objects(
    program: &Program,
    allocations: &[&[Location]],
    decoded: &Map<StackHash, Location>,
) -> Positions {
    let mut positions = Positions::new();
    let mut add = |mut callee: Option<Guid>, frames: &mut dyn Iterator<Item = &Location>| {
        for frame in frames {
            positions
                .entry((frame.function, callee))
                .or_default()
                .insert(frame.position());
            callee = Some(frame.function);
        }
    };
    for (call, frames) in program.call_frames.nonempty() {
        let Some(callee) = program.calls[call].callee else {
            continue;
        };
        // A profile hashes a local function's name without its file.
        let callee = guid(canonical_name(&program.functions[callee].name));
        add(
            Some(callee),
            &mut frames
                .iter()
                .map_while(|&frame| decoded.get(&program.frames[frame])),
        );
    }
    for frames in allocations {
        add(None, &mut frames.iter());
    }
    positions
}

/// In order if there are as many on each side. Otherwise those that are alone in their column on both.
fn pair(old: &BTreeSet<Location>, new: &BTreeSet<Location>) -> Vec<(Location, Location)> {
    if old.len() == new.len() {
        return old.iter().copied().zip(new.iter().copied()).collect();
    }
    let alone_in = |column: u32, frames: &BTreeSet<Location>| {
        let mut in_column = frames.iter().filter(|frame| frame.column == column);
        in_column
            .next()
            .filter(|_| in_column.next().is_none())
            .copied()
    };
    let by_column = |frame: &Location| alone_in(frame.column, old).zip(alone_in(frame.column, new));
    new.iter().filter_map(by_column).collect()
}

fn functions_with_other_types(
    pairs: &[(Location, Location)],
    program: &Program,
    profile: &Profile,
    hashes: &Arena<LocationId, StackHash>,
    types: &Types,
) -> Set<Guid> {
    let mut in_objects = Set::default();
    for (context, frames) in program.context_frames.iter() {
        let alloc_type = program.contexts[context].alloc_type;
        in_objects.extend(
            frames
                .iter()
                .map(|&frame| (program.frames[frame], alloc_type)),
        );
    }
    let mut in_profile = Set::default();
    for (sample, stack) in profile.stacks.iter() {
        let alloc_type = types[sample];
        in_profile.extend(stack.iter().map(|&location| (hashes[location], alloc_type)));
    }
    let disagrees = |(old, new): &&(Location, Location)| {
        let only_in_objects = |alloc_type| {
            in_objects.contains(&(new.stack_hash(), alloc_type))
                && !in_profile.contains(&(old.stack_hash(), alloc_type))
        };
        only_in_objects(AllocType::Cold) || only_in_objects(AllocType::Notcold)
    };
    pairs
        .iter()
        .filter(disagrees)
        .map(|(old, _)| old.function)
        .collect()
}

/// A frame that stays, at a position to which another one has moved, gets an id that no call has.
fn one_to_one(pairs: &[(Location, Location)]) -> Map<StackHash, StackHash> {
    let mut moved = Map::default();
    let mut taken = Set::default();
    for (old, new) in pairs {
        if !moved.contains_key(&old.stack_hash()) && taken.insert(new.stack_hash()) {
            moved.insert(old.stack_hash(), new.stack_hash());
        }
    }
    for displaced in taken {
        moved.entry(displaced).or_insert(!displaced);
    }
    moved
}
