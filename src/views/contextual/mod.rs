//! The views of a contextual profile.

mod functions;
mod tree;

use std::io::{self, BufWriter, Write};
use std::sync::OnceLock;

use functions::FunctionRow;
use tree::Drawing;

use super::picture::MOST_SVG_NODES;
use super::query::{GraphFormat, GraphQuery, ProfileFormat, View};
use super::search;
use crate::analysis::ContextualAnalysis;
use crate::analysis::contextual::Report;
use crate::arena::Arena;
use crate::ctxprof::{self, Effect, Fate, NodeId, Tree};
use crate::error::{Code, Error, InputError};
use crate::formats::ctxprof::{binary, write_flat, yaml_writer};
use crate::formats::output::write_json;
use crate::hash::{Guid, guid};

pub struct ContextualViews {
    pub analysis: ContextualAnalysis,
    functions: OnceLock<Vec<FunctionRow>>,
    fates: OnceLock<Arena<NodeId, Fate>>,
}

impl ContextualViews {
    pub fn new(analysis: ContextualAnalysis) -> Self {
        Self {
            analysis,
            functions: OnceLock::new(),
            fates: OnceLock::new(),
        }
    }

    fn functions(&self) -> &[FunctionRow] {
        self.functions
            .get_or_init(|| functions::rows(&self.analysis))
    }

    /// `None` without decisions.
    fn fates(&self) -> Option<&Arena<NodeId, Fate>> {
        let before = self.analysis.before.as_ref()?;
        let fates = || ctxprof::fates(before, &self.analysis.report.decisions);
        Some(
            self.fates
                .get_or_init(|| fates().expect("the job made the same decisions")),
        )
    }

    /// A profile has no names, so any mangled name may stand for one of its GUIDs.
    fn guids_named(&self, name: &str) -> Vec<Guid> {
        let rows = self.functions();
        let places = search::meant_by(rows, name).into_iter();
        let guids = places.map(|place| rows[place].spellings.guid);
        guids.chain([guid(name)]).collect()
    }

    /// A few lines for a terminal, each ended by a line feed.
    pub fn summary(&self) -> String {
        let Report {
            roots,
            contexts_before,
            contexts_after,
            functions,
            decisions,
            ..
        } = &self.analysis.report;
        let touched: usize = decisions.iter().map(|effect| effect.contexts).sum();
        format!(
            "roots      {roots}\ncontexts   {contexts_before} before, {contexts_after} after\nfunctions  {functions}\n\
             decisions  {}, applied in {touched} contexts\n",
            decisions.len()
        )
    }

    pub fn render(&self, view: &View, out: &mut dyn Write) -> Result<(), Error> {
        match view {
            View::Profile(ProfileFormat::Yaml) => {
                buffered(out, |out| yaml_writer::write(&self.analysis.after, out))?
            }
            View::Profile(ProfileFormat::Ctxprof) => {
                out.write_all(&binary::write(&self.analysis.after))?
            }
            View::Flat => buffered(out, |out| {
                write_flat(&ctxprof::flatten(&self.analysis.after).counters, out)
            })?,
            View::Functions(query) => write_json(&search::search(self.functions(), query)?, out)?,
            View::Graph(format, query) if !query.needs_heap_profile() => {
                self.draw(*format, query, out)?;
            }
            _ => {
                let cause = "this is a job on a contextual profile, and only a job on a heap profile has that";
                let remedy = "ask for the report, the flat profile, the functions, the graph, or the profile as yaml or ctxprof";
                return Err(InputError::new(Code::WrongJobKind, cause, remedy).into());
            }
        }
        Ok(())
    }

    fn draw(
        &self,
        format: GraphFormat,
        query: &GraphQuery,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let (stage, tree) = match query.stage.as_deref() {
            Some("before") => (
                "before",
                self.analysis
                    .before
                    .as_ref()
                    .unwrap_or(&self.analysis.after),
            ),
            Some("after" | "final") | None => ("after", &self.analysis.after),
            Some(other) => {
                let cause = format!("a contextual profile has no stage {other:?}");
                return Err(
                    InputError::new(Code::InvalidQuery, cause, "ask for before or after").into(),
                );
            }
        };
        let max_nodes = match format {
            GraphFormat::Svg => query
                .max_nodes
                .unwrap_or(MOST_SVG_NODES)
                .min(MOST_SVG_NODES),
            _ => query.max_nodes.unwrap_or(u32::MAX),
        };
        let names = functions::names(&self.analysis);
        let functions = query.function.as_deref().map(|name| self.guids_named(name));
        let drawing = Drawing::new(
            tree,
            stage,
            &names,
            functions.as_deref(),
            max_nodes as usize,
        );
        if let Some(function) = query.function.as_ref().filter(|_| drawing.is_empty()) {
            let cause = format!("{function} has no context {stage} the decisions");
            return Err(
                InputError::new(Code::NotFound, cause, "give a GUID or a mangled name").into(),
            );
        }
        match format {
            GraphFormat::Dot => buffered(out, |out| drawing.picture().write_dot(out))?,
            GraphFormat::Json => {
                let fates = (stage == "before").then(|| self.fates()).flatten();
                let decisions = Vec::from_iter(functions::decided(&self.analysis));
                buffered(out, |out| drawing.write_json(fates, &decisions, out))?
            }
            GraphFormat::Svg => drawing.picture().write_svg(out)?,
        }
        Ok(())
    }

    /// Roughly the bytes of memory that this holds.
    pub fn weight(&self) -> usize {
        let effect = |effect: &Effect| {
            size_of::<Effect>() + 4 * (effect.counters.len() + effect.callsites.len())
        };
        // The fates hold the counters of `after` once more.
        self.analysis
            .before
            .iter()
            .chain([&self.analysis.after; 2])
            .map(Tree::weight)
            .chain(self.analysis.report.decisions.iter().map(effect))
            .sum()
    }
}

fn buffered(
    out: &mut dyn Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    write(&mut out)?;
    out.flush()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::analysis::{Progress, contextual};
    use crate::formats::ctxprof::Inputs;
    use crate::store;

    const PROFILE: &str = "Contexts: [{Guid: 1, TotalRootEntryCount: 2, Counters: [10], Callsites: [
        [{Guid: 2, Counters: [7, 3], Callsites: [[{Guid: 4, Counters: [3]}]]}, {Guid: 3, Counters: [3]}],
        [{Guid: 5800840261926955363, Counters: [1]}]]}]";
    const DECISIONS: &str = r#"[{"caller": "1", "callsite": 0, "callee": "2"}, {"caller": "root", "callsite": 0, "callee": "4"}]"#;

    fn job(files: &[&str]) -> Result<ContextualViews, InputError> {
        let mut inputs = Inputs::default();
        files
            .iter()
            .try_for_each(|file| inputs.add("file", file.as_bytes()))?;
        let analysis = contextual::analyze(inputs, &Progress::silent())?;
        Ok(ContextualViews::new(analysis))
    }

    fn render(job: &ContextualViews, view: View) -> Result<String, String> {
        let mut out = Vec::new();
        match job.render(&view, &mut out) {
            Ok(()) => Ok(String::from_utf8(out).unwrap()),
            Err(Error::Input(error)) if out.is_empty() => Err(error.code.to_string()),
            Err(error) => panic!("{error}"),
        }
    }

    fn graph(format: GraphFormat, query: Value) -> View {
        View::Graph(format, serde_json::from_value(query).unwrap())
    }

    #[test]
    fn the_report_has_index_maps_and_warns_of_lost_counts() {
        let job = job(&[DECISIONS, PROFILE]).unwrap();
        let mut report = Vec::new();
        serde_json::to_writer(&mut report, &job.analysis.report).unwrap();
        let report: Value = serde_json::from_slice(&report).unwrap();
        let first = json!({
            "op": "inline", "caller": "1", "callsite": 0, "callee": "2",
            "counters": [1], "first_counter": 1, "callsites": [0], "first_callsite": 2,
            "contexts": 1, "contexts_with_callee": 1, "lost_contexts": 1, "wrapped": false,
        });
        assert_eq!(
            (&report["kind"], &report["decisions"][0]),
            (&json!("contextual"), &first)
        );
        assert_eq!(
            Vec::from_iter(
                job.analysis
                    .report
                    .warnings
                    .iter()
                    .map(|warning| &warning.code)
            ),
            ["counts_lost"]
        );
    }

    #[test]
    fn a_wrapped_sum_is_warned_about_and_decisions_need_a_profile() {
        let huge = job(&[&PROFILE.replace("[10]", "[0x8000000000000000]")]).unwrap();
        assert_eq!(huge.analysis.report.warnings[0].code, "sum_wrapped");
        assert_eq!(job(&[DECISIONS]).err().unwrap().code, "no_profile");
    }

    #[test]
    fn graphs_keep_the_heaviest_contexts_in_scope() {
        let job = job(&[PROFILE, DECISIONS]).unwrap();
        for (query, labels, omitted) in [
            (json!({}), &["1", "root", "4"][..], 0),
            (json!({"stage": "before", "max_nodes": 2}), &["1", "2"], 3),
            (
                json!({"stage": "before", "function": "2"}),
                &["1", "2", "4"],
                0,
            ),
            (json!({"function": "root"}), &["1", "root"], 0),
        ] {
            let graph: Value = serde_json::from_str(
                &render(&job, graph(GraphFormat::Json, query.clone())).unwrap(),
            )
            .unwrap();
            let nodes = Vec::from_iter(
                graph["nodes"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|node| node["label"].as_str().unwrap()),
            );
            assert_eq!(
                (&nodes[..], &graph["omitted"]["nodes"]),
                (labels, &json!(omitted)),
                "{query}"
            );
            assert_eq!(
                graph["edges"].as_array().unwrap().len(),
                labels.len() - 1,
                "{query}"
            );
        }
        assert!(
            render(&job, graph(GraphFormat::Dot, json!({})))
                .unwrap()
                .contains("n0 -> n2 ")
        );
        assert!(
            render(&job, graph(GraphFormat::Svg, json!({})))
                .unwrap()
                .contains("call site 2")
        );
        for (view, code) in [
            (
                graph(GraphFormat::Dot, json!({"stage": "cloned"})),
                "invalid_query",
            ),
            (
                graph(GraphFormat::Dot, json!({"function": "2"})),
                "not_found",
            ),
            (View::Profile(ProfileFormat::Pprof), "wrong_job_kind"),
            (View::Program, "wrong_job_kind"),
        ] {
            assert_eq!(render(&job, view).unwrap_err(), code);
        }
    }

    #[test]
    fn stored_results_give_the_same_views_and_are_refused_if_cut() {
        let job = job(&[PROFILE, DECISIONS]).unwrap();
        let stored = store::contextual::encode(&job.analysis).unwrap();
        let decoded = ContextualViews::new(store::contextual::decode(&stored).unwrap());
        for view in [
            View::Flat,
            View::Profile(ProfileFormat::Yaml),
            graph(GraphFormat::Dot, json!({"stage": "before"})),
        ] {
            assert_eq!(
                render(&decoded, view.clone()).unwrap(),
                render(&job, view).unwrap()
            );
        }
        assert!(
            (0..stored.len()).all(|length| store::contextual::decode(&stored[..length]).is_err())
        );
    }
}
