//! Contextual profiles as bitstreams: versions 1 and 4 are read, and version 4 is written.

use crate::ctxprof::{Flat, Target, Tree, TreeBuilder};
use crate::error::{Code, InputError};
use crate::formats::bitstream::{Entry, Reader, Writer};

pub const MAGIC: [u8; 4] = *b"CTXP";
const ID_WIDTH: u32 = 2;

mod block {
    pub const INFO: u64 = 0;
    pub const METADATA: u64 = 8;
    /// In version 1, each root and each context.
    pub const CONTEXTS: u64 = 9;
    pub const ROOT: u64 = 10;
    pub const CONTEXT: u64 = 11;
    pub const FLAT_PROFILES: u64 = 12;
    pub const FLAT_ENTRY: u64 = 13;
    pub const UNHANDLED: u64 = 14;
}

mod record {
    pub const VERSION: u64 = 1;
    pub const GUID: u64 = 2;
    pub const CALLSITE: u64 = 3;
    pub const COUNTERS: u64 = 4;
    pub const TOTAL_ENTRIES: u64 = 5;
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Role {
    #[default]
    File,
    Metadata,
    Roots,
    Root,
    Context,
    FlatList,
    FlatEntry,
}

/// A block that has been entered, with what it has held so far.
#[derive(Default)]
struct Open {
    role: Role,
    guid: Option<u64>,
    callsite: Option<u64>,
    total_entries: Option<u64>,
    counters: Option<Vec<u64>>,
    targets: Vec<Target>,
    flat: Flat,
}

#[derive(Default)]
struct Parser {
    builder: TreeBuilder,
    version: Option<u64>,
    current: Open,
    outer: Vec<Open>,
    depth: usize,
}

pub fn read(bytes: &[u8]) -> Result<Tree, InputError> {
    let mut reader = Reader::new(
        bytes,
        Code::BadContextualProfile,
        "send the whole file, as LLVM wrote it",
    );
    let mut parser = Parser::default();
    loop {
        let outcome = match (reader.next()?, reader.operands()) {
            (Entry::Block(block), _) if block.id == block::INFO && parser.outer.is_empty() => {
                Ok(())
            }
            (Entry::Block(block), _) => parser.enter(block.id).map(|()| reader.enter(block)),
            (Entry::Record(record::VERSION), &[version @ (0 | 2 | 3 | 5..)])
                if parser.current.role == Role::Metadata =>
            {
                let cause = format!("contextual profile version {version} is not supported");
                return Err(InputError::new(
                    Code::UnsupportedVersion,
                    cause,
                    "use LLVM 20 to 22, which write versions 1 and 4",
                ));
            }
            (Entry::Record(code), operands) => parser.record(code, operands),
            (Entry::End, _) => match parser.outer.pop() {
                Some(parent) => parser.leave(parent),
                None if parser.version.is_none() => {
                    Err("the file is cut short: it ends before the profile".into())
                }
                None => return Ok(parser.builder.finish(parser.current.flat)),
            },
        };
        outcome.map_err(|cause| reader.fault(cause))?;
    }
}

impl Parser {
    fn enter(&mut self, id: u64) -> Result<(), String> {
        let role = match (self.version, self.current.role, id) {
            (None, Role::File, block::METADATA) => Role::Metadata,
            (Some(1), Role::Metadata, block::CONTEXTS) | (Some(4), Role::Roots, block::ROOT) => {
                Role::Root
            }
            (Some(1), Role::Root | Role::Context, block::CONTEXTS) => Role::Context,
            (Some(4), Role::Root | Role::Context, block::CONTEXT) => Role::Context,
            (Some(4), Role::Metadata, block::CONTEXTS) => Role::Roots,
            (Some(4), Role::Metadata, block::FLAT_PROFILES)
            | (Some(4), Role::Root, block::UNHANDLED) => Role::FlatList,
            (Some(4), Role::FlatList, block::FLAT_ENTRY) => Role::FlatEntry,
            _ => return Err(format!("block {id} is unknown or out of place")),
        };
        self.depth += usize::from(matches!(role, Role::Root | Role::Context));
        TreeBuilder::check_depth(self.depth)?;
        self.outer.push(std::mem::replace(
            &mut self.current,
            Open {
                role,
                ..Open::default()
            },
        ));
        Ok(())
    }

    fn record(&mut self, code: u64, operands: &[u64]) -> Result<(), String> {
        let open = &mut self.current;
        let slot = match code {
            record::VERSION if open.role == Role::Metadata => &mut self.version,
            record::GUID => &mut open.guid,
            record::CALLSITE => &mut open.callsite,
            record::TOTAL_ENTRIES => &mut open.total_entries,
            record::COUNTERS => {
                return open
                    .counters
                    .replace(operands.into())
                    .map_or(Ok(()), |_| Err("the counters are given twice".into()));
            }
            _ => return Ok(()),
        };
        match operands {
            &[value] if slot.replace(value).is_none() => Ok(()),
            _ => Err(format!(
                "record {code} is repeated, or has other than one number"
            )),
        }
    }

    fn leave(&mut self, parent: Open) -> Result<(), String> {
        let done = std::mem::replace(&mut self.current, parent);
        let missing = |what: &str| format!("a block ends without its {what}");
        let guid = || done.guid.ok_or_else(|| missing("GUID"));
        let counters = done.counters.unwrap_or_default();
        match done.role {
            Role::Root => {
                self.depth -= 1;
                // Version 1 does not scale its counters.
                let total = done
                    .total_entries
                    .or((self.version == Some(1)).then_some(1));
                let node = self.builder.node(guid()?, counters, done.targets)?;
                self.builder.root(
                    node,
                    total.ok_or_else(|| missing("total root entry count"))?,
                    done.flat,
                )
            }
            Role::Context => {
                self.depth -= 1;
                let node = self.builder.node(guid()?, counters, done.targets)?;
                self.current.targets.push(TreeBuilder::target(
                    done.callsite.ok_or_else(|| missing("call-site index"))?,
                    node,
                )?);
                Ok(())
            }
            Role::FlatEntry => TreeBuilder::flat_entry(&mut self.current.flat, guid()?, counters),
            Role::Metadata if self.version.is_none() => Err(missing("version")),
            Role::File | Role::Metadata | Role::Roots | Role::FlatList => {
                done.flat.into_iter().try_for_each(|(guid, counters)| {
                    TreeBuilder::flat_entry(&mut self.current.flat, guid, counters)
                })
            }
        }
    }
}

/// The bytes that `llvm-ctxprof-util fromYAML --ctx-prof-include-empty` writes for the same profile.
pub fn write(tree: &Tree) -> Vec<u8> {
    let mut writer = Writer::new(MAGIC);
    write_names(&mut writer);
    writer.enter(block::METADATA, ID_WIDTH);
    writer.record(record::VERSION, &[4]);
    if !tree.roots.is_empty() {
        writer.enter(block::CONTEXTS, ID_WIDTH);
        for root in tree.roots.values() {
            let node = &tree.nodes[root.node];
            writer.enter(block::ROOT, ID_WIDTH);
            writer.record(record::GUID, &[node.guid]);
            writer.record(record::TOTAL_ENTRIES, &[root.total_entries]);
            writer.record(record::COUNTERS, &node.counters);
            write_flat(&mut writer, block::UNHANDLED, root.unhandled.iter().rev());
            write_contexts(&mut writer, tree, &node.targets);
        }
        writer.leave();
    }
    if !tree.flat.is_empty() {
        write_flat(&mut writer, block::FLAT_PROFILES, tree.flat.iter());
    }
    writer.leave();
    writer.finish()
}

/// Writes the contexts under a root, and leaves its block.
fn write_contexts<'a>(writer: &mut Writer, tree: &'a Tree, targets: &'a [Target]) {
    let in_order = |targets: &'a [Target]| {
        targets
            .chunk_by(|a, b| a.callsite == b.callsite)
            .flat_map(|site| site.iter().rev())
    };
    let mut open = vec![in_order(targets)];
    while let Some(siblings) = open.last_mut() {
        let Some(target) = siblings.next() else {
            writer.leave();
            open.pop();
            continue;
        };
        let node = &tree.nodes[target.node];
        writer.enter(block::CONTEXT, ID_WIDTH);
        writer.record(record::GUID, &[node.guid]);
        writer.record(record::CALLSITE, &[target.callsite.into()]);
        writer.record(record::COUNTERS, &node.counters);
        open.push(in_order(&node.targets));
    }
}

fn write_flat<'a>(
    writer: &mut Writer,
    id: u64,
    entries: impl Iterator<Item = (&'a u64, &'a Vec<u64>)>,
) {
    writer.enter(id, ID_WIDTH);
    for (&guid, counters) in entries {
        writer.enter(block::FLAT_ENTRY, ID_WIDTH);
        writer.record(record::GUID, &[guid]);
        writer.record(record::COUNTERS, counters);
        writer.leave();
    }
    writer.leave();
}

/// The names that `llvm-bcanalyzer` shows for blocks and records.
fn write_names(writer: &mut Writer) {
    const SELECT_BLOCK: u64 = 1;
    const BLOCK_NAME: u64 = 2;
    const RECORD_NAME: u64 = 3;
    let (guid, counters) = ((record::GUID, "GUID"), (record::COUNTERS, "Counters"));
    let blocks = [
        (
            block::METADATA,
            "Metadata",
            &[(record::VERSION, "Version")][..],
        ),
        (block::CONTEXTS, "Contexts", &[]),
        (
            block::ROOT,
            "Root",
            &[
                guid,
                (record::TOTAL_ENTRIES, "TotalRootEntryCount"),
                counters,
            ],
        ),
        (block::UNHANDLED, "Unhandled", &[]),
        (
            block::CONTEXT,
            "Context",
            &[guid, (record::CALLSITE, "CalleeIndex"), counters],
        ),
        (block::FLAT_PROFILES, "FlatProfiles", &[]),
        (block::FLAT_ENTRY, "Flat", &[guid, counters]),
    ];
    writer.enter(block::INFO, ID_WIDTH);
    for (id, name, records) in blocks {
        writer.record(SELECT_BLOCK, &[id]);
        writer.record(BLOCK_NAME, &Vec::from_iter(name.bytes().map(u64::from)));
        for &(code, name) in records {
            writer.record(
                RECORD_NAME,
                &Vec::from_iter([code].into_iter().chain(name.bytes().map(u64::from))),
            );
        }
    }
    writer.leave();
}
