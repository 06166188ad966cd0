//! Picks the part of a stage to draw, and adds up the bytes on its nodes and edges.

use std::cmp::Reverse;

use crate::analysis::graphs::{Node, PathId, Stage};
use crate::arena::Arena;
use crate::hash::Map;
use crate::program::Site;
use crate::program::{ContextId, End, FunctionId, Program};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Vertex {
    Node(Node),
    /// Where chains break: the calls into this function that cannot be redirected.
    Break(FunctionId, End),
}

#[derive(Clone, Copy, Default)]
pub struct Load {
    pub cold_bytes: u64,
    pub notcold_bytes: u64,
    pub cold_contexts: u64,
    pub notcold_contexts: u64,
    pub heaviest: Option<(u64, Reverse<ContextId>)>,
    /// So that a path which comes round again is counted once.
    latest: Option<PathId>,
}

impl Load {
    pub fn bytes(&self) -> u64 {
        self.cold_bytes.saturating_add(self.notcold_bytes)
    }

    pub fn contexts(&self) -> u64 {
        self.cold_contexts + self.notcold_contexts
    }

    fn add(&mut self, other: &Self) {
        self.cold_bytes = self.cold_bytes.saturating_add(other.cold_bytes);
        self.notcold_bytes = self.notcold_bytes.saturating_add(other.notcold_bytes);
        self.cold_contexts += other.cold_contexts;
        self.notcold_contexts += other.notcold_contexts;
        self.heaviest = self.heaviest.max(other.heaviest);
    }

    fn add_path(&mut self, path: PathId, load: &Self) {
        if self.latest.replace(path) != Some(path) {
            self.add(load);
        }
    }
}

#[derive(Default)]
pub struct Selection {
    /// With an allocation's hint, where the stage has one.
    pub vertices: Vec<(Vertex, Load, Option<bool>)>,
    /// Caller and callee, as places in `vertices`.
    pub edges: Vec<(usize, usize, Load)>,
    pub shown: Load,
    pub omitted: Load,
    pub omitted_nodes: usize,
}

/// Keeps the heaviest paths in scope that fit whole in `max_nodes`. If none does, the heaviest is cut short.
pub fn select(
    program: &Program,
    stage: &Stage,
    in_scope: &dyn Fn(&[Node], ContextId) -> bool,
    max_nodes: usize,
) -> Selection {
    let mut loads = path_loads(program, stage, in_scope);
    loads.sort_by_key(|(_, load)| Reverse(load.bytes()));
    let vertices = |path: PathId| {
        let (nodes, end) = (&stage.paths[path], stage.ends[path]);
        let top = nodes
            .last()
            .filter(|_| end > End::Root)
            .map(|top| Vertex::Break(top.site.function(program), end));
        nodes.iter().copied().map(Vertex::Node).chain(top)
    };
    let mut selection = Selection::default();
    // `None` for a vertex that has only been met on paths that were left out.
    let mut places: Map<Vertex, Option<usize>> = Map::default();
    let mut edges: Map<(usize, usize), usize> = Map::default();
    let mut path_places = Vec::new();
    for (path, load) in &loads {
        let before = selection.vertices.len();
        path_places.clear();
        let mut fits = true;
        for vertex in vertices(*path) {
            let place = places.entry(vertex).or_default();
            if place.is_none() && selection.vertices.len() < max_nodes {
                *place = Some(selection.vertices.len());
                let is_allocation = matches!(
                    vertex,
                    Vertex::Node(Node {
                        site: Site::Allocation(_),
                        ..
                    })
                );
                let hint = (is_allocation && !stage.cold.is_empty()).then(|| stage.cold[*path]);
                selection.vertices.push((vertex, Load::default(), hint));
            }
            fits &= place.is_some();
            path_places.extend(place.filter(|_| fits));
        }
        if !fits && before > 0 {
            for (vertex, ..) in selection.vertices.drain(before..) {
                places.insert(vertex, None);
            }
            selection.omitted.add(load);
            continue;
        }
        selection.shown.add(load);
        for &place in path_places.iter() {
            selection.vertices[place].1.add_path(*path, load);
        }
        for pair in path_places.windows(2) {
            let edge = *edges
                .entry((pair[1], pair[0]))
                .or_insert(selection.edges.len());
            if edge == selection.edges.len() {
                selection.edges.push((pair[1], pair[0], Load::default()));
            }
            selection.edges[edge].2.add_path(*path, load);
        }
    }
    selection.omitted_nodes = places.len() - selection.vertices.len();
    selection
}

/// A context that runs in several ways shares its bytes among them.
fn path_loads(
    program: &Program,
    stage: &Stage,
    in_scope: &dyn Fn(&[Node], ContextId) -> bool,
) -> Vec<(PathId, Load)> {
    let mut left: Arena<ContextId, (u64, u32)> = program
        .contexts
        .rows()
        .iter()
        .map(|context| (context.bytes, 0))
        .collect();
    for &context in stage.contexts.items().iter() {
        left[context].1 += 1;
    }
    let mut loads = Vec::new();
    for (path, contexts) in stage.contexts.iter() {
        let mut load = Load::default();
        for &id in contexts {
            let ((bytes, ways), context) = (left[id], program.contexts[id]);
            let (share, count) = (bytes / u64::from(ways), 1);
            left[id] = (bytes - share, ways - 1);
            if in_scope(&stage.paths[path], id) {
                let one = Load {
                    heaviest: Some((context.bytes, Reverse(id))),
                    ..Load::default()
                };
                load.add(&match context.cold {
                    true => Load {
                        cold_bytes: share,
                        cold_contexts: count,
                        ..one
                    },
                    false => Load {
                        notcold_bytes: share,
                        notcold_contexts: count,
                        ..one
                    },
                });
            }
        }
        loads.extend((load.contexts() > 0).then_some((path, load)));
    }
    loads
}
