//! Clones nodes until cold and notcold contexts no longer share a path (LLVM: `identifyClones`).
//!
//! A node that both types pass through cannot pass on the right hint to both. So a caller edge moves
//! to a clone of the node, whenever that separates the types. The contexts on the edge take their
//! callee edges along, which gives the callee two callers to tell apart in its turn:
//!
//! ```text
//! main#1 ─┐                 main#1 ─► f.1 ─┐             main#1 ─► f.1 ─► g.1    cold
//!         ├─► f ─► g                       ├─► g
//! main#2 ─┘                 main#2 ─► f ───┘             main#2 ─► f ───► g      notcold
//! ```
//!
//! As in LLVM, this goes one allocation at a time, callers first and cold edges first, so that the
//! original is left notcold. An edge moves to an existing clone if the types fit, and else to a new
//! one. Afterwards a node may call several clones of one callee, which [`super::merge`] repairs.
//!
//! A back edge has to wait until its caller has been cloned. LLVM clones from that caller at once,
//! and gives up if it was visited before. We leave back edges out of a first sweep over the sites,
//! and then sweep again with them until nothing moves.

use std::cmp::Reverse;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::graph::{Caller, CloneNumber, EntryId, Graph, Node, SiteId, StackEntry};
use crate::arena::{Arena, IdRange};
use crate::planner::answers::{self, Answers, Need};
use crate::profile::AllocType;

/// Each sweep carries what back edges have separated once more round the cycles.
const MOST_SWEEPS: usize = 8;

pub fn identify_clones(graph: &mut Graph) {
    let allocations: Vec<Allocation> = (graph.of_allocation.par_iter())
        .map(|&entries| Allocation::new(graph, entries))
        .collect::<Vec<_>>();
    let mut cloner = Cloner {
        clones: graph.sites.ids().map(|_| SmallVec::new()).collect(),
        graph,
        original: Original::default(),
    };
    for allocation in &allocations {
        cloner.sweep(allocation, BackEdges::Deferred);
        if allocation.has_backedges {
            for _ in 1..MOST_SWEEPS {
                if !cloner.sweep(allocation, BackEdges::Included) {
                    break;
                }
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum BackEdges {
    Deferred,
    Included,
}

/// The part of the graph that may need cloning for one allocation.
struct Allocation {
    /// Its entries at the sites where it has both types, callers first.
    mixed: Vec<(SiteId, EntryId)>,
    has_backedges: bool,
}

impl Allocation {
    fn new(graph: &Graph, entries: IdRange<EntryId>) -> Self {
        let with_site = |entry| (graph.entries[entry].site, entry);
        let mut all: Vec<_> = entries.ids().map(with_site).collect();
        all.sort_unstable();

        let mut mixed = Vec::with_capacity(all.len());
        for at_site in all.chunk_by(|a, b| a.0 == b.0) {
            let has_type = |alloc_type| {
                at_site
                    .iter()
                    .any(|&(_, id)| graph.entries[id].alloc_type == alloc_type)
            };
            if has_type(AllocType::Cold) && has_type(AllocType::Notcold) {
                mixed.extend_from_slice(at_site);
            }
        }
        Self {
            mixed,
            has_backedges: entries.ids().any(|id| graph.is_called_by_backedge(id)),
        }
    }
}

/// A context on a caller edge of the original. Sorting groups them by edge, and then by path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct EdgeContext {
    caller: Node,
    path: u32,
    entry: EntryId,
}

type Edge = [EdgeContext];

/// The contexts of one allocation that are on a site's original node, for each path.
#[derive(Default)]
struct Original {
    first_path: u32,
    paths: Vec<PathTypes>,
}

#[derive(Clone, Copy, Default)]
struct PathTypes {
    notcold: u32,
    /// Of the contexts that cannot leave the original, because their caller cannot be redirected.
    has_pinned_cold: bool,
    has_pinned_notcold: bool,
}

impl PathTypes {
    /// If so, the original should be the cold node, and it is the notcold edges that move.
    fn must_stay_cold(self) -> bool {
        self.has_pinned_cold && !self.has_pinned_notcold
    }
}

impl Original {
    fn count(&mut self, graph: &Graph, at_site: &[(SiteId, EntryId)]) {
        self.first_path = u32::MAX;
        for &(_, id) in at_site {
            self.first_path = self.first_path.min(graph.entries[id].path);
        }
        self.paths.clear();
        for &(_, id) in at_site {
            let entry = graph.entries[id];
            if entry.clone_no != 0 {
                continue;
            }
            let index = self.index(entry.path);
            if self.paths.len() <= index {
                self.paths.resize(index + 1, PathTypes::default());
            }
            let types = &mut self.paths[index];
            types.notcold += u32::from(!entry.alloc_type.is_cold());
            if entry.caller == Caller::Unredirectable {
                types.has_pinned_cold |= entry.alloc_type.is_cold();
                types.has_pinned_notcold |= !entry.alloc_type.is_cold();
            }
        }
    }

    fn index(&self, path: u32) -> usize {
        (path - self.first_path) as usize
    }

    fn remove(&mut self, entry: StackEntry) {
        let index = self.index(entry.path);
        self.paths[index].notcold -= u32::from(!entry.alloc_type.is_cold());
    }
}

struct Cloner<'a> {
    graph: &'a mut Graph,
    /// What the callers of each site's clones need, from clone 1 on.
    clones: Arena<SiteId, SmallVec<[Answers; 1]>>,
    /// Of the site and allocation in hand.
    original: Original,
}

impl Cloner<'_> {
    /// Says whether any edge moved.
    fn sweep(&mut self, allocation: &Allocation, back_edges: BackEdges) -> bool {
        let mut has_moved = false;
        for at_site in allocation.mixed.chunk_by(|a, b| a.0 == b.0) {
            has_moved |= self.clone_site(at_site, back_edges);
        }
        has_moved
    }

    /// Says whether any edge moved.
    fn clone_site(&mut self, at_site: &[(SiteId, EntryId)], back_edges: BackEdges) -> bool {
        let site = at_site[0].0;
        self.original.count(self.graph, at_site);
        let contexts = self.contexts_on_caller_edges(at_site, back_edges);
        let mut edges: SmallVec<[&Edge; 8]> =
            contexts.chunk_by(|a, b| a.caller == b.caller).collect();
        if self.graph.sites[site].in_cycle {
            // Clones can run out here, so those that serve the most contexts are made first.
            edges.sort_by_key(|edge| Reverse(edge.len()));
        }

        let mut has_moved = false;
        for cold_edges in [true, false] {
            for edge in &edges {
                if self.is_all_cold(edge) == cold_edges && self.moving_separates_types(edge) {
                    has_moved |= self.move_edge_to_clone(edge, site);
                }
            }
        }
        has_moved
    }

    fn contexts_on_caller_edges(
        &self,
        at_site: &[(SiteId, EntryId)],
        back_edges: BackEdges,
    ) -> SmallVec<[EdgeContext; 16]> {
        let mut contexts = SmallVec::with_capacity(at_site.len());
        for &(_, entry) in at_site {
            let StackEntry { clone_no, path, .. } = self.graph.entries[entry];
            let Some(caller) = self.graph.caller_node(entry) else {
                continue;
            };
            let is_deferred =
                back_edges == BackEdges::Deferred && self.graph.is_called_by_backedge(entry);
            if clone_no == 0 && !is_deferred {
                contexts.push(EdgeContext {
                    caller,
                    path,
                    entry,
                });
            }
        }
        contexts.sort_unstable();
        contexts
    }

    fn is_all_cold(&self, edge: &Edge) -> bool {
        (edge.iter()).all(|context| self.graph.entries[context.entry].alloc_type.is_cold())
    }

    /// In a cycle, an edge that moved earlier may have taken some of these contexts along.
    fn still_on_original(&self, contexts: &Edge) -> impl Iterator<Item = StackEntry> {
        let entries = contexts.iter().map(|on| self.graph.entries[on.entry]);
        entries.filter(|entry| entry.clone_no == 0)
    }

    /// Whether, on some path, it parts cold contexts from notcold ones that stay, or notcold
    /// contexts from cold ones that must stay.
    fn moving_separates_types(&self, edge: &Edge) -> bool {
        edge.chunk_by(|a, b| a.path == b.path).any(|on_path| {
            let staying = self.original.paths[self.original.index(on_path[0].path)];
            let mut has_cold = false;
            for context in on_path {
                match self.graph.entries[context.entry] {
                    StackEntry { clone_no: 1.., .. } => {}
                    StackEntry {
                        alloc_type: AllocType::Cold,
                        ..
                    } => has_cold = true,
                    StackEntry {
                        alloc_type: AllocType::Notcold,
                        ..
                    } => return staying.must_stay_cold(),
                }
            }
            has_cold && staying.notcold > 0 && !staying.must_stay_cold()
        })
    }

    /// LLVM: `moveEdgeToExistingCalleeClone` and `moveEdgeToNewCalleeClone`. Fails for want of room.
    fn move_edge_to_clone(&mut self, edge: &Edge, site: SiteId) -> bool {
        let contexts = self.still_on_original(edge);
        let need: Need = contexts
            .map(|entry| (entry.path, entry.alloc_type))
            .collect();
        let Some(clone_no) = self.find_or_add_clone(site, &need) else {
            return false;
        };
        for context in edge {
            // A recursive context moves wherever it passes this site again further down, so that
            // the clone covers the whole cycle.
            let mut next = Some(context.entry);
            while let Some(entry) = next
                && self.graph.entries[entry].clone_no == 0
            {
                self.original.remove(self.graph.entries[entry]);
                self.graph.entries[entry].clone_no = clone_no;
                next = self.next_entry_at_site(entry, site);
            }
        }
        true
    }

    fn find_or_add_clone(&mut self, site: SiteId, need: &Need) -> Option<CloneNumber> {
        let clones = &mut self.clones[site];
        let index = match answers::best_fit(clones, need) {
            Some(index) => index,
            None if self.graph.has_room_for_clone(site) => {
                self.graph.sites[site].nodes += 1;
                clones.push(Answers::unanswered(self.graph.sites[site].paths));
                clones.len() - 1
            }
            None => {
                self.graph.note_refused_clone(site);
                return None;
            }
        };
        clones[index].learn(need);
        Some(index as CloneNumber + 1)
    }

    /// Where the context passes the site again, on the way to its allocation.
    fn next_entry_at_site(&self, mut entry: EntryId, site: SiteId) -> Option<EntryId> {
        let graph = &*self.graph;
        while graph.sites[graph.entries[entry].site].in_cycle {
            entry = graph.callee_entry(entry)?;
            if graph.entries[entry].site == site {
                return Some(entry);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::classic::testing::{contexts, graph_of};
    use crate::planner::example::Example;

    #[test]
    fn the_cold_edge_moves_to_a_clone_at_every_node() {
        let example = Example::new("main#1>f>g cold; main#2>f>g notcold");
        let mut graph = graph_of(&example);
        identify_clones(&mut graph);
        assert_eq!(
            contexts(&example, &graph),
            ["main#1>f.1>g.1 cold", "main#2>f>g notcold"]
        );
    }
}
