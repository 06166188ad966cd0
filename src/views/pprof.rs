//! Profiles for pprof: the messages of its `profile.proto`, in gzip.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::folded::NO_FRAMES;
use crate::arena::Arena;
use crate::demangle::demangle;
use crate::hash::Map;
use crate::profile::{Profile, SampleId, Shares, Symbol};

/// The first is shown unless another is asked for.
const SAMPLE_TYPES: [&str; 3] = ["cold", "hinted", "total"];

/// Messages of one type that follow each other read as one, so a profile can be written a sample at a time.
#[derive(Message)]
struct Part {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, optional, tag = "2")]
    sample: Option<Sample>,
    #[prost(message, optional, tag = "3")]
    mapping: Option<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "14")]
    default_sample_type: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

/// Tells pprof not to look for a binary.
#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, optional, tag = "4")]
    line: Option<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(int64, tag = "2")]
    line: i64,
    #[prost(int64, tag = "3")]
    column: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "3")]
    mangled_name: i64,
    #[prost(int64, tag = "4")]
    file: i64,
    #[prost(int64, tag = "5")]
    first_line: i64,
}

pub fn write(
    profile: &Profile,
    shares: &Arena<SampleId, Shares>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, GzEncoder::new(out, Compression::fast()));
    let tables = tables(profile);
    let unknown = tables.locations.len() as u64;
    out.write_all(&tables.encode_to_vec())?;
    for (sample, stack) in profile.stacks.iter() {
        let locations = stack
            .iter()
            .map(|frame| u64::from(frame.0) + 1)
            .chain(stack.is_empty().then_some(unknown));
        let values = [
            shares[sample].cold,
            shares[sample].hinted,
            shares[sample].all,
        ];
        let sample = Sample {
            locations: locations.collect(),
            values: values.map(|bytes| bytes as i64).into(),
        };
        out.write_all(
            &Part {
                sample: Some(sample),
                ..Part::default()
            }
            .encode_to_vec(),
        )?;
    }
    out.into_inner()?.finish().map(drop)
}

/// Everything but the samples. Ids count from 1, and the last location stands for a stack without frames.
fn tables(profile: &Profile) -> Part {
    let mut tables = Tables::default();
    tables.string("");
    for name in SAMPLE_TYPES {
        let sample_type = ValueType {
            name: tables.string(name),
            unit: tables.string("bytes"),
        };
        tables.part.sample_types.push(sample_type);
    }
    tables.part.default_sample_type = tables.string(SAMPLE_TYPES[0]);
    tables.part.mapping = Some(Mapping {
        id: 1,
        has_functions: true,
    });

    for locations in profile
        .locations
        .rows()
        .chunk_by(|a, b| a.function == b.function)
    {
        let unnamed = Symbol {
            name: format!("{:#x}", locations[0].function),
            ..Symbol::default()
        };
        let symbol = profile
            .symbols
            .get(&locations[0].function)
            .unwrap_or(&unnamed);
        let function = tables.function(symbol);
        for location in locations {
            // Without the function's first line, an offset would pass for a line of the file.
            let line = if symbol.first_line == 0 {
                0
            } else {
                symbol
                    .first_line
                    .wrapping_add_signed(location.signed_offset())
            };
            tables.location(Line {
                function,
                line: line.into(),
                column: if line == 0 { 0 } else { location.column.into() },
            });
        }
    }
    let function = tables.function(&Symbol {
        name: NO_FRAMES.into(),
        ..Symbol::default()
    });
    tables.location(Line {
        function,
        line: 0,
        column: 0,
    });
    tables.part
}

#[derive(Default)]
struct Tables {
    part: Part,
    strings: Map<String, i64>,
}

impl Tables {
    fn string(&mut self, text: &str) -> i64 {
        *self.strings.entry(text.into()).or_insert_with(|| {
            self.part.strings.push(text.into());
            self.part.strings.len() as i64 - 1
        })
    }

    fn function(&mut self, symbol: &Symbol) -> u64 {
        let id = self.part.functions.len() as u64 + 1;
        let [name, mangled_name, file] =
            [&demangle(&symbol.name), &symbol.name, &symbol.file].map(|text| self.string(text));
        self.part.functions.push(Function {
            id,
            name,
            mangled_name,
            file,
            first_line: symbol.first_line.into(),
        });
        id
    }

    fn location(&mut self, line: Line) {
        self.part.locations.push(Location {
            id: self.part.locations.len() as u64 + 1,
            mapping: 1,
            line: Some(line),
        });
    }
}
