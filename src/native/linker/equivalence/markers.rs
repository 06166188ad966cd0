//! The same symbols between start and stop markers.
//!
//! A program can walk over whatever lies between two symbols that mark places, such as `__start_plugins`
//! and `__stop_plugins`, or two that its script defines. So each symbol must follow as many of its
//! section's markers as before:
//!
//! ```text
//! plain    plugins_start  a  b  plugins_end       a and b follow one marker
//! output   plugins_start  b  plugins_end  a       a follows two
//! ```

use std::collections::BTreeMap;

use object::read::elf::{ElfSymbol64, Sym};
use object::{LittleEndian, Object, ObjectSymbol, elf};

use super::sections::is_ordinary;
use super::{Comparison, Difference, Output, text};
use crate::hash::{Map, Set};

/// Every link has these, and they say nothing of what lies between them.
#[rustfmt::skip]
const STANDARD: [&str; 14] = [
    "data_start", "__data_start", "_edata", "edata", "__bss_start", "_end", "end", "etext", "_etext", "__etext",
    "__TMC_END__", "__ehdr_start", "__executable_start", "__dso_handle",
];
/// The linker names the ends of an embedded file so.
const EMBEDDED: &[u8] = b"_binary_";

/// By section, and sorted by address.
type Markers<'a> = Map<&'a str, Vec<(u64, &'a [u8])>>;
/// A section, how many of its markers a symbol follows, and the symbol's name.
type Member<'a> = (&'a str, usize, &'a [u8]);

pub fn compare(comparison: &Comparison) -> Result<(), Difference> {
    let Comparison { plain, output, .. } = comparison;
    if !plain.has_symbols() {
        return Ok(());
    }
    let plain_markers = markers(plain, |_| true);
    let names: Set<&[u8]> = plain_markers
        .values()
        .flatten()
        .map(|&(_, name)| name)
        .collect();
    let output_markers = markers(output, |name| names.contains(name));

    let found = members(output, &output_markers);
    for (member, count) in members(plain, &plain_markers) {
        if found.get(&member).is_none_or(|&found| found < count) {
            let (section, rank, name) = member;
            let [start, stop] = [rank - 1, rank].map(|rank| text(plain_markers[section][rank].1));
            return Err(format!("{} is not between {start} and {stop}", text(name)));
        }
    }
    Ok(())
}

/// Only sections with two or more are listed.
fn markers<'a>(output: &Output<'a>, is_wanted: impl Fn(&[u8]) -> bool) -> Markers<'a> {
    let mut markers = Markers::default();
    for symbol in output.file.symbols().filter(is_marker) {
        let name = symbol.name_bytes().unwrap_or_default();
        let is_standard = STANDARD.iter().any(|standard| standard.as_bytes() == name);
        if let Some(section) = symbol.section_index()
            && !is_standard
            && !name.starts_with(EMBEDDED)
            && is_wanted(name)
        {
            let listed = markers.entry(output.section_name(section)).or_default();
            listed.push((symbol.address(), name));
        }
    }
    markers.retain(|_, listed| listed.len() > 1);
    for listed in markers.values_mut() {
        listed.sort_unstable();
    }
    markers
}

fn is_marker(symbol: &ElfSymbol64<LittleEndian>) -> bool {
    let symbol = symbol.elf_symbol();
    let is_label = symbol.is_local() && symbol.st_visibility() == elf::STV_DEFAULT;
    symbol.st_type() == elf::STT_NOTYPE && symbol.st_size(LittleEndian) == 0 && !is_label
}

/// The symbols that lie between two markers, and how many there are of each name.
fn members<'a>(output: &Output<'a>, markers: &Markers<'a>) -> BTreeMap<Member<'a>, usize> {
    let mut members = BTreeMap::new();
    for symbol in output.file.symbols().filter(|_| !markers.is_empty()) {
        let Some(section) = symbol.section_index().filter(|_| symbol.size() > 0) else {
            continue;
        };
        let section = output.section_name(section);
        let Some(markers) = markers.get(section) else {
            continue;
        };
        // Assembly leaves labels all over ordinary code, and guards move functions there.
        let is_function = symbol.elf_symbol().st_type() == elf::STT_FUNC;
        let rank = markers.partition_point(|&(address, _)| address <= symbol.address());
        if (1..markers.len()).contains(&rank) && !(is_function && is_ordinary(section)) {
            let name = symbol.name_bytes().unwrap_or_default();
            *members.entry((section, rank, name)).or_default() += 1;
        }
    }
    members
}
