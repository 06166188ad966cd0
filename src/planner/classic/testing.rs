//! The graph's invariants (LLVM: `checkNode` and `checkEdge`), and graphs for the passes' examples.

use super::graph::{Caller, EntryId, Graph, Pass};
use super::{backedges, build, trim};
use crate::hash::Map;
use crate::planner::example::{Example, spell_context};
use crate::program::{CallGraph, Program, Site};

/// The graph that cloning starts from.
pub fn graph_of(example: &Example) -> Graph {
    let trimmed = trim::trim(&example.program, &example.chains, 100.0);
    let mut graph = build::build(&example.chains, &trimmed);
    backedges::order_callers_first(&mut graph, &example.chains.graph);
    graph
}

/// Each context with the nodes that it is on, sorted.
pub fn contexts(example: &Example, graph: &Graph) -> Vec<String> {
    let mut lines = Vec::new();
    let mut nodes = Vec::new();
    for entry in graph.entries.rows() {
        let site = graph.sites[entry.site].in_program(&example.chains.graph);
        nodes.insert(0, example.site_name(site, entry.clone_no.into()));
        if entry.caller != Caller::NextEntry {
            lines.push(spell_context(&nodes, entry.alloc_type));
            nodes.clear();
        }
    }
    lines.sort();
    lines
}

fn ensure(holds: bool, invariant: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(invariant) }
}

impl Graph {
    /// Says which invariant is broken after a pass, if any.
    pub fn check(&self, program: &Program, calls: &CallGraph, pass: Pass) -> Result<(), String> {
        self.check_all(program, calls, pass)
            .map_err(|invariant| format!("after {pass:?}: {invariant}"))
    }

    fn check_all(&self, program: &Program, calls: &CallGraph, pass: Pass) -> Result<(), &str> {
        let has_clones = self.sites.rows().iter().any(|site| site.nodes > 1);
        ensure(
            pass > Pass::Build || !has_clones,
            "building makes no clones",
        )?;
        let mut called_clones = Map::default();
        for (id, entry) in self.entries.iter() {
            self.check_entry(program, calls, id)?;
            let Some(caller) = self.caller_node(id) else {
                continue;
            };
            self.check_edge(program, calls, id)?;
            let called = called_clones.entry((caller, entry.site));
            ensure(
                *called.or_insert(entry.clone_no) == entry.clone_no || pass < Pass::Merge,
                "a node calls one clone of each callee",
            )?;
        }
        Ok(())
    }

    fn check_entry(&self, program: &Program, calls: &CallGraph, id: EntryId) -> Result<(), &str> {
        let entry = self.entries[id];
        let site = &self.sites[entry.site];
        let in_program = site.in_program(calls);
        ensure(
            in_program.function(program) == calls.vertices[site.vertex].function,
            "a site knows its function",
        )?;
        ensure(entry.clone_no < site.nodes, "an entry's node exists")?;
        ensure(entry.path < site.paths, "an entry's path exists")?;
        ensure(
            self.callee_entry(id).is_some() == matches!(in_program, Site::Call(_)),
            "contexts start at allocations",
        )?;
        ensure(
            entry.caller != Caller::Unredirectable || entry.clone_no == 0,
            "contexts that cannot be redirected stay on the original",
        )
    }

    fn check_edge(&self, program: &Program, calls: &CallGraph, id: EntryId) -> Result<(), &str> {
        let callee = self.entries[id];
        let caller = self.entries[id.next()];
        let callee_function = calls.vertices[self.sites[callee.site].vertex];
        let caller_function = calls.vertices[self.sites[caller.site].vertex];
        let called = match self.sites[caller.site].in_program(calls) {
            Site::Call(call) => program.calls[call].callee,
            Site::Allocation(_) => None,
        };
        ensure(
            called == Some(callee_function.function),
            "an edge follows a call",
        )?;
        ensure(
            caller.alloc_type == callee.alloc_type,
            "a context has one type",
        )?;
        let in_one_cycle =
            callee_function.in_cycle && callee_function.component == caller_function.component;
        ensure(
            in_one_cycle || !self.is_called_by_backedge(id),
            "only cycles have back edges",
        )
    }
}
