//! Draws a view from a finished job.

use std::io::Write;

use super::heap::HeapViews;
use super::query::{GraphFormat, GraphQuery, ProfileFormat, View, invalid_query};
use crate::analysis::graphs::{Node, STAGES};
use crate::arena::Arena;
use crate::demangle::{demangle, short_name};
use crate::error::{Code, Error, InputError};
use crate::formats::output::write_json;
use crate::formats::{indexed, program_json, yaml};
use crate::profile::{Profile, SampleId, Shares};
use crate::program::Site;
use crate::program::{ContextId, FunctionId};
use crate::replay::Outcome;
use crate::views::graph::{self, GraphView};
use crate::views::picture::MOST_SVG_NODES;
use crate::views::{folded, pprof};

impl HeapViews {
    pub fn render(&self, view: &View, out: &mut dyn Write) -> Result<(), Error> {
        match view {
            View::Program => Ok(program_json::write(&self.analysis.program, out)?),
            View::Graph(format, query) => self.render_graph(*format, query, out),
            View::Allocations(query) => write_json(&self.list_allocations(query)?, out),
            View::Contexts(query) => write_json(&self.list_contexts(query)?, out),
            View::Profile(ProfileFormat::Pprof) => {
                Ok(pprof::write(self.uploaded_profile()?, &self.shares(), out)?)
            }
            View::Profile(ProfileFormat::Folded) => Ok(folded::write(
                self.uploaded_profile()?,
                &self.shares(),
                out,
            )?),
            View::Profile(format) => write_profile(self.uploaded_profile()?, *format, out),
            View::Flat => Err(needs_contextual_profile().into()),
            View::Sweep(query) => write_json(&self.sweep(query)?, out),
            View::Icicle(query) => write_json(&self.icicle(query), out),
        }
    }

    fn uploaded_profile(&self) -> Result<&Profile, InputError> {
        let cause = "this job has objects or a program, but no heap profile";
        self.analysis.profile.as_ref().ok_or_else(|| {
            InputError::new(Code::WrongJobKind, cause, "submit a job with the profile")
        })
    }

    fn shares(&self) -> Arena<SampleId, Shares> {
        let mut shares = Arena::filled(
            Shares::default(),
            self.analysis
                .profile
                .as_ref()
                .map_or(0, |profile| profile.samples.len()),
        );
        for (entry, sample) in self
            .ledger()
            .entries
            .rows()
            .iter()
            .filter_map(|entry| Some((entry, entry.sample?)))
        {
            shares[sample].cold += entry.bytes * u64::from(entry.outcome.is_cold());
            shares[sample].hinted += entry.bytes * u64::from(entry.outcome.gets_cold_hint());
            shares[sample].runtime += entry.bytes * u64::from(entry.outcome == Outcome::Runtime);
        }
        shares
    }

    fn render_graph(
        &self,
        format: GraphFormat,
        query: &GraphQuery,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let wanted = query.stage.as_deref().unwrap_or("final");
        let stage = STAGES.iter().position(|&name| name == wanted);
        let stage = stage.ok_or_else(|| {
            invalid_query(
                format!("there is no stage {wanted:?}"),
                format!("ask for one of {}", STAGES.join(", ")),
            )
        })?;
        let max_nodes = match (query.max_nodes, format) {
            (Some(0), _) => {
                return Err(invalid_query("max_nodes is 0", "ask for at least one node").into());
            }
            (asked, GraphFormat::Svg) => asked.unwrap_or(MOST_SVG_NODES / 2).min(MOST_SVG_NODES),
            (asked, _) => asked.unwrap_or(u32::MAX),
        };
        let exists = |what: &str, id: Option<u32>, count: usize| match id {
            Some(id) if id as usize >= count => Err(InputError::new(
                Code::NotFound,
                format!("there is no {what} {id}"),
                format!("take an id from the job's {what}s"),
            )),
            _ => Ok(()),
        };
        exists("allocation", query.allocation, self.ledger().sites)?;
        exists("context", query.context, self.ledger().entries.len())?;
        let functions = query
            .function
            .as_deref()
            .map(|name| self.find_functions(name))
            .transpose()?;
        let in_scope = |path: &[Node], context: ContextId| {
            query.context.is_none_or(|id| id == context.0)
                && query.allocation.is_none_or(
                    |id| matches!(path[0].site, Site::Allocation(allocation) if allocation.0 == id),
                )
                && functions.as_ref().is_none_or(|named| {
                    path.iter()
                        .any(|node| named[node.site.function(&self.analysis.program)])
                })
        };
        let selection = graph::select(
            &self.analysis.program,
            &self.analysis.stages.stages[stage],
            &in_scope,
            max_nodes as usize,
        );
        let view = GraphView::new(
            self.names(),
            stage,
            &selection,
            &self.analysis.stages.backedges,
        );
        match format {
            GraphFormat::Json => write_json(&view, out),
            GraphFormat::Dot => Ok(view.picture().write_dot(out)?),
            GraphFormat::Svg => Ok(view.picture().write_svg(out)?),
        }
    }

    /// By GUID or mangled name; failing that by demangled name, which overloads share.
    fn find_functions(&self, wanted: &str) -> Result<Arena<FunctionId, bool>, InputError> {
        let guid = wanted.strip_prefix("0x").map_or_else(
            || wanted.parse().ok(),
            |hex| u64::from_str_radix(hex, 16).ok(),
        );
        let functions = self.analysis.program.functions.rows();
        let mut named: Vec<bool> = functions
            .iter()
            .map(|function| Some(function.guid) == guid || *function.name == *wanted)
            .collect();
        if !named.contains(&true) {
            // A mangled name holds its last identifier as it is, which saves demangling most names.
            let mut words = wanted
                .split(['(', '<'])
                .next()
                .unwrap_or_default()
                .rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_');
            let word = words
                .next()
                .filter(|_| !wanted.contains("operator") && !wanted.starts_with("std::"))
                .unwrap_or_default();
            for (index, function) in functions
                .iter()
                .enumerate()
                .filter(|(_, function)| function.name.contains(word))
            {
                named[index] =
                    short_name(&function.name) == wanted || demangle(&function.name) == wanted;
            }
        }
        if !named.contains(&true) {
            let remedy = "give a GUID, a mangled name, or a name as the graph shows it; inlined functions have no nodes";
            return Err(InputError::new(
                Code::NotFound,
                format!("the program has no function {wanted:?}"),
                remedy,
            ));
        }
        Ok(named.into())
    }
}

/// Writes the formats that need no plan.
pub fn write_profile(
    profile: &Profile,
    format: ProfileFormat,
    out: &mut dyn Write,
) -> Result<(), Error> {
    match format {
        ProfileFormat::Indexed => Ok(indexed::write(profile, out)?),
        ProfileFormat::Yaml => Ok(yaml::write(profile, out)?),
        _ => Err(needs_contextual_profile().into()),
    }
}

fn needs_contextual_profile() -> InputError {
    InputError::new(
        Code::WrongJobKind,
        "this job is on a heap profile",
        "ask this of a job on a contextual profile",
    )
}
