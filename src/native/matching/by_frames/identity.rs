//! Tells whether a profile is of this target, or of another program, and whether of older source.
//!
//! Any two programs share `main` and templates of the standard library, and those of one project share
//! much more. So only the frames in the target's own functions count, and most of them must be calls that
//! the target has. The same must hold in `main` alone, which is what sets a project's programs apart.

use super::by_line::MOST_SHIFT;
use super::compare::WINDOW;
use super::framed_sites::{FramedSite, FramedSites};
use super::spelling::{Fate, Frames};
use crate::arena::Arena;
use crate::hash::{Guid, Map, Set};
use crate::native::matching::disassembly::Code;
use crate::native::matching::names;
use crate::native::matching::sites::{Callee, Position};
use crate::profile::{LocationId, Profile};

pub fn is_described(profile: &Profile, code: &Code, frames: &Frames, sites: &FramedSites) -> bool {
    let calls = Calls::new(code, frames, sites);
    // For each frame that counts, whether some context shows it as a call that the target has.
    let mut verdicts: Arena<LocationId, Option<bool>> = Arena::default();
    for (location, frame) in frames.of_location.iter() {
        let counts = calls.distinctive.contains(&frame.position.function)
            && frames.fates[location] != Fate::Ambiguous;
        verdicts.push(counts.then_some(false));
    }
    for (_, stack) in profile.stacks.iter() {
        for (depth, &location) in stack.iter().enumerate() {
            if verdicts[location] == Some(false) {
                let inner = stack[..depth].iter().rev().take(WINDOW);
                let inner = inner.map(|&inner| frames.of_location[inner].position.function);
                verdicts[location] = Some(calls.has(frames.of_location[location].position, inner));
            }
        }
    }

    let main = frames.aliases.of_name(b"main");
    let mut overall = Tally::default();
    let mut in_main = Tally::default();
    for (location, verdict) in verdicts.iter() {
        let Some(found) = *verdict else { continue };
        overall.add(found);
        if frames.of_location[location].position.function == main {
            in_main.add(found);
        }
    }
    overall.found > 0 && overall.found >= overall.missing && in_main.found >= in_main.missing
}

/// Whether something shows that only an edit of the source explains.
///
/// A few calls out of place prove nothing, since optimizers merge and remove calls.
pub fn is_edited(profile: &Profile, code: &Code, frames: &Frames) -> bool {
    has_moved_functions(profile, code, frames) || have_most_calls_moved(code, frames)
}

fn have_most_calls_moved(code: &Code, frames: &Frames) -> bool {
    let own = code
        .names
        .iter()
        .filter(|(_, name)| !names::is_standard(name.as_bytes()));
    let own: Set<Guid> = own
        .map(|(&guid, _)| frames.aliases.canonical(guid))
        .collect();
    let mut in_place = Tally::default();
    for (location, frame) in frames.of_location.iter() {
        if own.contains(&frame.position.function) {
            in_place.add(frames.fates[location] == Fate::InPlace);
        }
    }
    in_place.missing > in_place.found
}

/// An indexed profile does not say where its functions start.
fn has_moved_functions(profile: &Profile, code: &Code, frames: &Frames) -> bool {
    // Static functions can share a name, and then one that has stayed is enough.
    let mut has_stayed = Map::<Guid, bool>::default();
    let sites = code.functions.iter().flat_map(|function| &function.sites);
    for frame in sites
        .flat_map(|(_, frames)| frames)
        .filter(|frame| frame.first_line != 0)
    {
        let Some(before) = profile
            .symbols
            .get(&frame.function)
            .filter(|it| it.first_line != 0)
        else {
            continue;
        };
        let most_shift = if code.compiled_by_gcc.contains_key(&frame.function) {
            MOST_SHIFT
        } else {
            0
        };
        let shift = before.first_line.wrapping_sub(frame.first_line) as i32;
        let function = frames.aliases.canonical(frame.function);
        *has_stayed.entry(function).or_default() |=
            (0..=most_shift).contains(&shift) || names::is_standard(before.name.as_bytes());
    }
    has_stayed.into_values().any(|has_stayed| !has_stayed)
}

#[derive(Default)]
struct Tally {
    found: usize,
    missing: usize,
}

impl Tally {
    fn add(&mut self, found: bool) {
        if found {
            self.found += 1;
        } else {
            self.missing += 1;
        }
    }
}

struct Calls<'a> {
    /// Every function in a site's frames.
    functions: Set<Guid>,
    /// Those that are not the standard library's.
    distinctive: Set<Guid>,
    /// The positions of calls, and whether one of them leaves the target or goes through a pointer.
    positions: Map<Position, bool>,
    /// The sites that have a merged frame in each function.
    merged: Map<Guid, Vec<&'a FramedSite>>,
}

impl<'a> Calls<'a> {
    fn new(code: &Code, frames: &Frames, sites: &'a FramedSites) -> Self {
        let mut calls = Self {
            functions: Set::default(),
            distinctive: Set::default(),
            positions: Map::default(),
            merged: Map::default(),
        };
        for (&guid, name) in &code.names {
            let function = frames.aliases.canonical(guid);
            calls.functions.insert(function);
            if !names::is_standard(name.as_bytes()) {
                calls.distinctive.insert(function);
            }
        }
        for site in sites.rows() {
            let leaves = matches!(site.callee, Callee::Outside | Callee::Indirect);
            for frame in &site.frames {
                let position = frame.position;
                if calls.distinctive.contains(&position.function) {
                    *calls.positions.entry(position).or_default() |= leaves;
                    if frame.is_merged() {
                        calls
                            .merged
                            .entry(position.function)
                            .or_default()
                            .push(site);
                    }
                }
            }
        }
        calls
    }

    /// Whether the target has a call at this position that can lead to these functions, nearest first.
    fn has(&self, position: Position, inner: impl Iterator<Item = Guid> + Clone) -> bool {
        let callee = inner.clone().next();
        let has_callee = callee.is_none_or(|callee| self.functions.contains(&callee));
        if let Some(&leaves) = self.positions.get(&position) {
            return leaves || has_callee;
        }
        let leads_there = |site: &&FramedSite| match site.callee {
            Callee::Function(_) => inner.clone().any(|inner| Some(inner) == site.callee_name),
            // A merged allocation has lost whatever inner frames it had.
            Callee::Allocator => inner.clone().count() < WINDOW,
            Callee::Indirect | Callee::Outside => false,
        };
        let merged = self.merged.get(&position.function);
        merged.is_some_and(|sites| sites.iter().any(leads_there))
    }
}
