//! Debug info for clones.
//!
//! A clone has its instructions at the same offsets as its original. So the original's line table and
//! inlined calls describe it too, once each address is written as the clone's symbol plus an offset:
//!
//! ```text
//! target      make      0x4010  line 12     0x4018..0x4030  reserve(), inlined at line 13
//! object      make.memprof.1+0  line 12        +0x8..+0x20  reserve(), inlined at line 13
//! ```
//!
//! Each unit of the target that has a cloned function gets one unit here. A clone keeps its original's
//! name, so a breakpoint on that name stops in every version. Variables and types are left out.

use std::collections::BTreeMap;

use gimli::write::{
    Address, AttributeValue, Dwarf, FileId, LineProgram, LineString, Range, RangeList, StringTable,
    Unit, UnitEntryId,
};
use gimli::{DwAt, Encoding, Format, LineEncoding};

use super::object_file;
use crate::error::InputError;
use crate::formats::symbols::{Body, DebugInfo, Place, SourceFunction, UnitBodies};
use crate::native::machine::Machine;

/// Every debugger reads version 4, and may find it beside version 5 in one file.
const ENCODING: Encoding = Encoding {
    address_size: 8,
    format: Format::Dwarf32,
    version: 4,
};

pub struct ClonedFunction<'a> {
    /// The original's address in the target.
    pub original: u64,
    /// The clone's global symbol.
    pub symbol: &'a [u8],
}

/// A relocatable object that holds nothing but debug info for these clones. A clone whose original has
/// none gets none.
pub fn describe_clones(
    machine: &dyn Machine,
    debug_info: &DebugInfo,
    clones: &[ClonedFunction],
) -> Result<Vec<u8>, InputError> {
    let mut symbols_of = BTreeMap::<u64, Vec<usize>>::new();
    for (symbol, clone) in clones.iter().enumerate() {
        symbols_of.entry(clone.original).or_default().push(symbol);
    }
    let originals: Vec<u64> = symbols_of.keys().copied().collect();

    let mut dwarf = Dwarf::new();
    for source in debug_info.bodies(&originals)? {
        let mut writer = UnitWriter::new(&source, &mut dwarf.strings);
        for body in &source.bodies {
            for &symbol in &symbols_of[&body.address] {
                writer.add_clone(body, symbol);
            }
        }
        let unit = writer.finish();
        dwarf.units.add(unit);
    }
    let symbols: Vec<_> = clones.iter().map(|clone| clone.symbol).collect();
    object_file::write(machine, dwarf, &symbols)
}

struct UnitWriter<'a> {
    source: &'a UnitBodies,
    strings: &'a mut StringTable,
    unit: Unit,
    /// Parallel to the source's files.
    files: Vec<FileId>,
    /// Parallel to the source's functions: the entry that inlined copies refer to.
    abstract_functions: Vec<Option<UnitEntryId>>,
    ranges: Vec<Range>,
}

impl<'a> UnitWriter<'a> {
    fn new(source: &'a UnitBodies, strings: &'a mut StringTable) -> Self {
        let mut lines = LineProgram::new(
            ENCODING,
            LineEncoding::default(),
            path(&source.folder),
            None,
            path(&source.name),
            None,
        );
        let folder = lines.default_directory();
        let files = source.files.iter();
        let files = files
            .map(|file| lines.add_file(path(file), folder, None))
            .collect();
        Self {
            source,
            strings,
            unit: Unit::new(ENCODING, lines),
            files,
            abstract_functions: vec![None; source.functions.len()],
            ranges: Vec::new(),
        }
    }

    fn add_clone(&mut self, body: &Body, symbol: usize) {
        let function = self.add_function(&self.source.functions[body.function]);
        let whole = 0..body.size;
        self.set_ranges(function, symbol, std::slice::from_ref(&whole));
        self.ranges.push(range(symbol, &whole));

        let mut entries = Vec::with_capacity(body.inlined.len());
        for call in &body.inlined {
            let origin = AttributeValue::UnitRef(self.abstract_function(call.function));
            let parent = call.parent.map_or(function, |parent| entries[parent]);
            let entry = self.unit.add(parent, gimli::DW_TAG_inlined_subroutine);
            self.set(entry, gimli::DW_AT_abstract_origin, origin);
            self.set_ranges(entry, symbol, &call.offsets);
            self.set_file(entry, gimli::DW_AT_call_file, call.place);
            self.set_number(entry, gimli::DW_AT_call_line, call.place.line);
            self.set_number(entry, gimli::DW_AT_call_column, call.place.column);
            entries.push(entry);
        }
        self.add_lines(body, symbol);
    }

    fn add_lines(&mut self, body: &Body, symbol: usize) {
        let program = &mut self.unit.line_program;
        program.begin_sequence(Some(address(symbol, 0)));
        for line in &body.lines {
            let Some(file) = line.place.file else {
                continue;
            };
            let row = program.row();
            row.address_offset = line.offset;
            row.file = self.files[file];
            row.line = line.place.line.into();
            row.column = line.place.column.into();
            row.discriminator = line.discriminator;
            row.is_statement = line.is_statement;
            row.prologue_end = line.ends_prologue;
            row.epilogue_begin = line.begins_epilogue;
            program.generate_row();
        }
        program.end_sequence(body.size);
    }

    fn abstract_function(&mut self, index: usize) -> UnitEntryId {
        if let Some(known) = self.abstract_functions[index] {
            return known;
        }
        let entry = self.add_function(&self.source.functions[index]);
        let inlined = AttributeValue::Inline(gimli::DW_INL_inlined);
        self.set(entry, gimli::DW_AT_inline, inlined);
        self.abstract_functions[index] = Some(entry);
        entry
    }

    fn add_function(&mut self, function: &SourceFunction) -> UnitEntryId {
        let entry = self.unit.add(self.unit.root(), gimli::DW_TAG_subprogram);
        if let Some(name) = &function.linkage_name {
            self.set_text(entry, gimli::DW_AT_linkage_name, name);
        }
        // gdb ignores a function that has no plain name.
        if let Some(name) = function
            .plain_name
            .as_ref()
            .or(function.linkage_name.as_ref())
        {
            self.set_text(entry, gimli::DW_AT_name, name);
        }
        self.set_file(entry, gimli::DW_AT_decl_file, function.place);
        self.set_number(entry, gimli::DW_AT_decl_line, function.place.line);
        entry
    }

    fn finish(mut self) -> Unit {
        let root = self.unit.root();
        self.set_text(root, gimli::DW_AT_producer, "coldcall");
        if let Some(language) = self.source.language {
            self.set(
                root,
                gimli::DW_AT_language,
                AttributeValue::Language(language),
            );
        }
        self.set_text(root, gimli::DW_AT_name, &self.source.name);
        self.set_text(root, gimli::DW_AT_comp_dir, &self.source.folder);
        let base = AttributeValue::Address(Address::Constant(0));
        self.set(root, gimli::DW_AT_low_pc, base);
        let ranges = RangeList(std::mem::take(&mut self.ranges));
        let ranges = AttributeValue::RangeListRef(self.unit.ranges.add(ranges));
        self.set(root, gimli::DW_AT_ranges, ranges);
        self.unit
    }

    fn set_ranges(&mut self, entry: UnitEntryId, symbol: usize, offsets: &[std::ops::Range<u64>]) {
        if let [only] = offsets {
            let start = AttributeValue::Address(address(symbol, only.start));
            self.set(entry, gimli::DW_AT_low_pc, start);
            let length = AttributeValue::Udata(only.end - only.start);
            self.set(entry, gimli::DW_AT_high_pc, length);
        } else {
            let list = offsets.iter().map(|offsets| range(symbol, offsets));
            let list = self.unit.ranges.add(RangeList(list.collect()));
            self.set(
                entry,
                gimli::DW_AT_ranges,
                AttributeValue::RangeListRef(list),
            );
        }
    }

    fn set_file(&mut self, entry: UnitEntryId, name: DwAt, place: Place) {
        if let Some(file) = place.file {
            self.set(
                entry,
                name,
                AttributeValue::FileIndex(Some(self.files[file])),
            );
        }
    }

    fn set_number(&mut self, entry: UnitEntryId, name: DwAt, number: u32) {
        self.set(entry, name, AttributeValue::Udata(number.into()));
    }

    fn set_text(&mut self, entry: UnitEntryId, name: DwAt, text: &str) {
        let text = self.strings.add(text);
        self.set(entry, name, AttributeValue::StringRef(text));
    }

    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(name, value);
    }
}

/// A line table cannot hold an empty path.
fn path(text: &str) -> LineString {
    LineString::String(if text.is_empty() { "." } else { text }.into())
}

fn address(symbol: usize, offset: u64) -> Address {
    Address::Symbol {
        symbol,
        addend: offset as i64,
    }
}

/// Both ends are relocated, so that the range is empty if the linker drops the clone.
fn range(symbol: usize, offsets: &std::ops::Range<u64>) -> Range {
    Range::StartEnd {
        begin: address(symbol, offsets.start),
        end: address(symbol, offsets.end),
    }
}
