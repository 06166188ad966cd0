//! Numbers the families by depth-first search, so that the edges which close a cycle are those that point backwards.
//!
//! Families that no context takes are dropped.

use super::graph::{Above, Family, FamilyId, Graph};
use crate::arena::{Arena, Id, Lists};
use crate::program::CallGraph;
use crate::program::order::reverse_postorder;

pub fn mark(graph: &mut Graph, calls: &CallGraph) {
    let Graph { families, steps, .. } = graph;
    let edges = steps.rows().windows(2).filter(|pair| pair[0].above == Above::Caller);
    let callees = Lists::grouped(families.len(), edges.map(|pair| (pair[1].family, pair[0].family)));
    let mut has_caller = Arena::<FamilyId, bool>::filled(false, families.len());
    callees.items().iter().for_each(|&callee| has_caller[callee] = true);
    // After the roots come the cycles that no root reaches.
    let taken = steps.rows().iter().map(|step| step.family);
    let order = reverse_postorder(&callees, taken.clone().filter(|&family| !has_caller[family]).chain(taken));

    // Each cycle then settles before anything that it calls is looked at.
    let components: Arena<FamilyId, _> =
        families.rows().iter().map(|own| calls.vertices[own.vertex].component).collect();
    let order = Lists::grouped(calls.vertices.len(), order.iter().map(|&family| (components[family], family)));
    let mut renumbered = Arena::filled(FamilyId(0), families.len());
    order.items().iter().enumerate().for_each(|(rank, &family)| renumbered[family] = FamilyId::new(rank));
    let ranked = order.items().iter().map(|&family| families[family]);
    (*families, ()) = rayon::join(
        || ranked.map(|own| Family { in_cycle: calls.vertices[own.vertex].in_cycle, ..own }).collect(),
        || steps.rows_mut().iter_mut().for_each(|step| step.family = renumbered[step.family]),
    );
}
