//! Reads the sampler's ledger from a process's memory. `runtime/sampler/ledger.h` has the layout.
//!
//! The process may change it meanwhile, or have damaged it, so nothing in it is trusted.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::formats::recording::StackEnding;

pub const PAGE: u64 = 4096;
pub const SESSION_PAGES: u64 = 65;
pub const VERSION: u32 = 1;

const ADDRESS: u64 = 0x4340 << 32;
const SESSION_ADDRESS: u64 = ADDRESS + (1 << 30);
/// For each class: the size of a slot, their number, and where they start.
const CLASSES: [(u64, u64, u64); 4] = [
    (2 * PAGE, 16384, 1 << 32),
    (1 << 20, 8192, 2 << 32),
    (1 << 28, 1024, 4 << 32),
    (1 << 32, 64, 68 << 32),
];
const HEADER_BYTES: u64 = 128;
const STACK_BUCKETS: u64 = 1 << 15;
const STACK_WORDS: u64 = 1 << 20;
const RECORD_BYTES: u64 = 64;
const RECORDS_ADDRESS: u64 = ADDRESS + HEADER_BYTES + 4 * STACK_BUCKETS;
const STACK_WORDS_ADDRESS: u64 = RECORDS_ADDRESS + RECORD_BYTES * (16384 + 8192 + 1024 + 64);
const MOST_WEIGHT: u64 = 1 << 44;

/// The ledger and the slots of one page. A program that is not recorded has none of these pages.
pub const OVERHEAD: Range<u64> = ADDRESS..ADDRESS + CLASSES[1].2;

pub struct Header {
    pub version: u32,
    /// When the process's program started. It changes with each `exec`, and so do the stacks' ids.
    pub started: u64,
    /// A function of the allocator that keeps the process from being sampled.
    pub refusal: String,
    stack_words_used: u64,
    records_used: [u64; 4],
}

pub struct Record {
    pub address: u64,
    /// As [`now`] counts.
    pub born: u64,
    pub weight: u64,
    pub size: u64,
    pub stack: u32,
    pub earlier_stacks: [u32; 3],
    pub has_hint: bool,
}

pub struct Stack {
    pub id: u32,
    pub ending: StackEnding,
    pub samples_made: u32,
    /// Return addresses, innermost first.
    pub addresses: Vec<u64>,
}

/// In nanoseconds, by the sampler's clock.
pub fn now() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn read(memory: &File, address: u64, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    memory.read_exact_at(&mut bytes, address)?;
    Ok(bytes)
}

fn number(bytes: &[u8], range: Range<usize>) -> u64 {
    let bytes = bytes[range].iter().rev();
    bytes.fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Brings the session's spare pages into the process's page tables.
pub fn map_session_pages(memory: &File) -> io::Result<()> {
    read(memory, SESSION_ADDRESS + PAGE, (SESSION_PAGES - 1) * PAGE).map(drop)
}

impl Header {
    pub fn read(memory: &File) -> io::Result<Self> {
        let bytes = read(memory, ADDRESS, HEADER_BYTES)?;
        let refusal = bytes[32..].split(|&byte| byte == 0).next();
        Ok(Self {
            version: number(&bytes, 0..4) as u32,
            stack_words_used: number(&bytes, 4..8).min(STACK_WORDS),
            records_used: [0, 1, 2, 3]
                .map(|class| number(&bytes, 8 + 4 * class..12 + 4 * class).min(CLASSES[class].1)),
            started: number(&bytes, 24..32),
            refusal: String::from_utf8_lossy(refusal.unwrap_or_default()).into(),
        })
    }

    /// Those of the live samples.
    pub fn records(&self, memory: &File) -> io::Result<Vec<Record>> {
        let mut records = Vec::new();
        let mut first_record = RECORDS_ADDRESS;
        for ((slot_size, slots, offset), used) in CLASSES.into_iter().zip(self.records_used) {
            let table = read(memory, first_record, used * RECORD_BYTES)?;
            first_record += slots * RECORD_BYTES;
            for (slot, bytes) in (0..).zip(table.chunks(RECORD_BYTES as usize)) {
                let record = Record {
                    address: ADDRESS + offset + slot * slot_size,
                    born: number(bytes, 0..8),
                    weight: number(bytes, 8..16).min(MOST_WEIGHT),
                    size: number(bytes, 16..24),
                    stack: number(bytes, 32..36) as u32,
                    earlier_stacks: [36, 40, 44].map(|at| number(bytes, at..at + 4) as u32),
                    has_hint: number(bytes, 48..56) != 0,
                };
                let is_whole = record.born != 0 && record.born == number(bytes, 56..64);
                records
                    .extend((is_whole && (1..slot_size).contains(&record.size)).then_some(record));
            }
        }
        Ok(records)
    }

    pub fn stacks(&self, memory: &File) -> io::Result<Vec<Stack>> {
        let buckets = read(memory, ADDRESS + HEADER_BYTES, 4 * STACK_BUCKETS)?;
        let words = read(memory, STACK_WORDS_ADDRESS, 8 * self.stack_words_used)?;
        let (words, _) = words.as_chunks::<8>();
        let stack = |id: u32| {
            let (head, rest) = words.get(id as usize..)?.split_first()?;
            let addresses = rest.get(..usize::from(head[0]))?;
            Some(Stack {
                id,
                ending: match number(head, 2..4) {
                    0 => StackEnding::Whole,
                    1 => StackEnding::AtLimit,
                    _ => StackEnding::Broken,
                },
                samples_made: number(head, 4..8) as u32,
                addresses: addresses
                    .iter()
                    .map(|&word| u64::from_le_bytes(word))
                    .collect(),
            })
        };
        let ids = buckets
            .as_chunks()
            .0
            .iter()
            .map(|&id| u32::from_le_bytes(id));
        Ok(ids.filter(|&id| id != 0).filter_map(stack).collect())
    }
}
