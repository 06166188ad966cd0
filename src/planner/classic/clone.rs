//! Moves caller edges to clones until cold and notcold contexts no longer share a way down.
//!
//! One allocation at a time, callers first, cold edges first. Backedges wait until their callers have been
//! cloned. Afterwards a node may reach several clones of one callee.

use std::cmp::Reverse;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::graph::{Above, CopyNumber, FamilyId, Graph, Node, StepId};
use crate::arena::{Arena, IdRange};
use crate::planner::answers::{self, Answers, Gatherer, Need};

/// Each sweep carries what backedges have separated once more round the cycles.
const MOST_SWEEPS: usize = 8;

/// A step with its caller's node and its way down, in the order that groups steps into edges.
type Entry = (Node, u32, StepId);

/// For each of a family's clones, in order.
type Promised = SmallVec<[Answers; 1]>;

type Member = (FamilyId, StepId);

/// What stands on the original node, for one way down.
#[derive(Clone, Copy, Default)]
struct Way {
    notcold: u32,
    /// Whether the contexts that cannot leave it are all cold, if there are any.
    stays_cold: Option<bool>,
}

#[derive(Default)]
struct Cloner {
    promised: Arena<FamilyId, Promised>,
    ways: Vec<Way>,
    first_way: u32,
    called: Vec<Entry>,
    needs: Gatherer,
}

/// What is to be done for one allocation.
struct Task {
    /// Its steps in the families where it has both types, callers first.
    mixed: Vec<Member>,
    has_backedges: bool,
}

pub fn separate_types(graph: &mut Graph) {
    let (tasks, promised) = rayon::join(
        || {
            graph
                .of_allocation
                .par_iter()
                .map_init(Vec::new, |all, &steps| Task::new(graph, steps, all))
                .collect::<Vec<_>>()
        },
        || graph.families.ids().map(|_| SmallVec::new()).collect(),
    );
    let mut cloner = Cloner {
        promised,
        ..Cloner::default()
    };
    for Task {
        mixed,
        has_backedges,
    } in tasks
    {
        for sweep in 0..if has_backedges { MOST_SWEEPS } else { 1 } {
            let mut moved = false;
            for members in mixed.chunk_by(|a, b| a.0 == b.0) {
                moved |= cloner.split(graph, members, sweep > 0);
            }
            if sweep > 0 && !moved {
                break;
            }
        }
    }
}

impl Task {
    fn new(graph: &Graph, steps: IdRange<StepId>, all: &mut Vec<Member>) -> Self {
        all.clear();
        all.extend(steps.ids().map(|step| (graph.steps[step].family, step)));
        all.sort_unstable_by_key(|&(family, step)| u64::from(family.0) << 32 | u64::from(step.0));
        let is_cold = |member: &Member| graph.steps[member.1].cold;
        let is_mixed =
            |own: &&[Member]| own.iter().any(|member| is_cold(member) != is_cold(&own[0]));
        let mut mixed = Vec::with_capacity(all.len());
        all.chunk_by(|a, b| a.0 == b.0)
            .filter(is_mixed)
            .for_each(|own| mixed.extend_from_slice(own));
        Self {
            mixed,
            has_backedges: steps.ids().any(|step| graph.comes_by_backedge(step)),
        }
    }
}

impl Cloner {
    /// Looks at one allocation's steps in one family, and says whether any moved.
    fn split(&mut self, graph: &mut Graph, members: &[Member], with_backedges: bool) -> bool {
        let family = members[0].0;
        let mut called = std::mem::take(&mut self.called);
        self.survey(graph, members, with_backedges, &mut called);
        let mut edges: SmallVec<[&[Entry]; 8]> = called.chunk_by(|a, b| a.0 == b.0).collect();
        if graph.families[family].in_cycle {
            // Clones can run out here, so those that serve the most contexts are made first.
            edges.sort_by_key(|edge| Reverse(edge.len()));
        }
        let mut moved = false;
        // Edges that are all cold, then the others.
        for cold_only in [true, false] {
            for edge in &edges {
                if edge.iter().all(|entry| graph.steps[entry.2].cold) == cold_only
                    && self.separates(graph, edge)
                {
                    moved |= self.move_edge(graph, edge, family);
                }
            }
        }
        drop(edges);
        self.called = called;
        moved
    }

    /// Counts what stands on the original, and lists the steps that come by an edge, sorted into edges.
    fn survey(
        &mut self,
        graph: &Graph,
        members: &[Member],
        with_backedges: bool,
        called: &mut Vec<Entry>,
    ) {
        // One allocation's ways are numbered in a row.
        self.first_way = members
            .iter()
            .map(|&(_, step)| graph.steps[step].way)
            .min()
            .unwrap_or(0);
        self.ways.clear();
        called.clear();
        for &(_, id) in members
            .iter()
            .filter(|&&(_, step)| graph.steps[step].copy == 0)
        {
            let (step, index) = (
                graph.steps[id],
                (graph.steps[id].way - self.first_way) as usize,
            );
            self.ways
                .resize(self.ways.len().max(index + 1), Way::default());
            let way = &mut self.ways[index];
            way.notcold += u32::from(!step.cold);
            if step.above == Above::Original {
                way.stays_cold = Some(step.cold && way.stays_cold != Some(false));
            }
            let is_due = |_: &Node| with_backedges || !graph.comes_by_backedge(id);
            called.extend(
                graph
                    .caller_node(id)
                    .filter(is_due)
                    .map(|caller| (caller, step.way, id)),
            );
        }
        called.sort_unstable();
    }

    /// Whether moving the edge would part its cold contexts from notcold ones, or its notcold contexts from cold
    /// ones that cannot move.
    fn separates(&self, graph: &Graph, edge: &[Entry]) -> bool {
        edge.chunk_by(|a, b| a.1 == b.1).any(|run| {
            let remaining = run
                .iter()
                .map(|entry| graph.steps[entry.2])
                .filter(|step| step.copy == 0);
            let way = self.ways[(run[0].1 - self.first_way) as usize];
            match remaining.map(|step| step.cold).min() {
                Some(true) => way.notcold > 0 && way.stays_cold != Some(true),
                Some(false) => way.stays_cold == Some(true),
                None => false,
            }
        })
    }

    fn move_edge(&mut self, graph: &mut Graph, edge: &[Entry], family: FamilyId) -> bool {
        let remaining = edge
            .iter()
            .map(|entry| graph.steps[entry.2])
            .filter(|step| step.copy == 0);
        let need = self
            .needs
            .gather(remaining.map(|step| (step.way, step.cold)));
        let Some(clone) = fitting_clone(graph, family, &mut self.promised[family], need) else {
            return false;
        };
        for &(_, _, step) in edge {
            // A recursive context takes its inner visits along, so the clone covers the whole cycle.
            let mut step = Some(step);
            while let Some(own) = step.filter(|&own| graph.steps[own].copy == 0) {
                graph.steps[own].copy = clone;
                self.ways[(graph.steps[own].way - self.first_way) as usize].notcold -=
                    u32::from(!graph.steps[own].cold);
                step = inner_visit(graph, own, family);
            }
        }
        true
    }
}

/// An existing clone if its types fit, else a new one.
fn fitting_clone(
    graph: &mut Graph,
    family: FamilyId,
    promised: &mut Promised,
    need: &Need,
) -> Option<CopyNumber> {
    let index = answers::best_fit(promised, need).unwrap_or(promised.len());
    if index == promised.len() && !graph.has_room(family) {
        graph.limited |= !graph.families[family].in_cycle;
        return None;
    }
    if index == promised.len() {
        promised.push(Answers::free(graph.families[family].ways));
        graph.families[family].nodes += 1;
    }
    promised[index].learn(need);
    Some(index as CopyNumber + 1)
}

fn inner_visit(graph: &Graph, mut step: StepId, family: FamilyId) -> Option<StepId> {
    while graph.families[graph.steps[step].family].in_cycle {
        step = graph.callee_step(step)?;
        if graph.steps[step].family == family {
            return Some(step);
        }
    }
    None
}
