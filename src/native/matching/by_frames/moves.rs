//! Finds where the frames of a profile of older source are now.
//!
//! It lists each function's calls as the profile's stacks show them and as the target has them, inlined
//! copies included, and leaves the rest to [`alignment`](crate::profile::alignment).

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::by_line;
use super::spelling::{Fate, Frames, Moves};
use crate::hash::{Guid, Map, Set};
use crate::native::matching::disassembly::Code;
use crate::native::matching::sites::Position;
use crate::native::target::{Destination, Transfer};
use crate::profile::Profile;
use crate::profile::alignment::{Call, Callee, Function, Place, Verdict};

const NOWHERE: Place = Place {
    line: i16::MAX as i32,
    column: u32::MAX,
};

/// The calls of one source function.
#[derive(Default)]
struct Calls {
    profiled: BTreeMap<Place, Call>,
    linked: BTreeMap<Place, Call>,
    merged: Option<Call>,
    /// The offset of line 0, which changes when the whole function moves in its file.
    line_0: Option<i32>,
    is_compiled_by_gcc: bool,
}

pub fn find(profile: &Profile, code: &Code, frames: &Frames) -> Moves {
    let mut functions = profiled_calls(profile, frames);
    add_linked_calls(code, frames, &mut functions);
    for &function in code.compiled_by_gcc.keys() {
        if let Some(calls) = functions.get_mut(&frames.aliases.canonical(function)) {
            calls.is_compiled_by_gcc = true;
        }
    }
    let functions = functions.into_par_iter();
    functions
        .flat_map_iter(|(function, calls)| calls.moves(function))
        .collect()
}

fn place_of(position: Position) -> Place {
    Place {
        line: (position.line_offset as i16).into(),
        column: position.column,
    }
}

fn profiled_calls(profile: &Profile, frames: &Frames) -> Map<Guid, Calls> {
    let mut seen = Set::default();
    let mut functions = Map::<Guid, Calls>::default();
    for (_, stack) in profile.stacks.iter() {
        let mut inner = None;
        for &location in stack {
            if seen.insert((location, inner)) {
                let position = frames.of_location[location].position;
                let callee = inner.map(|inner| frames.of_location[inner].position.function);
                let callee = callee.filter(|&callee| !frames.is_allocator(callee));
                let calls = &mut functions.entry(position.function).or_default().profiled;
                let call = calls.entry(place_of(position)).or_default();
                call.add_callee(callee.map_or(Callee::Allocator, Callee::Named));
            }
            inner = Some(location);
        }
    }
    functions
}

fn add_linked_calls(code: &Code, frames: &Frames, functions: &mut Map<Guid, Calls>) {
    let mut by_address = Map::default();
    for disassembly in &code.functions {
        let name = frames.aliases.of_name(disassembly.function.names[0]);
        let jumps = disassembly
            .sites
            .iter()
            .any(|(site, _)| site.transfer == Transfer::Jump);
        by_address.insert(disassembly.function.address, (name, jumps));
    }
    for (site, site_frames) in code.functions.iter().flat_map(|function| &function.sites) {
        let (mut callees, mut may_hide_callee) = match site.destination {
            Destination::Function(address) => match by_address.get(&address) {
                Some(&(name, jumps)) => (vec![Callee::Named(name)], jumps),
                None => (vec![Callee::Library], true),
            },
            Destination::Import(name) => match frames.aliases.of_name(name) {
                name if frames.is_allocator(name) => (vec![Callee::Allocator], false),
                name => (vec![Callee::Named(name), Callee::Library], true),
            },
            Destination::Indirect => (vec![Callee::Pointer], true),
            Destination::Elsewhere => (vec![Callee::Library], true),
        };
        for frame in site_frames.iter().map(|frame| frames.of_site(frame)) {
            if let Some(calls) = functions.get_mut(&frame.position.function) {
                let line_0 = (frame.offset_of_line_0 as i16).into();
                let place = place_of(frame.position);
                calls.line_0 = Some(line_0);
                let call = if place.line == line_0 {
                    calls.merged.get_or_insert_default()
                } else {
                    calls.linked.entry(place).or_default()
                };
                call.may_hide_callee |= may_hide_callee;
                for &callee in &callees {
                    call.add_callee(callee);
                }
            }
            callees.clear();
            callees.push(Callee::Named(frame.position.function));
            may_hide_callee = frame.may_be_missing;
        }
    }
}

impl Calls {
    fn moves(self, function: Guid) -> Vec<(Position, (Position, Fate))> {
        let Some(line_0) = self.line_0 else {
            return Vec::new();
        };
        let is_merged = |place: Place| place.line == line_0 || place.line < 0 && place.column == 0;
        let (merged, profiled): (Vec<Call>, Vec<Call>) =
            listed(self.profiled).partition(|call| is_merged(call.place));
        let calls = Function {
            name: function,
            profiled: &profiled,
            linked: &Vec::from_iter(listed(self.linked)),
            merged: self.merged.as_ref(),
        };

        let mut moves = Vec::new();
        for Call { place, .. } in merged {
            moves.push((
                place,
                Place {
                    line: line_0,
                    ..place
                },
                Fate::InPlace,
            ));
        }
        let by_line = self
            .is_compiled_by_gcc
            .then(|| by_line::align(&calls))
            .flatten();
        let fate = if by_line.is_some() {
            Fate::InPlace
        } else {
            Fate::Aligned
        };
        let verdicts = by_line.or_else(|| calls.align()).unwrap_or_default();
        for (call, verdict) in profiled.iter().zip(verdicts) {
            moves.push(match verdict {
                Verdict::At(place) => (call.place, place, fate),
                Verdict::Ambiguous => (call.place, NOWHERE, Fate::Ambiguous),
                Verdict::Gone => (call.place, NOWHERE, Fate::Gone),
            });
        }
        let position = |place: Place| Position {
            function,
            line_offset: place.line as u16,
            column: place.column,
        };
        moves.retain(|(from, to, _)| from != to);
        let moves = moves.into_iter();
        moves
            .map(|(from, to, fate)| (position(from), (position(to), fate)))
            .collect()
    }
}

fn listed(calls: BTreeMap<Place, Call>) -> impl Iterator<Item = Call> {
    calls
        .into_iter()
        .map(|(place, call)| Call { place, ..call })
}
