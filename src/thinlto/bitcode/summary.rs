//! The summary block of one module.

use super::codes::{hint, summary as code};
use super::stacks::{Stacks, count_ids};
use super::{Operands, SEND_WHOLE, join_halves, open_summary, reader, value_guid};
use crate::arena::{Id, IdRange};
use crate::error::{Code, InputError};
use crate::formats::bitstream::{Block, Entry};
use crate::hash::Map;
use crate::profile::AllocType;
use crate::program::{AllocationId, Context, FrameId};
use crate::thinlto::objects::*;

const TAIL_BIT: u64 = 1 << 3;
const TAIL_BIT_WITH_FREQUENCIES: u64 = 1 << 28;
const HAS_INDIRECT_CALLS: u64 = 1 << 8;

/// A summary's records, which refer to its [`Stacks`].
#[derive(Default)]
pub struct Summary {
    module: Module,
    version: u64,
    declared: usize,
    undeclared: Map<u64, SymbolId>,
    stack_ids: usize,
    /// Where each context starts in the array of them. Without one, contexts are written out in their records.
    context_starts: Option<Vec<u32>>,
    /// For the next allocation.
    full_ids: Vec<u64>,
}

impl Summary {
    /// Reads a summary whose module declares this many symbols.
    pub fn read(bytes: &[u8], block: Block, declared: usize) -> Result<Self, InputError> {
        let mut reader = reader(bytes);
        let version = open_summary(&mut reader, block)?;
        let mut summary = Self {
            version,
            declared,
            ..Self::default()
        };
        loop {
            reader.take_short_records(code::CALL_SITE, |callee, frames| {
                summary.call_site(callee, frames).is_some()
            });
            match reader
                .next_wanting(|code| code != code::STACK_IDS && code != code::CONTEXT_ARRAY)?
            {
                Entry::Record(code::STACK_IDS | code::CONTEXT_ARRAY)
                    if summary.is_past_tables() =>
                {
                    return Err(
                        reader.fault("a table of stacks comes after the records that use it")
                    );
                }
                Entry::Record(code::STACK_IDS) => {
                    summary.expect_frames(count_ids(reader.operand_count(), version))
                }
                Entry::Record(code::CONTEXT_ARRAY) => {
                    summary.context_starts = (reader.operand_count() > 0).then(Vec::new)
                }
                Entry::Record(code) => {
                    if summary.record(code, reader.operands()).is_none() {
                        let cause = format!(
                            "summary record {code} is too short, or refers to something that is absent"
                        );
                        return Err(reader.fault(cause));
                    }
                }
                Entry::Block(_) => {}
                Entry::End if !summary.claim_last_records() => {
                    return Err(
                        reader.fault("the last call sites and allocations belong to no function")
                    );
                }
                Entry::End => return Ok(summary),
            }
        }
    }

    /// The result's symbols are those that the summary adds to the declared ones.
    pub fn with_stacks(self, stacks: Stacks, block: Block) -> Result<Module, InputError> {
        let mut module = self.module;
        let starts = self.context_starts.unwrap_or_default();
        let cause = "a context of this summary leads outside its table of stacks";
        let stray =
            || InputError::new(Code::BadBitcode, cause, SEND_WHOLE).at_byte(block.first_byte());
        let frames = stacks.count_frames(&starts).ok_or_else(stray)?;
        if frames > MOST_FRAMES {
            return Err(too_many_frames());
        }
        if !starts.is_empty() {
            module.context_frames = stacks.unpack(&starts).ok_or_else(stray)?;
        }
        Ok(Module {
            frames: stacks.ids.into(),
            ..module
        })
    }

    /// Gives `None` for a malformed record.
    #[inline]
    fn record(&mut self, code: u64, operands: &[u64]) -> Option<()> {
        match code {
            code::CALL_SITE => self.call_site(*operands.first()?, &operands[1..])?,
            code::FUNCTION => self.function(operands, TAIL_BIT)?,
            code::FUNCTION_WITH_FREQUENCIES => {
                self.function(operands, TAIL_BIT_WITH_FREQUENCIES)?
            }
            code::ALLOCATION => self.allocation(Operands(operands))?,
            code::ALIAS => {
                let &[alias, flags, aliasee, ..] = operands else {
                    return None;
                };
                let (symbol, aliasee) = (self.symbol(alias)?, self.symbol(aliasee)?);
                self.module.aliases.push(Alias {
                    symbol,
                    linkage: linkage(flags),
                    aliasee,
                });
            }
            code::VALUE_GUID => {
                let (value, guid) = value_guid(operands)?;
                let added = self.module.symbols.push(Symbol {
                    guid,
                    name: 0..0,
                    kind: SymbolKind::Undeclared,
                });
                self.undeclared
                    .insert(value, SymbolId::new(self.declared + added.index()));
            }
            code::CONTEXT_IDS => {
                self.full_ids.clear();
                self.full_ids.extend(
                    operands
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&[high, low]| join_halves(high, low)),
                );
            }
            _ => {}
        }
        Some(())
    }

    /// [`Stacks::read`] looks no further than the first record that can refer to its tables.
    fn is_past_tables(&self) -> bool {
        !self.module.site_callees.is_empty() || !self.module.allocations.is_empty()
    }

    fn expect_frames(&mut self, count: usize) {
        self.stack_ids += count;
        // Most frames belong to one call, and most calls to one callee.
        let Module {
            site_callees,
            site_frames,
            definitions,
            edges,
            ..
        } = &mut self.module;
        site_callees.rows_mut().reserve(count);
        site_frames.reserve(count, count * 9 / 8);
        definitions.rows_mut().reserve(self.declared.min(count));
        edges.reserve(self.declared.min(count), count);
    }

    #[inline]
    fn symbol(&self, value: u64) -> Option<SymbolId> {
        find_symbol(value, self.declared, &self.undeclared)
    }

    #[inline]
    fn are_frames(&self, indexes: &[u64]) -> bool {
        indexes.iter().all(|&index| index < self.stack_ids as u64)
    }

    /// Adds nothing if it is malformed.
    #[inline(always)]
    fn call_site(&mut self, callee: u64, frames: &[u64]) -> Option<()> {
        let callee = self.symbol(callee).filter(|_| self.are_frames(frames))?;
        self.module.site_callees.push(callee);
        self.module
            .site_frames
            .push(frames.iter().map(|&index| FrameId(index as u32)));
        Some(())
    }

    /// The call sites and allocations that no function has yet.
    fn since_last_function(&self) -> (IdRange<SiteId>, IdRange<AllocationId>) {
        let module = &self.module;
        let last = module.definitions.rows().last();
        let (site, allocation) = last
            .map(|last| (last.sites.end, last.allocations.end))
            .unwrap_or_default();
        (
            IdRange {
                start: site,
                end: module.site_callees.next_id(),
            },
            IdRange {
                start: allocation,
                end: module.allocations.next_id(),
            },
        )
    }

    /// Gives those to the latest function, in the versions whose records follow it. Says whether none is left.
    #[inline]
    fn claim_last_records(&mut self) -> bool {
        let (sites, allocations) = self.since_last_function();
        match self.module.definitions.rows_mut().last_mut() {
            Some(latest) if self.version >= code::RECORDS_FOLLOW => {
                latest.sites.end = sites.end;
                latest.allocations.end = allocations.end;
                true
            }
            _ => sites.is_empty() && allocations.is_empty(),
        }
    }

    #[inline]
    fn function(&mut self, operands: &[u64], tail_bit: u64) -> Option<()> {
        let (&[value, flags, instructions, function_flags, references, _, _], rest) =
            operands.split_first_chunk()?;
        let (edges, _) = rest.get(references as usize..)?.as_chunks();
        if self.version >= code::RECORDS_FOLLOW && !self.claim_last_records() {
            return None;
        }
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
        let mut is_sound = true;
        self.module.edges.push(edges.iter().map(|&[value, flags]| {
            let callee = find_symbol(value, self.declared, &self.undeclared);
            is_sound &= callee.is_some();
            Edge {
                callee: callee.unwrap_or_default(),
                tail: flags & tail_bit != 0,
            }
        }));
        is_sound.then_some(())
    }

    fn allocation(&mut self, mut operands: Operands) -> Option<()> {
        let start = self.module.contexts.next_id();
        for _ in 0..operands.one()? {
            let alloc_type = AllocType::cold_if(operands.one()? == hint::COLD);
            if let Some(starts) = &mut self.context_starts {
                starts.push(operands.one()?.try_into().ok()?);
            } else {
                let indexes = operands
                    .counted()
                    .filter(|indexes| self.are_frames(indexes))?;
                self.module
                    .context_frames
                    .push(indexes.iter().map(|&index| FrameId(index as u32)));
            }
            self.module.contexts.push(Context {
                alloc_type,
                bytes: 0,
                sample: None,
            });
        }
        let contexts = IdRange {
            start,
            end: self.module.contexts.next_id(),
        };
        self.module.allocations.push(contexts);

        let mut full_ids = Operands(&self.full_ids);
        let has_sizes = !operands.0.is_empty();
        for context in contexts.ids() {
            let (sizes, ids) = match (has_sizes, self.version) {
                (false, _) => (&[][..], &[][..]),
                (true, ..12) => (operands.many(1)?, &[][..]),
                (true, _) => operands
                    .counted()
                    .and_then(|sizes| Some((sizes, full_ids.many(sizes.len() as u64)?)))?,
            };
            self.module.contexts[context].bytes =
                sizes.iter().fold(0, |sum, &size| size.saturating_add(sum));
            self.module
                .full_ids
                .push(ids.iter().copied().filter(|&id| id != 0));
        }
        self.full_ids.clear();
        Some(())
    }
}

#[inline]
fn find_symbol(value: u64, declared: usize, undeclared: &Map<u64, SymbolId>) -> Option<SymbolId> {
    if value < declared as u64 {
        Some(SymbolId(value as u32))
    } else {
        undeclared.get(&value).copied()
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
