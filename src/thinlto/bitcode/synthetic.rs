//! Small objects and indexes for tests. A frame is written `function:line`, and a stack as frames with spaces between.

use super::Objects;
use super::codes::{MAGIC, block, hint, module, module_paths, summary};
use crate::formats::bitstream::Writer;
use crate::hash::{Guid, StackHash, guid, stack_hash};
use crate::profile::Location;

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/tests/fixtures/thinlto/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

pub fn read_fixtures(names: &[&str]) -> Objects {
    let mut objects = Objects::default();
    for name in names.iter() {
        objects.add(name, &fixture(name)).unwrap();
    }
    objects
}

pub fn read(all: &[&Object]) -> Objects {
    let mut objects = Objects::default();
    for object in all.iter() {
        objects.add(object.name, &object.bytes()).unwrap();
    }
    objects
}

pub fn locations(stack: &str) -> impl Iterator<Item = Location> {
    stack.split_whitespace().map(|frame| {
        let (function, line) = frame.split_once(':').unwrap();
        Location {
            function: guid(function),
            line_offset: line.parse().unwrap(),
            column: 0,
            inlined: false,
        }
    })
}

pub fn hashes(stack: &str) -> Vec<StackHash> {
    locations(stack).map(Location::stack_hash).collect()
}

/// As summary flags have it.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Strong = 0,
    Discarded = 1,
    Weak = 3,
    Local = 7,
}

#[derive(Clone)]
pub struct Function {
    name: &'static str,
    link: Link,
    indirect: bool,
    calls: Vec<(&'static str, &'static str)>,
    edges: Vec<(&'static str, bool)>,
    /// Each context is `cold STACK` or `notcold STACK`, and may end in `= WHOLE STACK` to record its full id.
    allocations: Vec<Vec<&'static str>>,
}

pub fn function(name: &'static str, link: Link) -> Function {
    Function {
        name,
        link,
        indirect: false,
        calls: Vec::new(),
        edges: Vec::new(),
        allocations: Vec::new(),
    }
}

impl Function {
    pub fn calls(mut self, callee: &'static str, stack: &'static str) -> Self {
        self.calls.push((callee, stack));
        self.edge(callee, false)
    }

    /// A call without a record.
    pub fn edge(mut self, callee: &'static str, tail: bool) -> Self {
        if !self.edges.contains(&(callee, tail)) {
            self.edges.push((callee, tail));
        }
        self
    }

    pub fn calls_indirectly(self) -> Self {
        Self {
            indirect: true,
            ..self
        }
    }

    pub fn allocates(mut self, contexts: &[&'static str]) -> Self {
        self.allocations.push(contexts.into());
        self.edge("_Znwm", false)
    }
}

#[derive(Clone)]
pub struct Object {
    pub name: &'static str,
    pub source: &'static str,
    pub version: u64,
    pub functions: Vec<Function>,
    /// Weak aliases, with their aliasees.
    pub aliases: Vec<(&'static str, &'static str)>,
}

pub fn object(name: &'static str, functions: impl Into<Vec<Function>>) -> Object {
    Object {
        name,
        source: name,
        version: 12,
        functions: functions.into(),
        aliases: Vec::new(),
    }
}

fn halves(ids: impl IntoIterator<Item = u64>) -> Vec<u64> {
    ids.into_iter()
        .flat_map(|id| [id >> 32, id & 0xffff_ffff])
        .collect()
}

fn position<T: PartialEq>(table: &mut Vec<T>, item: T) -> u64 {
    table
        .iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            table.push(item);
            table.len() - 1
        }) as u64
}

fn text(text: &str) -> Vec<u64> {
    text.bytes().map(u64::from).collect()
}

impl Object {
    fn hash(&self) -> [u64; 5] {
        [guid(self.name) >> 32, 1, 2, 3, 4]
    }

    /// As a plan spells it.
    pub fn hash_digits(&self) -> String {
        self.hash().map(|word| format!("{word:08x}")).concat()
    }

    fn is_local(&self, name: &str) -> bool {
        self.functions
            .iter()
            .any(|function| function.name == name && function.link == Link::Local)
    }

    pub fn guid(&self, name: &str) -> Guid {
        if self.is_local(name) {
            guid(format!("{};{name}", self.source))
        } else {
            guid(name)
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut names = Vec::new();
        let mut frames = Vec::new();
        let mut records = Vec::new();
        let mut indexes = |stack: &str| {
            Vec::from_iter(
                hashes(stack)
                    .into_iter()
                    .map(|hash| position(&mut frames, hash)),
            )
        };
        for function in &self.functions {
            for &(callee, stack) in &function.calls {
                records.push((
                    summary::CALL_SITE,
                    [vec![position(&mut names, callee)], indexes(stack)].concat(),
                ));
            }
            for contexts in &function.allocations {
                let mut operands = vec![contexts.len() as u64];
                let mut full_ids = Vec::new();
                for context in contexts {
                    let (trimmed, whole) = context.split_once('=').unwrap_or((context, ""));
                    let (kind, stack) = trimmed.split_once(' ').unwrap_or((trimmed, ""));
                    let kind = if kind == "cold" {
                        hint::COLD
                    } else {
                        hint::NOT_COLD
                    };
                    let stack = indexes(stack);
                    operands.extend([kind, stack.len() as u64].into_iter().chain(stack));
                    let frames = locations(whole)
                        .map(|location| (location.function, location.line_offset, 0));
                    full_ids.extend((!whole.is_empty()).then(|| stack_hash(frames)));
                }
                operands.extend(full_ids.iter().flat_map(|_| [1, 64]));
                records.extend([
                    (summary::CONTEXT_IDS, halves(full_ids)),
                    (summary::ALLOCATION, operands),
                ]);
            }
            let value = position(&mut names, function.name);
            let flags = u64::from(function.indirect) << 8;
            let edges = function
                .edges
                .iter()
                .flat_map(|&(callee, tail)| [position(&mut names, callee), u64::from(tail) << 3]);
            records.push((
                summary::FUNCTION,
                [value, function.link as u64, 10, flags, 0, 0, 0]
                    .into_iter()
                    .chain(edges)
                    .collect(),
            ));
        }
        for &(alias, aliasee) in &self.aliases {
            records.push((
                summary::ALIAS,
                vec![
                    position(&mut names, alias),
                    Link::Weak as u64,
                    position(&mut names, aliasee),
                ],
            ));
        }

        let mut writer = Writer::new(MAGIC);
        let mut offset = 0;
        writer.enter(block::MODULE, 3);
        writer.record(module::SOURCE_FILE, &text(self.source));
        for name in &names {
            writer.record(
                module::FUNCTION,
                &[
                    offset,
                    name.len() as u64,
                    0,
                    0,
                    0,
                    if self.is_local(name) { 3 } else { 0 },
                ],
            );
            offset += name.len() as u64;
        }
        writer.enter(block::SUMMARY, 3);
        writer.record(summary::VERSION, &[self.version]);
        writer.record(
            summary::STACK_IDS,
            &if self.version < 12 {
                frames
            } else {
                halves(frames)
            },
        );
        for (code, operands) in records.iter() {
            writer.record(*code, operands);
        }
        writer.leave();
        writer.record(module::HASH, &self.hash());
        writer.leave();
        writer.blob_block(block::STRINGS, names.concat().as_bytes());
        writer.finish()
    }

    /// Its index from a link without disambiguation, in which other copies of these functions prevail.
    pub fn index(&self, discarded: &[&str]) -> Vec<u8> {
        let mut writer = Writer::new(MAGIC);
        writer.enter(block::MODULE, 3);
        writer.enter(block::MODULE_PATHS, 3);
        writer.record(module_paths::PATH, &[vec![0], text(self.name)].concat());
        writer.record(module_paths::HASH, &self.hash());
        writer.leave();
        writer.enter(block::SUMMARY, 3);
        writer.record(summary::VERSION, &[12]);
        writer.record(summary::FLAGS, &[0x461]);
        for (function, value) in self.functions.iter().zip(1..) {
            writer.record(
                summary::VALUE_GUID,
                &[vec![value], halves([self.guid(function.name)])].concat(),
            );
            let link = if discarded.contains(&function.name) {
                Link::Discarded
            } else {
                function.link
            };
            if link != Link::Discarded {
                for _ in function.calls.iter() {
                    writer.record(summary::INDEX_CALL_SITE, &[0, 1, 1, 0, 0]);
                }
                for _ in function.allocations.iter() {
                    writer.record(summary::INDEX_ALLOCATION, &[0, 1, 0]);
                }
            }
            writer.record(
                summary::INDEX_FUNCTION,
                &[value, 0, link as u64, 10, 0, 0, 0, 0, 0],
            );
        }
        writer.leave();
        writer.leave();
        writer.blob_block(block::STRINGS, b"");
        writer.finish()
    }
}
