//! Orders the nodes of a directed graph so that edges point forwards wherever they can.

use crate::arena::{Arena, Id, Lists};

/// What `roots` reach, ordered so that only the edges which close a cycle point backwards.
pub fn reverse_postorder<I: Id>(
    successors: &Lists<I, I>,
    roots: impl Iterator<Item = I>,
) -> Vec<I> {
    let mut seen = vec![false; successors.len()];
    let mut order = Vec::with_capacity(successors.len());
    let mut stack = Vec::new();
    let mut discover = |node: I| !std::mem::replace(&mut seen[node.index()], true);
    for root in roots {
        if discover(root) {
            stack.push((root, successors[root].iter()));
        }
        while let Some((node, unvisited)) = stack.last_mut() {
            if let Some(&next) = unvisited.find(|&&next| discover(next)) {
                stack.push((next, successors[next].iter()));
            } else {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

/// A numbering in which nodes that reach each other are adjacent, and all other edges point forwards.
pub struct Components<I> {
    pub places: Arena<I, I>,
    /// The first place of each node's component.
    pub firsts: Arena<I, I>,
}

impl<I: Id> Components<I> {
    /// The second search of Kosaraju's algorithm. `order` is a reverse postorder, and is kept inside a component.
    pub fn find(order: &[I], predecessors: &Lists<I, I>) -> Self {
        let mut firsts = Arena::filled(I::new(0), order.len());
        let mut seen = vec![false; order.len()];
        let mut pending = Vec::new();
        let mut placed = 0;
        let mut discover = |node: I| !std::mem::replace(&mut seen[node.index()], true);
        for &root in order {
            let first = I::new(placed);
            pending.extend(discover(root).then_some(root));
            while let Some(node) = pending.pop() {
                firsts[node] = first;
                placed += 1;
                pending.extend(
                    predecessors[node]
                        .iter()
                        .filter(|&&earlier| discover(earlier)),
                );
            }
        }
        let mut places = firsts.clone();
        let mut filled = Arena::<I, u32>::filled(0, order.len());
        for &node in order {
            places[node] = I::new(firsts[node].index() + filled[firsts[node]] as usize);
            filled[firsts[node]] += 1;
        }
        Self { places, firsts }
    }
}
