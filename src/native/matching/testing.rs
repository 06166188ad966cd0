//! Targets written as a line of text, for the tests of matching.

use super::disassembly::{Code, Disassembly};
use crate::formats::symbols::SourceFrame;
use crate::hash::guid;
use crate::native::target::{Destination, Function, Site, Transfer};
use crate::profile::AllocationFunction;

const FIRST_LINE: u32 = 100;
pub const FUNCTION_SIZE: u64 = 0x100;
pub const CALL_LENGTH: u8 = 5;

/// The functions of a target, as in `make = new make:1; main = make main:2, ^* add:?+main:3`.
///
/// A site is its callee and its frames. `*` is a pointer, a name that is no function is an import, and
/// `^` makes it a jump. Line `?` is line 0. `a|b` has two names, and `a#2` is another function named `a`.
pub fn code(text: &'static str) -> Code<'static> {
    let mut code = Code {
        function_alignment: 16,
        ..Code::default()
    };
    for definition in text.split(';') {
        let (label, sites) = definition.split_once('=').unwrap();
        let label = label.trim();
        let names = label.split('#').next().unwrap().split('|');
        let function = Function {
            address: address(text, label).unwrap(),
            size: FUNCTION_SIZE,
            names: names.map(str::as_bytes).collect(),
            fragments: Vec::new(),
        };
        let mut disassembly = Disassembly {
            function,
            sites: Vec::new(),
        };
        for (number, site) in sites.split(',').enumerate() {
            let (callee, frames) = site.trim().split_once(' ').unwrap_or((site.trim(), ""));
            let frames = frames.split_terminator('+');
            let frames = frames.map(|frame| source_frame(frame, &mut code)).collect();
            disassembly
                .sites
                .push((site_of(text, number, callee), frames));
        }
        code.functions.push(disassembly);
    }
    code
}

pub fn labels(text: &str) -> impl Iterator<Item = &str> {
    let definitions = text.split(';');
    definitions.map(|definition| definition.split('=').next().unwrap().trim())
}

pub fn address(text: &str, label: &str) -> Option<u64> {
    let number = labels(text).position(|other| other == label)?;
    Some(number as u64 * FUNCTION_SIZE)
}

fn site_of(text: &str, number: usize, callee: &'static str) -> Site<'static> {
    let (transfer, callee) = match callee.strip_prefix('^') {
        Some(callee) => (Transfer::Jump, callee),
        None => (Transfer::Call, callee),
    };
    let destination = match (callee, address(text, callee)) {
        ("*", _) => Destination::Indirect,
        ("new", _) => Destination::Import(b"_Znwm"),
        (_, Some(address)) => Destination::Function(address),
        (name, None) => Destination::Import(name.trim_end_matches("@plt").as_bytes()),
    };
    Site {
        offset: number as u32 * u32::from(CALL_LENGTH),
        length: CALL_LENGTH,
        transfer,
        destination,
    }
}

fn source_frame(text: &str, code: &mut Code) -> SourceFrame {
    let (name, line) = text.split_once(':').unwrap();
    code.names.insert(guid(name), name.into());
    let offset = line.parse::<u32>().ok();
    SourceFrame {
        function: guid(name),
        first_line: FIRST_LINE,
        line: offset.map_or(0, |offset| FIRST_LINE.wrapping_add(offset)),
        column: offset.map_or(0, |_| 1),
    }
}

pub fn new() -> &'static AllocationFunction {
    AllocationFunction::named(b"_Znwm").unwrap()
}
