//! Reads a profile in any YAML layout.

use std::collections::BTreeMap;
use std::io::Read;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Field, spelt_number};
use crate::error::{Code, InputError};
use crate::hash::Guid;
use crate::profile::{Counters, Location, LocationId, ProfileBuilder};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Document {
    heap_profile_records: Option<Vec<Record>>,
    #[serde(rename = "DataAccessProfiles")]
    _about_global_variables: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Record {
    #[serde(rename = "GUID")]
    function: Function,
    alloc_sites: Option<Vec<Allocation>>,
    call_sites: Option<Vec<CallSite>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Allocation {
    callstack: Frames,
    mem_info_block: BTreeMap<Field, Number<u64>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct CallSite {
    frames: Frames,
    callee_guids: Option<Vec<Function>>,
}

#[derive(Deserialize)]
#[serde(try_from = "Vec<Frame>")]
struct Frames(Box<[Frame]>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Frame {
    function: Function,
    line_offset: Number<u32>,
    column: Number<u32>,
    is_inline_frame: bool,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
enum Function {
    Guid(Guid),
    Name(Box<str>),
}

/// LLVM reads every scalar as text, so a number may be in quotes.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String", bound = "T: TryFrom<u64>")]
struct Number<T>(T);

impl<T: TryFrom<u64>> TryFrom<String> for Number<T> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = spelt_number(&text)
            .and_then(Result::ok)
            .and_then(|number| number.try_into().ok());
        number.map(Self).ok_or_else(|| {
            format!(
                "`{text:.40}` is not a whole number of {} bits",
                8 * size_of::<T>()
            )
        })
    }
}

impl TryFrom<Vec<Frame>> for Frames {
    type Error = &'static str;

    fn try_from(frames: Vec<Frame>) -> Result<Self, Self::Error> {
        if frames.is_empty() {
            Err("a stack has no frames")
        } else {
            Ok(Self(frames.into()))
        }
    }
}

impl TryFrom<String> for Function {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match spelt_number(&text) {
            Some(guid) => guid
                .map(Self::Guid)
                .map_err(|_| format!("`{text:.40}` is not a 64-bit GUID")),
            None => Ok(Self::Name(text.into())),
        }
    }
}

/// Each document is a profile of its own.
pub fn read(
    mut stream: &mut dyn Read,
    line_shift: i64,
    builder: &mut ProfileBuilder,
) -> Result<(), InputError> {
    // The job's limits bound the text. The parser's own still bound nesting, and what aliases expand to.
    let budget = serde_saphyr::budget! {
        max_reader_input_bytes: None,
        max_events: usize::MAX,
        max_nodes: usize::MAX,
        max_total_scalar_bytes: usize::MAX,
        enforce_alias_anchor_ratio: false,
    };
    let options =
        serde_saphyr::options! { budget: budget, with_snippet: false, emit_comments: false };
    for document in serde_saphyr::read_with_options::<_, Document>(&mut stream, options) {
        let document = document.map_err(|error| syntax_error(&error, line_shift))?;
        document
            .heap_profile_records
            .into_iter()
            .flatten()
            .try_for_each(|record| add(record, builder))?;
        builder.end_file();
    }
    builder.end_file();
    Ok(())
}

fn syntax_error(error: &serde_saphyr::Error, line_shift: i64) -> InputError {
    if matches!(error, serde_saphyr::Error::IOError { cause } if cause.kind() == std::io::ErrorKind::InvalidData)
    {
        return crate::error::text::not_utf8(Code::InvalidProfile);
    }
    let text = error.to_string().replace(char::is_control, " ");
    // The parser's own line numbers count from where it took over.
    let cause = format!(
        "{:.300}",
        text.split(" at line ").next().unwrap_or_default()
    );
    let refusal = InputError::new(
        Code::InvalidProfile,
        cause,
        "follow the YAML example in docs/profiles.md",
    );
    match error.location() {
        Some(place) => refusal.at_line(place.line().saturating_add_signed(line_shift)),
        None => refusal,
    }
}

fn add(record: Record, builder: &mut ProfileBuilder) -> Result<(), InputError> {
    let function = guid(&record.function, builder);
    for allocation in record.alloc_sites.into_iter().flatten() {
        let frames = locations(&allocation.callstack, builder);
        let mut counters = Counters::default();
        for (field, value) in allocation.mem_info_block {
            field.set(&mut counters, value.0);
        }
        let stack = builder.stack(&frames)?;
        builder.list(function, stack, counters);
    }
    for site in record.call_sites.into_iter().flatten() {
        let targets: Vec<_> = site
            .callee_guids
            .iter()
            .flatten()
            .map(|target| guid(target, builder))
            .collect();
        let frames = locations(&site.frames, builder);
        builder.list_site(function, &frames, &targets)?;
    }
    Ok(())
}

fn guid(function: &Function, builder: &mut ProfileBuilder) -> Guid {
    match function {
        Function::Guid(guid) => *guid,
        Function::Name(name) => builder.named(name),
    }
}

fn locations(frames: &Frames, builder: &mut ProfileBuilder) -> Vec<LocationId> {
    let location = |&Frame {
                        ref function,
                        line_offset,
                        column,
                        is_inline_frame,
                    }| {
        let function = guid(function, builder);
        builder.location(Location {
            function,
            line_offset: line_offset.0,
            column: column.0,
            inlined: is_inline_frame,
        })
    };
    frames.0.iter().map(location).collect()
}
