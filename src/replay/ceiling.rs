//! Marks the cold chains that no plan can hint without hinting a notcold one.
//!
//! A chain that ends open may be running in any version of its top function, so it must get the
//! same hint as every chain that continues it. Any other chain runs in version 0 there, and must
//! agree only with the chains that end at the same node.
//!
//! ```text
//! new ◄─ a ◄─ b (cold)          not shared
//!        ├─── c (notcold, open) ◄─ d (cold)     shared: the notcold one may have come through d
//!        └─── e (notcold, root), (cold, root)   shared: the very same calls
//! ```

use super::walk::{Node, NodeId, Trie};
use crate::arena::Arena;
use crate::program::End;

/// How notcold chains use a node.
#[derive(Clone, Copy, Default)]
struct Notcold {
    ends_in_original: bool,
    ends_open_here_or_further_in: bool,
    ends_here_or_further_out: bool,
}

pub fn mark_shared_chains(trie: &mut Trie) {
    let mut notcold: Arena<NodeId, Notcold> = Arena::filled(Notcold::default(), trie.nodes.len());
    for chain in trie
        .chains
        .iter()
        .filter(|chain| !chain.alloc_type.is_cold())
    {
        let top = &mut notcold[chain.top];
        top.ends_here_or_further_out = true;
        match chain.end {
            End::Open => top.ends_open_here_or_further_in = true,
            _ => top.ends_in_original = true,
        }
    }
    let edges = trie.nodes.iter().filter_map(|(outer, node)| match *node {
        Node::Call { inner, .. } => Some((inner, outer)),
        Node::Allocation(_) => None,
    });
    for (inner, outer) in edges.clone() {
        notcold[outer].ends_open_here_or_further_in |= notcold[inner].ends_open_here_or_further_in;
    }
    for (inner, outer) in edges.rev() {
        notcold[inner].ends_here_or_further_out |= notcold[outer].ends_here_or_further_out;
    }
    for chain in trie
        .chains
        .iter_mut()
        .filter(|chain| chain.alloc_type.is_cold())
    {
        let top = notcold[chain.top];
        let meets_notcold = match chain.end {
            End::Open => top.ends_here_or_further_out,
            _ => top.ends_in_original,
        };
        chain.is_shared = meets_notcold || top.ends_open_here_or_further_in;
        chain.needs_cold_original =
            chain.end != End::Open && top.ends_here_or_further_out && !chain.is_shared;
    }
}
