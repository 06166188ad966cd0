//! The YAML form of an indexed profile.
//!
//! LLVM's own layout comes in gigabytes, and has a reader of its own. At the first line in any other layout, a general
//! parser takes over the rest of the stream.

mod general;
mod lines;
mod write;

use std::io::{self, Read};

pub use write::write;

use super::block::{COUNTER_TAGS, FIELDS};
use crate::error::{Code, Error, InputError};

use crate::profile::{Counters, ProfileBuilder};

/// Starts every file that a tool wrote, and such a file ends in `...`.
const SUMMARY: &str = "# MemProfSummary:";
const KEPT_BYTES: usize = 4096;

pub fn read(stream: &mut dyn Read, builder: &mut ProfileBuilder) -> Result<(), Error> {
    let mut stream = Ends {
        stream,
        first: Vec::new(),
        last: Vec::new(),
        length: 0,
        ended: false,
    };
    let outcome = lines::read(&mut stream, builder).and_then(|handover| match handover {
        Some(handover) => Ok(general::read(
            &mut handover.text.as_slice().chain(&mut stream),
            handover.line_shift,
            builder,
        )?),
        None => Ok(()),
    });
    if stream.is_cut_off() {
        let cause =
            "the profile is cut off: it starts with LLVM's summary, but its last line is not `...`";
        return Err(
            InputError::new(Code::InvalidProfile, cause, "send the whole file")
                .at_byte(stream.length)
                .into(),
        );
    }
    outcome
}

/// Remembers how a stream starts and ends.
struct Ends<'a> {
    stream: &'a mut dyn Read,
    first: Vec<u8>,
    last: Vec<u8>,
    length: u64,
    ended: bool,
}

impl Ends<'_> {
    fn is_cut_off(&self) -> bool {
        let mut lines = self
            .last
            .split(|byte| b"\r\n".contains(byte))
            .map(<[u8]>::trim_ascii);
        let last_line = lines.rfind(|line| !line.is_empty() && !line.starts_with(b"#"));
        let from_tool = memchr::memmem::find(&self.first, SUMMARY.as_bytes()).is_some();
        self.ended && from_tool && !last_line.is_some_and(|line| line.starts_with(b"..."))
    }
}

impl Read for Ends<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        self.first
            .extend(&buffer[..length.min(KEPT_BYTES - self.first.len())]);
        self.last
            .extend(&buffer[length.saturating_sub(KEPT_BYTES)..length]);
        self.last
            .drain(..self.last.len().saturating_sub(KEPT_BYTES));
        self.length += length as u64;
        self.ended |= length == 0 && !buffer.is_empty();
        Ok(length)
    }
}

/// `None` for text that is not a number, such as a function's name.
fn spelt_number(text: &str) -> Option<Result<u64, std::num::ParseIntError>> {
    match text.strip_prefix("0x") {
        Some(digits) => Some(u64::from_str_radix(digits, 16)),
        None => text
            .bytes()
            .all(|letter| letter.is_ascii_digit())
            .then(|| text.parse()),
    }
}

/// A field of a `MemInfoBlock`, by its tag.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(try_from = "String")]
struct Field(usize);

impl Field {
    fn named(name: &[u8]) -> Option<Self> {
        FIELDS
            .iter()
            .position(|field| field.0.as_bytes() == name)
            .map(|index| Self(index + 1))
    }

    fn set(self, counters: &mut Counters, value: u64) {
        let Counters {
            allocations,
            bytes,
            lifetime_ms,
            access_density,
        } = counters;
        if let Some(index) = COUNTER_TAGS.iter().position(|&tag| tag == self.0) {
            *[allocations, bytes, lifetime_ms, access_density][index] = value;
        }
    }
}

impl TryFrom<String> for Field {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::named(name.as_bytes())
            .ok_or_else(|| format!("a MemInfoBlock has no field {name:.60}"))
    }
}
