//! The graph of allocations and calls.
//!
//! A context is a run of steps, from its allocation outwards, and each step stands on a node. An edge's
//! context set is the steps that stand on its callee and are followed by a step on its caller. So no set is
//! stored twice, and moving a context to a clone writes one number.

use crate::arena::{Arena, Id, IdRange};
use crate::planner::MOST_VERSIONS;
use crate::planner::answers::{self, Word};
use crate::program::{AllocationId, CallId, FunctionId, Program};

/// More clones of a call in a cycle would only learn the recursion depths of one run.
const MOST_NODES_IN_CYCLE: usize = 8;

define_id!(NodeId);
define_id!(StepId);
define_id!(
    /// An original node with its clones. It has the same number as the original.
    FamilyId
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Site {
    Allocation(AllocationId),
    /// One call, however many frames were inlined into it.
    Call(CallId),
}

impl Site {
    pub fn function(self, program: &Program) -> FunctionId {
        match self {
            Self::Allocation(allocation) => program.allocations[allocation].function,
            Self::Call(call) => program.calls[call].caller,
        }
    }
}

pub struct Family {
    pub site: Site,
    pub function: FunctionId,
    /// The original first.
    pub nodes: smallvec::SmallVec<[NodeId; 4]>,
    /// How many ways lead down from here to an allocation.
    pub ways: u32,
    /// Callers rank before callees, except across a backedge.
    pub rank: u32,
    /// Equal for the families whose functions are in one cycle.
    pub cycle: Option<u32>,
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
    pub node: NodeId,
    /// Which of its family's ways down the context takes.
    pub way: u32,
    pub cold: bool,
    pub above: Above,
    /// False at an allocation.
    pub has_callee: bool,
}

#[derive(Default)]
pub struct Graph {
    pub families: Arena<FamilyId, Family>,
    pub by_rank: Vec<FamilyId>,
    pub family_of: Arena<NodeId, FamilyId>,
    /// An allocation's contexts are adjacent, but for the copies that merging adds at the end.
    pub steps: Arena<StepId, Step>,
    /// For each trimmed context; empty for one that asks for no hint.
    pub paths: Vec<IdRange<StepId>>,
    pub limited: bool,
}

impl FamilyId {
    pub fn original(self) -> NodeId {
        NodeId(self.0)
    }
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
    pub fn family(&self, step: StepId) -> FamilyId {
        self.family_of[self.steps[step].node]
    }

    pub fn caller_node(&self, step: StepId) -> Option<NodeId> {
        (self.steps[step].above == Above::Caller).then(|| self.steps[step.caller()].node)
    }

    pub fn is_backedge(&self, caller: FamilyId, callee: FamilyId) -> bool {
        self.families[callee].rank <= self.families[caller].rank
    }

    pub fn has_room(&self, family: FamilyId) -> bool {
        let Family { nodes, cycle, .. } = &self.families[family];
        nodes.len() < if cycle.is_some() { MOST_NODES_IN_CYCLE } else { MOST_VERSIONS }
    }

    pub fn add_clone(&mut self, family: FamilyId) -> NodeId {
        let node = self.family_of.push(family);
        self.families[family].nodes.push(node);
        node
    }

    /// The hints that steps of one family need along each way down. They must be sorted by way.
    pub fn need_of(&self, steps: impl Iterator<Item = StepId>, need: &mut Vec<Word>) {
        need.clear();
        steps.for_each(|step| answers::require(need, 0, self.steps[step].way, self.steps[step].cold));
    }
}

#[cfg(test)]
impl Graph {
    /// Says which invariant is broken, if any.
    pub fn check(&self, program: &Program, pass: super::Pass) -> Result<(), String> {
        let ensure = |holds: bool, what: &str| if holds { Ok(()) } else { Err(format!("after {pass:?}: {what}")) };
        let listed: usize = self.families.rows().iter().map(|family| family.nodes.len()).sum();
        ensure(listed == self.family_of.len(), "every node is in one family")?;
        for (id, family) in self.families.iter() {
            ensure(family.nodes[0] == id.original(), "the original comes first")?;
            ensure(family.nodes.iter().all(|&node| self.family_of[node] == id), "clones know their family")?;
            ensure(pass > super::Pass::Build || family.nodes.len() == 1, "building makes no clones")?;
        }
        let mut callee_of = crate::hash::Map::default();
        for (id, step) in self.steps.iter() {
            let family = &self.families[self.family(id)];
            ensure(step.way < family.ways, "ways are numbered within their family")?;
            ensure(step.has_callee == matches!(family.site, Site::Call(_)), "contexts start at allocations")?;
            ensure(step.above != Above::Original || step.node == family.nodes[0], "unredirected contexts stay")?;
            let Some(caller) = self.caller_node(id) else { continue };
            let calling = &self.families[self.family_of[caller]];
            let callee = match calling.site {
                Site::Call(call) => program.calls[call].callee,
                Site::Allocation(_) => None,
            };
            ensure(callee == Some(family.function), "an edge follows a direct call")?;
            ensure(self.steps[id.caller()].cold == step.cold, "a context has one type")?;
            let is_backedge = self.is_backedge(self.family_of[caller], self.family(id));
            ensure(
                !is_backedge || family.cycle.is_some() && family.cycle == calling.cycle,
                "only cycles have backedges",
            )?;
            let reached = *callee_of.entry((caller, self.family(id))).or_insert(step.node);
            ensure(pass < super::Pass::Merge || reached == step.node, "a node reaches one clone of each callee")?;
        }
        Ok(())
    }
}

impl Graph {
    pub fn path(&self, context: usize) -> impl Iterator<Item = NodeId> {
        self.paths[context].ids().map(|step| self.steps[step].node)
    }

    /// A node's site, and its number among the clones of that site.
    pub fn describe(&self, node: NodeId) -> (Site, usize) {
        let family = &self.families[self.family_of[node]];
        (family.site, family.nodes.partition_point(|earlier| earlier.index() < node.index()))
    }
}
