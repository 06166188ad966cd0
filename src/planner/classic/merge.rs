//! A call can only call one version, so where a node reaches several clones of one callee, they are merged.
//!
//! Callers go first, and cycles are repeated until stable. Afterwards every node reaches one clone of each
//! callee, and a context that ends at a call goes down from every clone of that call.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Above, FamilyId, Graph, NodeId, StepId};
use crate::arena::{Arena, Id, Lists};
use crate::hash::Map;
use crate::planner::answers::{self, Answers, Word};

/// Each visit to a family in a cycle can unroll it once more. After this many it is settled: its callers keep
/// the clones that they have, and contexts that arrive later follow them.
const MOST_VISITS: u8 = 8;
/// Copies of ended contexts can multiply. Past this many steps, no call gets a further clone.
const MOST_STEPS: usize = 20_000_000;

#[derive(Clone, Default)]
struct Progress {
    copied_steps: Vec<StepId>,
    /// The contexts that end here have been put on a node.
    has_placed_ended: bool,
    visits: u8,
    queued: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Unreached,
    Reached,
    HasEndedContexts,
}

/// A step with its caller's node and its way down, in the order that groups steps into edges.
type Entry = (Option<NodeId>, u32, StepId);

struct Merger<'a> {
    graph: &'a mut Graph,
    /// The steps that end in any version, and the others.
    ended: &'a Lists<FamilyId, StepId>,
    called: &'a Lists<FamilyId, StepId>,
    progress: Arena<FamilyId, Progress>,
    uses: Arena<NodeId, Use>,
    /// The families of the present cycle that need another visit.
    queue: BinaryHeap<Reverse<(u8, u32, FamilyId)>>,
    /// The clone that each caller reaches, in the present cycle.
    reached: Map<(NodeId, FamilyId), NodeId>,
    entries: Vec<Entry>,
    need: Vec<Word>,
}

pub fn merge_callee_clones(graph: &mut Graph) {
    // A family without clones has nothing to merge.
    let cloned = graph.steps.iter().map(|(id, step)| (graph.family_of[step.node], id, step.above == Above::AnyVersion));
    let cloned: Vec<_> = cloned.filter(|&(family, ..)| graph.families[family].nodes.len() > 1).collect();
    let steps = |ends: bool| {
        Lists::grouped(graph.families.len(), cloned.iter().filter(|own| own.2 == ends).map(|own| (own.0, own.1)))
    };
    let (ended, called) = (&steps(true), &steps(false));
    let order: Vec<_> =
        graph.by_rank.iter().copied().filter(|&family| graph.families[family].nodes.len() > 1).collect();
    let cycles: Vec<_> = order
        .chunk_by(|&a, &b| graph.families[a].cycle.is_some() && graph.families[a].cycle == graph.families[b].cycle)
        .collect();

    let progress = Arena::filled(Progress { queued: true, ..Progress::default() }, graph.families.len());
    let uses = Arena::filled(Use::Unreached, graph.family_of.len());
    let (queue, reached, entries, need) = Default::default();
    let mut merger = Merger { graph, ended, called, progress, uses, queue, reached, entries, need };
    for cycle in cycles {
        cycle.iter().for_each(|&family| merger.visit(family));
        while let Some(Reverse((_, _, family))) = merger.queue.pop() {
            merger.visit(family);
        }
    }
}

impl Merger<'_> {
    fn visit(&mut self, family: FamilyId) {
        self.progress[family].queued = false;
        self.progress[family].visits += 1;
        let mut entries = std::mem::take(&mut self.entries);
        let steps = self.called[family].iter().chain(&self.progress[family].copied_steps);
        entries.clear();
        entries.extend(steps.map(|&step| (self.graph.caller_node(step), self.graph.steps[step].way, step)));
        entries.sort_unstable_by_key(|&(caller, way, _)| {
            u64::from(caller.map_or(0, |node| node.0 + 1)) << 32 | u64::from(way)
        });
        for (edge, node) in self.choose_nodes(family, &entries) {
            // In a cycle, an earlier move may have taken a step's caller elsewhere.
            for &(_, _, step) in edge {
                let node = self.reached_by(step).unwrap_or(node);
                self.move_step(step, node, false);
            }
        }
        self.entries = entries;
        self.copy_ended_contexts(family);
    }

    /// Gives each caller one node, and returns the edges whose steps must move for that.
    fn choose_nodes<'e>(&mut self, family: FamilyId, entries: &'e [Entry]) -> Vec<(&'e [Entry], NodeId)> {
        let node = |graph: &Graph, entry: &Entry| graph.steps[entry.2].node;
        let is_split =
            |graph: &Graph, edge: &[Entry]| edge.iter().any(|entry| node(graph, entry) != node(graph, &edge[0]));
        let edges = entries.chunk_by(|a, b| a.0 == b.0);
        let mut split: Vec<_> =
            edges.clone().filter(|edge| is_split(self.graph, edge)).map(|edge| (edge, family.original())).collect();
        let own = &self.graph.families[family];
        let mut promised = vec![Answers::free(own.ways); if split.is_empty() { 0 } else { own.nodes.len() }];
        for edge in edges {
            if split.is_empty() || !is_split(self.graph, edge) {
                let node = node(self.graph, &edge[0]);
                if !split.is_empty() {
                    self.graph.need_of(edge.iter().map(|entry| entry.2), &mut self.need);
                    promised[self.graph.describe(node).1].learn(&self.need);
                }
                self.record(edge[0].0, node);
            }
        }
        split.sort_by_key(|(edge, _)| Reverse(edge.len()));
        for (edge, merged) in &mut split {
            self.graph.need_of(edge.iter().map(|entry| entry.2), &mut self.need);
            *merged = self.merged_node(family, &mut promised);
            self.record(edge[0].0, *merged);
        }
        split
    }

    fn record(&mut self, caller: Option<NodeId>, node: NodeId) {
        if self.uses[node] == Use::Unreached {
            self.uses[node] = Use::Reached;
        }
        let family = self.graph.family_of[node];
        if let Some(caller) = caller.filter(|_| self.is_settled(family)) {
            self.reached.insert((caller, family), node);
        }
    }

    fn is_settled(&self, family: FamilyId) -> bool {
        self.progress[family].visits >= MOST_VISITS
    }

    /// In a settled family, the node that the step's caller reaches: the step's own, if it is the first.
    fn reached_by(&mut self, step: StepId) -> Option<NodeId> {
        let (family, own) = (self.graph.family(step), self.graph.steps[step].node);
        let caller = self.graph.caller_node(step).filter(|_| self.is_settled(family))?;
        let own = if self.uses[own] == Use::Unreached { self.first_reached(family) } else { own };
        Some(*self.reached.entry((caller, family)).or_insert(own))
    }

    fn first_reached(&self, family: FamilyId) -> NodeId {
        let mut nodes = self.graph.families[family].nodes.iter().copied();
        nodes.find(|&node| self.uses[node] != Use::Unreached).expect("a visit reaches a node")
    }

    /// Shares a node with other callers where that costs none of them a hint.
    fn merged_node(&mut self, family: FamilyId, promised: &mut Vec<Answers>) -> NodeId {
        let mut index = answers::best_fit(promised, &self.need).unwrap_or(promised.len());
        if index == promised.len() {
            if self.graph.steps.len() <= MOST_STEPS && self.graph.has_room(family) {
                promised.push(Answers::free(self.graph.families[family].ways));
                self.graph.add_clone(family);
                self.uses.push(Use::Unreached);
            } else {
                // Where the types clash the allocation stays mixed, and so notcold.
                self.graph.limited |= self.graph.families[family].cycle.is_none();
                index = (0..index).min_by_key(|&index| promised[index].clashes(&self.need)).unwrap_or(0);
            }
        }
        promised[index].learn(&self.need);
        self.graph.families[family].nodes[index]
    }

    /// Through settled families the rest of the context follows at once, however deep the recursion.
    fn move_step(&mut self, mut step: StepId, node: NodeId, is_new: bool) {
        let mut moved = std::mem::replace(&mut self.graph.steps[step].node, node) != node;
        while (moved || is_new) && self.graph.steps[step].has_callee {
            step = step.callee();
            let family = self.graph.family(step);
            let progress = &mut self.progress[family];
            if is_new && self.graph.families[family].nodes.len() > 1 {
                progress.copied_steps.push(step);
            }
            if progress.visits < MOST_VISITS && !std::mem::replace(&mut progress.queued, true) {
                self.queue.push(Reverse((progress.visits, self.graph.families[family].rank, family)));
            }
            moved = self
                .reached_by(step)
                .is_some_and(|next| std::mem::replace(&mut self.graph.steps[step].node, next) != next);
        }
    }

    /// LLVM leaves such contexts on the original, and so loses them in every other version.
    fn copy_ended_contexts(&mut self, family: FamilyId) {
        for index in 0..self.graph.families[family].nodes.len() {
            let node = self.graph.families[family].nodes[index];
            if self.uses[node] != Use::Reached {
                continue;
            }
            self.uses[node] = Use::HasEndedContexts;
            let needs_copies = std::mem::replace(&mut self.progress[family].has_placed_ended, true);
            for &top in &self.ended[family] {
                let top = if needs_copies { self.copy_context(top) } else { top };
                self.move_step(top, node, needs_copies);
            }
        }
    }

    fn copy_context(&mut self, top: StepId) -> StepId {
        let steps = self.graph.steps.rows_mut();
        let start = steps[..=top.index()].iter().rposition(|step| !step.has_callee);
        steps.extend_from_within(start.expect("a context starts at an allocation")..=top.index());
        self.graph.steps.next_id().callee()
    }
}
