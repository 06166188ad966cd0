//! Writes a contextual profile in the layout of `llvm-ctxprof-util toYAML`, but with each list of counters on one line.

use std::io::{self, Write};

use crate::ctxprof::{Flat, Node, Target, Tree};

/// From a context's keys to those of its targets.
const NESTING: usize = 6;
const ROOT_INDENT: usize = 4;

pub fn write(tree: &Tree, out: &mut dyn Write) -> io::Result<()> {
    let mut yaml = Yaml {
        out,
        line: Vec::new(),
    };
    if tree.roots.is_empty() && tree.flat.is_empty() {
        return yaml.line(0, "{}", &[]);
    }
    if !tree.roots.is_empty() {
        yaml.line(0, "Contexts:", &[])?;
    }
    for root in tree.roots.values() {
        let node = &tree.nodes[root.node];
        yaml.line(ROOT_INDENT - 2, "- Guid:            ", &[node.guid])?;
        yaml.line(ROOT_INDENT, "TotalRootEntryCount: ", &[root.total_entries])?;
        yaml.counters(ROOT_INDENT, &node.counters)?;
        yaml.flat(ROOT_INDENT, "Unhandled:", &root.unhandled)?;
        yaml.callsites(tree, node)?;
    }
    yaml.flat(0, "FlatProfiles:", &tree.flat)
}

struct Yaml<'a> {
    out: &'a mut dyn Write,
    line: Vec<u8>,
}

impl Yaml<'_> {
    fn start(&mut self, indent: usize, text: &str, numbers: &[u64]) {
        self.line.clear();
        self.line.resize(indent, b' ');
        self.line.extend_from_slice(text.as_bytes());
        for (position, &number) in numbers.iter().enumerate() {
            self.line
                .extend_from_slice(if position == 0 { b"" } else { b", " });
            self.line
                .extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        }
    }

    fn end(&mut self, text: &str) -> io::Result<()> {
        self.line.extend_from_slice(text.as_bytes());
        self.out.write_all(&self.line)
    }

    fn line(&mut self, indent: usize, text: &str, numbers: &[u64]) -> io::Result<()> {
        self.start(indent, text, numbers);
        self.end("\n")
    }

    fn counters(&mut self, indent: usize, counters: &[u64]) -> io::Result<()> {
        self.start(indent, "Counters:        [ ", counters);
        self.end(" ]\n")
    }

    fn flat(&mut self, indent: usize, key: &str, flat: &Flat) -> io::Result<()> {
        if !flat.is_empty() {
            self.line(indent, key, &[])?;
        }
        flat.iter().try_for_each(|(&guid, counters)| {
            self.line(indent + 2, "- Guid:            ", &[guid])?;
            self.counters(indent + 4, counters)
        })
    }

    fn callsites(&mut self, tree: &Tree, root: &Node) -> io::Result<()> {
        // For each open context: its remaining targets, and how many call sites it has begun.
        let mut open: Vec<(&[Target], u32)> = vec![(&root.targets, 0)];
        while let Some((targets, begun)) = open.pop() {
            let Some((target, rest)) = targets.split_first() else {
                continue;
            };
            let (indent, node) = (ROOT_INDENT + NESTING * open.len(), &tree.nodes[target.node]);
            if begun == 0 {
                self.line(indent, "Callsites:", &[])?;
            }
            (begun..target.callsite).try_for_each(|_| self.line(indent + 2, "- [  ]", &[]))?;
            let opening = if target.callsite >= begun {
                "- - Guid:            "
            } else {
                "  - Guid:            "
            };
            self.line(indent + 2, opening, &[node.guid])?;
            self.counters(indent + NESTING, &node.counters)?;
            open.extend([(rest, target.callsite + 1), (&node.targets[..], 0)]);
        }
        Ok(())
    }
}
