//! Puts node clones into function versions, adding versions until every caller finds its combination.
//!
//! Callees go first, so that two clones of a call which end up with one target count as the same.

use std::cmp::Reverse;

use super::graph::{Above, CopyNumber, FamilyId, Graph};
use crate::arena::{Arena, Lists};
use crate::plan::Version;
use crate::planner::draft::{Draft, Row, UNDECIDED};
use crate::program::{CallGraph, VertexId};

define_id!(
    /// A node, numbered among all of them.
    Slot
);

/// A family within its function.
#[derive(Clone, Copy, Default)]
struct Column {
    vertex: VertexId,
    place: u32,
    original: Slot,
}

/// What the contexts that end in a family ask of every version.
#[derive(Clone, Copy, Default)]
struct Ends {
    /// Version 0 must have the original.
    is_pinned: bool,
    /// A node with the contexts that may be running in any version.
    fallback: Option<CopyNumber>,
}

/// A node that a caller reaches.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    caller: Slot,
    place: u32,
    copy: CopyNumber,
}

/// A caller, in the order of packing: those of originals first, so that version 0 stays the notcold one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Caller {
    wants_clones: bool,
    wanted: Reverse<usize>,
    first_edge: usize,
}

struct Assigner {
    columns: Arena<FamilyId, Column>,
    ends: Arena<FamilyId, Ends>,
    /// What each node comes to in a plan: a target or a hint. In a cycle, its callee may have no versions yet.
    values: Arena<Slot, u32>,
    /// For one function after another, and each of its versions, the node of each of its families.
    table: Vec<Option<CopyNumber>>,
    edges: Vec<Edge>,
    callers: Vec<Caller>,
    targets: Vec<(Slot, Version)>,
}

pub fn assign_versions(graph: &Graph, calls: &CallGraph) -> Draft {
    let families = Lists::grouped(
        calls.vertices.len(),
        graph.families.iter().map(|(id, own)| (own.vertex, id)),
    );
    let (mut columns, mut nodes) = (Arena::filled(Column::default(), graph.families.len()), 0);
    for (vertex, own) in families.iter() {
        for (&family, place) in own.iter().zip(0..) {
            columns[family] = Column {
                vertex,
                place,
                original: Slot(nodes),
            };
            nodes += u32::from(graph.families[family].nodes);
        }
    }
    let (entering, (mut assigner, mut draft)) = rayon::join(
        || {
            Lists::grouped(
                calls.vertices.len(),
                list_edges(graph, &columns, nodes as usize).iter().copied(),
            )
        },
        || {
            (
                Assigner::new(graph, columns.clone(), nodes as usize),
                Draft::new(calls),
            )
        },
    );
    let mut tables = Arena::<VertexId, _>::filled(0, calls.vertices.len());
    for (vertex, own) in families.iter().rev() {
        let start = assigner.table.len();
        tables[vertex] = start;
        if own.iter().any(|&family| graph.families[family].nodes > 1) {
            draft.versions[vertex] = assigner.pack(own, &entering[vertex]);
        } else {
            assigner.table.resize(start + own.len(), Some(0));
            entering[vertex]
                .iter()
                .for_each(|edge| assigner.values[edge.caller] = 0);
        }
    }
    for (vertex, own) in families.nonempty() {
        for (place, &family) in own.iter().enumerate() {
            let mut row = Row::from_elem(UNDECIDED, draft.versions[vertex] as usize);
            for (version, entry) in row.iter_mut().enumerate() {
                let node = assigner.table[tables[vertex] + version * own.len() + place];
                *entry = node.map_or(UNDECIDED, |copy| assigner.value(family, copy));
            }
            draft[graph.families[family].decision] = row;
        }
    }
    draft
}

impl Column {
    fn slot(self, copy: CopyNumber) -> Slot {
        Slot(self.original.0 + u32::from(copy))
    }
}

/// With the function that each one enters. Some come more than once.
fn list_edges(
    graph: &Graph,
    columns: &Arena<FamilyId, Column>,
    nodes: usize,
) -> Vec<(VertexId, Edge)> {
    // Contexts that follow each other mostly take the same edges.
    let mut latest_callee = Arena::filled(Slot(u32::MAX), nodes);
    let mut edges = Vec::with_capacity(2 * nodes);
    for pair in graph.steps.rows().windows(2) {
        if pair[0].above != Above::Caller {
            continue;
        }
        let (column, copy, caller) = (
            columns[pair[0].family],
            pair[0].copy,
            columns[pair[1].family].slot(pair[1].copy),
        );
        if std::mem::replace(&mut latest_callee[caller], column.slot(copy)) != column.slot(copy) {
            edges.push((
                column.vertex,
                Edge {
                    caller,
                    place: column.place,
                    copy,
                },
            ));
        }
    }
    edges
}

impl Assigner {
    fn new(graph: &Graph, columns: Arena<FamilyId, Column>, nodes: usize) -> Self {
        let (mut ends, mut values) = (
            Arena::filled(Ends::default(), columns.len()),
            Arena::filled(UNDECIDED, nodes),
        );
        for (id, step) in graph.steps.iter() {
            match step.above {
                Above::Caller => {}
                Above::Original => ends[step.family].is_pinned = true,
                Above::AnyVersion => _ = ends[step.family].fallback.get_or_insert(step.copy),
            }
            if graph.callee_step(id).is_none() {
                // An allocation that is still mixed is notcold.
                let hint = &mut values[columns[step.family].slot(step.copy)];
                *hint = u32::min(*hint, step.cold.into());
            }
        }
        let (table, edges, callers, targets) = Default::default();
        Self {
            columns,
            ends,
            values,
            table,
            edges,
            callers,
            targets,
        }
    }

    fn value(&self, family: FamilyId, copy: CopyNumber) -> u32 {
        self.values[self.columns[family].slot(copy)]
    }

    fn are_alike(&self, family: FamilyId, a: CopyNumber, b: CopyNumber) -> bool {
        a == b
            || self.value(family, a) != UNDECIDED && self.value(family, a) == self.value(family, b)
    }

    fn list_callers(&mut self, entering: &[Edge]) {
        self.edges.clear();
        self.edges.extend_from_slice(entering);
        self.edges.sort_unstable();
        self.edges.dedup();
        self.callers.clear();
        let mut first_edge = 0;
        for wanted in self.edges.chunk_by(|a, b| a.caller == b.caller) {
            let wants_clones = wanted.iter().any(|edge| edge.copy > 0);
            self.callers.push(Caller {
                wants_clones,
                wanted: Reverse(wanted.len()),
                first_edge,
            });
            first_edge += wanted.len();
        }
        self.callers.sort_unstable();
    }

    /// Adds one function's versions to the table, gives each caller its target, and says how many there are.
    fn pack(&mut self, families: &[FamilyId], entering: &[Edge]) -> u32 {
        let (start, width, mut versions) = (self.table.len(), families.len(), 1);
        self.table.extend(
            families
                .iter()
                .map(|&family| self.ends[family].is_pinned.then_some(0)),
        );
        self.list_callers(entering);
        for caller in &self.callers {
            let wanted = &self.edges[caller.first_edge..][..caller.wanted.0];
            let to_add = |version: &[Option<CopyNumber>]| {
                wanted
                    .iter()
                    .try_fold(0, |count, own| match version[own.place as usize] {
                        None => Some(count + 1),
                        Some(present) => self
                            .are_alike(families[own.place as usize], present, own.copy)
                            .then_some(count),
                    })
            };
            let (mut target, mut fewest) = (versions, usize::MAX);
            for version in 0..versions {
                if let Some(count) =
                    to_add(&self.table[start + version * width..]).filter(|&count| count < fewest)
                {
                    (target, fewest) = (version, count);
                    if count == 0 {
                        break;
                    }
                }
            }
            let first = start + target * width;
            if target == versions {
                versions += 1;
                self.table.resize(first + width, None);
            }
            wanted
                .iter()
                .for_each(|own| _ = self.table[first + own.place as usize].get_or_insert(own.copy));
            self.targets.push((wanted[0].caller, target as Version));
        }
        self.targets
            .drain(..)
            .for_each(|(caller, target)| self.values[caller] = target);
        for (node, &family) in self.table[start..].iter_mut().zip(families) {
            *node = node.or(self.ends[family].fallback);
        }
        versions as u32
    }
}
