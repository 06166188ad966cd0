//! Merges callee clones, so that every call has one target (LLVM: `mergeClones`).
//!
//! Cloning works on one allocation at a time, so it can leave a caller with edges to two clones of
//! the same callee. A call can only go to one. Here `main#1` moved to `f.1` for the sake of `g/0`,
//! but stayed on `f` for `g/1`:
//!
//! ```text
//! main#1 ─┬─► f.1 ─► g/0.1  cold              main#1 ─► f.2 ─┬─► g/0.1  cold
//!         └─► f ───► g/1    notcold                          └─► g/1    notcold
//! main#2 ───► f ───► g/0    notcold           main#2 ─► f ─────► g/0    notcold
//! main#3 ───► f.1 ─► g/1.1  cold              main#3 ─► f.1 ───► g/1.1  cold
//! ```
//!
//! All contexts of such a caller move to one merge node. An existing node will do if its other
//! callers need nothing that this one contradicts. Above, `f` must keep `g/0` notcold for `main#2`
//! and `f.1` must keep `g/1` cold for `main#3`, so the merge node is a new clone.
//!
//! Callers go first, because merging a node can give its callees the same problem. In a cycle that
//! can come back to a site that was merged before; [`super::reroute`] has it visited again.
//!
//! Afterwards every node calls one clone of each callee.
//!
//! LLVM goes from caller to caller (`mergeNodeCalleeClones`), and looks for others that can share
//! the merge node (`findOtherCallersToShareMerge`). We go from callee to callee and see all callers
//! at once, so sharing is the same test of types that cloning uses.

use std::cmp::Reverse;

use super::graph::{Caller, CloneNumber, EntryId, Graph, Node, SiteId};
use super::reroute::Router;
use crate::arena::{Arena, Lists};
use crate::planner::answers::{self, Answers, Need};
use crate::profile::AllocType;
use crate::program::CallGraph;

/// Copies of open contexts can multiply. Past this many entries, merging adds no further clone.
const MOST_ENTRIES: usize = 20_000_000;

pub fn merge_clones(graph: &mut Graph, calls: &CallGraph) {
    // A site without clones has nothing to merge.
    let has_clones: Arena<SiteId, bool> = graph.sites.rows().iter().map(|s| s.nodes > 1).collect();
    let cloned: Vec<SiteId> = graph.sites.ids().filter(|&site| has_clones[site]).collect();
    let in_one_cycle = |&a: &SiteId, &b: &SiteId| {
        let component = |site: SiteId| calls.vertices[graph.sites[site].vertex].component;
        graph.sites[a].in_cycle && component(a) == component(b)
    };
    let components: Vec<&[SiteId]> = cloned.chunk_by(in_one_cycle).collect();
    let (called, open_ends) = rayon::join(
        || entries_by_site(graph, &has_clones, |caller| caller != Caller::Any),
        || entries_by_site(graph, &has_clones, |caller| caller == Caller::Any),
    );

    let mut merger = Merger {
        router: Router::new(graph),
        called,
        open_ends,
    };
    for component in components {
        for &site in component {
            merger.merge_site(site);
        }
        while let Some(site) = merger.router.next_to_revisit() {
            merger.merge_site(site);
        }
    }
}

fn entries_by_site(
    graph: &Graph,
    has_clones: &Arena<SiteId, bool>,
    is_wanted: impl Fn(Caller) -> bool,
) -> Lists<SiteId, EntryId> {
    let mut wanted = Vec::new();
    for (id, entry) in graph.entries.iter() {
        if is_wanted(entry.caller) && has_clones[entry.site] {
            wanted.push((entry.site, id));
        }
    }
    Lists::grouped(graph.sites.len(), wanted.iter().copied())
}

/// A context at the site in hand.
#[derive(Clone, Copy)]
struct Arrival {
    /// `None` stands for all callers that cannot be redirected.
    caller: Option<Node>,
    entry: EntryId,
    clone_no: CloneNumber,
    path: u32,
    alloc_type: AllocType,
}

/// All that one caller sends to the site: one edge, or one for each clone that it calls.
type Edges = [Arrival];

fn need_of(edges: &Edges) -> Need {
    let contexts = edges.iter();
    contexts
        .map(|arrival| (arrival.path, arrival.alloc_type))
        .collect()
}

fn calls_one_clone(edges: &Edges) -> bool {
    (edges.iter()).all(|arrival| arrival.clone_no == edges[0].clone_no)
}

struct Merger<'a> {
    router: Router<'a>,
    /// For each site with clones, the entries whose caller says which node they are on.
    called: Lists<SiteId, EntryId>,
    /// The others: the outermost entries of open contexts.
    open_ends: Lists<SiteId, EntryId>,
}

impl Merger<'_> {
    fn merge_site(&mut self, site: SiteId) {
        self.router.begin_visit(site);
        let arrivals = self.arrivals_by_caller(site);
        let callers = arrivals.chunk_by(|a, b| a.caller == b.caller);
        let mut to_merge = Vec::new();
        for edges in callers.clone() {
            if calls_one_clone(edges) {
                (self.router).record_call(edges[0].caller, site, edges[0].clone_no);
            } else {
                to_merge.push(edges);
            }
        }

        if !to_merge.is_empty() {
            let mut nodes = self.unanswered_nodes(site);
            for edges in callers.filter(|edges| calls_one_clone(edges)) {
                nodes[usize::from(edges[0].clone_no)].learn(&need_of(edges));
            }
            self.merge_callers(site, to_merge, nodes);
        }
        self.router.place_open_contexts(site, &self.open_ends[site]);
    }

    fn arrivals_by_caller(&self, site: SiteId) -> Vec<Arrival> {
        let graph = &*self.router.graph;
        let entries = (self.called[site].iter()).chain(self.router.copied_entries(site));
        let arrival = |&id: &EntryId| {
            let entry = graph.entries[id];
            Arrival {
                caller: graph.caller_node(id),
                entry: id,
                clone_no: entry.clone_no,
                path: entry.path,
                alloc_type: entry.alloc_type,
            }
        };
        let mut arrivals: Vec<Arrival> = entries.map(arrival).collect();
        arrivals.sort_by_key(|arrival| arrival.caller);
        arrivals
    }

    fn unanswered_nodes(&self, site: SiteId) -> Vec<Answers> {
        let site = &self.router.graph.sites[site];
        vec![Answers::unanswered(site.paths); site.nodes.into()]
    }

    /// `nodes` has what the other callers need of each of the site's nodes.
    fn merge_callers(&mut self, site: SiteId, mut callers: Vec<&Edges>, mut nodes: Vec<Answers>) {
        // Clones can run out, so the callers with the most contexts choose first.
        callers.sort_by_key(|edges| Reverse(edges.len()));
        let mut merge_nodes = Vec::with_capacity(callers.len());
        for edges in &callers {
            let merge_node = self.choose_merge_node(site, &mut nodes, &need_of(edges));
            self.router.record_call(edges[0].caller, site, merge_node);
            merge_nodes.push(merge_node);
        }
        // Nothing moves until all have chosen, since in a cycle a move changes who the callers are.
        for (edges, merge_node) in callers.into_iter().zip(merge_nodes) {
            for arrival in edges {
                self.router.move_entry(arrival.entry, merge_node);
            }
        }
    }

    fn choose_merge_node(
        &mut self,
        site: SiteId,
        nodes: &mut Vec<Answers>,
        need: &Need,
    ) -> CloneNumber {
        let graph = &mut *self.router.graph;
        let has_room = graph.entries.len() <= MOST_ENTRIES && graph.has_room_for_clone(site);
        let index = match answers::best_fit(nodes, need) {
            Some(index) => index,
            None if has_room => {
                nodes.push(Answers::unanswered(graph.sites[site].paths));
                self.router.add_clone(site);
                nodes.len() - 1
            }
            None => {
                // Where the types clash, the allocation is left with both, and so notcold.
                graph.note_refused_clone(site);
                let least_wrong = (0..nodes.len()).min_by_key(|&at| nodes[at].contradictions(need));
                least_wrong.unwrap_or(0)
            }
        };
        nodes[index].learn(need);
        index as CloneNumber
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::classic::clone::identify_clones;
    use crate::planner::classic::testing::{contexts, graph_of};
    use crate::planner::example::Example;

    #[test]
    fn a_caller_of_two_clones_gets_one_merge_node() {
        let example = Example::new(
            "main#1>f>g/0 cold; main#1>f>g/1 notcold; main#2>f>g/0 notcold; main#3>f>g/1 cold",
        );
        let mut graph = graph_of(&example);
        identify_clones(&mut graph);
        let cloned = [
            "main#1>f.1>g/0.1 cold",
            "main#1>f>g/1 notcold",
            "main#2>f>g/0 notcold",
            "main#3>f.1>g/1.1 cold",
        ];
        assert_eq!(contexts(&example, &graph), cloned);

        merge_clones(&mut graph, &example.chains.graph);
        let merged = [
            "main#1>f.2>g/0.1 cold",
            "main#1>f.2>g/1 notcold",
            "main#2>f>g/0 notcold",
            "main#3>f.1>g/1.1 cold",
        ];
        assert_eq!(contexts(&example, &graph), merged);
    }

    /// The example in `reroute.rs`.
    #[test]
    fn an_open_context_is_copied_to_every_clone_of_its_outermost_call() {
        let example = Example::new(
            "main#1>f>g/0 cold; main#2>f>g/0 notcold; main#2>f>g/1 cold; main#3>g/1 notcold",
        );
        let mut graph = graph_of(&example);
        identify_clones(&mut graph);
        merge_clones(&mut graph, &example.chains.graph);
        let merged = [
            "f.1>g/1.1 cold",
            "f>g/1.1 cold",
            "main#1>f.1>g/0.1 cold",
            "main#2>f>g/0 notcold",
            "main#3>g/1 notcold",
        ];
        assert_eq!(contexts(&example, &graph), merged);
    }
}
