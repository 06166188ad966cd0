//! Finds where the frames of an older profile are in a newer one, after edits to the source.
//!
//! Each function's calls are listed from both profiles' stacks, and [aligned](crate::profile::alignment) as a
//! link aligns a profile with its target. After a comment line is added at the top of `main`:
//!
//! ```text
//! old                    new
//! main:1 calls open ──►  main:2 calls open
//! main:2 calls read ──►  main:3 calls read
//! ```
//!
//! A profile has only the calls that ran. So one call that stopped running, and another of the same function
//! that started to, look like one that moved, unless they differ in both line and column.

use std::collections::BTreeMap;

use crate::hash::{Guid, Map, Set, StackHash};
use crate::profile::alignment::{Call, Callee, Function, Place, Verdict};
use crate::profile::{Location, Profile};

/// The calls of one function, each with its frame.
type Calls = BTreeMap<Place, (Call, StackHash)>;

/// The new frame for each old one that has moved. One that is gone gets a frame that no profile has.
#[derive(Default)]
pub struct Moves(Map<StackHash, StackHash>);

impl Moves {
    pub fn between(old: &Profile, new: &Profile) -> Self {
        let (old, mut new) = rayon::join(|| calls_by_function(old), || calls_by_function(new));
        let mut moves = Map::default();
        for (function, old_calls) in old {
            if let Some(new_calls) = new.remove(&function) {
                moves.extend(align(function, old_calls, new_calls));
            }
        }
        moves.retain(|from, to| from != to);
        Self(moves)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn follow(&self, frame: StackHash) -> StackHash {
        self.0.get(&frame).copied().unwrap_or(frame)
    }
}

fn calls_by_function(profile: &Profile) -> Map<Guid, Calls> {
    let mut seen = Set::default();
    let mut functions = Map::<Guid, Calls>::default();
    for (_, stack) in profile.stacks.iter() {
        let mut callee = Callee::Allocator;
        for &id in stack {
            let location = profile.locations[id];
            if seen.insert((id, callee)) {
                note_call(
                    functions.entry(location.function).or_default(),
                    location,
                    callee,
                );
            }
            callee = Callee::Named(location.function);
        }
    }
    functions
}

fn note_call(calls: &mut Calls, location: Location, callee: Callee) {
    let place = Place {
        line: location.signed_offset(),
        column: location.column,
    };
    let new_call = || Call {
        place,
        ..Call::default()
    };
    let (call, _) = calls
        .entry(place)
        .or_insert_with(|| (new_call(), location.stack_hash()));
    call.add_callee(callee);
}

fn align(name: Guid, old: Calls, new: Calls) -> Vec<(StackHash, StackHash)> {
    let new_frames: BTreeMap<_, _> = new.iter().map(|(&place, call)| (place, call.1)).collect();
    let (old_calls, old_frames): (Vec<_>, Vec<_>) = old.into_values().unzip();
    let function = Function {
        name,
        profiled: &old_calls,
        linked: &Vec::from_iter(new.into_values().map(|call| call.0)),
        merged: None,
    };
    let verdicts = function.align().unwrap_or_default();
    let stays = |(call, verdict): (&Call, &Verdict)| *verdict == Verdict::At(call.place);
    let some_stay = old_calls.iter().zip(&verdicts).any(stays);

    let mut moves = Vec::new();
    for ((call, frame), verdict) in old_calls.iter().zip(old_frames).zip(verdicts) {
        // Where no call stays, the whole body has moved, and may have been indented too.
        let is_same_call =
            |to: &Place| !some_stay || to.line == call.place.line || to.column == call.place.column;
        let partner = match verdict {
            Verdict::At(place) if is_same_call(&place) => new_frames.get(&place).copied(),
            _ => None,
        };
        moves.push((frame, partner.unwrap_or_else(|| gone(frame))));
    }
    moves
}

/// A hash that is no frame's. A call that is gone cannot keep its own, since another may have moved to its place.
fn gone(frame: StackHash) -> StackHash {
    !frame
}
