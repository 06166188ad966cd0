//! Makes one node for each allocation and call that a trimmed context takes.
//!
//! Chains have already matched frames to calls. An inlined sequence is therefore one node, a context that
//! several calls can run appears once for each, and recovered tail calls are nodes that edges share.

use super::graph::{Above, Family, FamilyId, Graph, Site, Step};
use super::trim::Trimmed;
use crate::arena::{Arena, IdRange};
use crate::hash::Map;
use crate::program::{CallId, Chains, End, Program};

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

pub fn build(program: &Program, chains: &Chains, trimmed: &[Trimmed]) -> Graph {
    let mut graph = Graph::default();
    graph.steps.rows_mut().reserve(trimmed.iter().map(|context| 1 + context.depth as usize).sum());
    let mut family_of_call: Arena<CallId, Option<FamilyId>> = Arena::filled(None, program.calls.len());
    let mut ways: Map<(FamilyId, Way), (u32, u32)> = Map::default();
    for contexts in trimmed.chunk_by(|a, b| a.allocation == b.allocation) {
        let root = add_family(&mut graph, program, Site::Allocation(contexts[0].allocation));
        graph.families[root].ways = 1;
        let step = Step { node: root.original(), way: 0, cold: false, above: Above::Caller, has_callee: false };
        let mut path = vec![Climbed { step, way: Way { callee: root, below: 0 } }];
        let mut previous: &[CallId] = &[];
        ways.clear();
        for context in contexts {
            let start = graph.steps.next_id();
            if let Some(cold) = context.cold {
                let calls = &chains.calls[context.chains.start][..context.depth as usize];
                let shared = calls.iter().zip(previous).take_while(|(a, b)| a == b).count();
                previous = calls;
                path.truncate(shared + 1);
                for &call in &calls[shared..] {
                    let family =
                        *family_of_call[call].get_or_insert_with(|| add_family(&mut graph, program, Site::Call(call)));
                    let (down, fresh) = (path[path.len() - 1].way, ways.len() as u32 + 1);
                    let count = &mut graph.families[family].ways;
                    let (way, own) =
                        *ways.entry((family, down)).or_insert_with(|| (std::mem::replace(count, *count + 1), fresh));
                    let below = if chains.cycles.recursive[call] { down.below } else { own };
                    let step = Step { node: family.original(), way, has_callee: true, ..step };
                    path.push(Climbed { step, way: Way { callee: family, below } });
                }
                graph.steps.rows_mut().extend(path.iter().map(|climbed| Step { cold, ..climbed.step }));
                let top = graph.steps.next_id().callee();
                graph.steps[top].above = if context.end == End::Open { Above::AnyVersion } else { Above::Original };
            }
            graph.paths.push(IdRange { start, end: graph.steps.next_id() });
        }
    }
    graph
}

fn add_family(graph: &mut Graph, program: &Program, site: Site) -> FamilyId {
    let family = graph.families.push(Family {
        site,
        function: site.function(program),
        nodes: Default::default(),
        ways: 0,
        rank: 0,
        cycle: None,
    });
    graph.add_clone(family);
    family
}
