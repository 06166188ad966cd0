//! Runs the examples that open the passes, and spells results as those examples do.

use crate::hash::guid;
use crate::plan::Plan;
use crate::profile::AllocType;
use crate::program::testing::Source;
use crate::program::{AllocationId, CallId, Chains, HopId, Program, Site, VertexId};

const TAIL_CALL_DEPTH: u32 = 5;

pub struct Example {
    source: Source,
    pub program: Program,
    pub chains: Chains,
}

impl Example {
    /// See [`Source::spelt`].
    pub fn new(contexts: &str) -> Self {
        let source = Source::spelt(contexts);
        let program = source.compile().0;
        let chains = Chains::trace(&program, TAIL_CALL_DEPTH);
        Self {
            source,
            program,
            chains,
        }
    }

    pub fn function_name(&self, vertex: VertexId) -> &str {
        &self.program.functions[self.chains.graph.vertices[vertex].function].name
    }

    pub fn hop_name(&self, hop: HopId) -> String {
        self.call_name(self.chains.graph.hops[hop].call)
    }

    pub fn vertex(&self, name: &str) -> VertexId {
        let mut vertices = self.chains.graph.vertices.ids();
        vertices.find(|&id| self.function_name(id) == name).unwrap()
    }

    pub fn hop(&self, name: &str) -> HopId {
        let mut hops = self.chains.graph.hops.ids();
        hops.find(|&id| self.hop_name(id) == name).unwrap()
    }

    /// Such as `f#2`, or `f#2.1` for its first clone.
    pub fn site_name(&self, site: Site, clone_no: u32) -> String {
        let name = match site {
            Site::Call(call) => self.call_name(call),
            Site::Allocation(allocation) => self.allocation_name(allocation),
        };
        match clone_no {
            0 => name,
            _ => format!("{name}.{clone_no}"),
        }
    }

    fn call_name(&self, call: CallId) -> String {
        let frame = self.program.frames[self.program.call_frames[call][0]];
        let mut labels = self.source.sites.iter().flat_map(|site| &site.frames);
        let label = labels.find(|label| guid(label) == frame).unwrap();
        label.split(' ').next().unwrap().to_owned()
    }

    fn allocation_name(&self, allocation: AllocationId) -> String {
        let function = &self.program.functions[self.program.allocations[allocation].function];
        if function.allocations.len() == 1 {
            return function.name.to_string();
        }
        let number = allocation.0 - function.allocations.start.0;
        format!("{}/{number}", function.name)
    }

    /// Each chain with the versions that it runs through and the hint that it gets, sorted.
    pub fn run(&self, plan: &Plan) -> Vec<String> {
        let mut lines = Vec::new();
        for (allocation, chains) in self.chains.of_allocation.iter() {
            for chain in chains.ids() {
                let mut sites = Vec::new();
                let mut version = 0;
                for call in self.chains.calls(chain).rev() {
                    sites.push(self.site_name(Site::Call(call), version));
                    version = plan.target(call, version);
                }
                sites.push(self.site_name(Site::Allocation(allocation), version));
                lines.push(spell_context(&sites, plan.hint(allocation, version)));
            }
        }
        lines.sort();
        lines
    }
}

/// `sites` run outermost first.
pub fn spell_context(sites: &[String], alloc_type: AllocType) -> String {
    format!("{} {}", sites.join(">"), alloc_type.name())
}
