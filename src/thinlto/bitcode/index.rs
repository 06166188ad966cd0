//! A distributed index: what the thin link tells the back end of one object.

use super::codes::{MAGIC, block, module_paths, summary as code};
use super::{Operands, join_halves, module_hash, open_summary, reader, summary, value_guid};
use crate::error::{Code, InputError};
use crate::formats::bitstream::{Block, Entry, Reader, Writer};
use crate::hash::{Guid, Map, StackHash};
use crate::thinlto::objects::{Link, Linkage, LinkedCopy, ModuleHash};

/// Without this flag the back end drops every hint.
const SUPPORTS_HOT_COLD_NEW: u64 = 0x100;
const ID_WIDTH: u32 = 3;

pub struct Index<'a> {
    bytes: &'a [u8],
    /// The object's own module, and those that it imports from.
    pub modules: Vec<IndexedModule>,
    pub functions: Vec<IndexedFunction>,
    pub values: Values,
    /// Records that pass through unchanged, in order.
    records: Vec<Record>,
    version: u64,
    flags: u64,
}

pub struct IndexedModule {
    id: u64,
    pub path: String,
    pub hash: ModuleHash,
}

pub struct IndexedFunction {
    pub guid: Guid,
    /// A position in [`Index::modules`].
    pub module: usize,
    pub linkage: Linkage,
    /// In instruction order, then those without frames, which stand for tail calls.
    pub sites: Vec<Site>,
    pub allocations: Vec<Allocation>,
    /// A position in [`Index::records`].
    record: usize,
}

pub struct Site {
    /// A value id, or 0.
    pub callee: u64,
    /// Positions in the table of stack ids.
    pub frames: Vec<u64>,
    /// The callee's version, for each version of the function.
    pub targets: Vec<u64>,
}

pub struct Allocation {
    /// One for each version of the function.
    pub hints: Vec<u64>,
    code: u64,
    context_count: u64,
    contexts: Vec<u64>,
    sizes: Vec<u64>,
}

struct Record {
    code: u64,
    operands: Vec<u64>,
}

/// The numbers by which records name functions and frames.
#[derive(Default)]
pub struct Values {
    guids: Vec<(u64, Guid)>,
    ids: Map<Guid, u64>,
    highest_id: u64,
    stack_ids: Vec<StackHash>,
}

impl Values {
    /// The value id of a function, which is added if it has none.
    pub fn function(&mut self, guid: Guid) -> u64 {
        *self.ids.entry(guid).or_insert_with(|| {
            self.highest_id += 1;
            self.guids.push((self.highest_id, guid));
            self.highest_id
        })
    }

    /// Adds a frame to the table of stack ids.
    pub fn frame(&mut self, hash: StackHash) -> u64 {
        self.stack_ids.push(hash);
        self.stack_ids.len() as u64 - 1
    }
}

impl Allocation {
    /// One whose contexts are not listed. The back end needs only its hints.
    pub fn new(hints: Vec<u64>) -> Self {
        Self {
            hints,
            code: code::INDEX_ALLOCATION,
            context_count: 0,
            contexts: Vec::new(),
            sizes: Vec::new(),
        }
    }
}

impl<'a> Index<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, InputError> {
        let not_an_index = || {
            let remedy = "send a *.thinlto.bc file from a link with -Wl,--thinlto-index-only";
            InputError::new(
                Code::NotAnIndex,
                "the file is not a distributed ThinLTO index",
                remedy,
            )
        };
        let bytes = super::unwrap(bytes).map_err(|_| not_an_index())?;
        let [module] = super::top_level(bytes)?.0[..] else {
            return Err(not_an_index());
        };
        let mut reader = reader(bytes);
        let mut paths = Vec::new();
        let mut summaries = Vec::new();
        reader.enter(module);
        loop {
            match reader.next()? {
                Entry::Block(block) if block.id == block::MODULE_PATHS => paths.push(block),
                Entry::Block(block) if block.id == block::SUMMARY => summaries.push(block),
                Entry::End => break,
                _ => {}
            }
        }
        let (&[paths], &[summary]) = (&paths[..], &summaries[..]) else {
            return Err(not_an_index());
        };
        let modules = read_modules(&mut reader, paths)?;
        let version = open_summary(&mut reader, summary)?;
        if version >= code::RECORDS_FOLLOW {
            let cause = format!(
                "the index has summary version {version}, from LLVM 23 or later, and only the objects of those can be read"
            );
            let remedy = "plan without the indexes, and build with coldcall link; apply needs clang 19 to 22";
            return Err(InputError::new(Code::UnsupportedVersion, cause, remedy));
        }
        let functions = Vec::new();
        let values = Values::default();
        let records = Vec::new();
        let mut index = Self {
            bytes,
            modules,
            functions,
            values,
            records,
            version,
            flags: 0,
        };
        index.read_summary(&mut reader)?;
        Ok(index)
    }

    fn read_summary(&mut self, reader: &mut Reader) -> Result<(), InputError> {
        let modules = self
            .modules
            .iter()
            .enumerate()
            .map(|(position, module)| (module.id, position))
            .collect();
        let mut pending = Pending {
            modules,
            ..Pending::default()
        };
        loop {
            match reader.next()? {
                Entry::Record(code) => self.read_record(code, reader.operands(), &mut pending).ok_or_else(|| {
                    reader.fault(format!("index record {code} is too short, or refers to something that is absent"))
                })?,
                Entry::End if pending.sites.is_empty() && pending.allocations.is_empty() => return Ok(()),
                Entry::End => return Err(reader.fault("the last call sites and allocations belong to no function")),
                Entry::Block(block) => return Err(reader.fault(format!("block {} is inside the summary", block.id))),
            }
        }
    }

    /// Gives `None` for a malformed record.
    fn read_record(&mut self, code: u64, all: &[u64], pending: &mut Pending) -> Option<()> {
        let mut operands = Operands(all);
        match code {
            code::FLAGS => self.flags = operands.one()?,
            code::VALUE_GUID => {
                let (value, guid) =
                    value_guid(all).filter(|&(value, _)| value <= u32::MAX.into())?;
                pending.guids.insert(value, guid);
                self.values.guids.push((value, guid));
                self.values.ids.insert(guid, value);
                self.values.highest_id = self.values.highest_id.max(value);
            }
            code::STACK_IDS if self.version < 12 => self.values.stack_ids.extend_from_slice(all),
            code::STACK_IDS => {
                self.values.stack_ids.extend(
                    all.as_chunks()
                        .0
                        .iter()
                        .map(|&[high, low]| join_halves(high, low)),
                );
            }
            code::INDEX_CALL_SITE => {
                let callee = operands.one()?;
                let frames = operands.one()?;
                let versions = operands.one()?;
                let frames = operands.many(frames)?.into();
                let targets = operands.many(versions)?.into();
                pending.sites.push(Site {
                    callee,
                    frames,
                    targets,
                });
            }
            code::INDEX_ALLOCATION | code::INDEX_ALLOCATION_WITHOUT_CONTEXTS => {
                let (context_count, versions) = (operands.one()?, operands.one()?);
                for _ in 0..context_count {
                    operands.one()?;
                    match code {
                        code::INDEX_ALLOCATION if pending.has_context_array => {
                            operands.one()?;
                        }
                        code::INDEX_ALLOCATION => {
                            operands.counted()?;
                        }
                        _ => {}
                    }
                }
                let contexts = all[2..all.len() - operands.0.len()].into();
                let hints = operands.many(versions)?.into();
                pending.allocations.push(Allocation {
                    hints,
                    code,
                    context_count,
                    contexts,
                    sizes: operands.0.into(),
                });
            }
            _ => {
                pending.has_context_array |= code == code::CONTEXT_ARRAY && !all.is_empty();
                if code == code::INDEX_FUNCTION {
                    self.functions.push(IndexedFunction {
                        guid: *pending.guids.get(&operands.one()?)?,
                        module: *pending.modules.get(&operands.one()?)?,
                        linkage: summary::linkage(operands.one()?),
                        sites: std::mem::take(&mut pending.sites),
                        allocations: std::mem::take(&mut pending.allocations),
                        record: self.records.len(),
                    });
                }
                self.records.push(Record {
                    code,
                    operands: all.into(),
                });
            }
        }
        Some(())
    }

    /// The modules that lld took from static libraries, which it names as `lib.a(x.o at 68)`.
    pub fn archive_members(&self) -> impl Iterator<Item = &str> {
        let paths = self.modules.iter().map(|module| &*module.path);
        paths.filter(|path| path.ends_with(')') && path.contains(" at "))
    }

    /// What the index shows of the link. `name` is the file's.
    pub fn link(&self, name: &str) -> Link {
        // Only its name tells an index's own module from the imported ones. The folder may have been replaced.
        let file = |path: &'_ str| {
            path.rsplit(['/', '\\'])
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        let index_file = file(name);
        let mut defining = self.modules.iter().filter(|module| {
            self.modules.len() == 1 || index_file.starts_with(&file(&module.path))
        });
        let copies = self.functions.iter().map(|function| LinkedCopy {
            module: function.module as u32,
            guid: function.guid,
            linkage: function.linkage,
            has_records: function.has_records(),
        });
        Link {
            name: name.into(),
            defining: defining
                .next()
                .filter(|_| defining.next().is_none())
                .map(|module| module.hash),
            modules: self.modules.iter().map(|module| module.hash).collect(),
            archive_members: self.archive_members().map(String::from).collect(),
            copies: copies.collect(),
        }
    }

    /// The file again, with hints enabled and the functions as they now are.
    pub fn write(&self) -> Result<Vec<u8>, InputError> {
        let mut reader = reader(self.bytes);
        let mut writer = Writer::new(MAGIC);
        let mut in_module = false;
        loop {
            match reader.next()? {
                Entry::Block(block) if block.id == block::MODULE && !in_module => {
                    reader.enter(block);
                    writer.enter(block.id, ID_WIDTH);
                    in_module = true;
                }
                Entry::Block(block) if block.id == block::SUMMARY => {
                    self.write_summary(&mut writer)
                }
                Entry::Block(block) => writer.copy(&reader, block),
                Entry::Record(code) => writer.record(code, reader.operands()),
                Entry::End if in_module => {
                    writer.leave();
                    in_module = false;
                }
                Entry::End => return Ok(writer.finish()),
            }
        }
    }

    fn write_summary(&self, writer: &mut Writer) {
        let halves = |id: u64| [id >> 32, id & 0xffff_ffff];
        writer.enter(block::SUMMARY, ID_WIDTH);
        writer.record(code::VERSION, &[self.version]);
        writer.record(code::FLAGS, &[self.flags | SUPPORTS_HOT_COLD_NEW]);
        for &(value, guid) in &self.values.guids {
            match (self.version, halves(guid)) {
                (..11, _) => writer.record(code::VALUE_GUID, &[value, guid]),
                (_, [high, low]) => writer.record(code::VALUE_GUID, &[value, high, low]),
            }
        }
        match (self.version, &self.values.stack_ids[..]) {
            (_, []) => {}
            (..12, ids) => writer.record(code::STACK_IDS, ids),
            (_, ids) => writer.record(
                code::STACK_IDS,
                &Vec::from_iter(ids.iter().copied().flat_map(halves)),
            ),
        }
        let mut functions = self.functions.iter().peekable();
        for (position, record) in self.records.iter().enumerate() {
            if let Some(function) = functions.next_if(|function| function.record == position) {
                function.write_records(writer);
            }
            writer.record(record.code, &record.operands);
        }
        writer.leave();
    }
}

impl IndexedFunction {
    /// The thin link keeps MemProf records only for local functions and for the copy that prevails.
    pub fn has_records(&self) -> bool {
        !self.sites.is_empty() || !self.allocations.is_empty()
    }

    fn write_records(&self, writer: &mut Writer) {
        for Site {
            callee,
            frames,
            targets,
        } in &self.sites
        {
            let head = [*callee, frames.len() as u64, targets.len() as u64];
            writer.record(
                code::INDEX_CALL_SITE,
                &[&head[..], frames, targets].concat(),
            );
        }
        for Allocation {
            hints,
            code,
            context_count,
            contexts,
            sizes,
        } in &self.allocations
        {
            writer.record(
                *code,
                &[
                    &[*context_count, hints.len() as u64][..],
                    contexts,
                    hints,
                    sizes,
                ]
                .concat(),
            );
        }
    }
}

#[derive(Default)]
struct Pending {
    modules: Map<u64, usize>,
    guids: Map<u64, Guid>,
    has_context_array: bool,
    /// For the next function.
    sites: Vec<Site>,
    allocations: Vec<Allocation>,
}

fn read_modules(reader: &mut Reader, block: Block) -> Result<Vec<IndexedModule>, InputError> {
    let mut modules: Vec<IndexedModule> = Vec::new();
    reader.enter(block);
    loop {
        match (reader.next()?, reader.operands(), modules.last_mut()) {
            (Entry::Record(module_paths::PATH), [id, path @ ..], _) => {
                let path =
                    String::from_utf8_lossy(&Vec::from_iter(path.iter().map(|&byte| byte as u8)))
                        .into();
                modules.push(IndexedModule {
                    id: *id,
                    path,
                    hash: [0; 5],
                });
            }
            (Entry::Record(module_paths::HASH), _, Some(module)) => {
                module.hash = module_hash(reader)?
            }
            (Entry::End, ..) => return Ok(modules),
            _ => return Err(reader.fault("the list of modules is malformed")),
        }
    }
}
