//! Writes an indexed profile for clang.

use std::io::{self, BufWriter, Write};

use super::stack_array::StackArray;
use super::{FRAME_SIZE, HAS_MEMPROF, MAGIC};
use crate::formats::block::COUNTER_TAGS;
use crate::formats::records::{Record, narrowed, records, targets};
use crate::hash::Guid;
use crate::profile::{Profile, Sample, Thresholds};

/// The newest container that clang 19 reads.
const CONTAINER: u64 = 12;
const HEADER_WORDS: usize = 9;
/// The container's own parts, which are for instrumentation profiles.
const NO_SUMMARY: [u64; 8] = [6, 0, 0, 0, 0, 0, 0, 0];
const NO_COUNTERS: [u64; 3] = [1, 0, 0];
/// What `llvm-profdata` classifies a summary by.
const LLVM_THRESHOLDS: Thresholds = Thresholds {
    lifetime: 200.0,
    density: 0.05,
};

/// Writes MemProf version 3, which clang 19 and 22 both read. Only version 4 can hold the targets of indirect calls,
/// so a profile that has some gets that.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let version = if targets(profile.callees.items()).next().is_some() {
        4
    } else {
        3
    };
    let (stacks, records) = rayon::join(
        || StackArray::new(profile),
        || Vec::from_iter(records(profile)),
    );
    let allocations = allocations(profile, &stacks);
    let schema = [COUNTER_TAGS.len() as u64]
        .into_iter()
        .chain(COUNTER_TAGS.map(|tag| tag as u64));
    let summary = if version == 4 {
        summary(profile)
    } else {
        Vec::new()
    };

    // Every offset is worked out first, so that the file need not be held in memory.
    let counters = 8 * (HEADER_WORDS + NO_SUMMARY.len());
    let memprof = counters + 8 * NO_COUNTERS.len();
    let frames = memprof + 8 * (4 + schema.clone().count()) + summary.len();
    let stack_array = frames + FRAME_SIZE * profile.locations.len();
    let payload = stack_array + stacks.bytes().map(<[u8]>::len).sum::<usize>();
    let table = Table::new(records, payload, |record| {
        record_size(profile, record, version)
    })?;
    let index = table.end.next_multiple_of(8);
    let binary_ids = index + 8 * (2 + table.buckets.len());
    let (temporal_traces, vtable_names) = (0, binary_ids + 8);

    let mut file = File(BufWriter::with_capacity(1 << 18, out));
    file.bytes(&MAGIC)?;
    file.words([CONTAINER | HAS_MEMPROF, 0, 0])?;
    file.sizes([counters, memprof, binary_ids, temporal_traces, vtable_names])?;
    file.words(NO_SUMMARY)?;
    file.words(NO_COUNTERS)?;

    file.words([version])?;
    file.sizes([stack_array, payload, index])?;
    file.bytes(&summary)?;
    file.words(schema)?;
    for location in profile.locations.rows() {
        file.words([
            location.function,
            u64::from(location.line_offset) | u64::from(location.column) << 32,
        ])?;
        file.bytes(&[location.inlined.into()])?;
    }
    stacks.bytes().try_for_each(|part| file.bytes(part))?;
    for items in table.items.chunk_by(|a, b| a.bucket == b.bucket) {
        file.bytes(&(items.len() as u16).to_le_bytes())?;
        for item in items {
            file.words([item.function, 8, item.size as u64, item.function])?;
            file.record(profile, &stacks, &allocations, &item.record, version)?;
        }
    }
    file.bytes(&[0; 8][..index - table.end])?;
    file.sizes([table.buckets.len(), table.items.len()])?;
    file.sizes(table.buckets)?;
    // The binary ids and the vtable names, both empty.
    file.words([0, 0])?;
    file.0.flush()
}

/// A sample as each record that lists it holds it.
type Allocation = [[u8; 8]; 4];

fn allocations(profile: &Profile, stacks: &StackArray) -> Vec<Allocation> {
    let encode = |(id, sample): (_, &Sample)| {
        let counters = narrowed(sample.counters);
        let stack_and_count = u64::from(stacks.sample_id(id)) | counters.allocations << 32;
        [
            stack_and_count,
            counters.bytes,
            counters.lifetime_ms,
            counters.access_density,
        ]
        .map(u64::to_le_bytes)
    };
    profile.samples.iter().map(encode).collect()
}

/// What version 4 has between its offsets and its schema.
fn summary(profile: &Profile) -> Vec<u8> {
    let listed = profile
        .samples
        .iter()
        .filter(|&(sample, _)| !profile.stacks[sample].is_empty());
    let (cold, notcold): (Vec<_>, Vec<_>) = listed
        .map(|(_, sample)| sample.counters)
        .partition(|sums| LLVM_THRESHOLDS.is_cold(sums));
    let [largest_cold, largest_notcold] =
        [&cold, &notcold].map(|contexts| contexts.iter().map(|sums| sums.bytes).max().unwrap_or(0));
    let fields = [
        (cold.len() + notcold.len()) as u64,
        cold.len() as u64,
        0,
        largest_cold,
        largest_notcold,
        0,
    ];
    [
        &[0; 8],
        &(fields.len() as u32).to_le_bytes()[..],
        fields.map(u64::to_le_bytes).as_flattened(),
    ]
    .concat()
}

/// The records as an on-disk hash table.
struct Table {
    /// Sorted by bucket.
    items: Vec<Item>,
    /// Where each one starts in the file; 0 if it is empty.
    buckets: Vec<usize>,
    end: usize,
}

struct Item {
    bucket: usize,
    function: Guid,
    record: Record,
    size: usize,
}

impl Table {
    fn new(
        records: Vec<(Guid, Record)>,
        start: usize,
        size: impl Fn(&Record) -> usize,
    ) -> io::Result<Self> {
        let mut buckets = vec![0; (records.len() * 4 / 3 + 1).next_power_of_two()];
        let item = |(function, record)| Item {
            bucket: (function % buckets.len() as u64) as usize,
            function,
            size: size(&record),
            record,
        };
        let mut items: Vec<_> = records.into_iter().map(item).collect();
        items.sort_by_key(|item| item.bucket);
        let mut end = start;
        for bucket in items.chunk_by(|a, b| a.bucket == b.bucket) {
            if bucket.len() > u16::MAX.into() {
                let cause =
                    "more than 65535 GUIDs share their low bits, which LLVM's format cannot hold";
                return Err(io::Error::other(cause));
            }
            buckets[bucket[0].bucket] = end;
            end += 2 + bucket.iter().map(|item| 32 + item.size).sum::<usize>();
        }
        Ok(Self {
            items,
            buckets,
            end,
        })
    }
}

/// The bytes that [`File::record`] writes.
fn record_size(profile: &Profile, record: &Record, version: u64) -> usize {
    let site = |&site| {
        if version == 4 {
            12 + 8 * targets(&profile.callees[site]).count()
        } else {
            4
        }
    };
    16 + size_of::<Allocation>() * record.allocation_count()
        + record.sites.iter().map(site).sum::<usize>()
}

struct File<'a>(BufWriter<&'a mut dyn Write>);

impl File<'_> {
    #[inline]
    fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    #[inline]
    fn words(&mut self, words: impl IntoIterator<Item = u64>) -> io::Result<()> {
        words
            .into_iter()
            .try_for_each(|word| self.bytes(&word.to_le_bytes()))
    }

    fn sizes(&mut self, sizes: impl IntoIterator<Item = usize>) -> io::Result<()> {
        self.words(sizes.into_iter().map(|size| size as u64))
    }

    fn record(
        &mut self,
        profile: &Profile,
        stacks: &StackArray,
        allocations: &[Allocation],
        record: &Record,
        version: u64,
    ) -> io::Result<()> {
        self.sizes([record.allocation_count()])?;
        for samples in &record.allocations {
            self.bytes(allocations[samples.indexes()].as_flattened().as_flattened())?;
        }
        self.sizes([record.sites.len()])?;
        for &site in &record.sites {
            self.bytes(&stacks.site_id(site).to_le_bytes())?;
            if version == 4 {
                let targets = targets(&profile.callees[site]);
                self.sizes([targets.clone().count()])?;
                self.words(targets)?;
            }
        }
        Ok(())
    }
}
