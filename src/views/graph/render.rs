//! From a query to the contexts of a graph, and on to its JSON or its picture.

use std::io::Write;

use super::describe::{FunctionContexts, GraphView};
use super::merges::merged_nodes;
use super::select::{self, Scope};
use crate::analysis::graphs::{Node, STAGES, Stage};
use crate::error::{Code, Error, InputError};
use crate::formats::output::write_json;
use crate::hash::Set;
use crate::program::{ContextId, Site};
use crate::replay::ledger::EntryId;
use crate::views::heap::HeapViews;
use crate::views::picture::MOST_SVG_NODES;
use crate::views::query::{GraphFormat, GraphQuery, invalid_query};

impl HeapViews {
    pub(in crate::views) fn render_graph(
        &self,
        format: GraphFormat,
        query: &GraphQuery,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let max_nodes = match (query.max_nodes, format) {
            (Some(0), _) => {
                return Err(invalid_query("max_nodes is 0", "ask for at least one node").into());
            }
            (asked, GraphFormat::Svg) => asked.unwrap_or(MOST_SVG_NODES / 2).min(MOST_SVG_NODES),
            (asked, _) => asked.unwrap_or(u32::MAX),
        };
        let most_with_lit = match format {
            GraphFormat::Svg => MOST_SVG_NODES,
            _ => u32::MAX,
        };
        let view = self.graph(query, max_nodes, most_with_lit)?;
        match format {
            GraphFormat::Json => write_json(&view, out),
            GraphFormat::Dot => Ok(view.picture().write_dot(out)?),
            GraphFormat::Svg => Ok(view.picture().write_svg(out)?),
        }
    }

    fn graph(
        &self,
        query: &GraphQuery,
        max_nodes: u32,
        most_with_lit: u32,
    ) -> Result<GraphView, InputError> {
        let stage_number = find_stage(query.stage.as_deref())?;
        let entries = &self.ledger().entries;
        check_id("allocation", query.allocation, self.ledger().sites)?;
        check_id("context", query.context, entries.len())?;
        check_id("context", query.lit, entries.len())?;
        let meant = self.functions_named(query.function.as_deref())?;
        let frame = query
            .frame
            .as_deref()
            .map(|id| self.stacks().find_frame(id));
        let frame = frame.transpose()?.unwrap_or_default();

        let program = &self.analysis.program;
        let stage = &self.analysis.stages.stages[stage_number];
        let guids = meant.as_ref().map_or(&[][..], |meant| &meant.guids);
        let is_drawn_through = |path: &[Node]| {
            let mut functions = path.iter().map(|node| node.site.function(program));
            !guids.is_empty()
                && functions.any(|function| guids.contains(&program.functions[function].guid))
        };
        let is_counted = |path: &[Node], _: ContextId| {
            let is_of = |id| matches!(path[0].site, Site::Allocation(own) if own.0 == id);
            query.allocation.is_none_or(is_of)
        };
        let is_asked_for = |id: EntryId| {
            query
                .allocation
                .is_none_or(|site| site == entries[id].site.0)
                && query.context.is_none_or(|context| context == id.0)
                && meant.as_ref().is_none_or(|meant| meant.contexts[id])
                && self.stacks().is_under(&entries[id], &frame)
        };
        let is_in_scope = |_: &[Node], context: ContextId| is_asked_for(EntryId(context.0));
        let scope = Scope {
            is_in_scope: &is_in_scope,
            is_counted: &is_counted,
            is_wanted: &is_drawn_through,
            lit: query.lit.map(ContextId),
            max_nodes: max_nodes as usize,
            most_with_lit: most_with_lit as usize,
        };
        let selection = select::select(program, stage, &scope);
        let backedges = &self.analysis.stages.backedges;
        let mut view = GraphView::new(self.names(), stage_number, &selection, backedges);
        if STAGES[stage_number] == "aftermerge" {
            let before = &self.analysis.stages.stages[stage_number - 1];
            view.mark_merged(&selection, &merged_nodes(before, stage));
        }
        if meant.is_some() {
            let contexts = self.function_contexts(stage, is_asked_for, is_drawn_through);
            view.function_is_drawn = Some(contexts.through_its_nodes.contexts > 0);
            view.function = Some(contexts);
        }
        Ok(view)
    }

    fn function_contexts(
        &self,
        stage: &Stage,
        is_asked_for: impl Fn(EntryId) -> bool,
        is_drawn_through: impl Fn(&[Node]) -> bool,
    ) -> FunctionContexts {
        let paths = stage
            .paths
            .iter()
            .filter(|(_, path)| is_drawn_through(path));
        let through_nodes = Set::from_iter(paths.flat_map(|(id, _)| &stage.contexts[id]));
        let mut contexts = FunctionContexts::default();
        for (_, entry) in self
            .ledger()
            .entries
            .iter()
            .filter(|&(id, _)| is_asked_for(id))
        {
            contexts.all.add(entry);
            let Some(context) = entry.context else {
                continue;
            };
            contexts.planned.add(entry);
            if through_nodes.contains(&context) {
                contexts.through_its_nodes.add(entry);
            }
        }
        contexts
    }
}

fn find_stage(name: Option<&str>) -> Result<usize, InputError> {
    let wanted = name.unwrap_or("final");
    let place = STAGES.iter().position(|&name| name == wanted);
    place.ok_or_else(|| {
        invalid_query(
            format!("there is no stage {wanted:?}"),
            format!("ask for one of {}", STAGES.join(", ")),
        )
    })
}

fn check_id(what: &str, id: Option<u32>, count: usize) -> Result<(), InputError> {
    match id {
        Some(id) if id as usize >= count => Err(InputError::new(
            Code::NotFound,
            format!("there is no {what} {id}"),
            format!("take an id from the job's {what}s"),
        )),
        _ => Ok(()),
    }
}
