//! All that a backtrace needs of a function: its lines and its inlined calls, by offset from its entry.

use std::ops::Range;
use std::path::Path;

use gimli::{AttributeValue, DwLang, Unit, UnitRef};

use super::names::{EntryOffset, Names};
use super::scan::{Extent, Row, Scan, ScopeId, is_live, scan};
use super::{Request, Slice};
use crate::arena::Arena;
use crate::hash::{Map, Set};

/// The requested functions of one compilation unit.
#[derive(Debug, Default)]
pub struct UnitBodies {
    pub name: String,
    /// Where the compiler ran. Relative paths start there.
    pub folder: String,
    pub language: Option<DwLang>,
    pub files: Vec<String>,
    pub functions: Vec<SourceFunction>,
    /// Sorted by address.
    pub bodies: Vec<Body>,
}

#[derive(Debug, Default)]
pub struct SourceFunction {
    pub linkage_name: Option<String>,
    pub plain_name: Option<String>,
    /// Where it starts. It has no column.
    pub place: Place,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// An index into the unit's files.
    pub file: Option<usize>,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, Default)]
pub struct Body {
    pub address: u64,
    pub size: u64,
    /// An index into the unit's functions.
    pub function: usize,
    /// Each comes after the one that it lies in.
    pub inlined: Vec<InlinedCall>,
    /// Sorted by offset.
    pub lines: Vec<Line>,
}

#[derive(Debug, Default)]
pub struct InlinedCall {
    /// An index into the unit's functions.
    pub function: usize,
    /// The inlined call that it lies in, as an index into the body's.
    pub parent: Option<usize>,
    pub place: Place,
    pub offsets: Vec<Range<u64>>,
}

/// A row of the line table.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    pub offset: u64,
    pub place: Place,
    pub discriminator: u64,
    pub is_statement: bool,
    pub ends_prologue: bool,
    pub begins_epilogue: bool,
}

/// Which body a scope belongs to, and which of its inlined calls it is.
#[derive(Clone, Copy)]
struct Owner {
    body: usize,
    inlined: Option<usize>,
}

struct Collector<'a, 'b> {
    unit: UnitRef<'b, Slice<'a>>,
    names: &'b mut Names<'a>,
    found: UnitBodies,
    /// By the offset of a unit and an index into its table of files.
    files: Map<(usize, u64), Option<usize>>,
    functions: Map<Option<EntryOffset>, usize>,
}

pub(super) fn read<'a>(
    unit: UnitRef<Slice<'a>>,
    names: &mut Names<'a>,
    addresses: &[u64],
) -> gimli::Result<UnitBodies> {
    let request = Request {
        addresses,
        functions: &Set::default(),
    };
    let scan = scan(unit, &request, Extent::WholeFunctions, names)?;
    let text = |text: Option<Slice>| text.unwrap_or_default().to_string_lossy().into_owned();
    let found = UnitBodies {
        name: text(unit.name),
        folder: text(unit.comp_dir),
        language: language(&unit)?,
        ..UnitBodies::default()
    };
    let mut collector = Collector {
        unit,
        names,
        found,
        files: Map::default(),
        functions: Map::default(),
    };
    collector.add_scopes(&scan, addresses)?;
    collector.found.bodies.sort_by_key(|body| body.address);
    collector.add_lines()?;
    Ok(collector.found)
}

fn language(unit: &Unit<Slice>) -> gimli::Result<Option<DwLang>> {
    let root = unit.entry(unit.header.root_offset())?;
    Ok(match root.attr_value(gimli::DW_AT_language) {
        Some(AttributeValue::Language(language)) => Some(language),
        _ => None,
    })
}

impl<'a> Collector<'a, '_> {
    fn add_scopes(&mut self, scan: &Scan, addresses: &[u64]) -> gimli::Result<()> {
        // A function that is split has a body for each requested piece.
        let mut owners = Arena::<ScopeId, Vec<Owner>>::filled(Vec::new(), scan.scopes.len());
        for ranges in scan.ranges.chunk_by(|a, b| a.1 == b.1) {
            let id = ranges[0].1;
            let ranges = ranges.iter().map(|(range, _)| range);
            let scope = &scan.scopes[id];
            let mut own = Vec::new();
            if let Some((parent, call)) = scope.call {
                for &parent in &owners[parent] {
                    own.extend(self.add_inlined(scope.function, ranges.clone(), parent, call)?);
                }
            } else {
                let is_requested =
                    |range: &&Range<u64>| addresses.binary_search(&range.start).is_ok();
                for range in ranges
                    .filter(is_requested)
                    .filter(|range| !range.is_empty())
                {
                    own.push(self.add_body(scope.function, range)?);
                }
            }
            owners[id] = own;
        }
        Ok(())
    }

    fn add_body(&mut self, entry: Option<EntryOffset>, range: &Range<u64>) -> gimli::Result<Owner> {
        let function = self.function(entry)?;
        self.found.bodies.push(Body {
            address: range.start,
            size: range.end - range.start,
            function,
            ..Body::default()
        });
        Ok(Owner {
            body: self.found.bodies.len() - 1,
            inlined: None,
        })
    }

    fn add_inlined<'r>(
        &mut self,
        entry: Option<EntryOffset>,
        ranges: impl Iterator<Item = &'r Range<u64>>,
        parent: Owner,
        call: Row,
    ) -> gimli::Result<Option<Owner>> {
        let Body { address, size, .. } = self.found.bodies[parent.body];
        let offsets: Vec<_> = ranges
            .filter(|range| address <= range.start && range.end <= address + size)
            .filter(|range| !range.is_empty())
            .map(|range| range.start - address..range.end - address)
            .collect();
        if offsets.is_empty() {
            return Ok(None);
        }
        let call = InlinedCall {
            function: self.function(entry)?,
            parent: parent.inlined,
            place: self.place(call),
            offsets,
        };
        let inlined = &mut self.found.bodies[parent.body].inlined;
        inlined.push(call);
        Ok(Some(Owner {
            body: parent.body,
            inlined: Some(inlined.len() - 1),
        }))
    }

    fn add_lines(&mut self) -> gimli::Result<()> {
        let Some(program) = self.unit.line_program.clone() else {
            return Ok(());
        };
        let mut rows = program.rows();
        let mut sequence_start = None;
        while let Some((_, row)) = rows.next_row()? {
            let start = *sequence_start.get_or_insert(row.address());
            if row.end_sequence() {
                sequence_start = None;
            } else if is_live(start) {
                self.add_line(row);
            }
        }
        Ok(())
    }

    fn add_line(&mut self, row: &gimli::LineRow) {
        let bodies = &self.found.bodies;
        let after = bodies.partition_point(|body| body.address <= row.address());
        let Some(index) = after.checked_sub(1) else {
            return;
        };
        let body = &bodies[index];
        let offset = row.address() - body.address;
        // A function that the linker folded into this one describes the same addresses again.
        let goes_back = body.lines.last().is_some_and(|last| offset < last.offset);
        if offset >= body.size || goes_back {
            return;
        }
        let place = self.place(Row::from(row));
        self.found.bodies[index].lines.push(Line {
            offset,
            place,
            discriminator: row.discriminator(),
            is_statement: row.is_stmt(),
            ends_prologue: row.prologue_end(),
            begins_epilogue: row.epilogue_begin(),
        });
    }

    fn function(&mut self, entry: Option<EntryOffset>) -> gimli::Result<usize> {
        if let Some(&known) = self.functions.get(&entry) {
            return Ok(known);
        }
        let declaration = entry.map(|entry| self.names.declaration(entry));
        let declaration = declaration.transpose()?.unwrap_or_default();
        let text = |name: Slice| name.to_string_lossy().into_owned();
        let function = SourceFunction {
            linkage_name: declaration.linkage_name.map(text),
            plain_name: declaration.plain_name.map(text),
            place: Place {
                file: declaration
                    .file
                    .and_then(|(unit, index)| self.file(&unit, index)),
                line: declaration.line.unwrap_or(0) as u32,
                column: 0,
            },
        };
        let index = self.found.functions.len();
        self.found.functions.push(function);
        self.functions.insert(entry, index);
        Ok(index)
    }

    fn place(&mut self, row: Row) -> Place {
        Place {
            file: self.file(self.unit.unit, row.file),
            line: row.line,
            column: row.column,
        }
    }

    /// After link-time optimization, `unit` can be another one, compiled in another folder.
    fn file(&mut self, unit: &Unit<Slice<'a>>, index: u64) -> Option<usize> {
        let key = (unit.header.offset().0, index);
        *self.files.entry(key).or_insert_with(|| {
            let mut path = self.names.path(unit, index)?;
            if let Some(folder) = unit
                .comp_dir
                .filter(|_| unit.comp_dir != self.unit.comp_dir)
            {
                let whole = Path::new(&*folder.to_string_lossy()).join(path);
                path = whole.to_string_lossy().into_owned();
            }
            self.found.files.push(path);
            Some(self.found.files.len() - 1)
        })
    }
}
