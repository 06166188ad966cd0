//! Adds up the contexts of any number of files.

use rayon::prelude::*;

use super::pieces::{self, AddressId, PieceId, Pieces, USUAL_PIECES};
use super::{
    ByteTime, Callee, Counters, Ending, Interner, Location, LocationId, Obstacle, SiteId, SiteRole,
    Symbol,
};
use crate::arena::{Arena, Id, Lists};
use crate::error::InputError;
use crate::hash::{self, Guid, Map, Set};

define_id!(StackId);

/// What a raw stack shows and a symbolized one does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Observation {
    pub obstacle: Option<Obstacle>,
    pub ending: Ending,
    /// Keeps apart contexts that have no frames, or lost some to an unloaded library, so that each has a
    /// type of its own. Otherwise 0.
    pub identity: u64,
}

/// A context of a raw profile.
pub struct Observed<'a> {
    pub stack: &'a [AddressId],
    pub counters: Counters,
    pub seen: Observation,
}

enum Frames {
    Listed(StackId),
    Observed(StackId),
}

pub(super) struct Entry {
    frames: Frames,
    length: u32,
    pub counters: Counters,
    pub observation: Option<Observation>,
}

impl Entry {
    /// In frames.
    pub fn length(&self) -> usize {
        self.length as usize
    }
}

/// A file lists a context under every function of its allocation's inline chain. One of them speaks for it.
#[derive(Clone, Copy, Default)]
struct Tally {
    innermost: Guid,
    /// Whether the speaker is not the innermost function, and its GUID. The least wins.
    speaker: (bool, Guid),
    listings: u64,
    sum: Counters,
    /// Where earlier files' counters are.
    entry: Option<u32>,
}

#[derive(Default)]
pub struct ProfileBuilder {
    pub(super) locations: Arena<LocationId, Location>,
    location_ids: Map<Location, LocationId>,
    stacks: Interner<StackId, LocationId>,
    tallies: Arena<StackId, Tally>,
    listed: Vec<StackId>,
    /// The stacks of raw profiles' contexts, which have been added up already.
    observed: Lists<StackId, PieceId>,
    pub(super) pieces: Pieces,
    pub(super) entries: Vec<Entry>,
    pub(super) sites: Interner<SiteId, LocationId>,
    pub(super) site_roles: Arena<SiteId, SiteRole>,
    pub(super) callees: Set<(SiteId, Callee)>,
    pub(super) tail_calls: Vec<(Guid, Guid)>,
    pub(super) symbols: Map<Guid, Symbol>,
    /// The longest run, and a row for each context that was observed.
    pub(super) holding: Option<(u64, Vec<ByteTime>)>,
}

/// A builder's counters at some moment.
pub struct Checkpoint(Vec<Counters>);

impl ProfileBuilder {
    pub fn location(&mut self, location: Location) -> LocationId {
        *self
            .location_ids
            .entry(location)
            .or_insert_with(|| self.locations.push(location))
    }

    pub fn known_location(&self, location: Location) -> Option<LocationId> {
        self.location_ids.get(&location).copied()
    }

    /// Every function that has a frame.
    pub fn functions(&self) -> Set<Guid> {
        self.locations
            .rows()
            .iter()
            .map(|location| location.function)
            .collect()
    }

    pub fn stack(&mut self, frames: &[LocationId]) -> Result<StackId, InputError> {
        let stack = self.stacks.intern(frames)?;
        let innermost = frames
            .first()
            .map_or(0, |&frame| self.locations[frame].function);
        self.tallies.rows_mut().resize(
            self.stacks.lists.len(),
            Tally {
                innermost,
                ..Tally::default()
            },
        );
        Ok(stack)
    }

    /// Takes an allocation entry from the record of `function`. It counts once [`Self::end_file`] is called.
    pub fn list(&mut self, function: Guid, stack: StackId, counters: Counters) {
        let tally = &mut self.tallies[stack];
        let speaker = (function != tally.innermost, function);
        if tally.listings == 0 {
            self.listed.push(stack);
        }
        if tally.listings == 0 || speaker < tally.speaker {
            tally.speaker = speaker;
            tally.listings = 1;
            tally.sum = counters;
        } else if speaker == tally.speaker {
            tally.listings += 1;
            tally.sum.add(counters);
        }
    }

    pub fn end_file(&mut self) {
        for stack in std::mem::take(&mut self.listed) {
            let Tally {
                speaker,
                listings,
                sum,
                entry,
                innermost,
            } = self.tallies[stack];
            // LLVM repeats an entry for each time that a function was inlined into itself. People do not.
            let repeats = if listings == 1 {
                1
            } else {
                self.inline_chain(stack)
                    .filter(|&record| record == speaker.1)
                    .count()
                    .max(1) as u64
            };
            let sums = [
                sum.allocations,
                sum.bytes,
                sum.lifetime_ms,
                sum.access_density,
            ];
            let repeated = listings % repeats == 0 && sums.iter().all(|sum| sum % repeats == 0);
            let [allocations, bytes, lifetime_ms, access_density] = if repeated {
                sums.map(|sum| sum / repeats)
            } else {
                sums
            };
            let entry = entry.unwrap_or_else(|| {
                self.entries.push(Entry {
                    frames: Frames::Listed(stack),
                    length: self.stacks.lists[stack].len() as u32,
                    counters: Counters::default(),
                    observation: None,
                });
                self.entries.len() as u32 - 1
            });
            self.entries[entry as usize].counters.add(Counters {
                allocations,
                bytes,
                lifetime_ms,
                access_density,
            });
            self.tallies[stack] = Tally {
                innermost,
                entry: Some(entry),
                ..Tally::default()
            };
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.entries.iter().map(|entry| entry.counters).collect())
    }

    /// Takes back a file that was read since, and that repeats an earlier one. Such a file adds only to counters.
    pub fn take_back_repeat(&mut self, checkpoint: Checkpoint) {
        for (entry, counters) in self.entries.iter_mut().zip(checkpoint.0) {
            entry.counters = counters;
        }
    }

    fn inline_chain(&self, stack: StackId) -> impl Iterator<Item = Guid> {
        let chain = self.stacks.lists[stack]
            .split_inclusive(|&frame| !self.locations[frame].inlined)
            .next();
        chain
            .unwrap_or_default()
            .iter()
            .map(|&frame| self.locations[frame].function)
    }

    /// Takes the contexts of all raw profiles at once, with the frames of their addresses.
    pub fn observe(
        &mut self,
        frames: &Lists<AddressId, LocationId>,
        contexts: &[Observed],
    ) -> Result<(), InputError> {
        self.pieces = Pieces::cut(frames, &self.locations);
        let of_address = &self.pieces.of_address;
        let sizes: Arena<AddressId, _> = frames
            .iter()
            .map(|(id, stack)| [stack.len(), of_address[id].len()])
            .collect();
        let add = |[frames, pieces]: [usize; 2], &address| {
            [frames + sizes[address][0], pieces + sizes[address][1]]
        };
        let sizes = contexts
            .par_iter()
            .map(|context| context.stack.iter().fold([0; 2], add))
            .collect::<Vec<_>>();
        super::check_frame_count(
            self.stacks.lists.items().len() + sizes.iter().map(|size| size[0]).sum::<usize>(),
        )?;
        self.observed =
            Lists::written(sizes.iter().map(|size| size[1]), |context: StackId, out| {
                pieces::spell::<USUAL_PIECES, _, _>(
                    contexts[context.index()].stack,
                    of_address,
                    out,
                )
            });
        self.entries.extend(contexts.iter().zip(sizes).zip(0..).map(
            |((context, [length, _]), index)| Entry {
                frames: Frames::Observed(StackId(index)),
                length: length as u32,
                counters: context.counters,
                observation: Some(context.seen),
            },
        ));
        Ok(())
    }

    /// `byte_times` are in the order of the contexts that were observed.
    pub fn note_holding(&mut self, run_ms: u64, byte_times: Vec<ByteTime>) {
        self.holding = (byte_times.len() == self.entries.len()).then_some((run_ms, byte_times));
    }

    /// `None` for a context of a raw profile.
    pub(super) fn frames_of(&self, entry: &Entry) -> Option<&[LocationId]> {
        let Frames::Listed(stack) = entry.frames else {
            return None;
        };
        Some(&self.stacks.lists[stack])
    }

    /// `None` for a context of a symbolized profile.
    pub(super) fn pieces_of(&self, entry: &Entry) -> Option<&[PieceId]> {
        let Frames::Observed(stack) = entry.frames else {
            return None;
        };
        Some(&self.observed[stack])
    }

    pub fn site(&mut self, frames: &[LocationId], role: SiteRole) -> Result<SiteId, InputError> {
        let site = self.sites.intern(frames)?;
        self.site_roles
            .rows_mut()
            .resize(self.sites.lists.len(), role);
        self.site_roles[site] = self.site_roles[site].max(role);
        Ok(site)
    }

    /// Takes a call site from the record of `function`.
    pub fn list_site(
        &mut self,
        function: Guid,
        frames: &[LocationId],
        targets: &[Guid],
    ) -> Result<(), InputError> {
        let innermost = frames
            .first()
            .is_some_and(|&frame| self.locations[frame].function == function);
        let site = self.site(
            frames,
            if innermost {
                SiteRole::Call
            } else {
                SiteRole::Allocation
            },
        )?;
        self.callees
            .extend(targets.iter().map(|&target| (site, Callee::Target(target))));
        Ok(())
    }

    pub fn callee(&mut self, site: SiteId, callee: Callee) {
        self.callees.insert((site, callee));
    }

    pub fn tail_call(&mut self, caller: Guid, callee: Guid) {
        self.tail_calls.push((caller, callee));
    }

    /// Of two symbols for one GUID the one with a file is kept, and then the least, so that order does not matter.
    pub fn symbol(&mut self, function: Guid, symbol: Symbol) {
        fn rank(symbol: &Symbol) -> impl Ord {
            (
                symbol.file.is_empty(),
                &symbol.file,
                symbol.first_line,
                &symbol.name,
            )
        }
        if self
            .symbols
            .get(&function)
            .is_none_or(|known| rank(&symbol) < rank(known))
        {
            self.symbols.insert(function, symbol);
        }
    }

    /// The GUID of a function that a file gives by name.
    pub fn named(&mut self, name: &str) -> Guid {
        let name = super::canonical_name(name);
        let function = hash::guid(name);
        self.symbols.entry(function).or_insert_with(|| Symbol {
            name: name.into(),
            ..Symbol::default()
        });
        function
    }
}
