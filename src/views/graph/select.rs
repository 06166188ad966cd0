//! Picks the part of a stage to draw, and adds up the bytes on its nodes and edges.
//!
//! A node's type must not depend on what else fits in the picture. So the paths are picked first,
//! and then every path adds its bytes to the nodes that were picked. With two nodes:
//!
//! ```text
//! path          bytes          drawn        node    type
//! a > make      900 cold       yes          a       cold
//! b > make      10 notcold     no           make    both
//! ```

use std::cmp::Reverse;

use crate::analysis::graphs::{Node, PathId, Stage};
use crate::arena::Arena;
use crate::hash::{Map, Set};
use crate::profile::AllocType;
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
}

/// What a node or an edge carries.
#[derive(Clone, Copy, Default)]
pub struct Loads {
    pub drawn: Load,
    pub in_scope: Load,
    /// Of the contexts that [`Scope::is_counted`].
    pub whole: Load,
    pub is_lit: bool,
}

pub type Filter<'a> = &'a dyn Fn(&[Node], ContextId) -> bool;

pub struct Scope<'a> {
    /// The contexts that may be drawn.
    pub is_in_scope: Filter<'a>,
    /// The contexts that decide the colours.
    pub is_counted: Filter<'a>,
    /// Of these, the heaviest is drawn first, however light it is.
    pub is_wanted: &'a dyn Fn(&[Node]) -> bool,
    pub max_nodes: usize,
    /// It is drawn besides the others, in scope or not, while there are fewer nodes than `most_with_lit`.
    pub lit: Option<ContextId>,
    pub most_with_lit: usize,
}

#[derive(Default)]
pub struct Selection {
    /// With an allocation's hint, where the stage has one.
    pub vertices: Vec<(Vertex, Loads, Option<AllocType>)>,
    /// Caller and callee, as places in `vertices`.
    pub edges: Vec<(usize, usize, Loads)>,
    pub shown: Load,
    pub omitted: Load,
    pub omitted_nodes: usize,
}

/// Keeps the heaviest paths in scope that fit whole in `max_nodes`. If none does, the heaviest is cut short.
pub fn select(program: &Program, stage: &Stage, scope: &Scope) -> Selection {
    let mut selector = Selector {
        program,
        stage,
        selection: Selection::default(),
        places: Map::default(),
        edges: Map::default(),
    };
    let is_lit = |context| scope.lit == Some(context);
    let or_lit = |filter: Filter| {
        path_loads(program, stage, &|path, context| {
            filter(path, context) || is_lit(context)
        })
    };
    let mut in_scope = path_loads(program, stage, scope.is_in_scope);
    in_scope.sort_by_key(|(_, load)| Reverse(load.bytes()));
    let is_wanted = |&(path, _): &(PathId, Load)| (scope.is_wanted)(&stage.paths[path]);
    if let Some(place) = in_scope.iter().position(is_wanted) {
        in_scope[..=place].rotate_right(1);
    }
    let mut drawn = Set::default();
    for &(path, _) in &in_scope {
        if selector.draw(path, scope.max_nodes, drawn.is_empty()) {
            drawn.insert(path);
        }
    }
    if scope.lit.is_some() {
        for (path, _) in path_loads(program, stage, &|_, context| is_lit(context)) {
            selector.draw(path, scope.most_with_lit, true);
            selector.visit(path, |loads| loads.is_lit = true);
            drawn.insert(path);
        }
        in_scope = or_lit(scope.is_in_scope);
    }

    for (path, load) in &in_scope {
        selector.visit(*path, |loads| loads.in_scope.add(load));
        if drawn.contains(path) {
            selector.visit(*path, |loads| loads.drawn.add(load));
            selector.selection.shown.add(load);
        } else {
            selector.selection.omitted.add(load);
        }
    }
    for (path, load) in &or_lit(scope.is_counted) {
        selector.visit(*path, |loads| loads.whole.add(load));
    }
    let mut selection = selector.selection;
    selection.omitted_nodes = selector.places.len() - selection.vertices.len();
    selection
}

struct Selector<'a> {
    program: &'a Program,
    stage: &'a Stage,
    selection: Selection,
    /// `None` for a vertex that has only been met on paths that were left out.
    places: Map<Vertex, Option<usize>>,
    edges: Map<(usize, usize), usize>,
}

impl<'a> Selector<'a> {
    fn vertices(&self, path: PathId) -> impl Iterator<Item = Vertex> + use<'a> {
        let (nodes, end) = (&self.stage.paths[path], self.stage.ends[path]);
        let top = nodes
            .last()
            .filter(|_| end > End::Root)
            .map(|top| Vertex::Break(top.site.function(self.program), end));
        nodes.iter().copied().map(Vertex::Node).chain(top)
    }

    /// Adds a path's vertices and edges if they all fit, or with `may_cut` those that do.
    fn draw(&mut self, path: PathId, max_nodes: usize, may_cut: bool) -> bool {
        let before = self.selection.vertices.len();
        let mut path_places = Vec::new();
        let mut fits = true;
        for vertex in self.vertices(path) {
            let vertices = &mut self.selection.vertices;
            let place = self.places.entry(vertex).or_default();
            if place.is_none() && vertices.len() < max_nodes {
                *place = Some(vertices.len());
                let is_allocation = vertex == Vertex::Node(self.stage.paths[path][0]);
                let hint = self.stage.hints.rows().get(path.0 as usize).copied();
                vertices.push((vertex, Loads::default(), hint.filter(|_| is_allocation)));
            }
            fits &= place.is_some();
            path_places.extend(place.filter(|_| fits));
        }
        if !fits && !may_cut {
            for (vertex, ..) in self.selection.vertices.drain(before..) {
                self.places.insert(vertex, None);
            }
            return false;
        }
        for &[callee, caller] in path_places.array_windows() {
            let edges = &mut self.selection.edges;
            if *self.edges.entry((caller, callee)).or_insert(edges.len()) == edges.len() {
                edges.push((caller, callee, Loads::default()));
            }
        }
        true
    }

    /// Visits the drawn vertices and edges of any path, once each even if it comes round again.
    fn visit(&mut self, path: PathId, mut change: impl FnMut(&mut Loads)) {
        let place = |vertex| self.places.get(&vertex).copied().flatten();
        let places: Vec<Option<usize>> = self.vertices(path).map(place).collect();
        let edge = |&[callee, caller]: &[Option<usize>; 2]| self.edges.get(&(caller?, callee?));
        for edge in distinct(places.array_windows().filter_map(edge)) {
            change(&mut self.selection.edges[edge].2);
        }
        for vertex in distinct(places.iter().flatten()) {
            change(&mut self.selection.vertices[vertex].1);
        }
    }
}

fn distinct<'a>(places: impl Iterator<Item = &'a usize>) -> Vec<usize> {
    let mut places: Vec<usize> = places.copied().collect();
    places.sort_unstable();
    places.dedup();
    places
}

/// A context that runs in several ways shares its bytes among them.
fn path_loads(program: &Program, stage: &Stage, in_scope: Filter) -> Vec<(PathId, Load)> {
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
                load.add(&match context.alloc_type {
                    AllocType::Cold => Load {
                        cold_bytes: share,
                        cold_contexts: count,
                        ..one
                    },
                    AllocType::Notcold => Load {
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
