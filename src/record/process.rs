//! One look at one process: its mappings, and its samples with their contexts.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::catalog::{Catalog, ContextId};
use super::ledger::{self, Header, Record};
use crate::hash::Map;
use crate::processes::Pid;
use crate::processes::memory::{self, ALL_PAGES, Mapping};

/// A process's files in `/proc`. They stay usable after it has changed its user, when they could not be opened any more.
struct Files {
    folder: PathBuf,
    smaps: File,
    clear_refs: File,
    memory: File,
}

#[derive(Default)]
pub struct Watched {
    files: Option<Files>,
    started: u64,
    contexts: Map<u32, ContextId>,
}

pub struct Sample {
    pub record: Record,
    pub context: ContextId,
    /// Those that the block had before `realloc` gave it that one.
    pub earlier_contexts: Vec<ContextId>,
    pub resident_bytes: u64,
    pub touched_bytes: u64,
}

#[derive(Default)]
pub struct Look {
    /// Without the sampler's own.
    pub mappings: Vec<Mapping>,
    pub samples: Vec<Sample>,
    pub samples_made: Map<ContextId, u32>,
    /// Why it has no samples, if that is known.
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    NoSampler,
    OtherVersion,
    /// The sampler does not stand in for this function of the allocator.
    Refused(String),
    Unreadable(String),
}

impl Files {
    fn open(folder: PathBuf) -> io::Result<Self> {
        Ok(Self {
            smaps: File::open(folder.join("smaps"))?,
            clear_refs: File::options()
                .write(true)
                .open(folder.join("clear_refs"))?,
            memory: File::open(folder.join("mem"))?,
            folder,
        })
    }
}

impl Watched {
    /// Also starts its next interval. `None` if the process has just exited.
    pub fn look(&mut self, pid: Pid, catalog: &mut Catalog) -> Option<Look> {
        let outcome = match Files::open(memory::folder_with_memory(pid)?) {
            Ok(files) => {
                self.files = Some(files);
                self.read(catalog)
            }
            Err(_) if self.files.is_some() => self.read(catalog),
            Err(error) => Err(error),
        };
        // What was read of a process that is exiting may be cut short.
        memory::folder_with_memory(pid)?;
        Some(outcome.unwrap_or_else(|error| Look {
            problem: Some(Problem::Unreadable(error.to_string())),
            ..Look::default()
        }))
    }

    fn read(&mut self, catalog: &mut Catalog) -> io::Result<Look> {
        let files = self.files.as_mut().expect("the caller has opened them");
        let mut text = Vec::new();
        files.smaps.rewind()?;
        files.smaps.read_to_end(&mut text)?;
        let mappings = memory::parse(&String::from_utf8_lossy(&text));

        let mut look = Look::default();
        match Header::read(&files.memory) {
            Err(_) => look.problem = Some(Problem::NoSampler),
            Ok(header) if header.version != ledger::VERSION => {
                look.problem = Some(Problem::OtherVersion)
            }
            Ok(header) if !header.refusal.is_empty() => {
                look.problem = Some(Problem::Refused(header.refusal))
            }
            Ok(header) => self.read_samples(&header, &mappings, catalog, &mut look)?,
        }
        let files = self.files.as_ref().expect("the caller has opened them");
        files.clear_refs.write_all_at(ALL_PAGES.as_bytes(), 0)?;
        look.mappings = mappings;
        (look.mappings).retain(|mapping| !ledger::OVERHEAD.contains(&mapping.addresses.start));
        Ok(look)
    }

    fn read_samples(
        &mut self,
        header: &Header,
        mappings: &[Mapping],
        catalog: &mut Catalog,
        look: &mut Look,
    ) -> io::Result<()> {
        let files = self.files.as_ref().expect("the caller has opened them");
        if std::mem::replace(&mut self.started, header.started) != header.started {
            self.contexts.clear();
        }
        let records = header.records(&files.memory)?;
        for stack in header.stacks(&files.memory)? {
            let context = *(self.contexts.entry(stack.id))
                .or_insert_with(|| catalog.context(&stack, mappings, &files.folder));
            *look.samples_made.entry(context).or_default() += stack.samples_made;
        }
        for record in records {
            // The program may have split a sample's mapping, as by `mprotect`.
            let first =
                mappings.partition_point(|mapping| mapping.addresses.start < record.address);
            let own = mappings[first..].iter();
            let own =
                own.take_while(|mapping| mapping.addresses.start < record.address + record.size);
            // A stack that is newer than the header belongs to a block that is too young to matter.
            let context = match self.contexts.get(&record.stack) {
                Some(&context) => context,
                None if record.stack == 0 => catalog.context_without_stack(),
                None => continue,
            };
            let earlier = record.earlier_stacks.iter();
            look.samples.push(Sample {
                context,
                earlier_contexts: earlier
                    .filter_map(|stack| self.contexts.get(stack).copied())
                    .collect(),
                resident_bytes: own.clone().map(|mapping| mapping.resident).sum(),
                touched_bytes: own.map(|mapping| mapping.touched).sum(),
                record,
            });
        }
        ledger::map_session_pages(&files.memory)
    }
}
