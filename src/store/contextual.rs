//! The stored form of a contextual analysis.
//!
//! A version byte, then three columns: the report as JSON, and the profile as a bitstream after and
//! before the decisions. The last is empty if there were none.

use std::io;

use super::columns::{Reader, Writer, damaged};
use crate::analysis::ContextualAnalysis;
use crate::formats::ctxprof::binary;

const VERSION: u8 = 1;

pub fn encode(analysis: &ContextualAnalysis) -> io::Result<Vec<u8>> {
    let before = analysis
        .before
        .as_ref()
        .map(binary::write)
        .unwrap_or_default();
    let mut bytes = vec![VERSION];
    let mut out = Writer(&mut bytes);
    out.bytes(&serde_json::to_vec(&analysis.report)?)?;
    out.bytes(&binary::write(&analysis.after))?;
    out.bytes(&before)?;
    Ok(bytes)
}

pub fn decode(bytes: &[u8]) -> io::Result<ContextualAnalysis> {
    let columns = bytes
        .strip_prefix(&[VERSION])
        .ok_or_else(|| damaged("their version is unknown"))?;
    let mut from = Reader(columns);
    let report = serde_json::from_slice(from.bytes()?).map_err(damaged)?;
    let after = binary::read(from.bytes()?).map_err(damaged)?;
    let before = match from.bytes()? {
        [] => None,
        bitstream => Some(binary::read(bitstream).map_err(damaged)?),
    };
    Ok(ContextualAnalysis {
        report,
        before,
        after,
    })
}
