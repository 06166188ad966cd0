//! An analysis to and from `results.bin`. Every released version is read, and the newest is written.
//!
//! The file is a magic word, a version byte and a kind byte, then zstd frames of [`columns`].
//! Version 2 adds columns at the end for a linked target. Version 3 gives a target its own kind, and adds
//! outcomes and a last column of the contexts that clang does not hint.

mod columns;
pub mod contextual;
mod heap;
mod numbers;
pub mod profile;
mod program;
mod recording;

use std::io::{self, Write};

use columns::{Reader, Writer, damaged};

use crate::analysis::Analysis;
use crate::program::Origin;

const MAGIC: &[u8] = b"coldcall results";
const FIRST_VERSION: u8 = 1;
const TARGET_VERSION: u8 = 2;
const UNHINTABLE_VERSION: u8 = 3;
const NEWEST_VERSION: u8 = UNHINTABLE_VERSION;
const HEAP: u8 = b'h';
const TARGET: u8 = b't';
const CONTEXTUAL: u8 = b'c';

pub fn encode(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    let frames = match analysis {
        Analysis::Heap(analysis) => {
            let (profile, rest) = rayon::join(
                || compressed(|out| heap::encode_profile(analysis, out)),
                || compressed(|out| heap::encode_rest(analysis, out)),
            );
            [profile?, rest?].concat()
        }
        Analysis::Contextual(analysis) => {
            compressed(|out| out.bytes(&contextual::encode(analysis)?))?
        }
    };
    out.write_all(MAGIC)?;
    out.write_all(&[NEWEST_VERSION, kind_of(analysis)])?;
    out.write_all(&frames)
}

fn kind_of(analysis: &Analysis) -> u8 {
    match analysis {
        Analysis::Heap(analysis) if analysis.program.origin == Origin::Target => TARGET,
        Analysis::Heap(_) => HEAP,
        Analysis::Contextual(_) => CONTEXTUAL,
    }
}

pub fn decode(bytes: &[u8]) -> io::Result<Analysis> {
    let Some([version, kind, frames @ ..]) = bytes.strip_prefix(MAGIC) else {
        return Err(damaged("no header"));
    };
    if !(FIRST_VERSION..=NEWEST_VERSION).contains(version) {
        let cause =
            format!("the results have format {version}, from a later coldcall; upgrade this one");
        return Err(io::Error::other(cause));
    }
    let columns = zstd::decode_all(frames).map_err(damaged)?;
    let mut from = Reader(&columns);
    match *kind {
        HEAP | TARGET => {
            let mut analysis = heap::decode(&mut from)?;
            if *version == TARGET_VERSION || *kind == TARGET {
                program::decode_target(&mut analysis.program, &mut from)?;
            }
            if *version >= UNHINTABLE_VERSION {
                program::decode_unhintable(&mut analysis.program, &mut from)?;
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
