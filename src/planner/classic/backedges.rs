//! Ranks the nodes by depth-first search, so that the edges which close a cycle are those that point backwards.

use super::graph::{Above, Family, FamilyId, Graph};
use crate::arena::{Arena, Lists};
use crate::program::cycles::{Cycles, reverse_postorder};
use crate::program::{FunctionId, Program};

pub fn mark(graph: &mut Graph, program: &Program, cycles: &Cycles) {
    let called = graph.steps.iter().filter(|(_, step)| step.above == Above::Caller);
    let edges = called.map(|(step, _)| (graph.family(step.caller()), graph.family(step)));
    let callees = Lists::grouped(graph.families.len(), edges);
    let mut has_caller = Arena::<FamilyId, bool>::filled(false, graph.families.len());
    callees.items().iter().for_each(|&callee| has_caller[callee] = true);
    // After the roots come the cycles that no root reaches.
    let roots = graph.families.ids().filter(|&family| !has_caller[family]).chain(graph.families.ids());
    let order = reverse_postorder(&callees, roots);

    let mut is_cycle = vec![false; program.functions.len()];
    for (call, _) in cycles.recursive.iter().filter(|&(_, &recursive)| recursive) {
        is_cycle[cycles.component[program.calls[call].caller] as usize] = true;
    }
    // Each cycle then settles before anything that it calls is looked at.
    let component = |family: &Family| cycles.component[family.function];
    let components: Arena<FamilyId, u32> = graph.families.rows().iter().map(component).collect();
    let by_component = order.iter().map(|&family| (FunctionId(components[family]), family));
    graph.by_rank = Lists::grouped(program.functions.len(), by_component).items().to_vec();
    for (rank, &id) in graph.by_rank.iter().enumerate() {
        let family = &mut graph.families[id];
        (family.rank, family.cycle) = (rank as u32, Some(components[id]).filter(|&own| is_cycle[own as usize]));
    }
}
