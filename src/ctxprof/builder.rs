//! Assembles a tree from its leaves up, and refuses what no profile can hold.

use super::{Flat, MOST_CALLSITES, MOST_DEPTH, Node, NodeId, Root, Target, Tree};
use crate::hash::{Guid, Map};

/// Errors are causes, to which a reader adds the place.
#[derive(Default)]
pub struct TreeBuilder {
    tree: Tree,
    counter_counts: Map<Guid, usize>,
}

impl TreeBuilder {
    /// Readers ask before they descend.
    pub fn check_depth(depth: usize) -> Result<(), String> {
        if depth > MOST_DEPTH {
            Err(format!("contexts are nested more than {MOST_DEPTH} deep"))
        } else {
            Ok(())
        }
    }

    pub fn target(callsite: u64, node: NodeId) -> Result<Target, String> {
        let callsite = u32::try_from(callsite)
            .ok()
            .filter(|&index| index < MOST_CALLSITES)
            .ok_or_else(|| {
                format!("call-site index {callsite} is not below the limit of {MOST_CALLSITES}")
            })?;
        Ok(Target { callsite, node })
    }

    pub fn node(
        &mut self,
        guid: Guid,
        counters: Vec<u64>,
        mut targets: Vec<Target>,
    ) -> Result<NodeId, String> {
        check_counters(guid, &counters)?;
        let usual = *self.counter_counts.entry(guid).or_insert(counters.len());
        if counters.len() != usual {
            return Err(format!(
                "function {guid} has {} counters here and {usual} in another context",
                counters.len()
            ));
        }
        let key = |target: &Target| (target.callsite, self.tree.nodes[target.node].guid);
        targets.sort_unstable_by_key(key);
        if let Some((callsite, twice)) = targets
            .windows(2)
            .find(|pair| key(&pair[0]) == key(&pair[1]))
            .map(|pair| key(&pair[0]))
        {
            return Err(format!(
                "call site {callsite} of function {guid} has the target {twice} twice"
            ));
        }
        Ok(self.tree.nodes.push(Node {
            guid,
            counters,
            targets,
        }))
    }

    pub fn root(
        &mut self,
        node: NodeId,
        total_entries: u64,
        unhandled: Flat,
    ) -> Result<(), String> {
        let guid = self.tree.nodes[node].guid;
        match self.tree.roots.insert(
            guid,
            Root {
                node,
                total_entries,
                unhandled,
            },
        ) {
            Some(_) => Err(format!("function {guid} is a root twice")),
            None => Ok(()),
        }
    }

    pub fn flat_entry(list: &mut Flat, guid: Guid, counters: Vec<u64>) -> Result<(), String> {
        check_counters(guid, &counters)?;
        list.insert(guid, counters).map_or(Ok(()), |_| {
            Err(format!("function {guid} is in one flat list twice"))
        })
    }

    pub fn finish(mut self, flat: Flat) -> Tree {
        self.tree.flat = flat;
        self.tree.renumber();
        self.tree
    }
}

fn check_counters(guid: Guid, counters: &[u64]) -> Result<(), String> {
    if counters.is_empty() {
        Err(format!("function {guid} has no counters"))
    } else {
        Ok(())
    }
}
