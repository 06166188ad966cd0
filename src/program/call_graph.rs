//! The call graph that the planners work on: only the functions and calls that some chain takes.
//!
//! Its nodes are called vertices and its edges hops, to tell them from the nodes and edges of the
//! classic planner's graph, whose nodes are calls. Vertices are numbered callers first, so a planner
//! reads its tables front to back.

use super::order::{Components, reverse_postorder};
use super::{AllocationId, CallId, FunctionId, Program};
use crate::arena::{Arena, Id, IdRange, Lists};

define_id!(
    /// Callers come before callees, but for calls inside a cycle. A cycle's vertices are adjacent.
    VertexId
);
define_id!(
    /// Ordered by callee, then as the program's calls are.
    HopId
);

/// A function that allocates, or that a context runs through.
#[derive(Clone, Copy, Default)]
pub struct Vertex {
    pub function: FunctionId,
    pub allocations: IdRange<AllocationId>,
    /// The first of the vertices that reach this one and that it reaches.
    pub component: VertexId,
    pub in_cycle: bool,
}

/// A call that a context takes.
#[derive(Clone, Copy, Default)]
pub struct Hop {
    pub call: CallId,
    pub caller: VertexId,
    pub callee: VertexId,
}

#[derive(Default)]
pub struct CallGraph {
    pub vertices: Arena<VertexId, Vertex>,
    pub hops: Arena<HopId, Hop>,
    /// Whether a hop's callee can lead back to its caller.
    pub recursive: Arena<HopId, bool>,
    pub leaving: Lists<VertexId, HopId>,
    pub allocating: Arena<AllocationId, VertexId>,
}

impl CallGraph {
    /// The graph of the calls in `paths`, and those paths as its hops.
    pub fn of<I: Id>(program: &Program, paths: Lists<I, CallId>) -> (Self, Lists<I, HopId>) {
        let (functions, unordered_hops) = unordered_graph(program, paths.items());
        let count = functions.len();
        let Components { places, firsts } = order_callers_first(count, &unordered_hops);

        let mut graph = Self {
            vertices: Arena::filled(Vertex::default(), count),
            allocating: Arena::filled(VertexId(0), program.allocations.len()),
            ..Self::default()
        };
        for (unordered, &function) in functions.iter() {
            let allocations = program.functions[function].allocations;
            graph.vertices[places[unordered]] = Vertex {
                function,
                allocations,
                component: firsts[unordered],
                in_cycle: false,
            };
            for allocation in allocations.ids() {
                graph.allocating[allocation] = places[unordered];
            }
        }
        let hops = unordered_hops.iter().map(|hop| Hop {
            call: hop.call,
            caller: places[hop.caller],
            callee: places[hop.callee],
        });
        graph.hops = Lists::grouped(count, hops.map(|hop| (hop.callee, hop)))
            .into_items()
            .into();
        graph.mark_cycles();

        let hops = &graph.hops;
        let group_by_caller =
            || Lists::grouped(count, hops.iter().map(|(id, hop)| (hop.caller, id)));
        let paths_as_hops = || {
            let mut hop_of = Arena::filled(HopId(0), program.calls.len());
            for (id, hop) in hops.iter() {
                hop_of[hop.call] = id;
            }
            paths.map(|call| hop_of[call])
        };
        let (leaving, paths) = rayon::join(group_by_caller, paths_as_hops);
        (Self { leaving, ..graph }, paths)
    }

    fn mark_cycles(&mut self) {
        for hop in self.hops.rows() {
            let is_recursive =
                self.vertices[hop.caller].component == self.vertices[hop.callee].component;
            self.recursive.push(is_recursive);
            self.vertices[hop.callee].in_cycle |= is_recursive;
        }
    }

    /// Each cycle, and alone each vertex that is in none. Callers come first.
    pub fn components(&self) -> impl Iterator<Item = IdRange<VertexId>> {
        self.vertices
            .rows()
            .chunk_by(|a, b| a.component == b.component)
            .map(|members| {
                let start = members[0].component;
                IdRange {
                    start,
                    end: VertexId::new(start.index() + members.len()),
                }
            })
    }
}

/// Each vertex's function, and the hops, with the vertices numbered in the order of their functions.
fn unordered_graph(program: &Program, taken: &[CallId]) -> (Arena<VertexId, FunctionId>, Vec<Hop>) {
    let mut is_taken = Arena::filled(false, program.calls.len());
    for &call in taken {
        is_taken[call] = true;
    }
    let calls: Vec<_> = program
        .calls
        .iter()
        .filter(|&(id, _)| is_taken[id])
        .collect();
    let mut is_caller = Arena::filled(false, program.functions.len());
    for (_, call) in &calls {
        is_caller[call.caller] = true;
    }

    let mut functions = Arena::default();
    let mut vertex_of = Arena::filled(VertexId(0), program.functions.len());
    for (id, function) in program.functions.iter() {
        if is_caller[id] || !function.allocations.is_empty() {
            vertex_of[id] = functions.push(id);
        }
    }
    let hops = calls.into_iter().filter_map(|(id, call)| {
        Some(Hop {
            call: id,
            caller: vertex_of[call.caller],
            callee: vertex_of[call.callee?],
        })
    });
    (functions, hops.collect())
}

fn order_callers_first(vertices: usize, hops: &[Hop]) -> Components<VertexId> {
    let callees = Lists::grouped(vertices, hops.iter().map(|hop| (hop.caller, hop.callee)));
    let callers = Lists::grouped(vertices, hops.iter().map(|hop| (hop.callee, hop.caller)));
    let order = reverse_postorder(&callees, (0..vertices).map(VertexId::new));
    Components::find(&order, &callers)
}
