//! Writes a profile in the layout that `llvm-profdata show` prints.

use std::io::{self, BufWriter, Write};

use super::SUMMARY;
use crate::arena::{Arena, IdRange};
use crate::formats::records::{narrowed, records, targets};
use crate::profile::{Counters, Location, LocationId, Profile};

pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let line = |&Location {
                    function,
                    line_offset,
                    column,
                    inlined,
                }| {
        format!(
            "          - {{ Function: {function:#x}, LineOffset: {line_offset}, Column: {column}, IsInlineFrame: {inlined} }}\n"
        )
    };
    let lines: Arena<LocationId, String> = profile.locations.rows().iter().map(line).collect();
    let frames = |out: &mut BufWriter<_>, key: &str, frames: &[LocationId]| {
        writeln!(out, "      - {key}:")?;
        frames
            .iter()
            .try_for_each(|&frame| out.write_all(lines[frame].as_bytes()))
    };
    let mut out = BufWriter::with_capacity(1 << 16, out);
    let records = records(profile);

    let contexts = profile.stacks.nonempty().count();
    writeln!(out, "---\n{SUMMARY}\n#   Total contexts: {contexts}")?;
    writeln!(
        out,
        "HeapProfileRecords:{}",
        if records.is_empty() { " []" } else { "" }
    )?;
    for (function, record) in records {
        writeln!(out, "  - GUID:            {function:#x}")?;
        if !record.allocations.is_empty() {
            writeln!(out, "    AllocSites:")?;
        }
        for sample in record.allocations.into_iter().flat_map(IdRange::ids) {
            let Counters {
                allocations,
                bytes,
                lifetime_ms,
                access_density,
            } = narrowed(profile.samples[sample].counters);
            frames(&mut out, "Callstack", &profile.stacks[sample])?;
            writeln!(out, "        MemInfoBlock:")?;
            writeln!(out, "          AllocCount:      {allocations}")?;
            writeln!(out, "          TotalSize:       {bytes}")?;
            writeln!(out, "          TotalLifetime:   {lifetime_ms}")?;
            writeln!(
                out,
                "          TotalLifetimeAccessDensity: {access_density}"
            )?;
        }
        if !record.sites.is_empty() {
            writeln!(out, "    CallSites:")?;
        }
        for site in record.sites {
            frames(&mut out, "Frames", &profile.sites[site])?;
            let targets: Vec<_> = targets(&profile.callees[site])
                .map(|target| format!("{target:#x}"))
                .collect();
            if !targets.is_empty() {
                writeln!(out, "        CalleeGuids:     [ {} ]", targets.join(", "))?;
            }
        }
    }
    writeln!(out, "...")?;
    out.flush()
}
