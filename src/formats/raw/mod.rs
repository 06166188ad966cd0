//! Raw profiles: what a program built with `-fmemory-profile` writes.
//!
//! Runs add up as stacks of addresses. They become frames once every file has been seen, each address once.

mod dump;
mod matching;
mod observation;
mod symbolize;

use std::collections::{BTreeMap, BTreeSet};

pub use dump::dumps;
use dump::{Blocks, Listed};
pub use symbolize::symbolize;

use super::symbols::BuildId;
use crate::arena::Arena;
use crate::error::InputError;
use crate::hash::Map;
use crate::profile::{AddressId, Counters, Interner, StackId};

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
    count: u64,
    modules: BTreeSet<ModuleId>,
    stacks: Interner<StackId, AddressId>,
    counters: Arena<StackId, Counters>,
    /// Which of false and true were seen.
    with_histograms: BTreeSet<bool>,
}

impl Runs {
    /// The stacks that allocated anything.
    fn contexts(&self) -> impl Iterator<Item = (&[AddressId], Counters)> {
        let all = self
            .stacks
            .lists
            .iter()
            .map(|(id, stack)| (stack, self.counters[id]));
        all.filter(|&(_, counters)| counters != Counters::default())
    }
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
        for dump in dumps(bytes)? {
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
            runs.count += 1;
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
            if runs.counters.is_empty() {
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
                counters,
                has_histograms,
            } = blocks?;
            runs.with_histograms.extend(
                counters
                    .iter()
                    .any(|sums| *sums != Counters::default())
                    .then_some(has_histograms),
            );
            runs.counters
                .rows_mut()
                .resize(runs.stacks.lists.len(), Counters::default());
            for (id, counters) in ids?.into_iter().zip(counters) {
                runs.counters[id].add(counters);
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.programs.is_empty()
    }
}
