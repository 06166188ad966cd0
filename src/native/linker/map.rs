//! Reads a linker's map, for where each input section went and where our labels are.
//!
//! ```text
//! lld      VMA   LMA  Size Align Out     In      Symbol
//!         1960  1960   2c1    16 .text
//!         1a80  1a80    1c    16         libz.a(a.o):(.text.f)
//!         1a80  1a80    1c     1                 f
//!
//! GNU ld  .text           0x1960      0x2c1
//!          .text.f        0x1a80       0x1c libz.a(a.o)      a long name gets a line to itself
//!                         0x1a80                f
//!
//! mold        VMA  Size Align Out     In      Symbol          as lld's, but the size is decimal
//!          0x1a80    28    16         libz.a(a.o):(.text.f)
//! ```

use object::{Object, ObjectSection, SectionFlags, elf};

use crate::hash::Map;
use crate::native::rewrite::tasks::LABEL_PREFIX;

/// How far lld indents the In column. The Symbol column is twice as far.
const LLD_INDENT: &str = "        ";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Linker {
    Lld,
    Gnu,
    Mold,
}

#[derive(Debug)]
pub struct LinkMap<'a> {
    pub linker: Linker,
    /// Sorted by address, and none is empty.
    pub sections: Vec<InputSection<'a>>,
}

#[derive(Debug, PartialEq)]
pub struct InputSection<'a> {
    pub address: u64,
    pub size: u64,
    /// A path, or `archive(member)`.
    pub file: &'a str,
    pub name: &'a str,
    /// The output section that it went to.
    pub output: &'a str,
}

impl<'a> LinkMap<'a> {
    /// Reads the output sections for whose names `is_wanted` holds. Lines of other forms are skipped.
    pub fn parse(text: &'a str, is_wanted: impl Fn(&str) -> bool) -> Self {
        let mut heading = text.lines().next().unwrap_or_default().split_whitespace();
        let linker = match (heading.next(), heading.next()) {
            (Some("VMA"), Some("LMA")) => Linker::Lld,
            (Some("VMA"), _) => Linker::Mold,
            _ => Linker::Gnu,
        };
        let mut map = Self {
            linker,
            sections: Vec::new(),
        };
        match linker {
            Linker::Lld | Linker::Mold => map.read_columns(text, is_wanted),
            Linker::Gnu => map.read_gnu(text, is_wanted),
        }
        map.sections.retain(|section| section.size > 0);
        map.sections.sort_by_key(|section| section.address);
        map
    }

    fn read_columns(&mut self, text: &'a str, is_wanted: impl Fn(&str) -> bool) {
        let mut output = None;
        for line in text.lines() {
            let (address, mut rest) = first_word(line);
            if self.linker == Linker::Lld {
                (_, rest) = first_word(rest);
            }
            let (size, rest) = first_word(rest);
            let (_alignment, rest) = first_word(rest);
            let Some(input) = rest.strip_prefix(LLD_INDENT) else {
                output = is_wanted(rest).then_some(rest);
                continue;
            };
            let size = match self.linker {
                Linker::Mold => size.parse().ok(),
                _ => hex(size),
            };
            let address = hex(address.trim_start_matches("0x"));
            let (Some(output), Some(address), Some(size)) = (output, address, size) else {
                continue;
            };
            let is_symbol = input.starts_with(LLD_INDENT);
            if !is_symbol && let Some((file, name)) = input.rsplit_once(":(") {
                self.sections.push(InputSection {
                    address,
                    size,
                    file,
                    name: name.strip_suffix(')').unwrap_or(name),
                    output,
                });
            }
        }
    }

    /// Relies on no heading, since GNU ld translates them.
    fn read_gnu(&mut self, text: &'a str, is_wanted: impl Fn(&str) -> bool) {
        let mut output = None;
        let mut name = None;
        for line in text.lines().filter(|line| !line.is_empty()) {
            let Some(mut rest) = line.strip_prefix(' ') else {
                output = Some(first_word(line).0).filter(|name| is_wanted(name));
                name = None;
                continue;
            };
            let Some(output) = output else {
                continue;
            };
            if !rest.starts_with(' ') {
                let (word, after) = first_word(rest);
                // A star starts a pattern of the script, or `*fill*`.
                name = (!word.starts_with('*')).then_some(word);
                rest = after;
            }
            let (address, rest) = first_word(rest);
            let (size, file) = first_word(rest);
            let Some(address) = address.strip_prefix("0x").and_then(hex) else {
                continue;
            };
            if let (Some(name), Some(size)) = (name.take(), size.strip_prefix("0x").and_then(hex)) {
                self.sections.push(InputSection {
                    address,
                    size,
                    file,
                    name,
                    output,
                });
            }
        }
    }
}

/// The addresses of our labels. Every linker gives a symbol a line with its address first and its name last.
pub fn labels(map: &[u8]) -> Map<&str, u64> {
    let label_at = |start: usize| {
        let line_start = memchr::memrchr(b'\n', &map[..start]).map_or(0, |end| end + 1);
        let line_end = start + memchr::memchr(b'\n', &map[start..])?;
        let line = str::from_utf8(&map[line_start..line_end]).ok()?;
        let (address, _) = first_word(line);
        let (_, name) = line.rsplit_once(' ')?;
        let address = hex(address.trim_start_matches("0x"))?;
        name.starts_with(LABEL_PREFIX).then_some((name, address))
    };
    memchr::memmem::find_iter(map, LABEL_PREFIX)
        .filter_map(label_at)
        .collect()
}

/// Also returns what follows the space after that word.
fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    text.split_once(' ').unwrap_or((text, ""))
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

/// The names of the sections that a linked file's loader maps.
pub fn loaded_sections<'a>(file: &impl Object<'a>) -> Vec<&'a str> {
    let is_loaded = |flags| matches!(flags, SectionFlags::Elf { sh_flags, .. } if sh_flags.0 & elf::SHF_ALLOC.0 != 0);
    let loaded = file.sections().filter(|section| is_loaded(section.flags()));
    loaded.filter_map(|section| section.name().ok()).collect()
}
