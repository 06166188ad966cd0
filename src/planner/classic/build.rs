//! Makes one node for each allocation and call that a trimmed context takes.
//!
//! Chains have already matched frames to calls. An inlined sequence is therefore one node, a context that
//! several calls can run appears once for each, and recovered tail calls are nodes that edges share.
//! There is a family for every hop and then for every allocation, until [`super::backedges`] orders them.

use super::graph::{Above, Family, FamilyId, Graph, Step};
use super::trim::Trimmed;
use crate::arena::{Arena, Id, IdRange};
use crate::hash::Map;
use crate::planner::draft::Decision;
use crate::program::{Chains, End, HopId};

/// A step as the way down from its caller. Calls inside a cycle add nothing to `below`, so that the
/// trips round it do not count.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Way {
    callee: FamilyId,
    below: u32,
}

/// What a step leaves for the one above it.
#[derive(Clone, Copy)]
struct Climbed {
    step: Step,
    way: Way,
}

pub fn build(chains: &Chains, trimmed: &[Trimmed]) -> Graph {
    let calls = &chains.graph;
    let mut graph = Graph::default();
    // Merging adds steps. Room that it leaves unused is never touched, and so costs nothing.
    graph.steps.rows_mut().reserve(
        trimmed
            .iter()
            .map(|context| 1 + context.depth as usize)
            .sum::<usize>()
            * 3
            / 2,
    );
    graph.paths.reserve(trimmed.len());
    let mut way_counts =
        Arena::<FamilyId, u32>::filled(0, calls.hops.len() + calls.allocating.len());
    let (mut path, mut ways) = (Vec::new(), Map::<(FamilyId, Way), (u32, u32)>::default());
    for contexts in trimmed.chunk_by(|a, b| a.allocation == b.allocation) {
        let root = FamilyId::new(calls.hops.len() + contexts[0].allocation.index());
        way_counts[root] = 1;
        let step = Step {
            family: root,
            copy: 0,
            way: 0,
            cold: false,
            above: Above::Caller,
        };
        path.clear();
        path.push(Climbed {
            step,
            way: Way {
                callee: root,
                below: 0,
            },
        });
        let mut previous: &[HopId] = &[];
        ways.clear();
        let first = graph.steps.next_id();
        for context in contexts {
            let start = graph.steps.next_id();
            if let Some(cold) = context.cold {
                let hops = &chains.hops[context.chains.start][..context.depth as usize];
                let shared = hops
                    .iter()
                    .zip(previous)
                    .take_while(|(a, b)| a == b)
                    .count();
                previous = hops;
                path.truncate(shared + 1);
                for &hop in &hops[shared..] {
                    let (family, down, fresh) = (
                        FamilyId(hop.0),
                        path[path.len() - 1].way,
                        ways.len() as u32 + 1,
                    );
                    let count = &mut way_counts[family];
                    let (way, own) = *ways
                        .entry((family, down))
                        .or_insert_with(|| (std::mem::replace(count, *count + 1), fresh));
                    let below = if calls.recursive[hop] {
                        down.below
                    } else {
                        own
                    };
                    path.push(Climbed {
                        step: Step {
                            family,
                            way,
                            ..step
                        },
                        way: Way {
                            callee: family,
                            below,
                        },
                    });
                }
                graph
                    .steps
                    .rows_mut()
                    .extend(path.iter().map(|climbed| Step {
                        cold,
                        ..climbed.step
                    }));
                let top = graph.steps.next_id().callee();
                graph.steps[top].above = if context.end == End::Open {
                    Above::AnyVersion
                } else {
                    Above::Original
                };
            }
            graph.paths.push(IdRange {
                start,
                end: graph.steps.next_id(),
            });
        }
        graph.of_allocation.push(IdRange {
            start: first,
            end: graph.steps.next_id(),
        });
    }
    let targets = calls
        .hops
        .iter()
        .map(|(id, hop)| (Decision::Target(id), hop.caller));
    let hints = calls
        .allocating
        .iter()
        .map(|(id, &vertex)| (Decision::Hint(id), vertex));
    let family = |((decision, vertex), &ways)| Family {
        decision,
        vertex,
        ways,
        nodes: 1,
        in_cycle: calls.vertices[vertex].in_cycle,
    };
    graph.families = targets
        .chain(hints)
        .zip(way_counts.rows())
        .map(family)
        .collect();
    graph
}
