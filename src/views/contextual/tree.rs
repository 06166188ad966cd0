//! The context tree of a contextual profile as a graph.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::functions::as_text;
use crate::arena::Arena;
use crate::ctxprof::{Fate, NodeId, Target, Tree};
use crate::demangle::short_name;
use crate::hash::{Guid, Map};
use crate::views::picture::{self, BLACK, Colour, Picture};

/// A label shows no more counters than this.
const SHOWN_COUNTERS: usize = 8;

/// The part of a tree that is drawn. A node's id is its place in the whole tree.
pub struct Drawing<'a> {
    tree: &'a Tree,
    stage: &'a str,
    /// A profile has only GUIDs, so these come from the decisions.
    names: &'a Map<Guid, &'a str>,
    /// Each node with its caller and call site, callers first.
    nodes: Vec<(NodeId, Option<(NodeId, u32)>)>,
    omitted: usize,
    /// Most entries first.
    flat: Vec<FlatEntry<'a>>,
    omitted_flat: usize,
}

/// Counters that belong to no context.
struct FlatEntry<'a> {
    guid: Guid,
    /// The root under which they ran from no known call site, if any.
    root: Option<Guid>,
    counters: &'a [u64],
}

impl<'a> Drawing<'a> {
    /// Keeps the contexts above and below those of `functions`, if given, and of these the heaviest that fit.
    pub fn new(
        tree: &'a Tree,
        stage: &'a str,
        names: &'a Map<Guid, &str>,
        functions: Option<&[Guid]>,
        max_nodes: usize,
    ) -> Self {
        let wanted = in_scope(tree, functions);
        // What a subtree adds to the flat profile's entry counts.
        let scaled = tree.by_root().flat_map(|(root, nodes)| {
            nodes
                .iter()
                .map(|node| u128::from(node.counters[0]) * u128::from(root.total_entries))
        });
        let mut weights: Arena<NodeId, u128> = scaled.collect();
        for (id, node) in tree.nodes.iter().rev() {
            let below = node
                .targets
                .iter()
                .filter(|target| wanted[target.node])
                .map(|target| weights[target.node]);
            weights[id] = below.fold(weights[id], u128::saturating_add);
        }

        let candidate = |id: NodeId, from| wanted[id].then(|| (weights[id], Reverse(id), from));
        let mut frontier: BinaryHeap<_> = tree
            .roots
            .values()
            .filter_map(|root| candidate(root.node, None))
            .collect();
        let mut nodes = Vec::new();
        while let Some((_, Reverse(id), from)) = frontier.pop().filter(|_| nodes.len() < max_nodes)
        {
            nodes.push((id, from));
            let targets = tree.nodes[id].targets.iter();
            frontier
                .extend(targets.filter_map(|&Target { callsite, node }| {
                    candidate(node, Some((id, callsite)))
                }));
        }
        nodes.sort_unstable();
        let omitted = wanted.rows().iter().filter(|&&wanted| wanted).count() - nodes.len();
        let mut flat = flat_entries(tree);
        flat.retain(|entry| functions.is_none_or(|functions| functions.contains(&entry.guid)));
        let omitted_flat = flat.len().saturating_sub(max_nodes);
        flat.truncate(max_nodes);
        Self {
            flat,
            omitted_flat,
            tree,
            stage,
            names,
            nodes,
            omitted,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.len() + self.omitted + self.flat.len() == 0
    }

    fn label(&self, guid: Guid) -> String {
        self.names
            .get(&guid)
            .map_or_else(|| guid.to_string(), |name| short_name(name))
    }

    fn edges(&self) -> impl Iterator<Item = (NodeId, u32, NodeId)> {
        self.nodes
            .iter()
            .filter_map(|&(callee, from)| from.map(|(caller, callsite)| (caller, callsite, callee)))
    }

    pub fn picture(&self) -> Picture {
        let node = |&(id, from): &(NodeId, Option<(NodeId, u32)>)| {
            let node = &self.tree.nodes[id];
            let mut counters = Vec::from_iter(
                node.counters
                    .iter()
                    .take(SHOWN_COUNTERS)
                    .map(u64::to_string),
            );
            counters.extend(
                (node.counters.len() > SHOWN_COUNTERS)
                    .then(|| format!("... {} in all", node.counters.len())),
            );
            let place = from.map_or("root".into(), |(_, callsite)| {
                format!("call site {callsite}")
            });
            picture::Node {
                id: format!("n{}", id.0),
                label: format!(
                    "{}\n{place}\n[{}]",
                    self.label(node.guid),
                    counters.join(", ")
                ),
                tooltip: format!("GUID {}", node.guid),
                fill: if from.is_some() {
                    Colour("white", 0xffffff)
                } else {
                    Colour("lightblue", 0xadd8e6)
                },
                border: BLACK,
                dashed: false,
            }
        };
        let place = |id: NodeId| self.nodes.partition_point(|&(other, _)| other < id);
        let edge = |(caller, callsite, callee)| picture::Edge {
            from: place(caller),
            to: place(callee),
            tooltip: format!("call site {callsite}"),
            colour: BLACK,
            width: 1,
            backwards: false,
        };
        let left_out = if self.omitted > 0 {
            format!("; {} lighter ones are left out", self.omitted)
        } else {
            String::new()
        };
        Picture {
            name: self.stage.into(),
            caption: format!("Contexts {} the decisions{left_out}", self.stage),
            nodes: self.nodes.iter().map(node).collect(),
            edges: self.edges().map(edge).collect(),
        }
    }

    /// `decisions` are their callers and callees.
    pub fn write_json(
        &self,
        fates: Option<&Arena<NodeId, Fate>>,
        decisions: &[(Guid, Guid)],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        write!(out, "{{\"stage\":{},\"nodes\":[", json!(self.stage))?;
        for (position, &(id, from)) in self.nodes.iter().enumerate() {
            let node = &self.tree.nodes[id];
            let mut row = json!({
                "id": id.0,
                "label": self.label(node.guid),
                "guid": node.guid.to_string(),
                "root": from.is_none(),
                "counters": as_text(&node.counters),
            });
            if let Some(fates) = fates {
                row["after"] = fate_as_json(&fates[id]);
            }
            write!(out, "{}{row}", if position == 0 { "" } else { "," })?;
        }
        write!(out, "],\"edges\":[")?;
        for (position, (caller, callsite, callee)) in self.edges().enumerate() {
            let comma = if position == 0 { "" } else { "," };
            write!(
                out,
                "{comma}{{\"caller\":{},\"callee\":{},\"callsite\":{callsite}}}",
                caller.0, callee.0
            )?;
        }
        let function = |guid: Guid| json!({"guid": guid.to_string(), "label": self.label(guid)});
        let decision =
            |&(caller, callee)| json!({"caller": function(caller), "callee": function(callee)});
        let flat_entry = |entry: &FlatEntry| {
            let mut row = function(entry.guid);
            row["root"] = json!(entry.root.map(function));
            row["counters"] = json!(as_text(entry.counters));
            row
        };
        let decisions = Value::from_iter(decisions.iter().map(decision));
        let flat = Value::from_iter(self.flat.iter().map(flat_entry));
        let omitted = json!({"nodes": self.omitted, "flat": self.omitted_flat});
        writeln!(
            out,
            "],\"decisions\":{decisions},\"flat\":{flat},\"omitted\":{omitted}}}"
        )
    }
}

fn fate_as_json(fate: &Fate) -> Value {
    match fate {
        Fate::Kept { caller, counters } => json!({
            "fate": "kept",
            "caller": caller.map(|(caller, _)| caller.0),
            "callsite": caller.map(|(_, callsite)| callsite),
            "counters": as_text(counters),
        }),
        Fate::Inlined { decision, into } => {
            json!({"fate": "inlined", "decision": decision, "caller": into.0})
        }
        Fate::Lost { decision } => json!({"fate": "lost", "decision": decision}),
    }
}

fn flat_entries(tree: &Tree) -> Vec<FlatEntry<'_>> {
    let unhandled = tree.roots.iter();
    let unhandled = unhandled.map(|(&guid, root)| (Some(guid), &root.unhandled));
    let mut entries = Vec::new();
    for (root, flat) in unhandled.chain([(None, &tree.flat)]) {
        for (&guid, counters) in flat {
            entries.push(FlatEntry {
                guid,
                root,
                counters,
            });
        }
    }
    entries.sort_by_key(|entry| Reverse(entry.counters.first()));
    entries
}

fn in_scope(tree: &Tree, functions: Option<&[Guid]>) -> Arena<NodeId, bool> {
    let named = |guid| functions.is_none_or(|functions| functions.contains(guid));
    let mut wanted: Arena<NodeId, bool> = tree
        .nodes
        .rows()
        .iter()
        .map(|node| named(&node.guid))
        .collect();
    for (id, node) in tree.nodes.iter() {
        for target in node.targets.iter() {
            wanted[target.node] |= wanted[id];
        }
    }
    for (id, node) in tree.nodes.iter().rev() {
        wanted[id] |= node.targets.iter().any(|target| wanted[target.node]);
    }
    wanted
}
