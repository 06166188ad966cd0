//! Tells a file's kind from its first bytes.

use memchr::memmem;

use crate::error::{self, Code, InputError};
use crate::formats::recording::Document;
use crate::formats::{ctxprof, indexed, raw};
use crate::native::facts::LinkFacts;
use crate::thinlto::bitcode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Raw,
    Indexed,
    Yaml,
    Recording,
    Program,
    /// An executable, a shared library or a debug file.
    Binary,
    /// A relocatable ELF file, which may hold bitcode.
    NativeObject,
    Bitcode,
    Contextual,
    /// What `coldcall link` knows about the target that it sends.
    LinkFacts,
}

pub fn of(head: &[u8]) -> Result<Kind, InputError> {
    let text = head
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(head)
        .trim_ascii_start();
    let is_text = !text[..text.len().min(256)].contains(&0);
    Ok(match head {
        _ if head.starts_with(&raw::MAGIC) => Kind::Raw,
        _ if head.starts_with(&indexed::MAGIC) => Kind::Indexed,
        [0x7f, b'E', b'L', b'F', ..] if matches!(head.get(16..18), Some([1, 0] | [0, 1])) => {
            Kind::NativeObject
        }
        [0x7f, b'E', b'L', b'F', ..] => Kind::Binary,
        _ if bitcode::recognizes(head) => Kind::Bitcode,
        _ if is_text && text.starts_with(b"{") && has_key(text, Document::MARK) => Kind::Recording,
        _ if is_text && text.starts_with(b"{") && has_key(text, LinkFacts::MARK) => Kind::LinkFacts,
        _ if is_text
            && ["HeapProfileRecords", "MemProfSummary", "DataAccessProfiles"]
                .iter()
                .any(|key| has_key(text, key)) =>
        {
            Kind::Yaml
        }
        _ if is_text && text.starts_with(b"{") && has_key(text, "functions") => Kind::Program,
        _ if ctxprof::recognizes(head) => Kind::Contextual,
        _ if text.starts_with(b"{") => Kind::Program,
        _ => {
            return Err(error::text::utf16(head, Code::UnknownFormat)
                .or_else(|| json_behind_comment(text))
                .unwrap_or_else(|| refusal(head, text)));
        }
    })
}

/// For a file that may be there by chance. A build folder has JSON of many other kinds.
pub fn of_stray(head: &[u8]) -> Result<Kind, InputError> {
    let kind = of(head)?;
    let is_other_json = match kind {
        Kind::Program => !has_key(head, "functions"),
        Kind::Contextual => ctxprof::may_be_decisions(head) && !has_key(head, "callsite"),
        _ => false,
    };
    match is_other_json {
        true => Err(refusal(head, head)),
        false => Ok(kind),
    }
}

/// Whether `key` is followed by a colon somewhere, as a key of YAML or JSON is.
fn has_key(text: &[u8], key: &str) -> bool {
    memmem::find_iter(text, key).any(|at| {
        text[at + key.len()..]
            .iter()
            .find(|byte| !b"\"' \t".contains(byte))
            == Some(&b':')
    })
}

fn json_behind_comment(text: &[u8]) -> Option<InputError> {
    let mut lines = text
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii_start);
    let has_json = lines.any(|line| line.starts_with(b"{") || line.starts_with(b"["))
        || text.starts_with(b"/*") && has_key(text, "functions");
    let error = serde_json::from_slice::<serde::de::IgnoredAny>(text).err()?;
    error::text::json_comment(text, &error, Code::UnknownFormat).filter(|_| has_json)
}

fn refusal(head: &[u8], text: &[u8]) -> InputError {
    let starts_line = |start: &str| {
        text.split(|&byte| byte == b'\n')
            .any(|line| line.starts_with(start.as_bytes()))
    };
    let (code, cause, remedy) = if text.is_empty() {
        (
            Code::EmptyFile,
            "the file is empty",
            "if it is a raw profile, let the profiled process exit before sending it",
        )
    } else if raw::MAGIC.starts_with(head) || indexed::MAGIC.starts_with(head) {
        (
            Code::InvalidProfile,
            "the profile is cut off in its first eight bytes",
            "send the whole file",
        )
    } else if ["Recorded MIBs", "MIB:", "Memory allocation stack id"]
        .into_iter()
        .any(starts_line)
    {
        (
            Code::TextProfile,
            "this is the runtime's text output, which has no densities",
            "profile again without print_text=1 in MEMPROF_OPTIONS",
        )
    } else if has_key(text, "MemprofProfile") {
        (
            Code::TextProfile,
            "this is llvm-profdata's listing of a raw profile",
            "send the raw profile itself, with its executable",
        )
    } else if head.starts_with(b"\x81rforpl\xff") {
        (
            Code::NotAHeapProfile,
            "this raw profile has instrumentation counts",
            "send a profile of a program built with -fmemory-profile",
        )
    } else {
        let remedy = "send a recording, a raw, indexed or YAML heap profile, an ELF executable, ThinLTO objects, a program in JSON or a \
                      contextual profile: plain or with gzip, zstd or xz, loose or in a tar archive";
        (
            Code::UnknownFormat,
            "the file is of no kind that coldcall reads",
            remedy,
        )
    };
    InputError::new(code, cause, remedy).at_byte(0)
}
