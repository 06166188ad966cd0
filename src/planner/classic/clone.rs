//! Moves caller edges to clones until cold and notcold contexts no longer share a way down.
//!
//! One allocation at a time, callers first, cold edges first. Backedges wait until their callers have been
//! cloned. Afterwards a node may reach several clones of one callee.

use super::graph::{Above, FamilyId, Graph, NodeId, StepId};
use crate::arena::{Arena, Id};
use crate::planner::answers::{self, Answers, Word};

/// Each sweep carries what backedges have separated once more round the cycles.
const MOST_SWEEPS: usize = 8;

/// A step with its caller's node and its way down, in the order that groups steps into edges.
type Entry = (NodeId, u32, StepId);

/// What stands on the original node, for one way down.
#[derive(Clone, Copy, Default)]
struct Way {
    notcold: u32,
    /// Whether the contexts that cannot leave it are all cold, if there are any.
    stays_cold: Option<bool>,
}

#[derive(Default)]
struct Cloner {
    /// For each family's clones, in order.
    promised: Arena<FamilyId, Vec<Answers>>,
    ways: Vec<Way>,
    first_way: u32,
    called: Vec<Entry>,
    need: Vec<Word>,
}

pub fn separate_types(graph: &mut Graph) {
    let mut cloner = Cloner { promised: Arena::filled(Vec::new(), graph.families.len()), ..Cloner::default() };
    let mut steps: Vec<(u32, StepId)> = Vec::new();
    let mut start = 0;
    while start < graph.steps.len() {
        let allocation = graph.family(StepId::new(start));
        let belongs = |&step: &StepId| graph.steps[step].has_callee || graph.family(step) == allocation;
        let own = (start..graph.steps.len()).map(StepId::new).take_while(belongs);
        steps.clear();
        steps.extend(own.map(|step| (graph.families[graph.family(step)].rank, step)));
        steps.sort_unstable();
        start += steps.len();

        let comes_by_backedge = |&(_, step): &(u32, StepId)| {
            graph.steps[step].above == Above::Caller
                && graph.is_backedge(graph.family(step.caller()), graph.family(step))
        };
        let sweeps = if steps.iter().any(comes_by_backedge) { MOST_SWEEPS } else { 1 };
        for sweep in 0..sweeps {
            let mut moved = false;
            for members in steps.chunk_by(|a, b| a.0 == b.0).filter(|members| members.len() > 1) {
                moved |= cloner.split(graph, members, sweep > 0);
            }
            if sweep > 0 && !moved {
                break;
            }
        }
    }
}

impl Cloner {
    /// Looks at one allocation's steps in one family, and says whether any moved.
    fn split(&mut self, graph: &mut Graph, members: &[(u32, StepId)], with_backedges: bool) -> bool {
        let family = graph.family(members[0].1);
        let mut called = std::mem::take(&mut self.called);
        self.survey(graph, members, with_backedges, &mut called);
        let mut moved = false;
        // Edges that are all cold, then the others.
        for cold_only in [true, false] {
            for edge in called.chunk_by(|a, b| a.0 == b.0) {
                if edge.iter().all(|entry| graph.steps[entry.2].cold) == cold_only
                    && self.separates(graph, edge, family)
                {
                    moved |= self.move_edge(graph, edge, family);
                }
            }
        }
        self.called = called;
        moved
    }

    /// Counts what stands on the original, and lists the steps that come by an edge, sorted into edges.
    fn survey(&mut self, graph: &Graph, members: &[(u32, StepId)], with_backedges: bool, called: &mut Vec<Entry>) {
        let family = graph.family(members[0].1);
        // One allocation's ways are numbered in a row.
        self.first_way = members.iter().map(|&(_, step)| graph.steps[step].way).min().unwrap_or(0);
        self.ways.clear();
        called.clear();
        for &(_, id) in members.iter().filter(|&&(_, step)| graph.steps[step].node == family.original()) {
            let (step, index) = (graph.steps[id], (graph.steps[id].way - self.first_way) as usize);
            self.ways.resize(self.ways.len().max(index + 1), Way::default());
            let way = &mut self.ways[index];
            way.notcold += u32::from(!step.cold);
            if step.above == Above::Original {
                way.stays_cold = Some(step.cold && way.stays_cold != Some(false));
            }
            let is_due = |&caller: &NodeId| with_backedges || !graph.is_backedge(graph.family_of[caller], family);
            called.extend(graph.caller_node(id).filter(is_due).map(|caller| (caller, step.way, id)));
        }
        called.sort_unstable();
    }

    /// Whether moving the edge would part its cold contexts from notcold ones, or its notcold contexts from cold
    /// ones that cannot move.
    fn separates(&self, graph: &Graph, edge: &[Entry], family: FamilyId) -> bool {
        edge.chunk_by(|a, b| a.1 == b.1).any(|run| {
            let remaining = run.iter().map(|entry| graph.steps[entry.2]).filter(|step| step.node == family.original());
            let way = self.ways[(run[0].1 - self.first_way) as usize];
            match remaining.map(|step| step.cold).min() {
                Some(true) => way.notcold > 0 && way.stays_cold != Some(true),
                Some(false) => way.stays_cold == Some(true),
                None => false,
            }
        })
    }

    fn move_edge(&mut self, graph: &mut Graph, edge: &[Entry], family: FamilyId) -> bool {
        let remaining = edge.iter().map(|entry| entry.2).filter(|&step| graph.steps[step].node == family.original());
        graph.need_of(remaining, &mut self.need);
        let Some(clone) = self.fitting_clone(graph, family) else { return false };
        for &(_, _, step) in edge {
            // A recursive context takes its inner visits along, so the clone covers the whole cycle.
            let mut step = Some(step);
            while let Some(own) = step.filter(|&own| graph.steps[own].node == family.original()) {
                graph.steps[own].node = clone;
                self.ways[(graph.steps[own].way - self.first_way) as usize].notcold -=
                    u32::from(!graph.steps[own].cold);
                step = inner_visit(graph, own, family);
            }
        }
        true
    }

    /// An existing clone if its types fit, else a new one.
    fn fitting_clone(&mut self, graph: &mut Graph, family: FamilyId) -> Option<NodeId> {
        let promised = &mut self.promised[family];
        let index = answers::best_fit(promised, &self.need).unwrap_or(promised.len());
        if index == promised.len() && !graph.has_room(family) {
            graph.limited |= graph.families[family].cycle.is_none();
            return None;
        }
        if index == promised.len() {
            promised.push(Answers::free(graph.families[family].ways));
            graph.add_clone(family);
        }
        promised[index].learn(&self.need);
        Some(graph.families[family].nodes[index + 1])
    }
}

fn inner_visit(graph: &Graph, mut step: StepId, family: FamilyId) -> Option<StepId> {
    while graph.steps[step].has_callee && graph.families[graph.family(step)].cycle.is_some() {
        step = step.callee();
        if graph.family(step) == family {
            return Some(step);
        }
    }
    None
}
