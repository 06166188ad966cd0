//! The graph of allocations and calls (LLVM: `ContextNode` and `ContextEdge`).
//!
//! A node is the original or a clone of one site. LLVM gives each edge a set of context ids. We
//! store the same facts by context: a context is a run of stack entries, from its allocation
//! outwards, and each entry names the node that it is on. Two neighbours make an edge.
//!
//! ```text
//! main#1 ─► f.1 ─► g.1         entries:  g.1  f.1  main#1 │ g  f  main#2
//! main#2 ─► f   ─► g                     a cold context   │ a notcold one
//! ```
//!
//! To move an edge to a clone is then to change the clone number in its callee's entries. The
//! callee edges of those contexts follow by themselves, and no empty edge is left to remove.

use crate::arena::{Arena, IdRange};
use crate::planner::draft::Decision;
use crate::planner::planned::MOST_VERSIONS;
use crate::profile::AllocType;
use crate::program::{CallGraph, Site, VertexId};

/// More clones of a site in a cycle would only learn the recursion depths of one run.
const MOST_NODES_IN_CYCLE: usize = 8;

define_id!(EntryId);
define_id!(
    /// Once [`super::backedges`] has run, callers come before callees, except across a back edge.
    SiteId
);

/// Which of its site's nodes one is; 0 is the original.
pub type CloneNumber = u16;

/// The passes that change the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pass {
    Build,
    Clone,
    Merge,
}

/// Originals sort before clones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub clone_no: CloneNumber,
    pub site: SiteId,
}

/// A call or an allocation, which has an original node and perhaps clones.
#[derive(Clone, Copy)]
pub struct CallSite {
    pub decision: Decision,
    /// The function that it is in.
    pub vertex: VertexId,
    /// How many paths lead from it down to an allocation.
    pub paths: u32,
    /// The original included.
    pub nodes: CloneNumber,
    pub in_cycle: bool,
}

impl CallSite {
    pub fn in_program(&self, calls: &CallGraph) -> Site {
        match self.decision {
            Decision::Target(hop) => Site::Call(calls.hops[hop].call),
            Decision::Hint(allocation) => Site::Allocation(allocation),
        }
    }
}

/// What calls the function that a stack entry is in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    /// The node of the next entry.
    NextEntry,
    /// The context is open, and ends here. It may be running in any version of the function.
    Any,
    /// Nothing, or a call that cannot be redirected. The entry must stay on the original.
    Unredirectable,
}

/// One site in one context.
#[derive(Clone, Copy)]
pub struct StackEntry {
    pub site: SiteId,
    pub clone_no: CloneNumber,
    /// Which of the site's paths the context takes.
    pub path: u32,
    /// The type of the context.
    pub alloc_type: AllocType,
    pub caller: Caller,
}

impl StackEntry {
    #[inline]
    pub fn node(self) -> Node {
        Node {
            clone_no: self.clone_no,
            site: self.site,
        }
    }
}

impl EntryId {
    #[inline]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    #[inline]
    pub fn previous(self) -> Self {
        Self(self.0 - 1)
    }
}

#[derive(Default)]
pub struct Graph {
    pub sites: Arena<SiteId, CallSite>,
    pub entries: Arena<EntryId, StackEntry>,
    /// The entries of each allocation that has contexts, without the copies that merging adds.
    pub of_allocation: Vec<IdRange<EntryId>>,
    /// The entries of each trimmed context; none for one that asks for no hint.
    pub of_context: Vec<IdRange<EntryId>>,
    /// A site outside any cycle could not have a clone that it needed.
    pub limited: bool,
}

impl Graph {
    /// `None` at the outer end of a context.
    #[inline]
    pub fn caller_node(&self, entry: EntryId) -> Option<Node> {
        let has_caller = self.entries[entry].caller == Caller::NextEntry;
        has_caller.then(|| self.entries[entry.next()].node())
    }

    /// `None` at an allocation.
    #[inline]
    pub fn callee_entry(&self, entry: EntryId) -> Option<EntryId> {
        let has_callee = entry.0 > 0 && self.entries[entry.previous()].caller == Caller::NextEntry;
        has_callee.then(|| entry.previous())
    }

    /// Whether the edge from the entry's caller is a back edge (LLVM: `ContextEdge::IsBackedge`).
    #[inline]
    pub fn is_called_by_backedge(&self, entry: EntryId) -> bool {
        self.caller_node(entry)
            .is_some_and(|caller| self.entries[entry].site <= caller.site)
    }

    pub fn has_room_for_clone(&self, site: SiteId) -> bool {
        let site = &self.sites[site];
        let most = if site.in_cycle {
            MOST_NODES_IN_CYCLE
        } else {
            MOST_VERSIONS
        };
        usize::from(site.nodes) < most
    }

    /// Notes that a site had no room for a clone. In a cycle that is by design, and not reported.
    pub fn note_refused_clone(&mut self, site: SiteId) {
        self.limited |= !self.sites[site].in_cycle;
    }

    /// The clone that a trimmed context is on at each site, from its allocation outwards.
    pub fn clone_numbers(&self, context: usize) -> impl Iterator<Item = u32> {
        let entries = self.of_context[context].ids();
        entries.map(|entry| self.entries[entry].clone_no.into())
    }

    /// The caller and callee of each back edge, sorted.
    pub fn backedges(&self, calls: &CallGraph) -> Vec<(Site, Site)> {
        let site = |entry: EntryId| self.sites[self.entries[entry].site].in_program(calls);
        let mut backedges = Vec::new();
        for entry in self.entries.ids() {
            if self.is_called_by_backedge(entry) {
                backedges.push((site(entry.next()), site(entry)));
            }
        }
        backedges.sort_unstable();
        backedges.dedup();
        backedges
    }
}
