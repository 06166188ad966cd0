//! The graph at each stage of planning, recorded from the classic planner's graph or from a plan.

use crate::arena::{Arena, Lists};
use crate::plan::Plan;
use crate::planner::classic::{Graph, Trimmed};
use crate::profile::AllocType;
use crate::program::{CallId, ChainId, Chains, ContextId, End, Site};

define_id!(PathId);

pub const STAGES: [&str; 5] = [
    "postbuild",
    "cloned",
    "aftermerge",
    "clonefuncassign",
    "final",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub site: Site,
    /// The site's clone; from `clonefuncassign` on, its function's version.
    pub copy: u32,
}

/// One stage, as the trimmed path that each context takes. Any part of the graph can be drawn from that.
#[derive(Debug, Default, PartialEq)]
pub struct Stage {
    /// The allocation first.
    pub paths: Lists<PathId, Node>,
    pub contexts: Lists<PathId, ContextId>,
    pub ends: Arena<PathId, End>,
    /// Each path's hint, once a plan has given one.
    pub hints: Arena<PathId, AllocType>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Stages {
    /// In the order of [`STAGES`].
    pub stages: Vec<Stage>,
    /// Callers with their callees, sorted.
    pub backedges: Vec<(Site, Site)>,
}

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
    for (index, context) in trimmed.iter().enumerate() {
        // A context that asks for no hint has no steps, and is shown on the originals.
        let copies = graph.clone_numbers(index).chain(std::iter::repeat(0));
        stage.add(chains, context, copies, context.chains.ids());
    }
    stage
}

/// Each whole chain is run from version 0 of its top function, and the trimmed part of its path is kept.
pub fn trace_plan(chains: &Chains, trimmed: &[Trimmed], plan: &Plan) -> Stage {
    let mut stage = Stage::default();
    let mut arrivals: Vec<(u32, ChainId)> = Vec::new();
    for context in trimmed {
        // The version in which the last site of the path runs settles the rest of it.
        let arrive = |chain: ChainId| {
            let above = chains.calls(chain).skip(context.depth as usize).rev();
            (
                above.fold(0, |version, call| plan.target(call, version)),
                chain,
            )
        };
        arrivals.clear();
        arrivals.extend(context.chains.ids().map(arrive));
        arrivals.sort_unstable();
        for run in arrivals.chunk_by(|a, b| a.0 == b.0) {
            let mut versions = vec![run[0].0];
            for call in calls(chains, context).rev() {
                versions.push(plan.target(call, versions[versions.len() - 1]));
            }
            stage
                .hints
                .push(plan.hint(context.allocation, versions[versions.len() - 1]));
            stage.add(
                chains,
                context,
                versions.into_iter().rev(),
                run.iter().map(|&(_, chain)| chain),
            );
        }
    }
    stage
}
