//! Carries the chains that the walk found in one program over to a [narrower](Narrowing) one.

use super::walk::{Chain, Node, NodeId, Trie};
use crate::arena::{Arena, Id, IdRange};
use crate::program::{ContextId, Narrowing};

/// Leaves out the nodes of missing allocations and calls, and whatever lies beyond them.
pub fn narrow(wide: &Trie, narrowing: &Narrowing) -> Trie {
    let program = narrowing.narrow;
    let mut trie = Trie::default();
    trie.nodes.rows_mut().reserve(wide.nodes.len());
    let mut ids = Arena::<NodeId, Option<NodeId>>::from(Vec::with_capacity(wide.nodes.len()));
    for &node in wide.nodes.rows() {
        let kept = match node {
            Node::Allocation(id) => narrowing.allocations[id].map(Node::Allocation),
            Node::Call { call, inner } => {
                let both = narrowing.calls[call].zip(ids[inner]);
                both.map(|(call, inner)| Node::Call { call, inner })
            }
        };
        ids.push(kept.map(|node| trie.nodes.push(node)));
    }
    for chain in &wide.chains {
        let Some((top, context)) = ids[chain.top].zip(narrowing.contexts[chain.context]) else {
            continue;
        };
        trie.chains.push(Chain {
            context,
            alloc_type: program.contexts[context].alloc_type,
            top,
            end: narrowing.end(chain.end, trie.nodes[top].function(program)),
            gap_frame: chain.gap_frame.and_then(|frame| narrowing.frames[frame]),
            is_shared: false,
            needs_cold_original: false,
        });
    }
    let kept = Vec::from_iter(wide.contexts.ids().filter_map(|id| narrowing.contexts[id]));
    if let Some(&start) = kept.first() {
        let end = ContextId::new(start.index() + kept.len());
        trie.contexts = IdRange { start, end };
    }
    trie
}
