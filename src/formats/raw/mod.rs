//! Raw profiles: what a program built with `-fmemory-profile` writes.
//!
//! Dumps are kept as stacks of addresses until every file has been seen. Then `families` adds them up, and they
//! become frames, each address once.

mod dump;
mod families;
mod forks;
mod matching;
mod observation;
mod repeats;
mod sighting;
mod symbolize;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use dump::dumps;
use dump::{Blocks, Listed};
use families::{Placement, Seen};
use sighting::Stacks;
pub use symbolize::symbolize;

use super::symbols::BuildId;
use crate::arena::Arena;
use crate::error::{Code, InputError};
use crate::hash::Map;
use crate::profile::{AddressId, ByteTime, Counters, Interner, StackId};

pub const MAGIC: [u8; 8] = *b"\x81rforpm\xff";

const RECENT_ADDRESSES: usize = 2048;

define_id!(ModuleId);

/// What of an address is the same in every run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Address {
    /// With its address in the module's file.
    In(ModuleId, u64),
    /// In no module that the profile lists, with its offset in its page.
    Unplaced(u16),
}

const PAGE_SIZE: u64 = 4096;

/// Every run of one executable.
#[derive(Default)]
struct Runs {
    files: BTreeSet<String>,
    modules: BTreeSet<ModuleId>,
    stacks: Interner<StackId, AddressId>,
    dumps: Vec<Seen>,
    /// The first file without histograms, and the first with them.
    by_histograms: [Option<String>; 2],
    /// [`Self::add_up`] fills in the rest.
    processes: u64,
    longest_run_ms: u32,
    sums: Arena<StackId, (Counters, ByteTime)>,
}

impl Runs {
    fn add_up(&mut self) {
        self.sums = Arena::filled(Default::default(), self.stacks.lists.len());
        for family in families::sort_out(std::mem::take(&mut self.dumps)) {
            self.processes += family.processes as u64;
            self.longest_run_ms = self.longest_run_ms.max(family.duration_ms());
            for (stack, sighting) in family.stacks {
                let (counters, byte_time) = &mut self.sums[stack];
                counters.add(sighting.counters);
                byte_time.add(sighting.byte_time());
            }
        }
    }

    /// The stacks that allocated anything.
    fn contexts(&self) -> impl Iterator<Item = (&[AddressId], Counters)> {
        (self.allocating()).map(|(id, &(counters, _))| (&self.stacks.lists[id], counters))
    }

    /// In the order of [`Self::contexts`].
    fn byte_times(&self) -> impl Iterator<Item = ByteTime> {
        self.allocating().map(|(_, sums)| sums.1)
    }

    fn allocating(&self) -> impl Iterator<Item = (StackId, &(Counters, ByteTime))> {
        (self.sums.iter()).filter(|(_, sums)| sums.0 != Counters::default())
    }
}

/// A histogram's cell stops at 255 accesses, so the two kinds of count cannot be converted.
fn check_one_kind_of_count(programs: &[&Runs]) -> Result<(), InputError> {
    let first = |kind: usize| {
        programs
            .iter()
            .find_map(|runs| runs.by_histograms[kind].as_ref())
    };
    let (Some(without), Some(with)) = (first(0), first(1)) else {
        return Ok(());
    };
    let cause = format!(
        "it was profiled with -memprof-histogram and {without} without, and the two count accesses differently"
    );
    Err(InputError::new(Code::MixedInputs, cause, "send runs of one kind in a job").in_file(with))
}

#[derive(Default)]
pub struct RawProfiles {
    modules: Arena<ModuleId, BuildId>,
    module_ids: Map<BuildId, ModuleId>,
    addresses: Arena<AddressId, Address>,
    address_ids: Map<Address, AddressId>,
    /// By the executable's build id.
    programs: BTreeMap<BuildId, Runs>,
}

impl RawProfiles {
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<(), InputError> {
        let Self {
            modules,
            module_ids,
            addresses,
            address_ids,
            programs,
        } = self;
        for (index, dump) in dumps(bytes)?.into_iter().enumerate() {
            let runs = programs
                .entry(
                    dump.segments
                        .first()
                        .map(|segment| segment.build_id.clone())
                        .unwrap_or_default(),
                )
                .or_default();
            let mut module = |id: &BuildId| {
                *module_ids
                    .entry(id.clone())
                    .or_insert_with(|| modules.push(id.clone()))
            };
            let mut segments: Vec<_> = dump
                .segments
                .iter()
                .map(|segment| (segment, module(&segment.build_id)))
                .collect();
            segments.sort_by_key(|(segment, _)| segment.start);
            runs.files.insert(name.into());
            runs.modules
                .extend(segments.iter().map(|&(_, module)| module));

            let mut address_id = |loaded: u64| {
                let before = segments
                    [..segments.partition_point(|(segment, _)| segment.start < loaded)]
                    .last();
                let around = before.filter(|(segment, _)| loaded <= segment.end);
                let address = match around {
                    Some(&(segment, module)) => {
                        Address::In(module, loaded.wrapping_sub(segment.load_bias))
                    }
                    None => Address::Unplaced((loaded % PAGE_SIZE) as u16),
                };
                *address_ids
                    .entry(address)
                    .or_insert_with(|| addresses.push(address))
            };
            let stacks = dump.stacks()?;
            if runs.dumps.is_empty() {
                runs.stacks.reserve(stacks.len(), dump.most_addresses());
            }
            let intern = || {
                // Stacks repeat a few thousand addresses, so a small cache answers nearly every look-up.
                let mut recent = vec![(0, address_id(0)); RECENT_ADDRESSES];
                let mut ids = Vec::new();
                let intern_one = |listed: Result<Listed, _>| {
                    ids.clear();
                    ids.extend(listed?.stack.iter().map(|&loaded| {
                        let loaded = u64::from_le_bytes(loaded);
                        let slot = &mut recent[loaded as usize % RECENT_ADDRESSES];
                        if slot.0 != loaded {
                            *slot = (loaded, address_id(loaded));
                        }
                        slot.1
                    }));
                    runs.stacks.intern(&ids)
                };
                stacks.map(intern_one).collect::<Result<Vec<_>, _>>()
            };
            let (ids, blocks) = rayon::join(intern, || dump.blocks());
            let Blocks {
                sightings,
                has_histograms,
            } = blocks?;
            let mut stacks: Stacks = ids?.into_iter().zip(sightings).collect();
            stacks.retain(|(_, sighting)| !sighting.is_empty());
            if !stacks.is_empty() {
                runs.by_histograms[usize::from(has_histograms)].get_or_insert_with(|| name.into());
            }
            runs.dumps.push(Seen {
                placement: Placement::of(&dump.segments),
                follows_another: index > 0,
                stacks,
            });
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.programs.is_empty()
    }
}
