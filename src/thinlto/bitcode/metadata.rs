//! The metadata nodes that turn an instruction's debug location into the frames of a profile.
//!
//! Nodes are numbered in the order of their records: the module's first, then those of the function
//! that is being read. Most references are that number plus one, with 0 for none.

use super::codes::metadata as code;
use crate::error::InputError;
use crate::formats::bitstream::{Bits, Block, Entry, Reader};
use crate::hash::guid;
use crate::profile::Location;

/// Scopes and inlined calls nest less deeply than this, unless damage has made a cycle of them.
const MOST_NESTING: usize = 4096;

/// An instruction's place in the source, or that of a call which was inlined.
#[derive(Clone, Copy)]
pub struct DebugLocation {
    pub line: u64,
    pub column: u64,
    pub scope: u64,
    pub inlined_at: u64,
}

#[derive(Clone, Copy)]
enum Node<'a> {
    Text(&'a [u8]),
    Location(DebugLocation),
    LexicalBlock { scope: u64 },
    Subprogram { name: u64, first_line: u64 },
    Other,
}

#[derive(Default)]
pub struct Metadata<'a> {
    nodes: Vec<Node<'a>>,
    /// How many of them are the module's.
    in_module: usize,
}

/// The strings of the record that the reader is at.
pub fn strings<'a>(reader: &Reader<'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let [count, offset] = reader.operands().try_into().unwrap_or([0, 0]);
    let (lengths, mut text) = reader
        .blob()
        .split_at_checked(offset as usize)
        .unwrap_or_default();
    let count = count.min(lengths.len() as u64 * 8);
    let mut bits = Bits::new(lengths);
    (0..count).map_while(move |_| text.split_off(..bits.vbr(6) as usize))
}

impl<'a> Metadata<'a> {
    pub fn read_of_module(
        &mut self,
        reader: &mut Reader<'a>,
        block: Block,
    ) -> Result<(), InputError> {
        self.read(reader, block)?;
        self.in_module = self.nodes.len();
        Ok(())
    }

    pub fn forget_function(&mut self) {
        self.nodes.truncate(self.in_module);
    }

    pub fn read(&mut self, reader: &mut Reader<'a>, block: Block) -> Result<(), InputError> {
        let is_wanted = |code| {
            matches!(
                code,
                code::LOCATION | code::SUBPROGRAM | code::LEXICAL_BLOCK | code::LEXICAL_BLOCK_FILE
            )
        };
        reader.enter(block);
        loop {
            match reader.next_wanting(is_wanted)? {
                Entry::Record(code::STRINGS) => self.nodes.extend(strings(reader).map(Node::Text)),
                Entry::Record(
                    code::NAME
                    | code::KIND
                    | code::NAMED_NODE
                    | code::GLOBAL_ATTACHMENT
                    | code::INDEX_OFFSET
                    | code::INDEX,
                )
                | Entry::Block(_) => {}
                Entry::Record(code) => self.nodes.push(node(code, reader.operands())),
                Entry::End => return Ok(()),
            }
        }
    }

    /// Innermost first, as clang spells them when it matches a profile. `None` if a node is not what it should be.
    pub fn frames(&self, mut location: DebugLocation) -> Option<Vec<Location>> {
        let mut frames = Vec::new();
        while frames.len() < MOST_NESTING {
            let (name, first_line) = self.subprogram_around(location.scope)?;
            frames.push(Location {
                function: guid(name),
                line_offset: Location::offset(location.line as u32, first_line as u32),
                column: location.column as u32,
                inlined: location.inlined_at != 0,
            });
            match self.node(location.inlined_at) {
                None => return Some(frames),
                Some(Node::Location(call)) => location = call,
                Some(_) => return None,
            }
        }
        None
    }

    fn subprogram_around(&self, mut scope: u64) -> Option<(&'a [u8], u64)> {
        for _ in 0..MOST_NESTING {
            match self.node(scope)? {
                Node::LexicalBlock { scope: outer } => scope = outer,
                Node::Subprogram { name, first_line } => {
                    let Node::Text(name) = self.node(name)? else {
                        break;
                    };
                    return Some((name, first_line));
                }
                _ => break,
            }
        }
        None
    }

    fn node(&self, reference: u64) -> Option<Node<'a>> {
        self.nodes.get(reference.checked_sub(1)? as usize).copied()
    }
}

fn node(code: u64, operands: &[u64]) -> Node<'static> {
    match (code, operands) {
        (code::LOCATION, &[_, line, column, scope, inlined_at, ..]) => {
            Node::Location(DebugLocation {
                line,
                column,
                // A location always has a scope, so its record does not add the one.
                scope: scope.wrapping_add(1),
                inlined_at,
            })
        }
        (code::LEXICAL_BLOCK | code::LEXICAL_BLOCK_FILE, &[_, scope, ..]) => {
            Node::LexicalBlock { scope }
        }
        (code::SUBPROGRAM, &[_, _, plain_name, linkage_name, _, first_line, ..]) => {
            Node::Subprogram {
                name: if linkage_name == 0 {
                    plain_name
                } else {
                    linkage_name
                },
                first_line,
            }
        }
        _ => Node::Other,
    }
}
