//! An analysis to and from `results.bin`, in every released version.
//!
//! The file is a magic word, a version byte and a kind byte, then zstd frames of [`columns`].
//! Version 2 adds columns at the end for a linked target. Other jobs are still written as version 1, so
//! that an older server in the same farm can read them.

mod columns;
pub mod contextual;
mod heap;
mod numbers;
pub mod profile;
mod program;

use std::io::{self, Write};

use columns::{Reader, Writer, damaged};

use crate::analysis::Analysis;
use crate::program::Origin;

const MAGIC: &[u8] = b"coldcall results";
const FIRST_VERSION: u8 = 1;
const TARGET_VERSION: u8 = 2;
const HEAP: u8 = b'h';
const CONTEXTUAL: u8 = b'c';

pub fn encode(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    let (kind, frames) = match analysis {
        Analysis::Heap(analysis) => {
            let (profile, rest) = rayon::join(
                || compressed(|out| heap::encode_profile(analysis, out)),
                || compressed(|out| heap::encode_rest(analysis, out)),
            );
            (HEAP, [profile?, rest?].concat())
        }
        Analysis::Contextual(analysis) => (
            CONTEXTUAL,
            compressed(|out| out.bytes(&contextual::encode(analysis)?))?,
        ),
    };
    let version = match analysis {
        Analysis::Heap(analysis) if analysis.program.origin == Origin::Target => TARGET_VERSION,
        _ => FIRST_VERSION,
    };
    out.write_all(MAGIC)?;
    out.write_all(&[version, kind])?;
    out.write_all(&frames)
}

pub fn decode(bytes: &[u8]) -> io::Result<Analysis> {
    let Some([version, kind, frames @ ..]) = bytes.strip_prefix(MAGIC) else {
        return Err(damaged("no header"));
    };
    if ![FIRST_VERSION, TARGET_VERSION].contains(version) {
        let cause =
            format!("the results have format {version}, from a later coldcall; upgrade this one");
        return Err(io::Error::other(cause));
    }
    let columns = zstd::decode_all(frames).map_err(damaged)?;
    let mut from = Reader(&columns);
    match *kind {
        HEAP => {
            let mut analysis = heap::decode(&mut from)?;
            if *version == TARGET_VERSION {
                program::decode_target(&mut analysis.program, &mut from)?;
            }
            Ok(Analysis::Heap(Box::new(analysis)))
        }
        CONTEXTUAL => Ok(Analysis::Contextual(Box::new(contextual::decode(
            from.bytes()?,
        )?))),
        _ => Err(damaged("their kind is unknown")),
    }
}

/// The frame's checksum is what lets decoding trust the ids inside.
fn compressed(write: impl FnOnce(&mut Writer) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
    encoder.include_checksum(true)?;
    write(&mut Writer(&mut encoder))?;
    encoder.finish()
}
