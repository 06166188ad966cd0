//! The memory of a group of processes, from their `smaps`.
//!
//! A page that forked workers share must count once. The kernel says how much of each mapping is private, but not
//! which pages were touched. So the touches of a mapping go to its private pages first. Of what remains, the
//! largest counts, since workers of one server use the same data:
//!
//! ```text
//!            private   shared   touched   of it private, shared
//! parent     0         64       0         0    0
//! worker 1   2         64       12        2   10
//! worker 2   3         64       11        3    8       resident 5 + 64, touched 5 + 10, and at most 5 + 18
//! ```

use std::fs;
use std::io;
use std::ops::Range;
use std::path::PathBuf;

use serde::Serialize;

use super::{Pid, bytes_at};
use crate::hash::Map;

/// What `clear_refs` takes to mean every page, whether or not it belongs to a file.
pub const ALL_PAGES: &str = "1";
/// Where `runtime/start.h` puts the cold heap. Its blocks are in the mappings there that read no pages ahead.
const COLD_ZONES: Range<u64> = 0x4000 << 32..0x4400 << 32;

/// An entry of `smaps`. Sizes are in bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping {
    pub addresses: Range<u64>,
    /// `None` for anonymous memory.
    pub file: Option<MappedFile>,
    pub resident: u64,
    pub touched: u64,
    pub anonymous: u64,
    private: u64,
    reads_no_pages_ahead: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MappedFile {
    /// Its device and its inode.
    pub identity: String,
    pub offset: u64,
    pub path: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Memory {
    pub touched_bytes: u64,
    /// If no two processes touched the same page of those that they share.
    pub most_touched_bytes: u64,
    pub resident_bytes: u64,
    /// What only swap could take from memory.
    pub anonymous_bytes: u64,
    /// `None` if no process has one.
    pub cold_heap: Option<ColdHeap>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ColdHeap {
    pub resident_bytes: u64,
    pub touched_bytes: u64,
}

impl Mapping {
    fn add(&mut self, other: &Self) {
        self.resident += other.resident;
        self.touched += other.touched;
        self.anonymous += other.anonymous;
        self.private += other.private;
    }

    pub fn is_cold_heap(&self) -> bool {
        self.reads_no_pages_ahead && COLD_ZONES.contains(&self.addresses.start)
    }
}

/// The folder of a thread that still has the process's memory. The main thread may have exited.
pub fn folder_with_memory(pid: Pid) -> Option<PathBuf> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?;
    let has_memory = |folder: &PathBuf| {
        fs::read(folder.join("statm")).is_ok_and(|sizes| !sizes.starts_with(b"0 "))
    };
    threads.flatten().map(|entry| entry.path()).find(has_memory)
}

/// Reads what a process has touched, and starts its next interval. `None` if it has just exited.
pub fn read_and_clear(pid: Pid) -> io::Result<Option<Vec<Mapping>>> {
    while let Some(folder) = folder_with_memory(pid) {
        let read = || {
            let text = fs::read(folder.join("smaps"))?;
            fs::write(folder.join("clear_refs"), ALL_PAGES)?;
            io::Result::Ok(parse(&String::from_utf8_lossy(&text)))
        };
        let outcome = read();
        // Otherwise that thread has exited meanwhile, and the list may be cut short.
        if folder_with_memory(pid).as_ref() == Some(&folder) {
            return outcome.map(Some);
        }
    }
    Ok(None)
}

pub fn parse(smaps: &str) -> Vec<Mapping> {
    let mut mappings: Vec<Mapping> = Vec::new();
    for line in smaps.lines() {
        if let Some(mapping) = parse_heading(line) {
            mappings.push(mapping);
        } else if let Some(mapping) = mappings.last_mut() {
            let bytes = |label| bytes_at(line, label).unwrap_or(0);
            mapping.resident += bytes("Rss:");
            mapping.touched += bytes("Referenced:");
            mapping.anonymous += bytes("Anonymous:");
            mapping.private += bytes("Private_Clean:") + bytes("Private_Dirty:");
            mapping.reads_no_pages_ahead |= line.starts_with("VmFlags:") && line.contains(" rr");
        }
    }
    mappings
}

/// Such as `7f00-7f80 r-xp 00002000 fe:00 1234 /usr/lib/libc.so.6`.
fn parse_heading(line: &str) -> Option<Mapping> {
    let number = |digits| u64::from_str_radix(digits, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let (offset, device, inode) = (fields.nth(1)?, fields.next()?, fields.next()?);
    Some(Mapping {
        addresses: number(start)?..number(end)?,
        file: (inode != "0").then_some(MappedFile {
            identity: format!("{device} {inode}"),
            offset: number(offset)?,
            path: fields.next().unwrap_or_default().trim_start().into(),
        }),
        ..Mapping::default()
    })
}

/// What several processes may have in common.
#[derive(PartialEq, Eq, Hash)]
enum Area<'a> {
    File(&'a str),
    /// A fork keeps addresses, but each process then extends its mappings. So those that overlap are one area.
    Anonymous {
        start: u64,
    },
}

/// For each area, one sum for each process that has it.
fn copies_of_areas(processes: &[Vec<Mapping>]) -> Vec<Vec<Mapping>> {
    let numbered = processes.iter().enumerate();
    let mut mappings: Vec<(usize, &Mapping)> = numbered
        .flat_map(|(process, mappings)| mappings.iter().map(move |it| (process, it)))
        .collect();
    mappings.sort_by_key(|(_, mapping)| mapping.addresses.start);

    let mut areas = Map::<Area, Map<usize, Mapping>>::default();
    let mut overlapping = 0..0;
    for (process, mapping) in mappings {
        let area = match &mapping.file {
            Some(file) => Area::File(&file.identity),
            None => {
                if mapping.addresses.start >= overlapping.end {
                    overlapping.start = mapping.addresses.start;
                }
                overlapping.end = overlapping.end.max(mapping.addresses.end);
                Area::Anonymous {
                    start: overlapping.start,
                }
            }
        };
        let copy = areas.entry(area).or_default().entry(process);
        copy.and_modify(|sum| sum.add(mapping))
            .or_insert_with(|| mapping.clone());
    }
    let areas = areas.into_values();
    areas.map(|copies| copies.into_values().collect()).collect()
}

impl Memory {
    /// `processes` has the mappings of each.
    pub fn of(processes: &[Vec<Mapping>]) -> Self {
        let mut memory = Self::default();
        for copies in &copies_of_areas(processes) {
            let resident_bytes = counted_once(copies, |copy| copy.resident);
            let touched_bytes = counted_once(copies, |copy| copy.touched);
            let all_touches: u64 = copies.iter().map(|copy| copy.touched).sum();
            memory.resident_bytes += resident_bytes;
            memory.touched_bytes += touched_bytes;
            memory.most_touched_bytes += all_touches.min(resident_bytes).max(touched_bytes);
            memory.anonymous_bytes += counted_once(copies, |copy| copy.anonymous);
            if copies.iter().any(Mapping::is_cold_heap) {
                let cold_heap = memory.cold_heap.get_or_insert_default();
                cold_heap.resident_bytes += resident_bytes;
                cold_heap.touched_bytes += touched_bytes;
            }
        }
        memory
    }
}

fn counted_once(copies: &[Mapping], bytes: fn(&Mapping) -> u64) -> u64 {
    let private = copies.iter().map(|copy| bytes(copy).min(copy.private));
    let shared = copies
        .iter()
        .map(|copy| bytes(copy).saturating_sub(copy.private));
    private.sum::<u64>() + shared.max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(addresses: &str, [private, shared, touched]: [u64; 3], flags: &str) -> String {
        let resident = private + shared;
        format!(
            "{addresses} rw-p 00000000 00:00 0 \nRss: {resident} kB\nPrivate_Dirty: {private} kB\n\
             Referenced: {touched} kB\nAnonymous: {resident} kB\nVmFlags: rd wr {flags} \n"
        )
    }

    #[test]
    fn shared_pages_count_once() {
        let processes = [
            ("5000-9000", [0, 64, 0]),
            ("3000-9000", [2, 64, 12]),
            ("5000-b000", [3, 64, 11]),
        ];
        let processes = processes.map(|(addresses, sizes)| parse(&entry(addresses, sizes, "rr")));
        let expected = Memory {
            touched_bytes: 15 << 10,
            most_touched_bytes: 23 << 10,
            resident_bytes: 69 << 10,
            anonymous_bytes: 69 << 10,
            cold_heap: None,
        };
        assert_eq!(Memory::of(&processes), expected);
    }

    #[test]
    fn the_cold_heap_is_its_blocks_without_its_tables() {
        let blocks = entry("400001000000-400002000000", [80, 0, 8], "rr nh");
        let tables = entry("410001000000-410002000000", [4, 0, 4], "nh");
        let expected = ColdHeap {
            resident_bytes: 80 << 10,
            touched_bytes: 8 << 10,
        };
        assert_eq!(
            Memory::of(&[parse(&(blocks + &tables))]).cold_heap,
            Some(expected)
        );
    }
}
