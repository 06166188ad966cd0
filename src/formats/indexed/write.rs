//! Writes an indexed profile for clang.

use std::io::{self, Write};

use super::{HAS_MEMPROF, MAGIC};
use crate::arena::Arena;
use crate::formats::block::COUNTER_TAGS;
use crate::formats::records::{Record, narrowed, records, targets};
use crate::hash::Guid;
use crate::profile::sort;
use crate::profile::{LocationId, Profile, SampleId, SiteId, SiteRole, Thresholds, shared_end};

/// The newest container that clang 19 reads.
const CONTAINER: u64 = 12;
/// What `llvm-profdata` classifies a summary by.
const LLVM_THRESHOLDS: Thresholds = Thresholds { lifetime: 200.0, density: 0.05 };

/// Writes MemProf version 3, which clang 19 and 22 both read. Only version 4 can hold the targets of indirect calls,
/// so a profile that has some gets that.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let version = if targets(profile.callees.items()).next().is_some() { 4 } else { 3 };
    let (stacks, records) = rayon::join(|| StackArray::new(profile), || Vec::from_iter(records(profile)));
    let entries: usize = records.iter().map(|(_, record)| 3 + record.allocations.len() + record.sites.len()).sum();
    let mut file = File(Vec::with_capacity(32 * (entries + profile.locations.len()) + 4 * stacks.reversed.len()));
    file.0.extend(MAGIC);
    file.words([CONTAINER | HAS_MEMPROF, 0, 0]);
    let [counters, memprof, binary_ids, _temporal_traces, vtable_names] = file.blanks();
    // An instrumentation summary and a table of counters, both empty.
    file.words([6, 0, 0, 0, 0, 0, 0, 0]);
    file.point_here(counters);
    file.words([1, 0, 0]);

    file.point_here(memprof);
    file.words([version]);
    let [stack_array, record_payload, record_index] = file.blanks();
    if version == 4 {
        file.words([0]);
        file.summary(profile);
    }
    file.words([COUNTER_TAGS.len() as u64]);
    file.words(COUNTER_TAGS.map(|tag| tag as u64));
    for location in profile.locations.rows() {
        file.words([location.function, u64::from(location.line_offset) | u64::from(location.column) << 32]);
        file.0.push(location.inlined.into());
    }
    file.point_here(stack_array);
    stacks.reversed.iter().rev().for_each(|word| file.0.extend_from_slice(&word.to_le_bytes()));
    file.point_here(record_payload);
    file.table(records, record_index, |file, record| file.record(profile, &stacks, record, version))?;
    for empty_section in [binary_ids, vtable_names] {
        file.point_here(empty_section);
        file.words([0]);
    }
    out.write_all(&file.0)
}

struct File(Vec<u8>);

impl File {
    #[inline]
    fn words(&mut self, words: impl IntoIterator<Item = u64>) {
        words.into_iter().for_each(|word| self.0.extend_from_slice(&word.to_le_bytes()));
    }

    /// Leaves room for words that are known later, and says where they are.
    fn blanks<const N: usize>(&mut self) -> [usize; N] {
        self.words([0; N]);
        std::array::from_fn(|index| self.0.len() - 8 * (N - index))
    }

    fn fill(&mut self, blank: usize, word: usize) {
        self.0[blank..blank + 8].copy_from_slice(&(word as u64).to_le_bytes());
    }

    fn point_here(&mut self, blank: usize) {
        self.fill(blank, self.0.len());
    }

    fn summary(&mut self, profile: &Profile) {
        let listed = profile.samples.iter().filter(|&(sample, _)| !profile.stacks[sample].is_empty());
        let (cold, notcold): (Vec<_>, Vec<_>) =
            listed.map(|(_, sample)| sample.counters).partition(|sums| LLVM_THRESHOLDS.is_cold(sums));
        let [largest_cold, largest_notcold] =
            [&cold, &notcold].map(|own| own.iter().map(|sums| sums.bytes).max().unwrap_or(0));
        self.0.extend(6u32.to_le_bytes());
        self.words([(cold.len() + notcold.len()) as u64, cold.len() as u64, 0, largest_cold, largest_notcold, 0]);
    }

    fn table(
        &mut self,
        mut records: Vec<(Guid, Record)>,
        index: usize,
        write: impl Fn(&mut Self, &Record),
    ) -> io::Result<()> {
        let mut buckets = vec![0; (records.len() * 4 / 3 + 1).next_power_of_two()];
        let bucket_count = buckets.len() as u64;
        records.sort_by_key(|(function, _)| function % bucket_count);
        for items in records.chunk_by(|a, b| a.0 % bucket_count == b.0 % bucket_count) {
            let crowded =
                |_| io::Error::other("more than 65535 GUIDs share their low bits, which LLVM's format cannot hold");
            buckets[(items[0].0 % bucket_count) as usize] = self.0.len() as u64;
            self.0.extend(u16::try_from(items.len()).map_err(crowded)?.to_le_bytes());
            for (function, record) in items {
                self.words([*function, 8]);
                let [length] = self.blanks();
                self.words([*function]);
                let start = self.0.len();
                write(self, record);
                self.fill(length, self.0.len() - start);
            }
        }
        self.0.resize(self.0.len().next_multiple_of(8), 0);
        self.point_here(index);
        self.words([bucket_count, records.len() as u64]);
        self.words(buckets);
        Ok(())
    }

    fn record(&mut self, profile: &Profile, stacks: &StackArray, record: &Record, version: u64) {
        self.words([record.allocations.len() as u64]);
        for &sample in &record.allocations {
            let counters = narrowed(profile.samples[sample].counters);
            let stack_and_count = u64::from(stacks.id(stacks.samples[sample])) | counters.allocations << 32;
            self.words([stack_and_count, counters.bytes, counters.lifetime_ms, counters.access_density]);
        }
        self.words([record.sites.len() as u64]);
        for &site in &record.sites {
            self.0.extend(stacks.id(stacks.sites[site]).to_le_bytes());
            if version == 4 {
                let targets = targets(&profile.callees[site]);
                self.words([targets.clone().count() as u64]);
                self.words(targets);
            }
        }
    }
}

/// Every stack, with equal outer frames stored once. Jumps go forward in the file, so it is built back to front.
struct StackArray {
    reversed: Vec<i32>,
    /// Where each stack's length stands in `reversed`.
    samples: Arena<SampleId, u32>,
    sites: Arena<SiteId, u32>,
}

impl StackArray {
    fn new(profile: &Profile) -> Self {
        let listed = |(site, frames)| if profile.site_roles[site] == SiteRole::Unlisted { &[][..] } else { frames };
        let stacks: Vec<_> =
            profile.stacks.iter().map(|(_, stack)| stack).chain(profile.sites.iter().map(listed)).collect();
        let order = sort::sorted(stacks.len(), &|a, b, known| {
            let (a, b) = (&stacks[a][..stacks[a].len() - known], &stacks[b][..stacks[b].len() - known]);
            let more = shared_end(a, b);
            let key = |stack: &[LocationId]| stack[..stack.len() - more].last().map_or(0, |frame| frame.0 + 1);
            (known + more, [key(a), key(b)])
        });

        let words = order.iter().map(|sorted| 2 + stacks[sorted.index as usize].len() - sorted.shared as usize).sum();
        let (mut reversed, mut starts) = (Vec::with_capacity(words), vec![0; stacks.len()]);
        // Where the previous stack's frames stand, outermost first.
        let mut path: Vec<usize> = Vec::new();
        for sorted in order.iter().filter(|sorted| !stacks[sorted.index as usize].is_empty()) {
            let stack = stacks[sorted.index as usize];
            path.truncate(sorted.shared as usize);
            if let Some(&shared) = path.last() {
                reversed.push(-((reversed.len() - shared) as i32));
            }
            let own = &stack[..stack.len() - path.len()];
            path.extend(reversed.len()..reversed.len() + own.len());
            reversed.extend(own.iter().rev().map(|frame| frame.0 as i32));
            starts[sorted.index as usize] = reversed.len() as u32;
            reversed.push(stack.len() as i32);
        }
        let sites = starts.split_off(profile.samples.len()).into();
        Self { reversed, samples: starts.into(), sites }
    }

    fn id(&self, start: u32) -> u32 {
        self.reversed.len() as u32 - 1 - start
    }
}
