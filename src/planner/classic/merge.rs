//! A call can only call one version, so where a node reaches several clones of one callee, they are merged.
//!
//! Callers go first, and cycles are repeated until stable. Afterwards every node reaches one clone of each
//! callee, and a context that ends at a call goes down from every clone of that call.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::graph::{Above, CopyNumber, FamilyId, Graph, Node, Step, StepId};
use crate::arena::{Arena, Id, Lists};
use crate::hash::Map;
use crate::planner::answers::{self, Answers, Gatherer, Need};
use crate::program::CallGraph;

/// Each visit to a family in a cycle can unroll it once more. After this many it is settled: its callers keep
/// the clones that they have, and contexts that arrive later follow them.
const MOST_VISITS: u8 = 8;
/// Copies of ended contexts can multiply. Past this many steps, no call gets a further clone.
const MOST_STEPS: usize = 20_000_000;

#[derive(Clone, Copy, Default)]
struct Progress {
    has_clones: bool,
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

/// A step as a visit finds it. Those with one caller make an edge.
#[derive(Clone, Copy)]
struct Entry {
    caller: Caller,
    way: u32,
    step: StepId,
    copy: CopyNumber,
    cold: bool,
}

impl Entry {
    fn answer(&self) -> (u32, bool) {
        (self.way, self.cold)
    }
}

/// A node as one number, which is quicker to sort by; 0 for a call that cannot be redirected.
type Caller = u64;

fn caller_of(graph: &Graph, step: StepId) -> Caller {
    graph.caller_node(step).map_or(0, |node| {
        1 + (u64::from(node.copy) << 32 | u64::from(node.family.0))
    })
}

struct Merger<'a> {
    graph: &'a mut Graph,
    /// The steps that end in any version, and the others.
    ended: &'a Lists<FamilyId, StepId>,
    called: &'a Lists<FamilyId, StepId>,
    progress: Arena<FamilyId, Progress>,
    copied_steps: Arena<FamilyId, Vec<StepId>>,
    /// The first family of the present cycle, and the use of each node of it and of those that follow.
    first: FamilyId,
    uses: Vec<SmallVec<[Use; 16]>>,
    /// The families of the present cycle that need another visit.
    queue: BinaryHeap<Reverse<(u8, FamilyId)>>,
    /// The clone that each caller reaches, in the present cycle.
    reached: Map<(Caller, FamilyId), CopyNumber>,
}

/// What visits reuse.
#[derive(Default)]
struct Buffers {
    entries: Vec<Entry>,
    needs: Gatherer,
}

pub fn merge_callee_clones(graph: &mut Graph, calls: &CallGraph) {
    // A family without clones has nothing to merge.
    let waiting = |has_clones| Progress {
        has_clones,
        queued: true,
        ..Progress::default()
    };
    let progress: Arena<FamilyId, _> = graph
        .families
        .rows()
        .iter()
        .map(|family| waiting(family.nodes > 1))
        .collect();
    let steps = |ends: bool| {
        let own = graph
            .steps
            .iter()
            .filter(|(_, step)| (step.above == Above::AnyVersion) == ends);
        let own = own.filter(|(_, step)| progress[step.family].has_clones);
        Lists::grouped(
            graph.families.len(),
            own.map(|(id, step)| (step.family, id)),
        )
    };
    let (called, (ended, copied_steps)) = rayon::join(
        || steps(false),
        || {
            (
                steps(true),
                graph.families.ids().map(|_| Vec::new()).collect(),
            )
        },
    );
    let order: Vec<_> = graph
        .families
        .ids()
        .filter(|&family| progress[family].has_clones)
        .collect();
    let cycle = |family: FamilyId| {
        let own = &graph.families[family];
        own.in_cycle.then(|| calls.vertices[own.vertex].component)
    };
    let cycles: Vec<_> = order
        .chunk_by(|&a, &b| cycle(a).is_some() && cycle(a) == cycle(b))
        .collect();

    let (ended, called) = (&ended, &called);
    let (first, uses, queue, reached, mut buffers) = Default::default();
    let mut merger = Merger {
        graph,
        ended,
        called,
        progress,
        copied_steps,
        first,
        uses,
        queue,
        reached,
    };

    for cycle in cycles {
        merger.first = cycle[0];
        merger.uses.clear();
        let families =
            &merger.graph.families.rows()[cycle[0].index()..=cycle[cycle.len() - 1].index()];
        merger.uses.extend(
            families
                .iter()
                .map(|family| SmallVec::from_elem(Use::Unreached, family.nodes.into())),
        );
        cycle
            .iter()
            .for_each(|&family| merger.visit(family, &mut buffers));
        while let Some(Reverse((_, family))) = merger.queue.pop() {
            merger.visit(family, &mut buffers);
        }
    }
}

impl Merger<'_> {
    fn uses(&mut self, family: FamilyId) -> &mut SmallVec<[Use; 16]> {
        &mut self.uses[family.index() - self.first.index()]
    }

    fn visit(&mut self, family: FamilyId, Buffers { entries, needs }: &mut Buffers) {
        self.progress[family].queued = false;
        self.progress[family].visits += 1;
        let steps = self.called[family].iter().chain(&self.copied_steps[family]);
        entries.clear();
        entries.extend(steps.map(|&step| {
            let Step {
                way, copy, cold, ..
            } = self.graph.steps[step];
            Entry {
                caller: caller_of(self.graph, step),
                way,
                step,
                copy,
                cold,
            }
        }));
        entries.sort_by_key(|entry| entry.caller);
        for (edge, copy) in self.choose_nodes(family, entries, needs) {
            // In a cycle, an earlier move may have taken a step's caller elsewhere.
            for &Entry { step, .. } in edge {
                let copy = self.reached_by(step).unwrap_or(copy);
                self.move_step(step, copy, false);
            }
        }
        self.copy_ended_contexts(family);
    }

    /// Gives each caller one node, and returns the edges whose steps must move for that.
    fn choose_nodes<'e>(
        &mut self,
        family: FamilyId,
        entries: &'e [Entry],
        needs: &mut Gatherer,
    ) -> Vec<(&'e [Entry], CopyNumber)> {
        let has_splits = entries
            .windows(2)
            .any(|pair| pair[0].caller == pair[1].caller && pair[0].copy != pair[1].copy);
        if !has_splits {
            entries
                .iter()
                .for_each(|entry| self.record(entry.caller, family, entry.copy));
            return Vec::new();
        }
        let own = self.graph.families[family];
        let (mut split, mut promised) =
            (Vec::new(), vec![Answers::free(own.ways); own.nodes.into()]);
        for edge in entries.chunk_by(|a, b| a.caller == b.caller) {
            if edge.iter().any(|entry| entry.copy != edge[0].copy) {
                split.push((edge, 0));
            } else {
                promised[usize::from(edge[0].copy)]
                    .learn(needs.gather(edge.iter().map(Entry::answer)));
                self.record(edge[0].caller, family, edge[0].copy);
            }
        }
        split.sort_by_key(|(edge, _)| Reverse(edge.len()));
        for (edge, merged) in &mut split {
            *merged = self.merged_node(
                family,
                &mut promised,
                needs.gather(edge.iter().map(Entry::answer)),
            );
            self.record(edge[0].caller, family, *merged);
        }
        split
    }

    fn record(&mut self, caller: Caller, family: FamilyId, copy: CopyNumber) {
        let usage = &mut self.uses(family)[usize::from(copy)];
        if *usage == Use::Unreached {
            *usage = Use::Reached;
        }
        if caller != 0 && self.is_settled(family) {
            self.reached.insert((caller, family), copy);
        }
    }

    fn is_settled(&self, family: FamilyId) -> bool {
        self.progress[family].visits >= MOST_VISITS
    }

    /// In a settled family, the node that the step's caller reaches: the step's own, if it is the first.
    fn reached_by(&mut self, step: StepId) -> Option<CopyNumber> {
        let Node { family, copy } =
            Some(self.graph.steps[step].node()).filter(|own| self.is_settled(own.family))?;
        let caller = Some(caller_of(self.graph, step)).filter(|&caller| caller != 0)?;
        let uses = self.uses(family);
        let own = match uses[usize::from(copy)] {
            Use::Unreached => uses
                .iter()
                .position(|&own| own != Use::Unreached)
                .expect("a visit reaches a node") as _,
            _ => copy,
        };
        Some(*self.reached.entry((caller, family)).or_insert(own))
    }

    /// Shares a node with other callers where that costs none of them a hint.
    fn merged_node(
        &mut self,
        family: FamilyId,
        promised: &mut Vec<Answers>,
        need: &Need,
    ) -> CopyNumber {
        let mut index = answers::best_fit(promised, need).unwrap_or(promised.len());
        if index == promised.len() {
            if self.graph.steps.len() <= MOST_STEPS && self.graph.has_room(family) {
                promised.push(Answers::free(self.graph.families[family].ways));
                self.graph.families[family].nodes += 1;
                self.uses(family).push(Use::Unreached);
            } else {
                // Where the types clash the allocation stays mixed, and so notcold.
                self.graph.limited |= !self.graph.families[family].in_cycle;
                index = (0..index)
                    .min_by_key(|&index| promised[index].clashes(need))
                    .unwrap_or(0);
            }
        }
        promised[index].learn(need);
        index as CopyNumber
    }

    /// Through settled families the rest of the context follows at once, however deep the recursion.
    fn move_step(&mut self, mut step: StepId, copy: CopyNumber, is_new: bool) {
        let mut moved = std::mem::replace(&mut self.graph.steps[step].copy, copy) != copy;
        while (moved || is_new)
            && let Some(callee) = self.graph.callee_step(step)
        {
            step = callee;
            let family = self.graph.steps[step].family;
            let progress = &mut self.progress[family];
            if is_new && progress.has_clones {
                self.copied_steps[family].push(step);
            }
            if progress.visits < MOST_VISITS && !std::mem::replace(&mut progress.queued, true) {
                self.queue.push(Reverse((progress.visits, family)));
            }
            moved = self.reached_by(step).is_some_and(|next| {
                std::mem::replace(&mut self.graph.steps[step].copy, next) != next
            });
        }
    }

    /// LLVM leaves such contexts on the original, and so loses them in every other version.
    fn copy_ended_contexts(&mut self, family: FamilyId) {
        for copy in 0..self.graph.families[family].nodes {
            let usage = &mut self.uses(family)[usize::from(copy)];
            if *usage != Use::Reached {
                continue;
            }
            *usage = Use::HasEndedContexts;
            let needs_copies = std::mem::replace(&mut self.progress[family].has_placed_ended, true);
            for &top in &self.ended[family] {
                let top = if needs_copies {
                    self.copy_context(top)
                } else {
                    top
                };
                self.move_step(top, copy, needs_copies);
            }
        }
    }

    fn copy_context(&mut self, top: StepId) -> StepId {
        let steps = self.graph.steps.rows_mut();
        let earlier_top = steps[..top.index()]
            .iter()
            .rposition(|step| step.above != Above::Caller);
        steps.extend_from_within(earlier_top.map_or(0, |index| index + 1)..=top.index());
        self.graph.steps.next_id().callee()
    }
}
