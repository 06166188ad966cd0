//! One pass over a unit's entries, which keeps the functions, inlined calls and call sites that a request needs.

use std::ops::Range;

use gimli::{Abbreviation, AttributeValue, ColumnType, EntriesRaw, LineRow, UnitRef};

use super::names::{EntryOffset, Function, Names, reference};
use super::{Request, Slice};
use crate::arena::Arena;

define_id!(ScopeId);

/// A function's own code, or code that was inlined.
pub struct Scope {
    pub function: Option<EntryOffset>,
    /// The scope that it was inlined into, with the place of that call.
    pub call: Option<(ScopeId, Row)>,
}

/// A place in the source, as a row of the line table gives it.
#[derive(Clone, Copy, Default)]
pub struct Row {
    pub file: u64,
    pub line: u32,
    pub column: u32,
}

impl From<&LineRow> for Row {
    fn from(row: &LineRow) -> Self {
        Self {
            file: row.file_index(),
            line: row.line().map_or(0, |line| line.get() as u32),
            column: match row.column() {
                ColumnType::Column(column) => column.get() as u32,
                ColumnType::LeftEdge => 0,
            },
        }
    }
}

pub struct CallSite {
    /// The call's last byte, which is what the runtime records.
    pub address: u64,
    /// `None` for an indirect call.
    pub callee: Option<EntryOffset>,
    /// Whether the request names the function that holds it.
    pub requested: bool,
}

#[derive(Default)]
pub struct Scan {
    pub scopes: Arena<ScopeId, Scope>,
    /// A scope's ranges come before those of the scopes inside it.
    pub ranges: Vec<(Range<u64>, ScopeId)>,
    pub calls: Vec<CallSite>,
    /// Of every function, requested or not: a function that leaves by a tail call has no frame.
    pub tail_calls: Vec<(EntryOffset, EntryOffset)>,
    /// Every function that has code, with its first address.
    pub functions: Vec<(u64, EntryOffset)>,
}

/// The entry whose children are being read.
#[derive(Clone, Copy)]
struct Open {
    depth: isize,
    /// `None` if it has no code.
    function: Option<EntryOffset>,
    /// `None` if no frames are wanted of it.
    scope: Option<ScopeId>,
    /// Whether frames are wanted anywhere in its function.
    wanted: bool,
    requested: bool,
}

#[derive(Default)]
struct Attributes<'a> {
    low: Option<u64>,
    high: Option<AttributeValue<Slice<'a>>>,
    ranges: Option<AttributeValue<Slice<'a>>>,
    origin: Option<EntryOffset>,
    call: Row,
    return_address: Option<u64>,
    is_tail: bool,
}

/// What a requested address asks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// The scopes that hold it.
    Addresses,
    /// Every scope of the function that holds it.
    WholeFunctions,
}

pub fn scan<'a>(
    unit: UnitRef<Slice<'a>>,
    request: &Request,
    extent: Extent,
    names: &mut Names<'a>,
) -> gimli::Result<Scan> {
    let (mut scan, mut open, mut ranges) = (Scan::default(), Vec::<Open>::new(), Vec::new());
    let mut entries = unit.entries_raw(None)?;
    let holds_address = |ranges: &[Range<u64>]| {
        let first_from = |start| {
            request.addresses.get(
                request
                    .addresses
                    .partition_point(|&address| address < start),
            )
        };
        ranges
            .iter()
            .any(|range| first_from(range.start).is_some_and(|&first| first < range.end))
    };
    while !entries.is_empty() {
        let (depth, offset) = (
            entries.next_depth(),
            unit.header.offset().0 + entries.next_offset().0,
        );
        let Some(abbreviation) = entries.read_abbreviation()? else {
            continue;
        };
        while open.pop_if(|outer| outer.depth >= depth).is_some() {}
        match (abbreviation.tag(), open.last().copied()) {
            (gimli::DW_TAG_subprogram, _) => {
                Attributes::read(unit, &mut entries, abbreviation)?.ranges(unit, &mut ranges)?;
                let function = ranges
                    .first()
                    .inspect(|first| scan.functions.push((first.start, offset)))
                    .map(|_| offset);
                let is_named = function.is_some()
                    && !request.functions.is_empty()
                    && names
                        .function(offset)?
                        .is_some_and(|function| request.functions.contains(&function.guid));
                let requested =
                    is_named || extent == Extent::WholeFunctions && holds_address(&ranges);
                let wanted = requested || holds_address(&ranges);
                let scope = wanted.then(|| {
                    scan.add(
                        Scope {
                            function,
                            call: None,
                        },
                        &ranges,
                    )
                });
                open.push(Open {
                    depth,
                    function,
                    scope,
                    wanted,
                    requested,
                });
            }
            (
                gimli::DW_TAG_inlined_subroutine,
                Some(
                    outer @ Open {
                        scope: Some(scope), ..
                    },
                ),
            ) => {
                let attributes = Attributes::read(unit, &mut entries, abbreviation)?;
                attributes.ranges(unit, &mut ranges)?;
                let call = Some((scope, attributes.call));
                let wanted = outer.requested || holds_address(&ranges);
                let scope = wanted.then(|| {
                    scan.add(
                        Scope {
                            function: attributes.origin,
                            call,
                        },
                        &ranges,
                    )
                });
                open.push(Open {
                    depth,
                    scope,
                    ..outer
                });
                // Not every call has an entry of its own, but every frame should get a name.
                if let Some(function) = attributes.origin.filter(|_| outer.requested) {
                    names.function(function)?;
                }
            }
            (
                gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site,
                Some(Open {
                    function: Some(caller),
                    wanted,
                    requested,
                    ..
                }),
            ) if wanted
                || abbreviation
                    .attributes()
                    .iter()
                    .any(|attribute| marks_tail_call(attribute.name())) =>
            {
                let Attributes {
                    origin: callee,
                    is_tail,
                    return_address,
                    low,
                    ..
                } = Attributes::read(unit, &mut entries, abbreviation)?;
                if is_tail {
                    scan.tail_calls
                        .extend(callee.map(|callee| (caller, callee)));
                } else if let Some(after) = return_address.or(low).filter(|_| wanted) {
                    scan.calls.push(CallSite {
                        address: after.wrapping_sub(1),
                        callee,
                        requested,
                    });
                }
            }
            _ => entries.skip_attributes(abbreviation.attributes())?,
        }
    }
    Ok(scan)
}

fn marks_tail_call(attribute: gimli::DwAt) -> bool {
    matches!(
        attribute,
        gimli::DW_AT_call_tail_call | gimli::DW_AT_GNU_tail_call
    )
}

/// The indexes of the sorted addresses that lie in a range.
pub fn within(addresses: &[u64], range: &Range<u64>) -> Range<usize> {
    let first = addresses.partition_point(|&address| address < range.start);
    first
        ..first
            + addresses[first..]
                .iter()
                .take_while(|&&address| address < range.end)
                .count()
}

/// A linker moves the ranges of code that it dropped to the first or last addresses.
pub fn is_live(start: u64) -> bool {
    start > 1 && start < u64::MAX - 1
}

impl Scan {
    /// The innermost scope at each of these sorted addresses. Of functions that were folded into one, the first counts.
    pub fn scopes_at(&self, addresses: &[u64]) -> Vec<Option<ScopeId>> {
        let mut scopes = vec![None; addresses.len()];
        for &(ref range, scope) in &self.ranges {
            let function = self.outermost(scope);
            for found in &mut scopes[within(addresses, range)] {
                if found.is_none_or(|earlier| self.outermost(earlier) == function) {
                    *found = Some(scope);
                }
            }
        }
        scopes
    }

    fn outermost(&self, mut scope: ScopeId) -> ScopeId {
        while let Some((outer, _)) = self.scopes[scope].call {
            scope = outer;
        }
        scope
    }

    /// The frames at a row in a scope, innermost first. Empty if one of their functions has no name.
    pub fn frames(
        &self,
        innermost: ScopeId,
        row: Row,
        names: &mut Names,
    ) -> gimli::Result<Vec<(Function, Row)>> {
        let mut frames = Vec::new();
        let mut next = Some((innermost, row));
        while let Some((scope, row)) = next {
            let scope = &self.scopes[scope];
            let function = scope.function.map(|offset| names.function(offset));
            let Some(function) = function.transpose()?.flatten() else {
                return Ok(Vec::new());
            };
            frames.push((function, row));
            next = scope.call;
        }
        Ok(frames)
    }

    fn add(&mut self, scope: Scope, ranges: &[Range<u64>]) -> ScopeId {
        let id = self.scopes.push(scope);
        self.ranges
            .extend(ranges.iter().map(|range| (range.clone(), id)));
        id
    }
}

impl<'a> Attributes<'a> {
    fn read(
        unit: UnitRef<Slice<'a>>,
        entries: &mut EntriesRaw<Slice<'a>>,
        abbreviation: &Abbreviation,
    ) -> gimli::Result<Self> {
        let mut found = Self::default();
        for &specification in abbreviation.attributes() {
            let attribute = entries.read_attribute_inline(specification)?;
            let number = || attribute.udata_value().unwrap_or(0) as u32;
            match attribute.name() {
                gimli::DW_AT_low_pc => found.low = unit.attr_address(attribute.raw_value())?,
                gimli::DW_AT_high_pc => found.high = Some(attribute.raw_value()),
                gimli::DW_AT_ranges => found.ranges = Some(attribute.value()),
                gimli::DW_AT_abstract_origin | gimli::DW_AT_call_origin => {
                    found.origin = reference(&unit, attribute.raw_value())
                }
                gimli::DW_AT_call_file => found.call.file = number().into(),
                gimli::DW_AT_call_line => found.call.line = number(),
                gimli::DW_AT_call_column => found.call.column = number(),
                gimli::DW_AT_call_return_pc => {
                    found.return_address = unit.attr_address(attribute.raw_value())?
                }
                name if marks_tail_call(name) => found.is_tail = true,
                _ => {}
            }
        }
        Ok(found)
    }

    fn ranges(&self, unit: UnitRef<Slice<'a>>, ranges: &mut Vec<Range<u64>>) -> gimli::Result<()> {
        ranges.clear();
        if let Some(list) = self
            .ranges
            .map(|value| unit.attr_ranges(value))
            .transpose()?
            .flatten()
        {
            for range in list {
                ranges.push(range.map(|range| range.begin..range.end)?);
            }
        } else if let (Some(low), Some(high)) = (self.low, self.high) {
            let end = unit
                .attr_address(high)?
                .or_else(|| low.checked_add(high.udata_value()?));
            ranges.extend(end.map(|end| low..end));
        }
        ranges.retain(|range| is_live(range.start));
        Ok(())
    }
}
