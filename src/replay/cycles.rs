//! The recursion among the calls that chains take. It names the reason for a miss, and decides no hint.

use super::walk::{Node, NodeId, Trie};
use crate::arena::{Arena, Lists};
use crate::program::order::{Components, reverse_postorder};
use crate::program::{Call, FunctionId, Program};

pub struct Cycles {
    /// Functions that reach each other have the same entry.
    components: Arena<FunctionId, FunctionId>,
}

impl Cycles {
    pub fn of(program: &Program, tries: &[Trie]) -> Self {
        let mut is_taken = Arena::filled(false, program.calls.len());
        for trie in tries {
            // A trie also has the nodes of forks that were dropped.
            let mut is_on_chain: Arena<NodeId, bool> = Arena::filled(false, trie.nodes.len());
            for chain in &trie.chains {
                is_on_chain[chain.top] = true;
            }
            for (id, &node) in trie.nodes.iter().rev() {
                if let (Node::Call { call, inner }, true) = (node, is_on_chain[id]) {
                    is_taken[call] = true;
                    is_on_chain[inner] = true;
                }
            }
        }
        let taken = program.calls.iter().filter(|&(id, _)| is_taken[id]);
        let edges: Vec<_> = taken
            .filter_map(|(_, call)| Some((call.caller, call.callee?)))
            .collect();
        let count = program.functions.len();
        let callees = Lists::grouped(count, edges.iter().copied());
        let callers = Lists::grouped(
            count,
            edges.iter().map(|&(caller, callee)| (callee, caller)),
        );
        let order = reverse_postorder(&callees, program.functions.ids());
        Self {
            components: Components::find(&order, &callers).firsts,
        }
    }

    pub fn contains(&self, call: Call) -> bool {
        call.callee
            .is_some_and(|callee| self.components[callee] == self.components[call.caller])
    }
}
