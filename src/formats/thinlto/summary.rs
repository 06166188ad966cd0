//! The summary block of one module.

use super::codes::{hint, summary as code};
use super::{Operands, join_halves, open_summary, reader, value_guid};
use crate::arena::{Id, IdRange};
use crate::error::InputError;
use crate::formats::bitstream::{Block, Entry};
use crate::hash::Map;
use crate::program::from_objects::*;
use crate::program::{AllocationId, Context, FrameId};

const TAIL_BIT: u64 = 1 << 3;
const TAIL_BIT_WITH_FREQUENCIES: u64 = 1 << 28;
const HAS_INDIRECT_CALLS: u64 = 1 << 8;

/// Reads a summary whose module declares this many symbols. The result's symbols are those that it adds to them.
pub fn read(bytes: &[u8], block: Block, declared: usize) -> Result<Module, InputError> {
    let mut reader = reader(bytes);
    let version = open_summary(&mut reader, block)?;
    let mut summary = Summary { version, declared, ..Summary::default() };
    loop {
        // These two tables are most of a summary, and are decoded straight into their places.
        match reader.next_wanting(|code| code != code::STACK_IDS && code != code::CONTEXT_ARRAY)? {
            Entry::Record(code::STACK_IDS) => summary.stack_ids(reader.stream_operands()),
            Entry::Record(code::CONTEXT_ARRAY) => {
                summary.context_array = reader.stream_operands().map(|word| word as u32).collect();
            }
            Entry::Record(code) => {
                if summary.record(code, reader.operands()).is_none() {
                    return Err(if summary.context_frames > MOST_FRAMES {
                        too_many_frames()
                    } else {
                        reader
                            .fault(format!("summary record {code} is too short, or refers to something that is absent"))
                    });
                }
            }
            Entry::Block(_) => {}
            Entry::End if summary.has_unclaimed_records() => {
                return Err(reader.fault("the last call sites and allocations belong to no function"));
            }
            Entry::End => return Ok(summary.module),
        }
    }
}

#[derive(Default)]
struct Summary {
    module: Module,
    version: u64,
    declared: usize,
    undeclared: Map<u64, SymbolId>,
    /// Every context's frames, sharing their outer ends. Without it, contexts are written out in their records.
    context_array: Vec<u32>,
    /// For the next allocation.
    full_ids: Vec<u64>,
    context_frames: usize,
    frames: Vec<FrameId>,
}

impl Summary {
    /// Gives `None` for a malformed record.
    #[inline]
    fn record(&mut self, code: u64, operands: &[u64]) -> Option<()> {
        match code {
            code::CALL_SITE => self.call_site(operands)?,
            code::FUNCTION => self.function(operands, TAIL_BIT)?,
            code::FUNCTION_WITH_FREQUENCIES => self.function(operands, TAIL_BIT_WITH_FREQUENCIES)?,
            code::ALLOCATION => self.allocation(Operands(operands))?,
            code::ALIAS => {
                let &[alias, flags, aliasee, ..] = operands else { return None };
                let (symbol, aliasee) = (self.symbol(alias)?, self.symbol(aliasee)?);
                self.module.aliases.push(Alias { symbol, linkage: linkage(flags), aliasee });
            }
            code::VALUE_GUID => {
                let (value, guid) = value_guid(operands)?;
                let added = self.module.symbols.push(Symbol { guid, name: 0..0, kind: SymbolKind::Undeclared });
                self.undeclared.insert(value, SymbolId::new(self.declared + added.index()));
            }
            code::CONTEXT_IDS => {
                self.full_ids.clear();
                self.full_ids.extend(operands.as_chunks().0.iter().map(|&[high, low]| join_halves(high, low)));
            }
            _ => {}
        }
        Some(())
    }

    fn stack_ids(&mut self, mut numbers: impl Iterator<Item = u64>) {
        let Module { frames, site_callees, site_frames, definitions, edges, .. } = &mut self.module;
        if self.version < 12 {
            frames.rows_mut().extend(numbers);
        } else {
            frames.rows_mut().reserve(numbers.size_hint().0 / 2);
            frames.rows_mut().extend(std::iter::from_fn(|| Some(join_halves(numbers.next()?, numbers.next()?))));
        }
        // Most frames belong to one call, and most calls to one callee.
        site_callees.rows_mut().reserve(frames.len());
        site_frames.reserve(frames.len(), frames.len() * 9 / 8);
        definitions.rows_mut().reserve(self.declared.min(frames.len()));
        edges.reserve(self.declared.min(frames.len()), frames.len());
    }

    #[inline]
    fn symbol(&self, value: u64) -> Option<SymbolId> {
        if value < self.declared as u64 { Some(SymbolId(value as u32)) } else { self.undeclared.get(&value).copied() }
    }

    #[inline]
    fn are_frames(&self, indexes: &[u64]) -> bool {
        indexes.iter().all(|&index| index < self.module.frames.len() as u64)
    }

    #[inline]
    fn call_site(&mut self, operands: &[u64]) -> Option<()> {
        let (&callee, frames) = operands.split_first()?;
        let (callee, mut highest) = (self.symbol(callee)?, None);
        self.module.site_callees.push(callee);
        self.module.site_frames.push(frames.iter().map(|&index| {
            highest = highest.max(Some(index));
            FrameId(index as u32)
        }));
        self.are_frames(highest.as_slice()).then_some(())
    }

    /// The call sites and allocations since the last function, which belong to the next one.
    fn since_last_function(&self) -> (IdRange<SiteId>, IdRange<AllocationId>) {
        let module = &self.module;
        let last = module.definitions.rows().last();
        let (site, allocation) = last.map(|last| (last.sites.end, last.allocations.end)).unwrap_or_default();
        (
            IdRange { start: site, end: module.site_callees.next_id() },
            IdRange { start: allocation, end: module.allocations.next_id() },
        )
    }

    fn has_unclaimed_records(&self) -> bool {
        let (sites, allocations) = self.since_last_function();
        !sites.is_empty() || !allocations.is_empty()
    }

    #[inline]
    fn function(&mut self, operands: &[u64], tail_bit: u64) -> Option<()> {
        let (&[value, flags, instructions, function_flags, references, _, _], rest) = operands.split_first_chunk()?;
        let (edges, _) = rest.get(references as usize..)?.as_chunks();
        let (sites, allocations) = self.since_last_function();
        let definition = Definition {
            symbol: self.symbol(value)?,
            linkage: linkage(flags),
            instructions: instructions as u32,
            has_indirect_calls: function_flags & HAS_INDIRECT_CALLS != 0,
            sites,
            allocations,
        };
        self.module.definitions.push(definition);
        let (declared, undeclared, mut is_sound) = (self.declared as u64, &self.undeclared, true);
        self.module.edges.push(edges.iter().map(|&[value, flags]| {
            let callee = if value < declared { Some(SymbolId(value as u32)) } else { undeclared.get(&value).copied() };
            is_sound &= callee.is_some();
            Edge { callee: callee.unwrap_or_default(), tail: flags & tail_bit != 0 }
        }));
        is_sound.then_some(())
    }

    fn allocation(&mut self, mut operands: Operands) -> Option<()> {
        let start = self.module.contexts.next_id();
        for _ in 0..operands.one()? {
            let cold = operands.one()? == hint::COLD;
            self.frames.clear();
            if self.context_array.is_empty() {
                let indexes = operands.counted().filter(|indexes| self.are_frames(indexes))?;
                self.frames.extend(indexes.iter().map(|&index| FrameId(index as u32)));
            } else {
                self.unpack_context(operands.one()? as usize)?;
            }
            self.module.contexts.push(Context { cold, bytes: 0, sample: None });
            self.module.context_frames.push(self.frames.iter().copied());
        }
        let contexts = IdRange { start, end: self.module.contexts.next_id() };
        self.module.allocations.push(contexts);

        let (mut full_ids, has_sizes) = (Operands(&self.full_ids), !operands.0.is_empty());
        for context in contexts.ids() {
            let (sizes, ids) = match (has_sizes, self.version) {
                (false, _) => (&[][..], &[][..]),
                (true, ..12) => (operands.many(1)?, &[][..]),
                (true, _) => operands.counted().and_then(|sizes| Some((sizes, full_ids.many(sizes.len() as u64)?)))?,
            };
            self.module.contexts[context].bytes = sizes.iter().fold(0, |sum, &size| size.saturating_add(sum));
            self.module.full_ids.push(ids.iter().copied().filter(|&id| id != 0));
        }
        self.full_ids.clear();
        Some(())
    }

    /// Follows a context through the array: its length, then frames, where a negative word jumps forward.
    fn unpack_context(&mut self, mut at: usize) -> Option<()> {
        let array = &self.context_array;
        let length = *array.get(at).filter(|&&length| (length as usize) < array.len())?;
        self.context_frames += length as usize;
        if self.context_frames > MOST_FRAMES {
            return None;
        }
        for _ in 0..length {
            at += 1;
            if let jump @ ..0 = *array.get(at)? as i32 {
                at += jump.unsigned_abs() as usize;
            }
            self.frames.push(FrameId(*array.get(at).filter(|&&index| (index as usize) < self.module.frames.len())?));
        }
        Some(())
    }
}

pub fn linkage(flags: u64) -> Linkage {
    match flags & 0xf {
        0 => Linkage::Strong,
        1 => Linkage::AvailableExternally,
        7 | 8 => Linkage::Local,
        _ => Linkage::Weak,
    }
}
