//! The graph of allocations and calls.
//!
//! A context is a run of steps, from its allocation outwards, and each step stands on a node. An edge's
//! context set is the steps that stand on its callee and are followed by a step on its caller. So no set is
//! stored twice, and moving a context to a clone writes one number.

use crate::arena::{Arena, IdRange};
use crate::planner::MOST_VERSIONS;
use crate::planner::draft::Decision;
use crate::program::{CallGraph, Site, VertexId};

/// More clones of a call in a cycle would only learn the recursion depths of one run.
const MOST_NODES_IN_CYCLE: usize = 8;

define_id!(StepId);
define_id!(
    /// An original node with its clones. Callers come before callees, except across a backedge.
    FamilyId
);

/// Which of its family's nodes one is; 0 is the original.
pub type CopyNumber = u16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub copy: CopyNumber,
    pub family: FamilyId,
}

#[derive(Clone, Copy)]
pub struct Family {
    pub decision: Decision,
    pub vertex: VertexId,
    /// How many ways lead down from here to an allocation.
    pub ways: u32,
    /// The original included.
    pub nodes: CopyNumber,
    pub in_cycle: bool,
}

impl Family {
    pub fn site(&self, calls: &CallGraph) -> Site {
        match self.decision {
            Decision::Target(hop) => Site::Call(calls.hops[hop].call),
            Decision::Hint(allocation) => Site::Allocation(allocation),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Above {
    /// The next step is the caller's.
    Caller,
    /// The context ends, and may be running in any version of the function.
    AnyVersion,
    /// The context comes from a call that cannot be redirected, so the step must stay on the original.
    Original,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub family: FamilyId,
    pub copy: CopyNumber,
    /// Which of its family's ways down the context takes.
    pub way: u32,
    pub cold: bool,
    pub above: Above,
}

impl Step {
    pub fn node(self) -> Node {
        Node {
            copy: self.copy,
            family: self.family,
        }
    }
}

#[derive(Default)]
pub struct Graph {
    pub families: Arena<FamilyId, Family>,
    pub steps: Arena<StepId, Step>,
    /// The steps of each allocation that has contexts, without the copies that merging adds.
    pub of_allocation: Vec<IdRange<StepId>>,
    /// For each trimmed context; empty for one that asks for no hint.
    pub paths: Vec<IdRange<StepId>>,
    pub limited: bool,
}

impl StepId {
    pub fn caller(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn callee(self) -> Self {
        Self(self.0 - 1)
    }
}

impl Graph {
    pub fn caller_node(&self, step: StepId) -> Option<Node> {
        (self.steps[step].above == Above::Caller).then(|| self.steps[step.caller()].node())
    }

    /// `None` at an allocation.
    pub fn callee_step(&self, step: StepId) -> Option<StepId> {
        (step.0 > 0 && self.steps[step.callee()].above == Above::Caller).then(|| step.callee())
    }

    pub fn comes_by_backedge(&self, step: StepId) -> bool {
        self.caller_node(step)
            .is_some_and(|caller| self.steps[step].family <= caller.family)
    }

    pub fn has_room(&self, family: FamilyId) -> bool {
        let Family {
            nodes, in_cycle, ..
        } = self.families[family];
        usize::from(nodes)
            < if in_cycle {
                MOST_NODES_IN_CYCLE
            } else {
                MOST_VERSIONS
            }
    }

    /// The clone that a trimmed context stands on at each site, from its allocation outwards.
    pub fn clone_numbers(&self, context: usize) -> impl Iterator<Item = u32> {
        self.paths[context]
            .ids()
            .map(|step| self.steps[step].copy.into())
    }

    /// Callers with their callees, sorted.
    pub fn backedges(&self, calls: &CallGraph) -> Vec<(Site, Site)> {
        let site = |step| self.families[self.steps[step].family].site(calls);
        let steps = self
            .steps
            .ids()
            .filter(|&step| self.comes_by_backedge(step));
        let mut backedges: Vec<_> = steps
            .map(|step| (site(step.caller()), site(step)))
            .collect();
        backedges.sort_unstable();
        backedges.dedup();
        backedges
    }
}

#[cfg(test)]
impl Graph {
    /// Says which invariant is broken, if any.
    pub fn check(
        &self,
        program: &crate::program::Program,
        calls: &CallGraph,
        pass: super::Pass,
    ) -> Result<(), String> {
        let ensure = |holds: bool, what: &str| {
            if holds {
                Ok(())
            } else {
                Err(format!("after {pass:?}: {what}"))
            }
        };
        let has_clones = self.families.rows().iter().any(|family| family.nodes > 1);
        ensure(
            pass > super::Pass::Build || !has_clones,
            "building makes no clones",
        )?;
        let mut callee_of = crate::hash::Map::default();
        for (id, step) in self.steps.iter() {
            let family = &self.families[step.family];
            let (site, vertex) = (family.site(calls), calls.vertices[family.vertex]);
            ensure(
                site.function(program) == vertex.function,
                "a family knows its function",
            )?;
            ensure(
                step.copy < family.nodes,
                "a step stands on a node of its family",
            )?;
            ensure(
                step.way < family.ways,
                "ways are numbered within their family",
            )?;
            ensure(
                self.callee_step(id).is_some() == matches!(site, Site::Call(_)),
                "contexts start at allocations",
            )?;
            ensure(
                step.above != Above::Original || step.copy == 0,
                "unredirected contexts stay",
            )?;
            let Some(caller) = self.caller_node(id) else {
                continue;
            };
            let calling = &self.families[caller.family];
            let callee = match calling.site(calls) {
                Site::Call(call) => program.calls[call].callee,
                Site::Allocation(_) => None,
            };
            ensure(
                callee == Some(vertex.function),
                "an edge follows a direct call",
            )?;
            ensure(
                self.steps[id.caller()].cold == step.cold,
                "a context has one type",
            )?;
            let shares_cycle =
                family.in_cycle && vertex.component == calls.vertices[calling.vertex].component;
            ensure(
                !self.comes_by_backedge(id) || shares_cycle,
                "only cycles have backedges",
            )?;
            let reached = *callee_of.entry((caller, step.family)).or_insert(step.copy);
            ensure(
                pass < super::Pass::Merge || reached == step.copy,
                "a node reaches one clone of each callee",
            )?;
        }
        Ok(())
    }
}
