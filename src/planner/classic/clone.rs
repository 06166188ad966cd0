//! Moves caller edges to clones until cold and notcold contexts no longer share a way down.
//!
//! One allocation at a time, callers first, cold edges first. Backedges wait until their callers have been
//! cloned. Afterwards a node may reach several clones of one callee.

use super::graph::{Above, FamilyId, Graph, NodeId, StepId};
use crate::arena::{Arena, Id};
use crate::planner::answers::{self, Answers, Word};

/// Each sweep carries what backedges have separated once more round the cycles.
const MOST_SWEEPS: usize = 8;

#[derive(Default)]
struct Cloner {
    /// For each family's clones, in order.
    promised: Arena<FamilyId, Vec<Answers>>,
    /// The notcold steps on the original, for each way.
    notcold: Vec<u32>,
    /// Caller, way and step.
    called: Vec<(NodeId, u32, StepId)>,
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
        let on_original =
            || members.iter().map(|&(_, step)| step).filter(|&step| graph.steps[step].node == family.original());
        // One allocation's ways are numbered in a row.
        let Some(first_way) = on_original().map(|step| graph.steps[step].way).min() else { return false };
        self.notcold.clear();
        self.called.clear();
        for step in on_original() {
            let way = (graph.steps[step].way - first_way) as usize;
            self.notcold.resize(self.notcold.len().max(way + 1), 0);
            self.notcold[way] += u32::from(!graph.steps[step].cold);
            let caller = graph.caller_node(step);
            let caller = caller.filter(|&caller| with_backedges || !graph.is_backedge(graph.family_of[caller], family));
            self.called.extend(caller.map(|caller| (caller, graph.steps[step].way, step)));
        }
        self.called.sort_unstable();
        let called = std::mem::take(&mut self.called);
        let cold_steps = |edge: &[(NodeId, u32, StepId)]| edge.iter().filter(|entry| graph.steps[entry.2].cold).count();
        let mut edges: Vec<_> = called.chunk_by(|a, b| a.0 == b.0).filter(|edge| cold_steps(edge) > 0).collect();
        edges.sort_by_cached_key(|edge| cold_steps(edge) < edge.len());

        let mut moved = false;
        for edge in edges {
            let remains = |entry: &&(NodeId, u32, StepId)| graph.steps[entry.2].node == family.original();
            let separates = edge.chunk_by(|a, b| a.1 == b.1).any(|way| {
                let mut own = way.iter().filter(remains).peekable();
                own.peek().is_some()
                    && own.all(|entry| graph.steps[entry.2].cold)
                    && self.notcold[(way[0].1 - first_way) as usize] > 0
            });
            if !separates {
                continue;
            }
            graph.need_of(edge.iter().filter(remains).map(|entry| entry.2), &mut self.need);
            let Some(clone) = self.fitting_clone(graph, family) else { continue };
            moved = true;
            for &(_, _, step) in edge {
                // A recursive context takes its inner visits along, so the clone covers the whole cycle.
                let mut step = Some(step);
                while let Some(own) = step.filter(|&own| graph.steps[own].node == family.original()) {
                    graph.steps[own].node = clone;
                    self.notcold[(graph.steps[own].way - first_way) as usize] -= u32::from(!graph.steps[own].cold);
                    step = inner_visit(graph, own, family);
                }
            }
        }
        self.called = called;
        moved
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
