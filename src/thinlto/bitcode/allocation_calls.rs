//! Finds the profiled allocations among a module's instructions, to see which of them clang will hint.
//!
//! A summary lists an allocation that has both types, and says nothing of the instruction. But the
//! back end passes a hint only for a plain call that a new-expression made:
//!
//! ```text
//! new char[n]                            call   @_Znam builtin      hinted
//! the same, with a destructor pending    invoke @_Znam builtin      not hinted
//! ::operator new(n)                      call   @_Znwm              hinted only with a flag
//! ```
//!
//! A profiled allocation has the attribute `memprof`, or its contexts attached, or both. So no operand
//! has to be resolved, which would take the type of every instruction.

use super::attributes::{AttributeLists, Attributes, for_each_record};
use super::codes::{block, function, module};
use super::metadata::{DebugLocation, Metadata};
use super::reader;
use crate::arena::{Arena, Id};
use crate::error::InputError;
use crate::formats::bitstream::{Block, Entry, Reader};
use crate::hash::Set;
use crate::profile::AllocationFunction;
use crate::program::Unhintable;
use crate::thinlto::objects::{AllocationCall, DefinitionId, Module, SymbolId};

/// The kind of attachment that holds an allocation's contexts.
const CONTEXTS: u64 = 34;
/// In a call's convention: one more operand comes before the callee's type.
const HAS_FAST_MATH_FLAGS: u64 = 1 << 17;

/// Those up to a function's attributes.
const FUNCTION_OPERANDS: usize = 7;

/// In the order of their instructions. `summary` is what the same block's summary gave.
pub fn read(
    bytes: &[u8],
    block: Block,
    summary: &Module,
    has_debug_info: bool,
) -> Result<Vec<AllocationCall>, InputError> {
    let mut reader = reader(bytes);
    let mut scanner = Scanner {
        has_debug_info,
        ..Scanner::default()
    };
    let mut allocating = None;
    let mut symbols = 0;
    let mut with_bodies = Vec::new();
    let mut bodies_read = 0;
    reader.enter(block);
    loop {
        match reader.next_wanting(|_| false)? {
            Entry::Record(code) if module::declares_symbol(code) => {
                if symbols == 0 && !scanner.may_find_any(summary) {
                    return Ok(Vec::new());
                }
                if let (
                    module::FUNCTION,
                    &[_, _, signature, _, is_declaration, _, attributes, ..],
                ) = (code, reader.first_operands(FUNCTION_OPERANDS))
                {
                    if is_declaration == 0 {
                        with_bodies.push(SymbolId::new(symbols));
                    }
                    if scanner.attributes.get(attributes).no_builtin {
                        scanner.replaceable_signatures.insert(signature);
                    }
                }
                symbols += 1;
            }
            Entry::Block(block) => match block.id {
                block::INFO => reader.read_block_info(block)?,
                block::ATTRIBUTE_GROUPS => scanner.attributes.read_groups(&mut reader, block)?,
                block::ATTRIBUTE_LISTS => scanner.attributes.read_lists(&mut reader, block)?,
                block::METADATA if has_debug_info => {
                    scanner.metadata.read_of_module(&mut reader, block)?
                }
                block::FUNCTION => {
                    let allocating =
                        allocating.get_or_insert_with(|| allocating_functions(summary));
                    if let Some(definition) = with_bodies
                        .get(bodies_read)
                        .and_then(|&symbol| allocating[symbol])
                    {
                        let calls = scanner.read_body(&mut reader, block)?;
                        scanner.keep_allocations(calls, definition, summary);
                    }
                    bodies_read += 1;
                }
                _ => {}
            },
            Entry::Record(_) => {}
            Entry::End => return Ok(scanner.found),
        }
    }
}

/// The definition of each symbol that calls an allocation function.
fn allocating_functions(summary: &Module) -> Arena<SymbolId, Option<DefinitionId>> {
    let allocates: Arena<SymbolId, bool> = (summary.symbols.ids())
        .map(|symbol| AllocationFunction::has_overload(summary.name_bytes(symbol)))
        .collect();
    let mut found = Arena::filled(None, summary.symbols.len());
    for (id, edges) in summary.edges.iter() {
        if edges.iter().any(|edge| allocates[edge.callee]) {
            found[summary.definitions[id].symbol] = Some(id);
        }
    }
    found
}

/// A call or an invoke of any function.
struct Call {
    instruction: u64,
    attributes: Attributes,
    unhintable: Option<Unhintable>,
    location: Option<DebugLocation>,
    has_contexts: bool,
}

#[derive(Default)]
struct Scanner<'a> {
    attributes: AttributeLists,
    /// Without it no instruction has a position, so the metadata is not read.
    has_debug_info: bool,
    metadata: Metadata<'a>,
    /// The types of the functions that are declared `nobuiltin`.
    replaceable_signatures: Set<u64>,
    found: Vec<AllocationCall>,
}

impl<'a> Scanner<'a> {
    /// The attributes come before the symbols, and show whether clang used a profile on this module.
    fn may_find_any(&self, summary: &Module) -> bool {
        let has_allocations = !summary.allocations.is_empty();
        (self.attributes).any(|found| found.is_profiled || found.no_builtin && has_allocations)
    }

    fn read_body(
        &mut self,
        reader: &mut Reader<'a>,
        block: Block,
    ) -> Result<Vec<Call>, InputError> {
        let mut calls: Vec<Call> = Vec::new();
        let mut instructions = 0;
        let mut location = None;
        self.metadata.forget_function();
        reader.enter(block);
        loop {
            match reader.next()? {
                Entry::Record(function::LOCATION | function::SAME_LOCATION) => {
                    if let &[line, column, scope, inlined_at, ..] = reader.operands() {
                        location = Some(DebugLocation {
                            line,
                            column,
                            scope,
                            inlined_at,
                        });
                    }
                    // A location follows its instruction.
                    if let Some(call) = calls
                        .last_mut()
                        .filter(|call| call.instruction + 1 == instructions)
                    {
                        call.location = location;
                    }
                }
                Entry::Record(function::BLOCK_COUNT | function::OPERAND_BUNDLE) => {}
                Entry::Record(code) if function::ANNOTATIONS.contains(&code) => {}
                Entry::Record(code) => {
                    calls.extend(self.call(instructions, code, reader.operands()));
                    instructions += 1;
                }
                Entry::Block(block) if block.id == block::METADATA && self.has_debug_info => {
                    self.metadata.read(reader, block)?
                }
                Entry::Block(block) if block.id == block::ATTACHMENTS => {
                    for_each_record(reader, block, |operands| {
                        note_contexts(&mut calls, operands)
                    })?
                }
                Entry::Block(_) => {}
                Entry::End => return Ok(calls),
            }
        }
    }

    /// `None` for any other instruction.
    fn call(&self, instruction: u64, code: u64, operands: &[u64]) -> Option<Call> {
        let (&[attributes, convention], rest) = operands.split_first_chunk()?;
        let attributes = self.attributes.get(attributes);
        let unhintable = match code {
            function::INVOKE => Some(Unhintable::Invoked),
            function::CALL => {
                let signature = rest.get(usize::from(convention & HAS_FAST_MATH_FLAGS != 0))?;
                let is_replaceable =
                    attributes.no_builtin || self.replaceable_signatures.contains(signature);
                (is_replaceable && !attributes.builtin).then_some(Unhintable::Explicit)
            }
            _ => return None,
        };
        Some(Call {
            instruction,
            attributes,
            unhintable,
            location: None,
            has_contexts: false,
        })
    }

    /// The summary lists the calls that have contexts, in order.
    fn keep_allocations(&mut self, calls: Vec<Call>, definition: DefinitionId, summary: &Module) {
        let mut listed = summary.definitions[definition].allocations.ids();
        for call in calls {
            if call.has_contexts || call.attributes.is_profiled {
                let frames = call
                    .location
                    .and_then(|location| self.metadata.frames(location));
                self.found.push(AllocationCall {
                    definition,
                    listed: call.has_contexts.then(|| listed.next()).flatten(),
                    frames: frames.unwrap_or_default(),
                    unhintable: call.unhintable,
                    is_cold: call.attributes.is_cold,
                });
            }
        }
    }
}

/// An instruction's record is its number, then pairs of a kind and a node. The function's own has pairs alone.
fn note_contexts(calls: &mut [Call], operands: &[u64]) {
    if let (&[instruction], pairs) = operands.as_rchunks::<2>()
        && pairs.iter().any(|&[kind, _]| kind == CONTEXTS)
        && let Ok(place) = calls.binary_search_by_key(&instruction, |call| call.instruction)
    {
        calls[place].has_contexts = true;
    }
}
