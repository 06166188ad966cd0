//! Puts node clones into function versions, adding versions until every caller finds its combination.
//!
//! Callees go first, so that two clones of a call which end up with one target count as the same.

use std::cmp::Reverse;

use super::graph::{Above, FamilyId, Graph, NodeId, Site};
use crate::arena::{Arena, Lists};
use crate::plan::Version;
use crate::planner::draft::{self, Draft, UNDECIDED};
use crate::program::cycles::Cycles;
use crate::program::{FunctionId, Program};

/// What a node comes to in a plan.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// A target, or a hint.
    Known(u32),
    /// In a cycle, its callee has no versions yet.
    Pending(NodeId),
}

struct Assigner<'a> {
    graph: &'a Graph,
    /// The nodes that each one calls, sorted and without repeats.
    callees: Lists<NodeId, NodeId>,
    pinned: Arena<FamilyId, bool>,
    /// A node with the contexts that end in the family, which every version must serve.
    fallback: Arena<FamilyId, Option<NodeId>>,
    /// A family's place among those of its function.
    column: Arena<FamilyId, usize>,
    values: Arena<NodeId, u32>,
}

pub fn assign_versions(graph: &Graph, program: &Program, cycles: &Cycles) -> Draft {
    let functions = program.functions.len();
    let families = graph.families.iter().map(|(id, family)| (family.site.function(program), id));
    let families = Lists::<FunctionId, FamilyId>::grouped(functions, families);
    let mut assigner = Assigner::new(graph, &families);
    let calling = assigner.callees.iter().filter_map(|(node, callees)| Some((*callees.first()?, node)));
    let callers =
        Lists::grouped(functions, calling.map(|(callee, node)| (graph.describe(callee).0.function(program), node)));

    let mut draft = Draft::new(program);
    let mut chosen: Vec<(Version, NodeId)> = Vec::new();
    for &function in cycles.callers_first.iter().rev().filter(|&&function| !families[function].is_empty()) {
        let versions = assigner.pack(&families[function], &callers[function]);
        draft.versions[function] = versions.len() as u32;
        for (version, nodes) in versions.iter().enumerate() {
            chosen.extend(nodes.iter().flatten().map(|&node| (version as Version, node)));
        }
    }
    for (version, node) in chosen {
        let row = match graph.families[graph.family_of[node]].site {
            Site::Allocation(allocation) => &mut draft.hints[allocation],
            Site::Call(call) => &mut draft.targets[call],
        };
        draft::decide(row, version, assigner.values[node]);
    }
    draft
}

impl<'a> Assigner<'a> {
    fn new(graph: &'a Graph, families: &Lists<FunctionId, FamilyId>) -> Self {
        let (family_count, node_count) = (graph.families.len(), graph.family_of.len());
        let (mut pinned, mut fallback) = (Arena::filled(false, family_count), Arena::filled(None, family_count));
        let mut values = Arena::filled(UNDECIDED, node_count);
        for (id, step) in graph.steps.iter() {
            match step.above {
                Above::Caller => {}
                Above::AnyVersion => _ = fallback[graph.family(id)].get_or_insert(step.node),
                Above::Original => pinned[graph.family(id)] = true,
            }
            if !step.has_callee {
                // An allocation that is still mixed is notcold.
                values[step.node] = values[step.node].min(step.cold.into());
            }
        }
        let edges = graph.steps.iter().filter_map(|(id, step)| Some((graph.caller_node(id)?, step.node)));
        let mut repeated = Lists::<NodeId, NodeId>::grouped(node_count, edges);
        let mut callees = Lists::default();
        for node in graph.family_of.ids() {
            repeated[node].sort_unstable();
            callees.push(repeated[node].chunk_by(|a, b| a == b).map(|run| run[0]));
        }
        let mut column = Arena::filled(0, family_count);
        for (_, own) in families.iter() {
            own.iter().enumerate().for_each(|(index, &family)| column[family] = index);
        }
        Self { graph, callees, pinned, fallback, column, values }
    }

    fn effect(&self, node: NodeId) -> Effect {
        if self.values[node] == UNDECIDED { Effect::Pending(node) } else { Effect::Known(self.values[node]) }
    }

    /// Gives each caller its target, and returns each version's node for each of the function's families.
    fn pack(&mut self, families: &[FamilyId], callers: &[NodeId]) -> Vec<Vec<Option<NodeId>>> {
        let graph = self.graph;
        let mut versions =
            vec![families.iter().map(|&family| self.pinned[family].then(|| family.original())).collect::<Vec<_>>()];
        // Callers of originals go first, so that version 0 stays the notcold one.
        let wants_clones =
            |caller: NodeId| self.callees[caller].iter().any(|&node| node != graph.family_of[node].original());
        let mut callers = callers.to_vec();
        callers.sort_by_cached_key(|&caller| (wants_clones(caller), Reverse(self.callees[caller].len())));
        let mut targets = Vec::with_capacity(callers.len());
        for &caller in &callers {
            let wanted = || self.callees[caller].iter().map(|&node| (self.column[graph.family_of[node]], node));
            let to_add = |version: &[Option<NodeId>]| {
                wanted().try_fold(0, |count, (column, node)| match version[column] {
                    None => Some(count + 1),
                    Some(present) => (self.effect(present) == self.effect(node)).then_some(count),
                })
            };
            let fitting = versions.iter().enumerate().filter_map(|(index, version)| Some((to_add(version)?, index)));
            let target = fitting.min().map_or(versions.len(), |(_, index)| index);
            if target == versions.len() {
                versions.push(vec![None; families.len()]);
            }
            wanted().for_each(|(column, node)| _ = versions[target][column].get_or_insert(node));
            targets.push(target as Version);
        }
        callers.into_iter().zip(targets).for_each(|(caller, target)| self.values[caller] = target);
        for (node, &family) in versions[0].iter_mut().zip(families) {
            *node = node.or(self.fallback[family]);
        }
        versions
    }
}
