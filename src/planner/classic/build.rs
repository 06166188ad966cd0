//! Makes the graph from the trimmed contexts (LLVM: `addAllocNode` and `addStackNodesForMIB`).
//!
//! Each site gets one node, which all contexts through it share. Its paths are numbered as well, so
//! that later passes can tell where a context goes without following it. Here `f` has two:
//!
//! ```text
//! main#1 ─┐        ┌─► g/0     path 0 of f: cold from main#1, notcold from main#2
//!         ├─► f ───┤
//! main#2 ─┘        └─► g/1     path 1 of f: notcold from main#1, cold from main#2
//! ```
//!
//! Afterwards there are no clones, and at each site the paths to one allocation have consecutive
//! numbers. In a cycle, paths that differ only in the recursive calls beyond their first edge share
//! a number, so that trips round the cycle do not multiply them.
//!
//! LLVM makes a node for each frame, and then repairs the graph for inlining (`updateStackNodes`)
//! and tail calls (`calleesMatch`). Chains have already matched frames to calls. So an inlined
//! sequence is one node from the start, a recovered tail call is a node like any other, and a
//! context that several calls can run appears once for each (LLVM: `duplicateContextIds`).

use super::graph::{CallSite, Caller, EntryId, Graph, SiteId, StackEntry};
use super::trim::Trimmed;
use crate::arena::{Id, IdRange};
use crate::hash::Map;
use crate::planner::draft::Decision;
use crate::profile::AllocType;
use crate::program::{AllocationId, CallGraph, Chains, End, HopId, VertexId};

/// There is a site for every hop and then for every allocation, until [`super::backedges`] orders them.
pub fn build(chains: &Chains, trimmed: &[Trimmed]) -> Graph {
    let mut builder = Builder {
        chains,
        graph: Graph::default(),
        paths: Map::default(),
        stack: Vec::new(),
    };
    builder.add_sites();
    builder.reserve_entries(trimmed);
    for contexts in trimmed.chunk_by(|a, b| a.allocation == b.allocation) {
        builder.add_allocation(contexts);
    }
    builder.graph
}

fn site_of_call(hop: HopId) -> SiteId {
    SiteId(hop.0)
}

fn site_of_allocation(allocation: AllocationId, calls: &CallGraph) -> SiteId {
    SiteId::new(calls.hops.len() + allocation.index())
}

/// What tells one allocation's paths apart: the first edge, and what lies beyond it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PathKey {
    site: SiteId,
    callee: SiteId,
    /// The `id` of the path from the nearest call below that is not recursive.
    beyond: u32,
}

#[derive(Clone, Copy)]
struct Path {
    /// Among the paths of its site.
    number: u32,
    /// Among the paths of its allocation, from 1.
    id: u32,
}

/// A site of the context that is being added.
#[derive(Clone, Copy)]
struct Level {
    site: SiteId,
    path: u32,
    /// The [`PathKey::beyond`] of its caller.
    beyond: u32,
}

struct Builder<'a> {
    chains: &'a Chains,
    graph: Graph,
    /// The paths to the current allocation.
    paths: Map<PathKey, Path>,
    /// The latest context, allocation first. Contexts are sorted, so the next shares much of it.
    stack: Vec<Level>,
}

impl Builder<'_> {
    fn add_sites(&mut self) {
        let calls = &self.chains.graph;
        let site = |decision, vertex: VertexId| CallSite {
            decision,
            vertex,
            paths: 0,
            nodes: 1,
            in_cycle: calls.vertices[vertex].in_cycle,
        };
        let hops = (calls.hops.iter()).map(|(id, hop)| site(Decision::Target(id), hop.caller));
        let allocations =
            (calls.allocating.iter()).map(|(id, &vertex)| site(Decision::Hint(id), vertex));
        self.graph.sites = hops.chain(allocations).collect();
    }

    /// Leaves half as much room again for the contexts that merging copies.
    fn reserve_entries(&mut self, trimmed: &[Trimmed]) {
        let lengths = trimmed.iter().map(|context| 1 + context.depth as usize);
        let entries: usize = lengths.sum();
        self.graph.entries.rows_mut().reserve(entries + entries / 2);
    }

    fn add_allocation(&mut self, contexts: &[Trimmed]) {
        let site = site_of_allocation(contexts[0].allocation, &self.chains.graph);
        self.graph.sites[site].paths = 1;
        self.paths.clear();
        self.stack.clear();
        self.stack.push(Level {
            site,
            path: 0,
            beyond: 0,
        });

        let first_of_allocation = self.graph.entries.next_id();
        for context in contexts {
            let first_of_context = self.graph.entries.next_id();
            if let Some(hint) = context.hint {
                self.add_context(context, hint);
            }
            let entries = self.entries_since(first_of_context);
            self.graph.of_context.push(entries);
        }
        let entries = self.entries_since(first_of_allocation);
        self.graph.of_allocation.push(entries);
    }

    fn entries_since(&self, start: EntryId) -> IdRange<EntryId> {
        let end = self.graph.entries.next_id();
        IdRange { start, end }
    }

    fn add_context(&mut self, context: &Trimmed, alloc_type: AllocType) {
        let hops = &self.chains.hops[context.chains.start][..context.depth as usize];
        let shared = (hops.iter().zip(&self.stack[1..]))
            .take_while(|&(&hop, level)| site_of_call(hop) == level.site)
            .count();
        self.stack.truncate(1 + shared);
        for &hop in &hops[shared..] {
            self.push_caller(hop);
        }

        let entries = self.stack.iter().map(|level| StackEntry {
            site: level.site,
            clone_no: 0,
            path: level.path,
            alloc_type,
            caller: Caller::NextEntry,
        });
        self.graph.entries.rows_mut().extend(entries);
        let outermost = self.graph.entries.next_id().previous();
        self.graph.entries[outermost].caller = match context.end {
            End::Open => Caller::Any,
            _ => Caller::Unredirectable,
        };
    }

    fn push_caller(&mut self, hop: HopId) {
        let site = site_of_call(hop);
        let callee = self.stack[self.stack.len() - 1];
        let path = self.intern_path(PathKey {
            site,
            callee: callee.site,
            beyond: callee.beyond,
        });
        let is_recursive = self.chains.graph.recursive[hop];
        self.stack.push(Level {
            site,
            path: path.number,
            beyond: if is_recursive { callee.beyond } else { path.id },
        });
    }

    fn intern_path(&mut self, key: PathKey) -> Path {
        let id = self.paths.len() as u32 + 1;
        *self.paths.entry(key).or_insert_with(|| {
            let site = &mut self.graph.sites[key.site];
            let number = site.paths;
            site.paths += 1;
            Path { number, id }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::classic::trim::trim;
    use crate::planner::example::Example;
    use crate::profile::AllocType::{Cold, Notcold};

    #[test]
    fn contexts_share_one_node_for_each_site_and_number_its_paths() {
        let example = Example::new(
            "main#1>f>g/0 cold; main#2>f>g/0 notcold; main#1>f>g/1 notcold; main#2>f>g/1 cold",
        );
        let trimmed = trim(&example.program, &example.chains, 100.0);
        let graph = build(&example.chains, &trimmed);

        let f = site_of_call(example.hop("f"));
        assert_eq!((graph.sites[f].nodes, graph.sites[f].paths), (1, 2));
        let at_f = graph.entries.rows().iter().filter(|entry| entry.site == f);
        let types: Vec<_> = at_f.map(|entry| (entry.path, entry.alloc_type)).collect();
        assert_eq!(types, [(0, Cold), (0, Notcold), (1, Notcold), (1, Cold)]);
    }
}
