//! Moves contexts between nodes for [`super::merge`], and deals with what follows from a move.
//!
//! **Open contexts.** A trimmed context ends at some call, and may be running in any clone of it.
//! LLVM leaves it on the original, so the clones lose its hint. We copy it to every clone that has
//! a caller. Here `f.1` was made for `g/0`, and must hint `g/1` as `f` does:
//!
//! ```text
//! main#1 ─► f.1 ───► g/0.1  cold              main#1 ─► f.1 ─┬─► g/0.1  cold
//!                                                            └─► g/1.1  cold, the copy
//! main#2 ─► f ───┬─► g/0    notcold           main#2 ─► f ───┬─► g/0    notcold
//!                └─► g/1.1  cold, ends at f                  └─► g/1.1  cold
//! ```
//!
//! **Cycles.** A context that moves has a new caller at the next site down, which must then be
//! merged again. In a cycle this need not end, since each visit can unroll the cycle once more. So
//! after [`MOST_VISITS`] a site is *frozen*: each caller keeps the clone that it has, and a context
//! that comes to the caller later follows it there. No node of a frozen site needs merging again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::graph::{Caller, CloneNumber, EntryId, Graph, Node, SiteId};
use crate::arena::{Arena, Id};
use crate::hash::Map;

const MOST_VISITS: u8 = 8;

#[derive(Clone, Copy, PartialEq)]
enum NodeState {
    Uncalled,
    Called,
    /// It is called, and has the open contexts that end at its site.
    Complete,
}

struct SiteState {
    visits: u8,
    /// A site waits for its first visit from the start, and for later ones in the queue.
    is_waiting: bool,
    /// Whether the open contexts that end here have been moved to a node. Further nodes get copies.
    has_placed_open_contexts: bool,
    nodes: SmallVec<[NodeState; 8]>,
    /// Its entries in the contexts that were copied.
    copied_entries: Vec<EntryId>,
}

impl SiteState {
    fn is_frozen(&self) -> bool {
        self.visits >= MOST_VISITS
    }
}

pub struct Router<'a> {
    pub graph: &'a mut Graph,
    sites: Arena<SiteId, SiteState>,
    /// The sites to visit again: those with the fewest visits first, and among them callers first.
    queue: BinaryHeap<Reverse<(u8, SiteId)>>,
    /// The clone of a frozen site that each of its callers calls.
    frozen_targets: Map<(Node, SiteId), CloneNumber>,
}

impl<'a> Router<'a> {
    pub fn new(graph: &'a mut Graph) -> Self {
        let sites = graph.sites.rows().iter().map(|site| SiteState {
            visits: 0,
            is_waiting: true,
            has_placed_open_contexts: false,
            nodes: SmallVec::from_elem(NodeState::Uncalled, site.nodes.into()),
            copied_entries: Vec::new(),
        });
        Self {
            sites: sites.collect(),
            graph,
            queue: BinaryHeap::new(),
            frozen_targets: Map::default(),
        }
    }

    pub fn begin_visit(&mut self, site: SiteId) {
        self.sites[site].is_waiting = false;
        self.sites[site].visits += 1;
    }

    pub fn next_to_revisit(&mut self) -> Option<SiteId> {
        self.queue.pop().map(|Reverse((_, site))| site)
    }

    pub fn copied_entries(&self, site: SiteId) -> &[EntryId] {
        &self.sites[site].copied_entries
    }

    pub fn add_clone(&mut self, site: SiteId) {
        self.graph.sites[site].nodes += 1;
        self.sites[site].nodes.push(NodeState::Uncalled);
    }

    /// Notes the one clone of a site that a caller calls.
    pub fn record_call(&mut self, caller: Option<Node>, site: SiteId, clone_no: CloneNumber) {
        let state = &mut self.sites[site];
        let node = &mut state.nodes[usize::from(clone_no)];
        if *node == NodeState::Uncalled {
            *node = NodeState::Called;
        }
        if let Some(caller) = caller
            && state.is_frozen()
        {
            self.frozen_targets.insert((caller, site), clone_no);
        }
    }

    /// Moves an entry to the merge node that was chosen for its caller.
    pub fn move_entry(&mut self, entry: EntryId, merge_node: CloneNumber) {
        // In a cycle, an earlier move may have given the entry another caller.
        let clone_no = self.frozen_target(entry).unwrap_or(merge_node);
        self.move_context(entry, clone_no);
    }

    /// Gives each called node of the site the open contexts that end there, if it lacks them.
    pub fn place_open_contexts(&mut self, site: SiteId, outermost_entries: &[EntryId]) {
        for clone_no in 0..self.graph.sites[site].nodes {
            let state = &mut self.sites[site];
            if state.nodes[usize::from(clone_no)] != NodeState::Called {
                continue;
            }
            state.nodes[usize::from(clone_no)] = NodeState::Complete;
            let needs_copies = state.has_placed_open_contexts;
            state.has_placed_open_contexts = true;
            for &outermost in outermost_entries {
                if needs_copies {
                    self.copy_context(outermost, clone_no);
                } else {
                    self.move_context(outermost, clone_no);
                }
            }
        }
    }

    /// Through frozen sites the rest of the context follows at once, however deep the recursion.
    fn move_context(&mut self, mut entry: EntryId, clone_no: CloneNumber) {
        let mut has_moved = self.set_clone(entry, clone_no);
        while has_moved && let Some(callee) = self.graph.callee_entry(entry) {
            has_moved = self.follow_caller(callee);
            entry = callee;
        }
    }

    /// Adds a copy of a context, with its outermost entry on another clone.
    fn copy_context(&mut self, outermost: EntryId, clone_no: CloneNumber) {
        let entries = self.graph.entries.rows_mut();
        let end_of_previous = entries[..outermost.index()]
            .iter()
            .rposition(|entry| entry.caller != Caller::NextEntry);
        let allocation = end_of_previous.map_or(0, |index| index + 1);
        entries.extend_from_within(allocation..=outermost.index());

        let mut entry = self.graph.entries.next_id().previous();
        self.set_clone(entry, clone_no);
        while let Some(callee) = self.graph.callee_entry(entry) {
            let state = &mut self.sites[self.graph.entries[callee].site];
            if state.nodes.len() > 1 {
                state.copied_entries.push(callee);
            }
            self.follow_caller(callee);
            entry = callee;
        }
    }

    /// For an entry that has a new caller: queues its site to be merged, or if that is frozen moves
    /// the entry now. Says whether it moved.
    fn follow_caller(&mut self, entry: EntryId) -> bool {
        if let Some(clone_no) = self.frozen_target(entry) {
            return self.set_clone(entry, clone_no);
        }
        let site = self.graph.entries[entry].site;
        let state = &mut self.sites[site];
        if !state.is_waiting {
            state.is_waiting = true;
            self.queue.push(Reverse((state.visits, site)));
        }
        false
    }

    /// Says whether that is a change.
    fn set_clone(&mut self, entry: EntryId, clone_no: CloneNumber) -> bool {
        let before = self.graph.entries[entry].clone_no;
        self.graph.entries[entry].clone_no = clone_no;
        before != clone_no
    }

    /// The clone that the entry's caller calls, if the entry's site is frozen.
    fn frozen_target(&mut self, entry: EntryId) -> Option<CloneNumber> {
        let Node { site, clone_no } = self.graph.entries[entry].node();
        let state = &self.sites[site];
        if !state.is_frozen() {
            return None;
        }
        let caller = self.graph.caller_node(entry)?;
        // A new caller must take a node that is called already, as the others lack the open contexts.
        let is_called = |node: &NodeState| *node != NodeState::Uncalled;
        let for_new_caller = || {
            if is_called(&state.nodes[usize::from(clone_no)]) {
                return clone_no;
            }
            let first_called = state.nodes.iter().position(is_called);
            first_called.expect("a visited site has a called node") as CloneNumber
        };
        let target = self.frozen_targets.entry((caller, site));
        Some(*target.or_insert_with(for_new_caller))
    }
}
