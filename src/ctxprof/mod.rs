//! Contextual profiles: the tree, inlining, promotion and flattening.

mod builder;
mod decisions;
mod flatten;
mod lineage;
#[cfg(test)]
pub mod tests;
mod transform;

use std::collections::BTreeMap;

pub use builder::TreeBuilder;
pub use decisions::{Decision, Operation, position};
pub use flatten::flatten;
pub use lineage::{Fate, fates};
pub use transform::{Effect, apply};

use crate::arena::Arena;
use crate::hash::Guid;

/// The most contexts on one path from a root.
pub const MOST_DEPTH: usize = 10_000;
/// The most call-site indices of one function. YAML spends a line on each, used or not.
pub const MOST_CALLSITES: u32 = 1 << 20;

define_id!(NodeId);

/// Counters by function, without contexts.
pub type Flat = BTreeMap<Guid, Vec<u64>>;

/// Equal profiles are equal values: nodes are numbered in preorder, and every list is sorted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree {
    pub nodes: Arena<NodeId, Node>,
    pub roots: BTreeMap<Guid, Root>,
    /// What ran outside any root.
    pub flat: Flat,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Root {
    pub node: NodeId,
    /// Flattening multiplies every counter under the root by it.
    pub total_entries: u64,
    /// What ran under the root from no known call site.
    pub unhandled: Flat,
}

/// One calling context of a function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub guid: Guid,
    /// The first counts entries. All contexts of a function have equally many.
    pub counters: Vec<u64>,
    /// By call site, then by GUID.
    pub targets: Vec<Target>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub callsite: u32,
    pub node: NodeId,
}

impl Tree {
    /// Each root with its nodes, the root's own first.
    pub fn by_root(&self) -> impl Iterator<Item = (&Root, &[Node])> {
        let ends = self
            .roots
            .values()
            .skip(1)
            .map(|root| root.node.0 as usize)
            .chain([self.nodes.len()]);
        self.roots
            .values()
            .zip(ends)
            .map(|(root, end)| (root, &self.nodes.rows()[root.node.0 as usize..end]))
    }

    /// Roughly the bytes of memory that this holds.
    pub fn weight(&self) -> usize {
        let node = |node: &Node| {
            size_of::<Node>() + size_of_val(&node.counters[..]) + size_of_val(&node.targets[..])
        };
        let flat = self
            .roots
            .values()
            .flat_map(|root| root.unhandled.values())
            .chain(self.flat.values());
        self.nodes
            .rows()
            .iter()
            .map(node)
            .chain(flat.map(|counters| 48 + size_of_val(&counters[..])))
            .sum()
    }

    /// Numbers the nodes in preorder, and drops those that no root reaches.
    fn renumber(&mut self) {
        let mut old = std::mem::take(&mut self.nodes);
        for root in self.roots.values_mut() {
            let mut pending = vec![(
                std::mem::replace(&mut root.node, self.nodes.next_id()),
                None,
            )];
            while let Some((from, place)) = pending.pop() {
                let id = self.nodes.push(std::mem::take(&mut old[from]));
                if let Some((parent, position)) = place {
                    let targets: &mut [Target] = &mut self.nodes[parent].targets;
                    targets[position] = Target {
                        node: id,
                        ..targets[position]
                    };
                }
                let targets = self.nodes[id].targets.iter().enumerate().rev();
                pending
                    .extend(targets.map(|(position, target)| (target.node, Some((id, position)))));
            }
        }
    }
}
