//! Contextual profiles and inlining decisions as files.

pub mod binary;
mod decisions;
#[cfg(test)]
mod tests;
pub mod yaml_reader;
pub mod yaml_writer;

use std::io::{self, Write};

use crate::ctxprof::{Decision, Flat, Tree};
use crate::error::{Code, InputError};

const BOM: &[u8] = b"\xef\xbb\xbf";

/// Whether a file that starts so is a contextual profile, as a bitstream or as YAML, or a list of decisions.
pub fn recognizes(head: &[u8]) -> bool {
    kind(head).is_some()
}

/// Any array of objects in JSON may be.
pub fn may_be_decisions(head: &[u8]) -> bool {
    matches!(kind(head), Some(Kind::Decisions))
}

enum Kind {
    Binary,
    Yaml,
    Decisions,
}

/// Text is told by its first key, and by the brackets before that.
fn kind(head: &[u8]) -> Option<Kind> {
    if head.starts_with(&binary::MAGIC) {
        return Some(Kind::Binary);
    }
    let lines = head
        .strip_prefix(BOM)
        .unwrap_or(head)
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii_start);
    let lines = lines.map(|line| {
        line.strip_prefix(b"---")
            .unwrap_or(line)
            .split(|byte| b"#%".contains(byte))
            .next()
    });
    let mut text = lines
        .flatten()
        .flatten()
        .filter(|byte| !byte.is_ascii_whitespace() && !b"\"'".contains(byte))
        .peekable();
    let opening = Vec::from_iter(
        std::iter::from_fn(|| text.next_if(|byte| b"[]{-".contains(byte)))
            .take(4)
            .copied(),
    );
    let key = Vec::from_iter(
        text.take_while(|byte| byte.is_ascii_alphabetic())
            .take(32)
            .copied(),
    );
    match (&opening[..], &key[..]) {
        (b"" | b"{", b"Contexts" | b"FlatProfiles") => Some(Kind::Yaml),
        (b"-" | b"-{" | b"[{", b"Guid" | b"Counters" | b"Callsites") => Some(Kind::Yaml),
        ([b'[', b'{', ..] | b"[]", _) => Some(Kind::Decisions),
        _ => None,
    }
}

/// A contextual job's files, each with its name.
#[derive(Debug, Default)]
pub struct Inputs {
    pub profile: Option<(String, Tree)>,
    pub decisions: Option<(String, Vec<Decision>)>,
}

impl Inputs {
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<(), InputError> {
        let text = bytes.strip_prefix(BOM).unwrap_or(bytes);
        match kind(bytes) {
            Some(Kind::Binary) => {
                binary::read(bytes).and_then(|tree| fill(&mut self.profile, name, tree, "profile"))
            }
            Some(Kind::Decisions) => decisions::read(text).and_then(|decisions| {
                fill(&mut self.decisions, name, decisions, "list of decisions")
            }),
            Some(Kind::Yaml) | None => yaml_reader::read(text)
                .and_then(|tree| fill(&mut self.profile, name, tree, "profile")),
        }
        .map_err(|error| error.in_file(name))
    }

    pub fn is_empty(&self) -> bool {
        self.profile.is_none() && self.decisions.is_none()
    }
}

fn fill<T>(
    slot: &mut Option<(String, T)>,
    name: &str,
    value: T,
    what: &str,
) -> Result<(), InputError> {
    if let Some((first, _)) = slot {
        let cause = format!("a contextual job takes one {what}, and {first} is one already");
        return Err(InputError::new(
            Code::TooManyInputs,
            cause,
            "send each in a job of its own",
        ));
    }
    *slot = Some((name.into(), value));
    Ok(())
}

/// Writes `{"GUID": ["counter", ...]}`, in strings because JSON readers round large numbers.
pub fn write_flat(flat: &Flat, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(b"{")?;
    for (position, (guid, counters)) in flat.iter().enumerate() {
        write!(
            out,
            "{}\n  \"{guid}\": [",
            if position == 0 { "" } else { "," }
        )?;
        for (position, counter) in counters.iter().enumerate() {
            write!(
                out,
                "{}\"{counter}\"",
                if position == 0 { "" } else { ", " }
            )?;
        }
        out.write_all(b"]")?;
    }
    out.write_all(b"\n}\n")
}
