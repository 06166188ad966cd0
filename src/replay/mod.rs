//! Runs every context through a plan, to see which hint it really gets. It knows nothing of the planners.

pub mod ledger;
mod outcome;

pub use outcome::Outcome;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::arena::{Arena, Id, IdRange, Lists};
use crate::plan::{Plan, Version};
use crate::program::ceiling::{self, Route};
use crate::program::{
    AllocationId, CallGraph, ChainId, Chains, ContextId, End, FunctionId, HopId, Program, VertexId,
};

/// A cold context counts as hinted only if every way to run it is; a notcold one as wrongly cold if any is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Score {
    pub contexts: u64,
    pub cold_bytes: u64,
    pub ceiling_bytes: u64,
    pub hinted_bytes: u64,
    pub notcold_bytes: u64,
    pub wrongly_cold_bytes: u64,
    pub function_clones: u64,
}

pub struct Replay {
    pub score: Score,
    pub outcomes: Arena<ContextId, Outcome>,
}

/// What the ways to run one context have shown.
#[derive(Clone, Copy, Default)]
struct Findings {
    gets_cold: bool,
    gets_notcold: bool,
    recursive: bool,
    /// How a chain ends that a notcold context shares.
    shared: Option<End>,
}

pub fn replay(program: &Program, chains: &Chains, plan: &Plan) -> Replay {
    let (entered, targets) = rayon::join(
        || entered_versions(program, &chains.graph, plan),
        || hop_targets(&chains.graph, plan),
    );
    let runner = Runner {
        program,
        chains,
        plan,
        entered,
        targets,
    };
    let findings: Vec<_> = chains
        .batches()
        .map(|batch| runner.run_batch(batch))
        .collect();
    let mut score = Score {
        function_clones: plan.function_clones(),
        ..Score::default()
    };
    let outcomes = program
        .contexts
        .rows()
        .iter()
        .zip(findings.into_iter().flatten())
        .map(|(context, found)| {
            let outcome = found.outcome(context.cold);
            let add = |total: &mut u64, counts: bool| {
                *total = total.saturating_add(context.bytes * u64::from(counts))
            };
            score.contexts += 1;
            add(&mut score.cold_bytes, context.cold);
            add(
                &mut score.ceiling_bytes,
                context.cold && found.shared.is_none(),
            );
            add(&mut score.hinted_bytes, outcome == Outcome::Hinted);
            add(&mut score.notcold_bytes, !context.cold);
            add(
                &mut score.wrongly_cold_bytes,
                outcome == Outcome::WronglyCold,
            );
            outcome
        });
    Replay {
        outcomes: outcomes.collect(),
        score,
    }
}

impl Findings {
    fn outcome(self, cold: bool) -> Outcome {
        match self.shared {
            _ if !cold && self.gets_cold => Outcome::WronglyCold,
            _ if !cold => Outcome::Notcold,
            _ if !self.gets_notcold => Outcome::Hinted,
            None if self.recursive => Outcome::Recursion,
            None => Outcome::Planner,
            Some(End::Open) => Outcome::StackCutShort,
            Some(End::Root) => Outcome::SharedChain,
            Some(End::UnknownCall) => Outcome::UnknownCall,
            Some(End::TailCallsTooDeep) => Outcome::TailCallsTooDeep,
            Some(End::AmbiguousTailCalls) => Outcome::AmbiguousTailCalls,
            Some(End::IndirectCall) => Outcome::IndirectCall,
        }
    }
}

/// The clones of each function that some call goes to.
fn entered_versions(program: &Program, graph: &CallGraph, plan: &Plan) -> Lists<VertexId, Version> {
    let mut first_slot = Arena::<FunctionId, usize>::default();
    let mut slots = 0;
    for &count in plan.versions.rows() {
        first_slot.push(slots);
        slots += count as usize;
    }
    let mut is_entered = vec![false; slots];
    for (call, targets) in plan.targets.nonempty() {
        if let Some(callee) = program.calls[call].callee {
            targets
                .iter()
                .for_each(|&target| is_entered[first_slot[callee] + target as usize] = true);
        }
    }
    let mut entered = Lists::default();
    for function in graph.vertices.rows().iter().map(|vertex| vertex.function) {
        entered.push(
            (1..plan.versions[function])
                .filter(|&version| is_entered[first_slot[function] + version as usize]),
        );
    }
    entered
}

/// The plan's rows for the calls that contexts take, which lie far apart among the others.
fn hop_targets(graph: &CallGraph, plan: &Plan) -> Lists<HopId, Version> {
    let mut targets = Lists::default();
    graph
        .hops
        .rows()
        .iter()
        .for_each(|hop| _ = targets.push(plan.targets[hop.call].iter().copied()));
    targets
}

struct Runner<'a> {
    program: &'a Program,
    chains: &'a Chains,
    plan: &'a Plan,
    entered: Lists<VertexId, Version>,
    targets: Lists<HopId, Version>,
}

/// What one allocation leaves for the next to reuse.
#[derive(Default)]
struct Buffers {
    separable: Vec<bool>,
    running: Vec<Version>,
}

impl Runner<'_> {
    /// The findings for the contexts of some allocations.
    fn run_batch(&self, allocations: IdRange<AllocationId>) -> Vec<Findings> {
        let (mut findings, mut buffers) = (Vec::new(), Buffers::default());
        for allocation in allocations.ids() {
            let start = findings.len();
            findings.resize(
                start + self.program.allocations[allocation].contexts.len(),
                Findings::default(),
            );
            self.run_allocation(allocation, &mut findings[start..], &mut buffers);
        }
        findings
    }

    fn run_allocation(
        &self,
        allocation: AllocationId,
        findings: &mut [Findings],
        buffers: &mut Buffers,
    ) {
        let Buffers { separable, running } = buffers;
        let Chains {
            chains,
            hops,
            of_allocation,
            graph,
        } = self.chains;
        let (own, contexts) = (
            of_allocation[allocation],
            self.program.allocations[allocation].contexts,
        );
        separable.clear();
        separable.resize(own.len(), false);
        let route = |index: usize| {
            let id = ChainId::new(own.start.index() + index);
            Route {
                hops: &hops[id],
                open: chains[id].end == End::Open,
                cold: chains[id].cold,
            }
        };
        ceiling::find_separable(own.len(), route, |index| separable[index] = true);

        for (id, &separable) in own.ids().zip(&*separable) {
            let found = &mut findings[chains[id].context.index() - contexts.start.index()];
            self.run_chain(allocation, id, running);
            let cold = running
                .iter()
                .filter(|&&version| self.plan.is_cold(allocation, version))
                .count();
            found.gets_cold |= cold > 0;
            if cold < running.len() {
                found.gets_notcold = true;
                found.recursive |= separable && hops[id].iter().any(|&hop| graph.recursive[hop]);
            }
            if !separable {
                found.shared = found.shared.max(Some(chains[id].end));
            }
        }
    }

    /// Leaves in `running` the versions of the allocating function that the chain can arrive in.
    fn run_chain(&self, allocation: AllocationId, chain: ChainId, running: &mut Vec<Version>) {
        let hops = &self.chains.hops[chain];

        running.clear();
        running.push(0);
        if self.chains.chains[chain].end == End::Open {
            let graph = &self.chains.graph;
            let top = hops
                .last()
                .map_or(graph.allocating[allocation], |&hop| graph.hops[hop].caller);
            running.extend(&self.entered[top]);
        }
        for &hop in hops.iter().rev() {
            let targets = &self.targets[hop];
            running.iter_mut().for_each(|version| {
                *version = targets.get(*version as usize).copied().unwrap_or(0)
            });
            if running.len() > 1 {
                running.sort_unstable();
                running.dedup();
            }
        }
    }
}
