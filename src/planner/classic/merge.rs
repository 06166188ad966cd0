//! A call can only call one version, so where a node reaches several clones of one callee, they are merged.
//!
//! Callers go first, and cycles are repeated until stable. Afterwards every node reaches one clone of each
//! callee, and a context that ends at a call goes down from every clone of that call.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Above, FamilyId, Graph, NodeId, StepId};
use crate::arena::{Arena, Id};
use crate::hash::Map;
use crate::planner::MOST_VERSIONS;
use crate::planner::answers::{self, Answers, Word};

/// Each visit to a family in a cycle can unroll it once more. After this many, callers keep the clones they have.
const MOST_VISITS: u8 = 4;
/// Copies of ended contexts can multiply. Past this many steps, no call gets a further clone.
const MOST_STEPS: usize = 20_000_000;

#[derive(Default)]
struct Kin {
    /// The steps that do not end here in any version.
    steps: Vec<StepId>,
    /// Those that do, and the nodes that have them or a copy.
    ended: Vec<StepId>,
    with_ended: Vec<NodeId>,
    visits: u8,
    queued: bool,
}

struct Merger<'a> {
    graph: &'a mut Graph,
    kin: Arena<FamilyId, Kin>,
    queue: BinaryHeap<Reverse<(u32, FamilyId)>>,
    /// The clone that each caller reaches, for the families in cycles.
    reached: Map<(NodeId, FamilyId), NodeId>,
    /// Caller, way and step.
    called: Vec<(Option<NodeId>, u32, StepId)>,
    need: Vec<Word>,
}

pub fn merge_callee_clones(graph: &mut Graph) {
    let mut kin: Arena<FamilyId, Kin> = graph.families.ids().map(|_| Kin::default()).collect();
    for (id, step) in graph.steps.iter() {
        let own = &mut kin[graph.family(id)];
        (if step.above == Above::AnyVersion { &mut own.ended } else { &mut own.steps }).push(id);
    }
    let (queue, reached, called, need) = Default::default();
    let mut merger = Merger { graph, kin, queue, reached, called, need };
    merger.graph.families.ids().for_each(|family| merger.enqueue(family));
    while let Some(Reverse((_, family))) = merger.queue.pop() {
        merger.kin[family].queued = false;
        merger.merge_family(family);
        merger.copy_ended_contexts(family);
    }
}

impl Merger<'_> {
    fn enqueue(&mut self, family: FamilyId) {
        if !std::mem::replace(&mut self.kin[family].queued, true) {
            self.queue.push(Reverse((self.graph.families[family].rank, family)));
        }
    }

    fn merge_family(&mut self, family: FamilyId) {
        if self.graph.families[family].nodes.len() == 1 {
            return;
        }
        let mut called = std::mem::take(&mut self.called);
        let graph = &*self.graph;
        called.clear();
        called
            .extend(self.kin[family].steps.iter().map(|&step| (graph.caller_node(step), graph.steps[step].way, step)));
        called.sort_unstable();
        let is_split = |edge: &&[(_, _, StepId)]| {
            edge.iter().any(|entry| graph.steps[entry.2].node != graph.steps[edge[0].2].node)
        };
        let (mut split, whole): (Vec<_>, Vec<_>) = called.chunk_by(|a, b| a.0 == b.0).partition(is_split);
        split.sort_by_key(|edge| Reverse(edge.len()));

        if self.is_settled(family) {
            for edge in split.into_iter().chain(whole) {
                self.join(edge, self.reached_by(edge[0].0, family).unwrap_or(self.graph.steps[edge[0].2].node));
            }
        } else {
            let own = &graph.families[family];
            let mut promised = vec![Answers::free(own.ways); if split.is_empty() { 0 } else { own.nodes.len() }];
            for edge in whole {
                let node = self.graph.steps[edge[0].2].node;
                if !split.is_empty() {
                    self.graph.need_of(edge.iter().map(|entry| entry.2), &mut self.need);
                    promised[self.graph.describe(node).1].learn(&self.need);
                }
                self.record(edge[0].0, node);
            }
            for edge in split {
                self.graph.need_of(edge.iter().map(|entry| entry.2), &mut self.need);
                let merged = self.merged_node(family, &mut promised);
                self.join(edge, merged);
            }
            self.kin[family].visits += u8::from(!promised.is_empty());
        }
        self.called = called;
    }

    fn is_settled(&self, family: FamilyId) -> bool {
        self.kin[family].visits >= MOST_VISITS
    }

    fn reached_by(&self, caller: Option<NodeId>, family: FamilyId) -> Option<NodeId> {
        self.reached.get(&(caller?, family)).copied()
    }

    fn record(&mut self, caller: Option<NodeId>, node: NodeId) {
        let family = self.graph.family_of[node];
        if let Some(caller) = caller.filter(|_| self.graph.families[family].in_cycle) {
            self.reached.insert((caller, family), node);
        }
    }

    /// Shares a node with other callers where that costs none of them a hint.
    fn merged_node(&mut self, family: FamilyId, promised: &mut Vec<Answers>) -> NodeId {
        let index = answers::best_fit(promised, &self.need).unwrap_or(promised.len());
        if index == promised.len() {
            if index >= MOST_VERSIONS || self.graph.steps.len() > MOST_STEPS {
                self.graph.limited = true;
                return family.original();
            }
            promised.push(Answers::free(self.graph.families[family].ways));
            self.graph.add_clone(family);
        }
        promised[index].learn(&self.need);
        self.graph.families[family].nodes[index]
    }

    fn join(&mut self, edge: &[(Option<NodeId>, u32, StepId)], merged: NodeId) {
        self.record(edge[0].0, merged);
        edge.iter().for_each(|&(_, _, step)| self.move_step(step, merged));
    }

    /// Through settled families the rest of the context follows at once, however deep the recursion.
    fn move_step(&mut self, mut step: StepId, mut node: NodeId) {
        while std::mem::replace(&mut self.graph.steps[step].node, node) != node && self.graph.steps[step].has_callee {
            step = step.callee();
            let family = self.graph.family(step);
            self.enqueue(family);
            match self.reached_by(Some(node), family).filter(|_| self.is_settled(family)) {
                Some(next) => node = next,
                None => return,
            }
        }
    }

    /// LLVM leaves such contexts on the original, and so loses them in every other version.
    fn copy_ended_contexts(&mut self, family: FamilyId) {
        let (ended, nodes) = (self.kin[family].ended.clone(), &self.graph.families[family].nodes);
        if ended.is_empty() || nodes.len() == 1 {
            return;
        }
        let mut is_used = vec![false; nodes.len()];
        self.kin[family]
            .steps
            .iter()
            .for_each(|&step| is_used[self.graph.describe(self.graph.steps[step].node).1] = true);
        let lacking = |node: &NodeId| !self.kin[family].with_ended.contains(node);
        let used: Vec<NodeId> =
            nodes.iter().zip(is_used).filter(|(_, used)| *used).map(|(&node, _)| node).filter(lacking).collect();
        for node in used {
            let is_first = self.kin[family].with_ended.is_empty();
            self.kin[family].with_ended.push(node);
            for &top in &ended {
                let top = if is_first { top } else { self.copy_context(top, node) };
                self.move_step(top, node);
            }
        }
    }

    fn copy_context(&mut self, top: StepId, node: NodeId) -> StepId {
        let steps = &self.graph.steps.rows()[..=top.index()];
        let start = steps.iter().rposition(|step| !step.has_callee).expect("a context starts at an allocation");
        let first = self.graph.steps.len();
        self.graph.steps.rows_mut().extend_from_within(start..=top.index());
        let copy = self.graph.steps.next_id().callee();
        for step in (first..copy.index()).map(StepId::new) {
            let family = self.graph.family(step);
            self.kin[family].steps.push(step);
            self.enqueue(family);
        }
        self.graph.steps[copy].node = node;
        copy
    }
}
