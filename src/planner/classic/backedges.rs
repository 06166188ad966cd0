//! Finds the back edges, by putting the sites in order (LLVM: `markBackedges`).
//!
//! Cloning and merging must handle callers before callees, which a cycle makes impossible. A
//! depth-first search picks the edges that close the cycles, and the other edges then have an order.
//! We number the sites in that order, the search's reverse postorder:
//!
//! ```text
//! main#1, main#2 ─► f#1 ─► g ─► f#2 ─► leaf        in this order
//!                    ▲     │
//!                    └─────┘ the back edge
//! ```
//!
//! Afterwards an edge is a back edge exactly if its callee's number is not above its caller's. LLVM
//! sets a flag on each edge. The order needs none, and holds for the edges of clones too.
//!
//! LLVM searches from the nodes without callers, and so misses a cycle that none of them reaches. We
//! search from where contexts enter a cycle, and then from where they end in one.

use super::graph::{Graph, SiteId};
use crate::arena::{Arena, Id, Lists};
use crate::program::CallGraph;
use crate::program::order::reverse_postorder;

/// Also drops the sites that no context takes.
pub fn order_callers_first(graph: &mut Graph, calls: &CallGraph) {
    let sites = graph.sites.rows().iter();
    let components: Arena<SiteId, _> = sites
        .map(|site| calls.vertices[site.vertex].component)
        .collect();
    let in_cycles = search_cycles(graph, |a, b| components[a] == components[b]);
    let outside_cycles = graph.sites.ids().filter(|&id| {
        let site = &graph.sites[id];
        site.paths > 0 && !site.in_cycle
    });

    // The call graph has its components in order already. Grouping keeps the order within each.
    let by_component = outside_cycles
        .chain(in_cycles.iter().copied())
        .map(|site| (components[site], site));
    let order = Lists::grouped(calls.vertices.len(), by_component).into_items();
    renumber(graph, &order);
}

/// The sites in cycles, in reverse postorder.
fn search_cycles(graph: &Graph, in_one_cycle: impl Fn(SiteId, SiteId) -> bool) -> Vec<SiteId> {
    let in_cycle: Arena<SiteId, _> = graph.sites.rows().iter().map(|s| s.in_cycle).collect();
    let mut edges = Vec::new();
    let mut called_from_outside = Vec::new();
    let mut outermost = Vec::new();
    for (id, entry) in graph.entries.iter() {
        if !in_cycle[entry.site] {
            continue;
        }
        match graph.caller_node(id) {
            Some(caller) if in_one_cycle(caller.site, entry.site) => {
                edges.push((caller.site, entry.site));
            }
            Some(_) => called_from_outside.push(entry.site),
            None => outermost.push(entry.site),
        }
    }
    let callees = Lists::grouped(graph.sites.len(), edges.iter().copied());
    reverse_postorder(&callees, called_from_outside.into_iter().chain(outermost))
}

fn renumber(graph: &mut Graph, order: &[SiteId]) {
    let mut new_id = Arena::filled(SiteId::default(), graph.sites.len());
    for (place, &site) in order.iter().enumerate() {
        new_id[site] = SiteId::new(place);
    }
    graph.sites = order.iter().map(|&site| graph.sites[site]).collect();
    for entry in graph.entries.rows_mut() {
        entry.site = new_id[entry.site];
    }
}

#[cfg(test)]
mod tests {
    use crate::planner::classic::testing::graph_of;
    use crate::planner::example::Example;

    #[test]
    fn only_the_edge_that_closes_the_cycle_points_backwards() {
        let example =
            Example::new("main#1>f#1>g>f#1>g>f#2>leaf cold; main#2>f#1>g>f#1>g>f#2>leaf notcold");
        let calls = &example.chains.graph;
        let graph = graph_of(&example);
        let name = |site| example.site_name(site, 0);

        let sites = graph.sites.rows().iter();
        let order: Vec<_> = sites.map(|site| name(site.in_program(calls))).collect();
        assert_eq!(order, ["main#1", "main#2", "f#1", "g", "f#2", "leaf"]);
        let backedges: Vec<_> = (graph.backedges(calls).into_iter())
            .map(|(caller, callee)| [name(caller), name(callee)])
            .collect();
        assert_eq!(backedges, [["g", "f#1"]]);
    }
}
