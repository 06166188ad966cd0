//! Puts node clones into function versions, adding versions until every caller finds its combination.
//!
//! Callees go first, so that two clones of a call which end up with one target count as the same.

use std::cmp::Reverse;

use super::graph::{Above, FamilyId, Graph, NodeId, Site};
use crate::arena::{Arena, Lists};
use crate::plan::Version;
use crate::planner::draft::{Draft, Row, UNDECIDED};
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

/// A family within its function.
#[derive(Clone, Copy, Default)]
struct Column {
    place: u32,
    /// Version 0 must have the original.
    is_pinned: bool,
    /// A node with the contexts that end in the family, which every version must serve.
    fallback: Option<NodeId>,
}

/// A node that a caller reaches.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Wanted {
    node: NodeId,
    place: u32,
}

/// A caller, in the order of packing: those of originals first, so that version 0 stays the notcold one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Caller {
    wants_clones: bool,
    wanted: Reverse<u32>,
    node: NodeId,
}

struct Assigner {
    wanted: Lists<NodeId, Wanted>,
    columns: Arena<FamilyId, Column>,
    values: Arena<NodeId, u32>,
    /// For one function after another, and each of its versions, the node of each of its families.
    table: Vec<Option<NodeId>>,
    targets: Vec<Version>,
}

pub fn assign_versions(graph: &Graph, program: &Program, cycles: &Cycles) -> Draft {
    let functions = program.functions.len();
    let families =
        Lists::<FunctionId, FamilyId>::grouped(functions, graph.families.iter().map(|(id, own)| (own.function, id)));
    let mut assigner = Assigner::new(graph, &families);
    let callers = assigner.wanted.iter().filter_map(|(node, wanted)| {
        let function = graph.families[graph.family_of[wanted.first()?.node]].function;
        // Originals are numbered before all clones.
        let wants_clones = wanted.last()?.node.0 as usize >= graph.families.len();
        Some((function, Caller { wants_clones, wanted: Reverse(wanted.len() as u32), node }))
    });
    let mut callers = Lists::grouped(functions, callers.collect::<Vec<_>>().into_iter());

    let mut tables = Arena::<FunctionId, _>::filled(0..0, functions);
    for &function in cycles.callers_first.iter().rev().filter(|&&function| !families[function].is_empty()) {
        let start = assigner.table.len();
        callers[function].sort_unstable();
        assigner.pack(&families[function], &callers[function]);
        tables[function] = start..assigner.table.len();
    }
    let mut draft = Draft::new(program);
    for (function, own) in families.iter().filter(|(_, own)| !own.is_empty()) {
        let versions = assigner.table[tables[function].clone()].chunks(own.len());
        draft.versions[function] = versions.len() as u32;
        for (place, &family) in own.iter().enumerate() {
            let row: Row =
                versions.clone().map(|nodes| nodes[place].map_or(UNDECIDED, |node| assigner.values[node])).collect();
            match graph.families[family].site {
                Site::Allocation(allocation) => draft.hints[allocation] = row,
                Site::Call(call) => draft.targets[call] = row,
            }
        }
    }
    draft
}

impl Assigner {
    fn new(graph: &Graph, families: &Lists<FunctionId, FamilyId>) -> Self {
        let mut columns = Arena::<FamilyId, _>::filled(Column::default(), graph.families.len());
        for (_, own) in families.iter() {
            own.iter().zip(0..).for_each(|(&family, place)| columns[family].place = place);
        }
        let mut values = Arena::filled(UNDECIDED, graph.family_of.len());
        // Contexts that follow each other mostly take the same edges.
        let mut latest_callee = Arena::<NodeId, _>::filled(None, graph.family_of.len());
        let mut edges = Vec::new();
        for (id, step) in graph.steps.iter() {
            match graph.caller_node(id) {
                Some(caller) if latest_callee[caller].replace(step.node) == Some(step.node) => {}
                Some(caller) => {
                    edges.push((caller, Wanted { node: step.node, place: columns[graph.family(id)].place }))
                }
                None if step.above == Above::Original => columns[graph.family(id)].is_pinned = true,
                None => _ = columns[graph.family(id)].fallback.get_or_insert(step.node),
            }
            if !step.has_callee {
                // An allocation that is still mixed is notcold.
                values[step.node] = values[step.node].min(step.cold.into());
            }
        }
        let (mut repeated, mut wanted) =
            (Lists::grouped(graph.family_of.len(), edges.iter().copied()), Lists::default());
        for node in graph.family_of.ids() {
            repeated[node].sort_unstable();
            wanted.push(repeated[node].chunk_by(|a, b| a == b).map(|run| run[0]));
        }
        Self { wanted, columns, values, table: Vec::new(), targets: Vec::new() }
    }

    fn effect(&self, node: NodeId) -> Effect {
        if self.values[node] == UNDECIDED { Effect::Pending(node) } else { Effect::Known(self.values[node]) }
    }

    /// Adds one function's versions to the table, and gives each caller its target.
    fn pack(&mut self, families: &[FamilyId], callers: &[Caller]) {
        let (start, width) = (self.table.len(), families.len());
        self.table.extend(families.iter().map(|&family| self.columns[family].is_pinned.then(|| family.original())));
        for caller in callers {
            let wanted = &self.wanted[caller.node];
            let to_add = |version: &[Option<NodeId>]| {
                wanted.iter().try_fold(0, |count, own| match version[own.place as usize] {
                    None => Some(count + 1),
                    Some(present) => {
                        (present == own.node || self.effect(present) == self.effect(own.node)).then_some(count)
                    }
                })
            };
            let versions = self.table[start..].chunks(width);
            let fitting = versions.clone().enumerate().filter_map(|(index, version)| Some((to_add(version)?, index)));
            let target = fitting.min().map_or(versions.len(), |(_, index)| index);
            let first = start + target * width;
            self.table.resize(self.table.len().max(first + width), None);
            wanted.iter().for_each(|own| _ = self.table[first + own.place as usize].get_or_insert(own.node));
            self.targets.push(target as Version);
        }
        callers.iter().zip(self.targets.drain(..)).for_each(|(caller, target)| self.values[caller.node] = target);
        for (node, &family) in self.table[start..].iter_mut().zip(families) {
            *node = node.or(self.columns[family].fallback);
        }
    }
}
