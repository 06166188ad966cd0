//! The part of a program that contexts run through, numbered so that a planner reads its tables front to back.
//!
//! It is a small share of a large program, and waiting for memory is most of what planning costs.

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
#[derive(Clone, Copy)]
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
        let mut is_taken = Arena::filled(false, program.calls.len());
        paths.items().iter().for_each(|&call| is_taken[call] = true);
        let taken = program.calls.iter().filter(|&(id, _)| is_taken[id]);
        let taken: Vec<_> = taken
            .filter_map(|(id, call)| Some((id, call.caller, call.callee?)))
            .collect();

        // Until they are ordered, the vertices are numbered as their functions are.
        let mut is_caller = Arena::filled(false, program.functions.len());
        taken
            .iter()
            .for_each(|&(_, caller, _)| is_caller[caller] = true);
        let mut unordered = Arena::<VertexId, _>::default();
        let vertex_of: Arena<FunctionId, VertexId> = (program.functions.iter())
            .map(
                |(id, function)| match is_caller[id] || !function.allocations.is_empty() {
                    true => unordered.push((id, function.allocations)),
                    false => VertexId::default(),
                },
            )
            .collect();
        let edges: Vec<_> = taken
            .iter()
            .map(|&(_, caller, callee)| (vertex_of[caller], vertex_of[callee]))
            .collect();
        let count = unordered.len();
        let (order, callers) = rayon::join(
            || {
                reverse_postorder(
                    &Lists::grouped(count, edges.iter().copied()),
                    unordered.ids(),
                )
            },
            || {
                Lists::grouped(
                    count,
                    edges.iter().map(|&(caller, callee)| (callee, caller)),
                )
            },
        );
        let Components { places, firsts } = Components::find(&order, &callers);

        let blank = Vertex {
            function: FunctionId(0),
            allocations: IdRange::default(),
            component: VertexId(0),
            in_cycle: false,
        };
        let mut vertices = Arena::filled(blank, count);
        let mut allocating = Arena::filled(VertexId(0), program.allocations.len());
        for (old, &(function, allocations)) in unordered.iter() {
            vertices[places[old]] = Vertex {
                function,
                allocations,
                component: firsts[old],
                in_cycle: false,
            };
            allocations
                .ids()
                .for_each(|allocation| allocating[allocation] = places[old]);
        }
        let hops = taken
            .iter()
            .zip(&edges)
            .map(|(&(call, ..), &(caller, callee))| {
                (
                    places[callee],
                    Hop {
                        call,
                        caller: places[caller],
                        callee: places[callee],
                    },
                )
            });
        let hops: Arena<HopId, Hop> = Lists::grouped(count, hops).into_items().into();
        let component = |vertex: VertexId| vertices[vertex].component;
        let recursive: Arena<HopId, _> = hops
            .rows()
            .iter()
            .map(|hop| component(hop.caller) == component(hop.callee))
            .collect();
        hops.iter()
            .filter(|&(id, _)| recursive[id])
            .for_each(|(_, hop)| vertices[hop.callee].in_cycle = true);

        let (leaving, paths) = rayon::join(
            || Lists::grouped(count, hops.iter().map(|(id, hop)| (hop.caller, id))),
            || {
                let mut hop_of = Arena::filled(HopId(0), program.calls.len());
                hops.iter().for_each(|(id, hop)| hop_of[hop.call] = id);
                paths.map(|call| hop_of[call])
            },
        );
        (
            Self {
                vertices,
                hops,
                recursive,
                leaving,
                allocating,
            },
            paths,
        )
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
