//! Boxes and arrows, as DOT for Graphviz or laid out as SVG.

use std::io::{self, Write};

use layout::backends::svg::SVGWriter;
use layout::core::base::Orientation;
use layout::core::color::Color;
use layout::core::style::{LineStyleKind, StyleAttr};
use layout::std_shapes::render::get_shape_size;
use layout::std_shapes::shapes::{Arrow, Element, LineEndKind, ShapeKind};
use layout::topo::layout::VisualGraph;

use super::text::DotString;
use crate::error::{Code, Error, InputError};

/// The layout takes seconds beyond this.
pub const MOST_SVG_NODES: u32 = 150;

/// Past so many bends, crossings are not reduced: that takes time in the cube of a rank's width.
const MOST_BENDS_UNTANGLED: usize = 200;
const MOST_BENDS: usize = 3000;

/// A Graphviz name and what it stands for.
#[derive(Clone, Copy)]
pub struct Colour(pub &'static str, pub u32);

pub const BLACK: Colour = Colour("black", 0x000000);

pub struct Picture {
    pub name: String,
    pub caption: String,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

pub struct Node {
    /// Letters, digits and underscores.
    pub id: String,
    pub label: String,
    pub tooltip: String,
    pub fill: Colour,
    pub border: Colour,
    pub dashed: bool,
}

pub struct Edge {
    /// Places in `nodes`.
    pub from: usize,
    pub to: usize,
    pub tooltip: String,
    pub colour: Colour,
    pub width: usize,
    /// Dotted, and left out of the ranking.
    pub backwards: bool,
}

impl Picture {
    pub fn write_dot(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "digraph {} {{", DotString(&self.name))?;
        // The limits on layout passes keep Graphviz quick on tangled graphs.
        let caption = DotString(&self.caption);
        writeln!(
            out,
            "  graph [label={caption}, labelloc=t, fontname=Helvetica, nslimit=5, mclimit=0.5, nodesep=0.2];"
        )?;
        writeln!(out, "  node [shape=box, fontname=Helvetica, fontsize=11];")?;
        for Node {
            id,
            label,
            tooltip,
            fill,
            border,
            dashed,
        } in &self.nodes
        {
            let (label, tooltip) = (DotString(label), DotString(tooltip));
            let style = if *dashed {
                "filled,bold,dashed"
            } else {
                "filled"
            };
            write!(
                out,
                "  {id} [id=\"{id}\", label={label}, tooltip={tooltip}, "
            )?;
            writeln!(
                out,
                "fillcolor=\"{}\", color=\"{}\", style=\"{style}\"];",
                fill.0, border.0
            )?;
        }
        for Edge {
            from,
            to,
            tooltip,
            colour,
            width,
            backwards,
        } in &self.edges
        {
            let from = &self.nodes[*from].id;
            let to = &self.nodes[*to].id;
            let tooltip = DotString(tooltip);
            let style = if *backwards {
                ", style=\"dotted\", constraint=false"
            } else {
                ""
            };
            write!(
                out,
                "  {from} -> {to} [id=\"{from}-{to}\", tooltip={tooltip}, "
            )?;
            writeln!(out, "color=\"{}\", penwidth={width}{style}];", colour.0)?;
        }
        writeln!(out, "}}")
    }

    /// The edges, each with its upper and its lower end. They form no cycle, and those of upper nodes come first.
    fn edges_downwards(&self) -> Vec<(&Edge, usize, usize)> {
        let mut depths = vec![0_usize; self.nodes.len()];
        // No path without a cycle is longer.
        for _ in 0..self.nodes.len() {
            for edge in self
                .edges
                .iter()
                .filter(|edge| !edge.backwards && edge.from != edge.to)
            {
                depths[edge.to] = depths[edge.to].max(depths[edge.from] + 1);
            }
        }
        let place = |node: usize| (depths[node], node);
        let mut edges = Vec::new();
        for edge in &self.edges {
            let is_downwards = place(edge.from) <= place(edge.to);
            edges.push(if is_downwards {
                (edge, edge.from, edge.to)
            } else {
                (edge, edge.to, edge.from)
            });
        }
        edges.sort_by_key(|&(_, upper, _)| place(upper));
        edges
    }

    /// An edge bends once in each rank that it passes, and the layout makes a node of each bend.
    fn bends(&self, edges: &[(&Edge, usize, usize)]) -> usize {
        let mut ranks = vec![0_usize; self.nodes.len()];
        for &(_, upper, lower) in edges.iter().filter(|(_, upper, lower)| upper != lower) {
            ranks[lower] = ranks[lower].max(ranks[upper] + 1);
        }
        edges
            .iter()
            .map(|&(_, upper, lower)| (ranks[lower] - ranks[upper]).saturating_sub(1))
            .sum()
    }

    /// The library looks for cycles by walking every path, which takes exponential time. So its checks are
    /// off, and it gets the edges in an order in which no path leads on from the latest one.
    pub fn write_svg(&self, out: &mut dyn Write) -> Result<(), Error> {
        let edges = self.edges_downwards();
        let bends = self.bends(&edges);
        if bends > MOST_BENDS {
            let cause = format!(
                "the graph's {} edges are too long and tangled to lay out",
                self.edges.len()
            );
            let remedy = format!(
                "set max_nodes below {}, or give the DOT to Graphviz",
                self.nodes.len()
            );
            return Err(InputError::new(Code::TooLarge, cause, remedy).into());
        }
        let colour = |colour: Colour| Color::new(colour.1 << 8 | 0xff);
        let mut graph = VisualGraph::new(Orientation::TopToBottom);
        graph.dag.set_validate(false);
        let mut add_box = |text: &str, look: StyleAttr| {
            let printable = |letter: char| {
                letter == '\n' || !letter.is_control() && !matches!(letter, '\u{fffe}' | '\u{ffff}')
            };
            let shape = ShapeKind::new_box(&text.replace(|letter| !printable(letter), "\u{fffd}"));
            let size = get_shape_size(Orientation::LeftToRight, &shape, look.font_size, false);
            graph.add_node(Element::create(shape, look, Orientation::LeftToRight, size))
        };
        add_box(&self.caption, StyleAttr::new(colour(BLACK), 0, None, 0, 14));
        let look = |node: &Node| {
            StyleAttr::new(
                colour(node.border),
                1 + 2 * usize::from(node.dashed),
                Some(colour(node.fill)),
                0,
                14,
            )
        };
        let handles: Vec<_> = self
            .nodes
            .iter()
            .map(|node| add_box(&node.label, look(node)))
            .collect();
        for (edge, upper, lower) in edges {
            let line = if edge.backwards {
                LineStyleKind::Dotted
            } else {
                LineStyleKind::Normal
            };
            let look = StyleAttr::new(colour(edge.colour), edge.width, None, 0, 14);
            let arrow = Arrow::new(
                LineEndKind::None,
                LineEndKind::Arrow,
                line,
                "",
                &look,
                &None,
                &None,
            );
            let arrow = if upper == edge.from {
                arrow
            } else {
                arrow.reverse()
            };
            graph.add_edge(arrow, handles[upper], handles[lower]);
        }
        let mut svg = SVGWriter::new();
        let keeps_crossings = bends > MOST_BENDS_UNTANGLED;
        graph.do_it(false, keeps_crossings, false, &mut svg);
        Ok(out.write_all(svg.finalize().as_bytes())?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each node leads to those that are `steps` after it, round the end too.
    fn ladder(count: usize, steps: &[usize]) -> Picture {
        let node = |index| Node {
            id: format!("n{index}"),
            label: "node".into(),
            tooltip: String::new(),
            fill: BLACK,
            border: BLACK,
            dashed: false,
        };
        let mut edges = Vec::new();
        for from in 0..count {
            let edge = |step| Edge {
                from,
                to: (from + step) % count,
                tooltip: String::new(),
                colour: BLACK,
                width: 1,
                backwards: from + step >= count,
            };
            edges.extend(steps.iter().copied().map(edge));
        }
        Picture {
            name: String::new(),
            caption: "ladder".into(),
            nodes: (0..count).map(node).collect(),
            edges,
        }
    }

    #[test]
    fn a_graph_with_billions_of_paths_is_drawn_and_a_tangle_refused() {
        let mut svg = Vec::new();
        ladder(60, &[1, 2]).write_svg(&mut svg).unwrap();
        assert_eq!(
            String::from_utf8(svg).unwrap().matches(">node<").count(),
            60
        );
        let refusal = ladder(150, &[1, 40])
            .write_svg(&mut io::sink())
            .unwrap_err();
        assert!(refusal.to_string().contains("max_nodes"), "{refusal}");
    }
}
