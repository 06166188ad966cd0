//! A selected graph with names on it: the JSON form, from which the pictures are made.

use serde::Serialize;

use super::select::{Load, Loads, Selection, Vertex};
use crate::analysis::graphs::{Node, STAGES};
use crate::hash::Set;
use crate::profile::AllocType;
use crate::program::Site;
use crate::program::{CallKind, End};
use crate::views::amounts::Amounts;
use crate::views::names::{Names, StackFrame};
use crate::views::picture::{self, BLACK, Colour, Picture};
use crate::views::text;

const LONGEST_LABEL: usize = 44;

#[derive(Serialize)]
pub struct GraphView {
    stage: &'static str,
    nodes: Vec<NodeView>,
    edges: Vec<EdgeView>,
    shown: LoadView,
    omitted: Omitted,
    /// Whether the `function` that was asked for has nodes. If not, its contexts are drawn below it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function_is_drawn: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<FunctionContexts>,
}

/// The contexts that run through the `function` that was asked for. Each of these is a part of the one before.
#[derive(Default, Serialize)]
pub struct FunctionContexts {
    pub all: Amounts,
    /// The graph has these.
    pub planned: Amounts,
    /// The others are settled, or break off, below the function.
    pub through_its_nodes: Amounts,
}

#[derive(Serialize)]
struct NodeView {
    id: String,
    /// `allocation`, `call`, `tail_call`, or `break` for calls that cannot be redirected.
    kind: &'static str,
    label: String,
    function: String,
    guid: String,
    position: String,
    /// The id of the node that this is a clone of.
    original: Option<String>,
    /// The function version, once there are any.
    version: Option<u32>,
    allocation: Option<u32>,
    hint: Option<&'static str>,
    /// After merging: whether contexts were moved to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    merged: Option<bool>,
    #[serde(flatten)]
    loads: LoadsView,
}

#[derive(Serialize)]
struct EdgeView {
    caller: String,
    callee: String,
    backedge: bool,
    #[serde(flatten)]
    loads: LoadsView,
    #[serde(skip)]
    places: (usize, usize),
}

#[derive(Serialize)]
struct LoadsView {
    /// Its heaviest context is one that is drawn.
    #[serde(flatten)]
    in_scope: LoadView,
    /// What pictures show.
    whole: LoadView,
    lit: bool,
}

#[derive(Serialize)]
struct LoadView {
    #[serde(rename = "type")]
    kind: &'static str,
    cold_bytes: u64,
    notcold_bytes: u64,
    contexts: u64,
    heaviest_context: Option<u32>,
}

#[derive(Serialize)]
struct Omitted {
    nodes: usize,
    contexts: u64,
    cold_bytes: u64,
    notcold_bytes: u64,
}

impl From<&Load> for LoadView {
    fn from(load: &Load) -> Self {
        let kind = match (load.cold_contexts, load.notcold_contexts) {
            (0, _) => "notcold",
            (_, 0) => "cold",
            _ => "both",
        };
        let heaviest_context = load.heaviest.map(|(_, context)| context.0.0);
        Self {
            kind,
            cold_bytes: load.cold_bytes,
            notcold_bytes: load.notcold_bytes,
            contexts: load.contexts(),
            heaviest_context,
        }
    }
}

impl From<&Loads> for LoadsView {
    fn from(loads: &Loads) -> Self {
        let in_scope = Load {
            heaviest: loads.drawn.heaviest,
            ..loads.in_scope
        };
        Self {
            in_scope: (&in_scope).into(),
            whole: (&loads.whole).into(),
            lit: loads.is_lit,
        }
    }
}

impl LoadView {
    /// LLVM's colours.
    fn colour(&self) -> Colour {
        match self.kind {
            "notcold" => Colour("brown1", 0xff4040),
            "cold" => Colour("cyan", 0x00ffff),
            _ => Colour("mediumorchid1", 0xe066ff),
        }
    }

    fn sizes(&self) -> String {
        let (cold, notcold) = (text::size(self.cold_bytes), text::size(self.notcold_bytes));
        match self.kind {
            "notcold" => format!("{notcold} notcold"),
            "cold" => format!("{cold} cold"),
            _ => format!("{cold} cold, {notcold} not"),
        }
    }
}

fn node_id(Node { site, copy }: Node) -> String {
    match site {
        Site::Allocation(allocation) => format!("a{}_{copy}", allocation.0),
        Site::Call(call) => format!("c{}_{copy}", call.0),
    }
}

/// Part of a break's id, which links to the dashboard hold.
fn break_number(end: End) -> u8 {
    match end {
        End::Open => 0,
        End::Root => 1,
        End::UnknownCall => 2,
        End::TailCallsTooDeep => 3,
        End::AmbiguousTailCalls => 4,
        End::IndirectCall => 5,
        End::Unclonable => 6,
    }
}

/// Keeps the end, which in a qualified name says most.
fn shorten(name: &str) -> String {
    match name.char_indices().rev().nth(LONGEST_LABEL) {
        Some((start, _)) => format!("…{}", &name[start..]),
        None => name.into(),
    }
}

impl NodeView {
    fn new(
        names: Names,
        (vertex, loads, hint): &(Vertex, Loads, Option<AllocType>),
        has_versions: bool,
    ) -> Self {
        let program = names.program;
        let function = match *vertex {
            Vertex::Node(node) => node.site.function(program),
            Vertex::Break(function, _) => function,
        };
        let name = StackFrame::named(&names.function(function));
        let mut view = Self {
            id: String::new(),
            kind: "break",
            label: name.short_name,
            function: name.function,
            guid: program.functions[function].guid.to_string(),
            position: String::new(),
            original: None,
            version: None,
            allocation: None,
            hint: hint.map(AllocType::name),
            merged: None,
            loads: loads.into(),
        };
        match *vertex {
            Vertex::Break(_, end) => {
                view.id = format!("b{}_{}", function.0, break_number(end));
                view.label = String::from(match end {
                    End::IndirectCall => "indirect call",
                    End::Unclonable => "unsafe to copy",
                    End::AmbiguousTailCalls => "ambiguous tail calls",
                    End::TailCallsTooDeep => "too many tail calls",
                    _ => "unknown call",
                });
            }
            Vertex::Node(node) => {
                let frames;
                (view.kind, frames) = match node.site {
                    Site::Allocation(id) => ("allocation", &program.allocation_frames[id]),
                    Site::Call(id) if program.calls[id].kind == CallKind::Tail => {
                        ("tail_call", &[][..])
                    }
                    Site::Call(id) => ("call", &program.call_frames[id]),
                };
                view.id = node_id(node);
                view.position = frames
                    .last()
                    .map(|&frame| names.frame(frame).position)
                    .unwrap_or_default();
                view.original = (node.copy > 0).then(|| node_id(Node { copy: 0, ..node }));
                view.version = has_versions.then_some(node.copy);
                view.allocation = if let Site::Allocation(id) = node.site {
                    Some(id.0)
                } else {
                    None
                };
            }
        }
        view
    }

    fn picture(&self) -> picture::Node {
        let suffix = self
            .version
            .filter(|&version| version > 0)
            .map(|version| format!(".memprof.{version}"));
        let title = shorten(&self.label) + &suffix.unwrap_or_default();
        let action = match (self.kind, self.hint) {
            ("allocation", Some(hint)) => format!("new, hinted {hint}"),
            ("allocation", None) => "new".into(),
            ("tail_call", _) => "tail call".into(),
            _ => String::new(),
        };
        let load = &self.loads.whole;
        let mark = if self.loads.lit { "▶ " } else { "" };
        let title = format!("{mark}{title}");
        let lines = [title, shorten(&self.position), action, load.sizes()];
        let label = lines
            .iter()
            .map(String::as_str)
            .filter(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join("\n");
        picture::Node {
            id: self.id.clone(),
            label,
            tooltip: self.function.chars().take(1000).collect(),
            fill: if self.kind == "break" {
                Colour("gray85", 0xd9d9d9)
            } else {
                load.colour()
            },
            border: if self.original.is_some() {
                Colour("blue", 0x0000ff)
            } else {
                BLACK
            },
            dashed: self.original.is_some(),
        }
    }
}

impl GraphView {
    /// `stage` is a place in [`STAGES`].
    pub fn new(
        names: Names,
        stage: usize,
        selection: &Selection,
        backedges: &[(Site, Site)],
    ) -> Self {
        let Selection {
            vertices,
            edges,
            shown,
            omitted,
            omitted_nodes,
        } = selection;
        let nodes: Vec<_> = vertices
            .iter()
            .map(|vertex| NodeView::new(names, vertex, stage >= 3))
            .collect();
        let edge = |&(caller, callee, ref loads): &(usize, usize, Loads)| {
            let backedge = matches!((vertices[caller].0, vertices[callee].0), (Vertex::Node(from), Vertex::Node(to))
                if backedges.binary_search(&(from.site, to.site)).is_ok());
            EdgeView {
                caller: nodes[caller].id.clone(),
                callee: nodes[callee].id.clone(),
                backedge,
                loads: loads.into(),
                places: (caller, callee),
            }
        };
        let edges = edges.iter().map(edge).collect();
        let (cold_bytes, notcold_bytes) = (omitted.cold_bytes, omitted.notcold_bytes);
        let omitted = Omitted {
            nodes: *omitted_nodes,
            contexts: omitted.contexts(),
            cold_bytes,
            notcold_bytes,
        };
        Self {
            stage: STAGES[stage],
            nodes,
            edges,
            shown: shown.into(),
            omitted,
            function_is_drawn: None,
            function: None,
        }
    }

    pub fn mark_merged(&mut self, selection: &Selection, merged: &Set<Node>) {
        for (view, (vertex, ..)) in self.nodes.iter_mut().zip(&selection.vertices) {
            view.merged = Some(matches!(vertex, Vertex::Node(node) if merged.contains(node)));
        }
    }

    pub fn picture(&self) -> Picture {
        let bytes = |load: &LoadView| load.cold_bytes as f64 + load.notcold_bytes as f64;
        let weights = self.edges.iter().map(|edge| bytes(&edge.loads.whole));
        let total = weights.fold(bytes(&self.shown).max(1.0), f64::max);
        let edge = |edge: &EdgeView| {
            let load = &edge.loads.whole;
            picture::Edge {
                from: edge.places.0,
                to: edge.places.1,
                tooltip: format!("{} contexts: {}", load.contexts, load.sizes()),
                colour: load.colour(),
                width: 1 + (4.0 * (bytes(load) / total).sqrt()) as usize,
                backwards: edge.backedge,
            }
        };
        let mut caption = format!(
            "{}: {} contexts, {}",
            self.stage,
            self.shown.contexts,
            self.shown.sizes()
        );
        if let Omitted {
            nodes: nodes @ 1..,
            contexts,
            cold_bytes,
            notcold_bytes,
        } = self.omitted
        {
            let (cold, notcold) = (text::size(cold_bytes), text::size(notcold_bytes));
            caption += &format!(
                "\nleft out: {nodes} nodes and {contexts} lighter contexts, {cold} cold, {notcold} not"
            );
        }
        if let Some(FunctionContexts { all, planned, .. }) = &self.function
            && planned.contexts < all.contexts
        {
            let (contexts, bytes) = (all.contexts - planned.contexts, all.bytes - planned.bytes);
            caption += &format!(
                "\nnot in the plan's graph: {contexts} contexts, {}",
                text::size(bytes)
            );
        }
        let nodes = self.nodes.iter().map(NodeView::picture).collect();
        let edges = self.edges.iter().map(edge).collect();
        Picture {
            name: self.stage.into(),
            caption,
            nodes,
            edges,
        }
    }
}
