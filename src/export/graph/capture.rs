//! Records a stage from the classic planner's graph, or from a plan.

use super::{Node, Stage};
use crate::plan::Plan;
use crate::planner::classic::{Graph, Site, Trimmed};
use crate::program::{CallId, ChainId, Chains};

fn calls<'a>(chains: &'a Chains, trimmed: &Trimmed) -> &'a [CallId] {
    &chains.calls[trimmed.chains.start][..trimmed.depth as usize]
}

fn sites(chains: &Chains, trimmed: &Trimmed) -> impl Iterator<Item = Site> {
    [Site::Allocation(trimmed.allocation)].into_iter().chain(calls(chains, trimmed).iter().copied().map(Site::Call))
}

impl Stage {
    fn add(
        &mut self,
        chains: &Chains,
        trimmed: &Trimmed,
        copies: impl Iterator<Item = u32>,
        members: impl Iterator<Item = ChainId>,
    ) {
        self.paths.push(sites(chains, trimmed).zip(copies).map(|(site, copy)| Node { site, copy }));
        self.contexts.push(members.map(|chain| chains.chains[chain].context));
        self.ends.push(trimmed.end);
    }
}

pub fn capture_graph(chains: &Chains, trimmed: &[Trimmed], graph: &Graph) -> Stage {
    let mut stage = Stage::default();
    for (index, own) in trimmed.iter().enumerate() {
        // A context that asks for no hint has no steps, and is shown on the originals.
        let copies = graph.path(index).map(|node| graph.describe(node).1 as u32).chain(std::iter::repeat(0));
        stage.add(chains, own, copies, own.chains.ids());
    }
    stage
}

pub fn find_backedges(graph: &Graph) -> Vec<(Site, Site)> {
    let edges =
        graph.steps.ids().filter_map(|step| Some((graph.family_of[graph.caller_node(step)?], graph.family(step))));
    let site = |family| graph.families[family].site;
    let mut backedges: Vec<_> = edges
        .filter(|&(caller, callee)| graph.is_backedge(caller, callee))
        .map(|(caller, callee)| (site(caller), site(callee)))
        .collect();
    backedges.sort_unstable();
    backedges.dedup();
    backedges
}

/// Each whole chain is run from version 0 of its top function, and the trimmed part of its path is kept.
pub fn trace_plan(chains: &Chains, trimmed: &[Trimmed], plan: &Plan) -> Stage {
    let mut stage = Stage::default();
    let mut arrivals: Vec<(u32, ChainId)> = Vec::new();
    for own in trimmed {
        // The version in which the last site of the path runs settles the rest of it.
        let arrive = |chain: ChainId| {
            let above = chains.calls[chain][own.depth as usize..].iter().rev();
            (above.fold(0, |version, &call| plan.target(call, version)), chain)
        };
        arrivals.clear();
        arrivals.extend(own.chains.ids().map(arrive));
        arrivals.sort_unstable();
        for run in arrivals.chunk_by(|a, b| a.0 == b.0) {
            let mut versions = vec![run[0].0];
            for &call in calls(chains, own).iter().rev() {
                versions.push(plan.target(call, versions[versions.len() - 1]));
            }
            stage.cold.push(plan.is_cold(own.allocation, versions[versions.len() - 1]));
            stage.add(chains, own, versions.into_iter().rev(), run.iter().map(|&(_, chain)| chain));
        }
    }
    stage
}
