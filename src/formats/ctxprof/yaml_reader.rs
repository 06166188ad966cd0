//! Reads a contextual profile from YAML events, since a derived reader would recurse on the tree's depth.

use serde_saphyr::granit_parser::{self, Event};

use crate::ctxprof::{Flat, MOST_DEPTH, Target, Tree, TreeBuilder};
use crate::error::{Code, InputError, text};

/// A context is a mapping in a list of targets in a list of call sites.
const MOST_NESTING: usize = 3 * MOST_DEPTH + 8;

const MOST_COLUMNS_BROKEN: usize = 1024;

/// What a YAML node stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Document,
    Profile,
    Roots,
    Root,
    Callsites,
    Targets,
    Context,
    FlatList,
    FlatEntry,
    Counters,
    Counter,
    Guid,
    TotalEntries,
}

impl Role {
    /// For a mapping: its keys, and what their values stand for.
    fn keys(self) -> &'static [(&'static str, Role)] {
        const ALL: &[(&str, Role)] = &[
            ("Guid", Role::Guid),
            ("Counters", Role::Counters),
            ("Callsites", Role::Callsites),
            ("TotalRootEntryCount", Role::TotalEntries),
            ("Unhandled", Role::FlatList),
        ];
        match self {
            Self::Profile => &[("Contexts", Self::Roots), ("FlatProfiles", Self::FlatList)],
            Self::Root => ALL,
            Self::Context => &ALL[..3],
            Self::FlatEntry => &ALL[..2],
            _ => &[],
        }
    }

    /// For a list: what its elements stand for.
    fn element(self) -> Option<Role> {
        match self {
            Self::Roots => Some(Self::Root),
            Self::Callsites => Some(Self::Targets),
            Self::Targets => Some(Self::Context),
            Self::FlatList => Some(Self::FlatEntry),
            Self::Counters => Some(Self::Counter),
            _ => None,
        }
    }

    fn expected(self) -> String {
        match (self.keys(), self.element()) {
            ([(first, _), (second, _), ..], _) => {
                format!("a mapping with keys such as {first} and {second}")
            }
            (_, Some(_)) => "a list".into(),
            _ => "a number".into(),
        }
    }
}

/// What a mapping has held so far.
#[derive(Default)]
struct Fields {
    /// A bit for each of the role's keys.
    seen: u8,
    guid: Option<u64>,
    total_entries: Option<u64>,
    counters: Vec<u64>,
    callsites: u64,
    targets: Vec<Target>,
    flat: Flat,
}

#[derive(Default)]
struct Parser {
    builder: TreeBuilder,
    /// The lists and mappings that are open.
    open: Vec<Role>,
    /// The innermost mapping's, and those of the mappings around it.
    fields: Fields,
    outer: Vec<Fields>,
    /// After a key, what its value stands for.
    value: Option<Role>,
    depth: usize,
    /// LLVM 20 writes a bare list of roots, without totals.
    bare: bool,
    documents: usize,
}

pub fn read(bytes: &[u8]) -> Result<Tree, InputError> {
    let fault = |cause: String| {
        InputError::new(
            Code::BadContextualProfile,
            cause,
            "write it as `llvm-ctxprof-util toYAML` does",
        )
    };
    let (text, added_lines) =
        break_lines_before_dashes(text::utf8(bytes, Code::BadContextualProfile)?);
    let original_line =
        |line: usize| (line - added_lines.partition_point(|&added| added <= line)) as u64;
    let options = granit_parser::options! { emit_comments: false, flow_nesting_limit: MOST_NESTING, block_nesting_limit: MOST_NESTING };
    let mut parser = Parser::default();
    for event in granit_parser::Parser::new_from_str_with_options(&text, options) {
        let (event, span) = event
            .map_err(|error| fault(error.info()).at_line(original_line(error.marker().line())))?;
        parser
            .event(event)
            .map_err(|cause| fault(cause).at_line(original_line(span.start.line())))?;
    }
    Ok(parser.builder.finish(parser.fields.flat))
}

/// LLVM lets a list start on its key's line, as in `Callsites: - - Guid: 3`, which YAML forbids.
///
/// The dash moves to a line of its own, and keeps its column. The numbers of the added lines come back too.
fn break_lines_before_dashes(text: &str) -> (String, Vec<usize>) {
    let mut broken = String::with_capacity(text.len());
    let mut added_lines = Vec::new();
    for (index, mut line) in text.split_inclusive('\n').enumerate() {
        let mut column = 0;
        while let Some(dash) = dash_after_key(line) {
            broken.push_str(&line[..dash]);
            broken.push('\n');
            column += dash;
            broken.extend(std::iter::repeat_n(' ', column));
            added_lines.push(index + added_lines.len() + 2);
            line = &line[dash..];
            // Each break repeats the indentation, so a line of them would grow as its square.
            if column > MOST_COLUMNS_BROKEN {
                break;
            }
        }
        broken.push_str(line);
    }
    (broken, added_lines)
}

fn dash_after_key(line: &str) -> Option<usize> {
    let (key, value) = line.trim_start_matches([' ', '-']).split_once(": ")?;
    let value = value.trim_start_matches(' ');
    let is_dash = value
        .strip_prefix('-')?
        .chars()
        .next()
        .is_none_or(char::is_whitespace);
    (is_dash && key.bytes().all(|letter| letter.is_ascii_alphabetic()))
        .then(|| line.len() - value.len())
}

impl Parser {
    fn event(&mut self, event: Event) -> Result<(), String> {
        match event {
            Event::Scalar { value, .. } => match self.next_role() {
                Some(role) => self.scalar(role, &value),
                None => self.key(&value),
            },
            Event::SequenceStart { .. } => self.start(true),
            Event::MappingStart { .. } => self.start(false),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            Event::Alias { .. } => Err("YAML aliases are not supported".into()),
            Event::DocumentStart { .. } => {
                self.documents += 1;
                if self.documents > 1 {
                    Err("a second YAML document starts".into())
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
        }
    }

    /// What the next node stands for, unless it is a key.
    fn next_role(&mut self) -> Option<Role> {
        self.open.last().map_or(Some(Role::Document), |parent| {
            parent.element().or_else(|| self.value.take())
        })
    }

    fn key(&mut self, key: &str) -> Result<(), String> {
        let keys = self.open.last().map_or(&[][..], |mapping| mapping.keys());
        let position = keys
            .iter()
            .position(|&(known, _)| known == key)
            .ok_or_else(|| {
                format!(
                    "the key {key:?} is not one of {}",
                    Vec::from_iter(keys.iter().map(|&(known, _)| known)).join(", ")
                )
            })?;
        if self.fields.seen & 1 << position != 0 {
            return Err(format!("the key {key} is given twice"));
        }
        self.fields.seen |= 1 << position;
        self.value = Some(keys[position].1);
        Ok(())
    }

    fn scalar(&mut self, role: Role, text: &str) -> Result<(), String> {
        match role {
            Role::Guid => self.fields.guid = Some(number(text)?),
            Role::TotalEntries => self.fields.total_entries = Some(number(text)?),
            Role::Counter => self.fields.counters.push(number(text)?),
            // A null is an empty list.
            _ if role.element().is_some() && matches!(text, "" | "~" | "null") => {
                self.fields.callsites += u64::from(role == Role::Targets);
            }
            Role::Document => return Err(format!("expected {}", Role::Profile.expected())),
            _ => return Err(format!("expected {}", role.expected())),
        }
        Ok(())
    }

    fn start(&mut self, list: bool) -> Result<(), String> {
        let role = match self.next_role().ok_or("a key is not a plain word")? {
            Role::Document => {
                self.bare = list;
                if list { Role::Roots } else { Role::Profile }
            }
            role => role,
        };
        if if list {
            role.element().is_none()
        } else {
            role.keys().is_empty()
        } {
            return Err(format!("expected {}", role.expected()));
        }
        if !list && role != Role::Profile {
            self.outer.push(std::mem::take(&mut self.fields));
        }
        self.depth += usize::from(matches!(role, Role::Root | Role::Context));
        self.open.push(role);
        TreeBuilder::check_depth(self.depth)
    }

    fn end(&mut self) -> Result<(), String> {
        let role = self.open.pop();
        self.fields.callsites += u64::from(role == Some(Role::Targets));
        let Some(role @ (Role::Root | Role::Context | Role::FlatEntry)) = role else {
            return Ok(());
        };
        let done = std::mem::replace(
            &mut self.fields,
            self.outer
                .pop()
                .expect("the mapping's start pushed its parent"),
        );
        let guid = done.guid.ok_or("the mapping that ends here has no Guid")?;
        if role == Role::FlatEntry {
            return TreeBuilder::flat_entry(&mut self.fields.flat, guid, done.counters);
        }
        self.depth -= 1;
        let node = self.builder.node(guid, done.counters, done.targets)?;
        if role == Role::Context {
            self.fields
                .targets
                .push(TreeBuilder::target(self.fields.callsites, node)?);
            return Ok(());
        }
        let total = done.total_entries.or(self.bare.then_some(1));
        self.builder.root(
            node,
            total.ok_or_else(|| format!("root {guid} has no TotalRootEntryCount"))?,
            done.flat,
        )
    }
}

/// As LLVM reads it, for which a leading zero means octal.
fn number(text: &str) -> Result<u64, String> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', b'o', ..] => (&text[2..], 8),
        [b'0', _, ..] => (&text[1..], 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix)
        .map_err(|_| format!("{text:?} is not a whole number from 0 to 2^64 - 1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_may_start_on_the_line_of_its_key() {
        let root =
            "Contexts:\n  - Guid: 1\n    TotalRootEntryCount: 1\n    Counters: [1]\n    Callsites:";
        let strict =
            read(format!("{root}\n      - - Guid: 2\n          Counters: [3]\n").as_bytes());
        let loose = |counter| {
            read(format!("{root} - - Guid: 2\n{:19}Counters: [{counter}]\n", "").as_bytes())
        };
        assert_eq!(
            format!("{:?}", loose("3").unwrap()),
            format!("{:?}", strict.unwrap())
        );
        assert_eq!(loose("x").unwrap_err().position.unwrap(), "line 6");
    }
}
