//! Numbers the families so that callers come first, and only the edges which close a cycle point backwards.
//!
//! The call graph has already ordered all but the cycles. Families that no context takes are dropped.

use super::graph::{Above, FamilyId, Graph, Step};
use crate::arena::{Arena, Id, Lists};
use crate::program::order::reverse_postorder;
use crate::program::{CallGraph, VertexId};

pub fn mark(graph: &mut Graph, calls: &CallGraph) {
    let Graph {
        families, steps, ..
    } = graph;
    let component = |vertex: VertexId| calls.vertices[vertex].component;
    let components: Arena<FamilyId, _> = families
        .rows()
        .iter()
        .map(|own| component(own.vertex))
        .collect();
    let in_cycle: Arena<FamilyId, _> = families.rows().iter().map(|own| own.in_cycle).collect();

    // The search starts where contexts enter a cycle from outside, and then where they end in one.
    let (mut entries, mut ends, mut edges) = (Vec::new(), Vec::new(), Vec::new());
    for (id, &Step { family, above, .. }) in steps.iter().filter(|(_, step)| in_cycle[step.family])
    {
        match (above == Above::Caller).then(|| steps[id.caller()].family) {
            Some(caller) if components[caller] == components[family] => {
                edges.push((caller, family))
            }
            Some(_) => entries.push(family),
            None => ends.push(family),
        }
    }
    let callees = Lists::grouped(families.len(), edges.iter().copied());
    let cyclic = reverse_postorder(&callees, entries.into_iter().chain(ends));

    // Each cycle then settles before anything that it calls is looked at.
    let others = families
        .iter()
        .filter(|(_, own)| own.ways > 0 && !own.in_cycle)
        .map(|(id, _)| id);
    let order = others
        .chain(cyclic.iter().copied())
        .map(|family| (components[family], family));
    let order = Lists::grouped(calls.vertices.len(), order).into_items();
    let mut renumbered = Arena::filled(FamilyId(0), families.len());
    order
        .iter()
        .enumerate()
        .for_each(|(rank, &family)| renumbered[family] = FamilyId::new(rank));
    (*families, ()) = rayon::join(
        || order.iter().map(|&family| families[family]).collect(),
        || {
            steps
                .rows_mut()
                .iter_mut()
                .for_each(|step| step.family = renumbered[step.family])
        },
    );
}
