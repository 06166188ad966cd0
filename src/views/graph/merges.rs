//! Which nodes the merging of clones made or added to.

use crate::analysis::graphs::{Node, Stage};
use crate::hash::Set;

/// The nodes that some context has moved to. Both stages list the same paths in the same order.
pub fn merged_nodes(cloned: &Stage, merged: &Stage) -> Set<Node> {
    let steps = cloned.paths.items().iter().zip(merged.paths.items());
    let moved = steps.filter(|(before, after)| before != after);
    moved.map(|(_, &after)| after).collect()
}
