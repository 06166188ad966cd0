//! Puts node clones into function versions (LLVM: `assignFunctions`).
//!
//! So far each site was cloned alone, but only whole functions can be copied. A version of a
//! function holds one node of each of its sites, and a caller needs a version that holds all the
//! nodes that it has edges to:
//!
//! ```text
//! caller    has edges to               gets
//! main#1    f/0.1  f/1                 f.1 = { f/0.1, f/1   }
//! main#2    f/0    f/1.1               f.2 = { f/0,   f/1.1 }
//! main#3    f/0    f/1                 f   = { f/0,   f/1   }
//! ```
//!
//! Each caller takes the version that holds no other node of those sites and lacks the fewest of its
//! nodes, or else a new version. Callers that only need originals go first, so that version 0 stays
//! the notcold one. Afterwards every edge leads to a node in the version that its caller calls.
//!
//! LLVM goes site by site, and moves callers again when a later site needs another function clone.
//! We place each caller once, with all its edges. We also take callees first, so that two clones of
//! a call that turn out to call the same version count as one.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::graph::{Caller, CloneNumber, Graph, Node, SiteId};
use crate::arena::{Arena, Id, Lists};
use crate::plan::Version;
use crate::planner::draft::{Draft, Row};
use crate::program::{CallGraph, VertexId};

define_id!(
    /// A node, numbered among all of them, one function after another.
    NodeId
);

/// The node that a function version holds for each of the function's sites, where one is needed.
type Holdings = Vec<Option<CloneNumber>>;

pub fn assign_functions(graph: &Graph, calls: &CallGraph) -> Draft {
    let layout = Layout::new(graph, calls);
    let (mut caller_edges, mut assigner) = rayon::join(
        || layout.caller_edges(graph),
        || Assigner::new(graph, &layout),
    );

    // These stay empty for a function without cloned nodes.
    let mut versions: Arena<VertexId, Vec<Holdings>> =
        Arena::filled(Vec::new(), calls.vertices.len());
    for (function, sites) in layout.sites.iter().rev() {
        let edges = &mut caller_edges[function];
        if sites.iter().any(|&site| graph.sites[site].nodes > 1) {
            versions[function] = assigner.assign_function(sites, edges);
        } else {
            for edge in edges {
                assigner.decided[edge.caller] = Some(0);
            }
        }
    }

    let rows_of = |function: VertexId| {
        let (assigner, versions) = (&assigner, &versions[function]);
        let sites = layout.sites[function].iter().enumerate();
        sites.map(move |(place, &site)| {
            (
                graph.sites[site].decision,
                assigner.row(site, place, versions),
            )
        })
    };
    let functions = (0..calls.vertices.len()).into_par_iter().map(VertexId::new);
    let rows = functions.flat_map_iter(rows_of).collect_vec_list();

    let mut draft = Draft::new(calls);
    for (function, versions) in versions.iter() {
        draft.versions[function] = versions.len().max(1) as u32;
    }
    for (decision, row) in rows.into_iter().flatten() {
        draft[decision] = row;
    }
    draft
}

/// Where each site and node is among those of its function.
struct Layout {
    sites: Lists<VertexId, SiteId>,
    positions: Arena<SiteId, Position>,
    nodes: usize,
}

#[derive(Clone, Copy, Default)]
struct Position {
    function: VertexId,
    /// Among the function's sites.
    place: u32,
    original: NodeId,
}

/// An edge into a function. Sorting groups them by caller.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    caller: NodeId,
    /// The callee node: its site's place in the function, and which clone.
    place: u32,
    clone_no: CloneNumber,
}

impl Layout {
    fn new(graph: &Graph, calls: &CallGraph) -> Self {
        let by_function = graph.sites.iter().map(|(id, site)| (site.vertex, id));
        let sites = Lists::grouped(calls.vertices.len(), by_function);
        let mut positions = Arena::filled(Position::default(), graph.sites.len());
        let mut nodes = 0;
        for (function, of_function) in sites.iter() {
            for (place, &site) in of_function.iter().enumerate() {
                positions[site] = Position {
                    function,
                    place: place as u32,
                    original: NodeId(nodes as u32),
                };
                nodes += usize::from(graph.sites[site].nodes);
            }
        }
        Self {
            sites,
            positions,
            nodes,
        }
    }

    fn id(&self, node: Node) -> NodeId {
        NodeId(self.positions[node.site].original.0 + u32::from(node.clone_no))
    }

    /// The edges into each function. Some come more than once.
    fn caller_edges(&self, graph: &Graph) -> Lists<VertexId, Edge> {
        // Neighbouring contexts mostly take the same edges, so this drops most repeats.
        let mut latest_callee = Arena::filled(None, self.nodes);
        let mut edges = Vec::with_capacity(self.nodes);
        for (id, entry) in graph.entries.iter() {
            let Some(caller) = graph.caller_node(id) else {
                continue;
            };
            let caller = self.id(caller);
            let callee = Some(self.id(entry.node()));
            if latest_callee[caller] == callee {
                continue;
            }
            latest_callee[caller] = callee;
            let position = self.positions[entry.site];
            let edge = Edge {
                caller,
                place: position.place,
                clone_no: entry.clone_no,
            };
            edges.push((position.function, edge));
        }
        Lists::grouped(self.sites.len(), edges.iter().copied())
    }
}

/// What the contexts that end at a site require of version 0.
#[derive(Clone, Copy, Default)]
struct Ends {
    /// Some come by a call that cannot be redirected, so it must hold the original.
    needs_original: bool,
    /// A node with the open contexts, for it to hold if no caller needs another.
    open: Option<CloneNumber>,
}

struct Assigner<'a> {
    layout: &'a Layout,
    ends: Arena<SiteId, Ends>,
    /// What each node does, as in a [`Row`]. A call is undecided until its callee has versions.
    decided: Arena<NodeId, Option<u32>>,
}

impl<'a> Assigner<'a> {
    fn new(graph: &Graph, layout: &'a Layout) -> Self {
        let mut ends = Arena::filled(Ends::default(), graph.sites.len());
        let mut decided = Arena::filled(None, layout.nodes);
        for (id, entry) in graph.entries.iter() {
            match entry.caller {
                Caller::NextEntry => {}
                Caller::Unredirectable => ends[entry.site].needs_original = true,
                Caller::Any => {
                    ends[entry.site].open.get_or_insert(entry.clone_no);
                }
            }
            if graph.callee_entry(id).is_none() {
                // An allocation that still has both types is notcold (LLVM: `allocTypeToUse`).
                let hint = &mut decided[layout.id(entry.node())];
                let is_all_cold = entry.alloc_type.is_cold() && *hint != Some(0);
                *hint = Some(u32::from(is_all_cold));
            }
        }
        Self {
            layout,
            ends,
            decided,
        }
    }

    /// Makes the versions of one function, and gives each caller its target.
    fn assign_function(&mut self, sites: &[SiteId], edges: &mut [Edge]) -> Vec<Holdings> {
        edges.sort_unstable();
        let mut edges = edges.to_vec();
        edges.dedup();
        let mut callers: Vec<&[Edge]> = edges.chunk_by(|a, b| a.caller == b.caller).collect();
        callers.sort_by_key(|edges| {
            let needs_clones = edges.iter().any(|edge| edge.clone_no > 0);
            (needs_clones, Reverse(edges.len()))
        });

        let pinned = |&site: &SiteId| self.ends[site].needs_original.then_some(0);
        let mut versions: Vec<Holdings> = vec![sites.iter().map(pinned).collect()];
        let mut targets = Vec::with_capacity(callers.len());
        for edges in callers {
            let target = self.best_version(sites, &versions, edges);
            let target = target.unwrap_or_else(|| {
                versions.push(vec![None; sites.len()]);
                versions.len() - 1
            });
            for edge in edges {
                versions[target][edge.place as usize].get_or_insert(edge.clone_no);
            }
            targets.push((edges[0].caller, target as Version));
        }

        // Only now, so that a function's calls of itself are compared alike for every caller.
        for (caller, target) in targets {
            self.decided[caller] = Some(target);
        }
        for (held, &site) in versions[0].iter_mut().zip(sites) {
            *held = held.or(self.ends[site].open);
        }
        versions
    }

    /// The first of the versions that suit a caller and lack the fewest of its nodes.
    fn best_version(
        &self,
        sites: &[SiteId],
        versions: &[Holdings],
        edges: &[Edge],
    ) -> Option<usize> {
        let mut best = None;
        let mut fewest = usize::MAX;
        for (version, holdings) in versions.iter().enumerate() {
            match self.nodes_lacking(sites, holdings, edges) {
                Some(0) => return Some(version),
                Some(count) if count < fewest => {
                    best = Some(version);
                    fewest = count;
                }
                _ => {}
            }
        }
        best
    }

    /// `None` if the version holds another node of one of the sites, and that acts differently.
    fn nodes_lacking(
        &self,
        sites: &[SiteId],
        holdings: &Holdings,
        edges: &[Edge],
    ) -> Option<usize> {
        let mut lacking = 0;
        for edge in edges {
            let place = edge.place as usize;
            match holdings[place] {
                None => lacking += 1,
                Some(held) if self.act_alike(sites[place], held, edge.clone_no) => {}
                Some(_) => return None,
            }
        }
        Some(lacking)
    }

    fn act_alike(&self, site: SiteId, a: CloneNumber, b: CloneNumber) -> bool {
        if a == b {
            return true;
        }
        let decision = self.decision(site, a);
        decision.is_some() && decision == self.decision(site, b)
    }

    fn decision(&self, site: SiteId, clone_no: CloneNumber) -> Option<u32> {
        self.decided[self.layout.id(Node { clone_no, site })]
    }

    /// What a site does in each version of its function.
    fn row(&self, site: SiteId, place: usize, versions: &[Holdings]) -> Row {
        if versions.is_empty() {
            return Row::from_iter([self.decision(site, 0)]);
        }
        let held = versions.iter().map(|holdings| holdings[place]);
        held.map(|clone_no| self.decision(site, clone_no?))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::classic::clone::identify_clones;
    use crate::planner::classic::testing::graph_of;
    use crate::planner::example::Example;

    #[test]
    fn each_combination_of_nodes_gets_a_version() {
        let example = Example::new(
            "main#1>f/0 cold; main#1>f/1 notcold; main#2>f/0 notcold; main#2>f/1 cold; \
             main#3>f/0 notcold; main#3>f/1 notcold",
        );
        let calls = &example.chains.graph;
        let mut graph = graph_of(&example);
        identify_clones(&mut graph);
        let plan = assign_functions(&graph, calls).finish(&example.program, calls);
        let expected = [
            "main#1>f/0.1 cold",
            "main#1>f/1.1 notcold",
            "main#2>f/0.2 notcold",
            "main#2>f/1.2 cold",
            "main#3>f/0 notcold",
            "main#3>f/1 notcold",
        ];
        assert_eq!(example.run(&plan), expected);
    }
}
