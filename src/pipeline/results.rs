//! A finished job of either kind, and the file that it is kept in.
//!
//! The file is a magic word, a version byte and a kind byte, then zstd frames of [`super::columns`].

use std::io::{self, Write};

use super::columns::{Reader, Writer, damaged};
use super::contextual::Contextual;
use super::heap::Heap;
use super::{DiffQuery, View, write_json};
use crate::error::{Code, Error, InputError};

const MAGIC: &[u8] = b"coldcall results";
const VERSION: u8 = 1;

pub enum Results {
    Heap(Box<Heap>),
    Contextual(Box<Contextual>),
}

/// The checksum is what lets decoding trust the ids inside.
fn compressed(write: impl FnOnce(&mut Writer) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
    encoder.include_checksum(true)?;
    write(&mut Writer(&mut encoder))?;
    encoder.finish()
}

impl Results {
    pub(super) fn encode(&self, out: &mut dyn Write) -> io::Result<()> {
        let (kind, frames) = match self {
            Self::Heap(heap) => {
                let profile = || compressed(|out| out.bytes(&heap.encode_profile()));
                let (profile, rest) = rayon::join(profile, || compressed(|out| heap.encode(out)));
                (b'h', vec![profile?, rest?])
            }
            Self::Contextual(contextual) => (
                b'c',
                vec![compressed(|out| out.bytes(&contextual.encode()?))?],
            ),
        };
        out.write_all(&[MAGIC, &[VERSION, kind]].concat())?;
        frames.iter().try_for_each(|frame| out.write_all(frame))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let Some([version, kind, frames @ ..]) = bytes.strip_prefix(MAGIC) else {
            return Err(damaged("no header").into());
        };
        if *version != VERSION {
            return Err(io::Error::other(format!(
                "the results have format {version}, from a later coldcall; upgrade this one"
            ))
            .into());
        }
        let columns = zstd::decode_all(frames).map_err(damaged)?;
        let mut reader = Reader(&columns);
        let first = reader.bytes()?;
        Ok(match kind {
            b'h' => Self::Heap(Box::new(Heap::decode(first, &mut reader)?)),
            _ => Self::Contextual(Box::new(Contextual::decode(first)?)),
        })
    }

    /// Roughly the bytes of memory that this holds.
    pub fn weight(&self) -> usize {
        match self {
            Self::Heap(heap) => heap.weight(),
            Self::Contextual(contextual) => contextual.weight(),
        }
    }

    /// Refuses a bad view before it writes anything. Some views run to gigabytes.
    pub fn render(&self, view: &View, out: &mut dyn Write) -> Result<(), Error> {
        match self {
            Self::Heap(heap) => heap.render(view, out),
            Self::Contextual(contextual) => contextual.render(view, out),
        }
    }

    /// Writes, as JSON, what changed from this job to `other`.
    pub fn diff(&self, other: &Self, query: &DiffQuery, out: &mut dyn Write) -> Result<(), Error> {
        let (Self::Heap(before), Self::Heap(after)) = (self, other) else {
            let cause = "a job on a contextual profile cannot be compared";
            return Err(InputError::new(
                Code::WrongJobKind,
                cause,
                "compare two jobs on heap profiles",
            )
            .into());
        };
        write_json(&before.diff(after, query)?, out)
    }
}
