//! Records a stage from the classic planner's graph, or from a plan.

use super::{Node, Stage};
use crate::plan::Plan;
use crate::planner::classic::{Graph, Trimmed};
use crate::program::{CallId, ChainId, Chains, Site};

fn calls(chains: &Chains, trimmed: &Trimmed) -> impl DoubleEndedIterator<Item = CallId> {
    chains
        .calls(trimmed.chains.start)
        .take(trimmed.depth as usize)
}

fn sites(chains: &Chains, trimmed: &Trimmed) -> impl Iterator<Item = Site> {
    [Site::Allocation(trimmed.allocation)]
        .into_iter()
        .chain(calls(chains, trimmed).map(Site::Call))
}

impl Stage {
    fn add(
        &mut self,
        chains: &Chains,
        trimmed: &Trimmed,
        copies: impl Iterator<Item = u32>,
        members: impl Iterator<Item = ChainId>,
    ) {
        self.paths.push(
            sites(chains, trimmed)
                .zip(copies)
                .map(|(site, copy)| Node { site, copy }),
        );
        self.contexts
            .push(members.map(|chain| chains.chains[chain].context));
        self.ends.push(trimmed.end);
    }
}

pub fn capture_graph(chains: &Chains, trimmed: &[Trimmed], graph: &Graph) -> Stage {
    let mut stage = Stage::default();
    for (index, own) in trimmed.iter().enumerate() {
        // A context that asks for no hint has no steps, and is shown on the originals.
        let copies = graph.clone_numbers(index).chain(std::iter::repeat(0));
        stage.add(chains, own, copies, own.chains.ids());
    }
    stage
}

/// Each whole chain is run from version 0 of its top function, and the trimmed part of its path is kept.
pub fn trace_plan(chains: &Chains, trimmed: &[Trimmed], plan: &Plan) -> Stage {
    let mut stage = Stage::default();
    let mut arrivals: Vec<(u32, ChainId)> = Vec::new();
    for own in trimmed {
        // The version in which the last site of the path runs settles the rest of it.
        let arrive = |chain: ChainId| {
            let above = chains.calls(chain).skip(own.depth as usize).rev();
            (
                above.fold(0, |version, call| plan.target(call, version)),
                chain,
            )
        };
        arrivals.clear();
        arrivals.extend(own.chains.ids().map(arrive));
        arrivals.sort_unstable();
        for run in arrivals.chunk_by(|a, b| a.0 == b.0) {
            let mut versions = vec![run[0].0];
            for call in calls(chains, own).rev() {
                versions.push(plan.target(call, versions[versions.len() - 1]));
            }
            stage
                .cold
                .push(plan.is_cold(own.allocation, versions[versions.len() - 1]));
            stage.add(
                chains,
                own,
                versions.into_iter().rev(),
                run.iter().map(|&(_, chain)| chain),
            );
        }
    }
    stage
}
