//! A job on a contextual profile.

use std::io::{self, BufWriter, Write};

use serde::{Deserialize, Serialize};

use super::columns::{Reader, Writer, damaged};
use super::stopwatch::{StageTime, Stopwatch};
use super::{GraphFormat, GraphQuery, Kind, ProfileFormat, View};
use crate::ctxprof::{self, Effect, Tree};
use crate::demangle::short_name;
use crate::error::{Code, Error, InputError, Warning};
use crate::export::context_tree::Drawing;
use crate::export::picture::MOST_SVG_NODES;
use crate::formats::ctxprof::{Inputs, binary, write_flat, yaml_writer};
use crate::hash::{Guid, Map, guid};

/// Stored results are this byte and three columns: the report as JSON, and the profile as a bitstream after and
/// before the decisions. The last is empty if there were none.
const STORED_VERSION: u8 = 1;

pub struct Contextual {
    report: Report,
    /// `None` without decisions.
    before: Option<Tree>,
    after: Tree,
}

#[derive(Serialize, Deserialize)]
struct Report {
    kind: Kind,
    roots: usize,
    contexts_before: usize,
    contexts_after: usize,
    /// In the flat profile.
    functions: usize,
    decisions: Vec<Effect>,
    stages: Vec<StageTime>,
    warnings: Vec<Warning>,
}

impl Contextual {
    pub fn run(
        Inputs {
            profile,
            decisions,
            mut warnings,
        }: Inputs,
        stopwatch: &Stopwatch,
    ) -> Result<Self, InputError> {
        let (file, decisions) = decisions.unwrap_or_default();
        let Some((_, mut tree)) = profile else {
            let remedy = "send the contextual profile that they apply to";
            return Err(InputError::new(
                Code::NoProfile,
                "there are decisions, but no profile",
                remedy,
            )
            .in_file(&file));
        };
        let (contexts_before, before) = (
            tree.nodes.len(),
            (!decisions.is_empty()).then(|| tree.clone()),
        );
        let effects = stopwatch.time("inline", 50, || ctxprof::apply(&mut tree, &decisions));
        let effects = effects.map_err(|error| error.in_file(&file))?;
        let flat = stopwatch.time("flatten", 80, || ctxprof::flatten(&tree));

        warnings.extend(decision_warnings(&effects));
        warnings.extend(flat.wrapped.first().map(|first| {
            let count = flat.wrapped.len();
            let message =
                format!("flat counters passed 2^64 and wrapped in {count} of the functions, first in {first}");
            Warning::new("sum_wrapped", message, "LLVM's wrap in the same way, so profile a shorter run")
        }));
        let report = Report {
            kind: Kind::Contextual,
            roots: tree.roots.len(),
            contexts_before,
            contexts_after: tree.nodes.len(),
            functions: flat.counters.len(),
            decisions: effects,
            stages: stopwatch.times(),
            warnings,
        };
        Ok(Self {
            report,
            before,
            after: tree,
        })
    }

    pub fn write_report(&self, out: &mut dyn Write) -> io::Result<()> {
        buffered(out, |out| {
            serde_json::to_writer(&mut *out, &self.report)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out))
        })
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
        } = &self.report;
        let touched: usize = decisions.iter().map(|effect| effect.contexts).sum();
        format!(
            "roots      {roots}\ncontexts   {contexts_before} before, {contexts_after} after\nfunctions  {functions}\n\
             decisions  {}, applied in {touched} contexts\n",
            decisions.len()
        )
    }

    pub fn warnings(&self) -> &[Warning] {
        &self.report.warnings
    }

    pub fn render(&self, view: &View, out: &mut dyn Write) -> Result<(), Error> {
        match view {
            View::Profile(ProfileFormat::Yaml) => {
                buffered(out, |out| yaml_writer::write(&self.after, out))?
            }
            View::Profile(ProfileFormat::Ctxprof) => out.write_all(&binary::write(&self.after))?,
            View::Flat => buffered(out, |out| {
                write_flat(&ctxprof::flatten(&self.after).counters, out)
            })?,
            View::Graph(format, query) if query.allocation.is_none() && query.context.is_none() => {
                self.draw(*format, query, out)?;
            }
            _ => {
                let cause = "this is a job on a contextual profile, and only a job on a heap profile has that";
                let remedy = "ask for the report, the flat profile, the graph, or the profile as yaml or ctxprof";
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
            Some("before") => ("before", self.before.as_ref().unwrap_or(&self.after)),
            Some("after" | "final") | None => ("after", &self.after),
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
        let named = self
            .report
            .decisions
            .iter()
            .flat_map(|effect| [&*effect.caller, &*effect.callee]);
        let names: Map<Guid, &str> = named.map(|name| (guid(name), name)).collect();
        let functions = query.function.as_deref().map(|wanted| {
            let by_short_name = names
                .iter()
                .filter(|(_, name)| short_name(name) == wanted)
                .map(|(&guid, _)| guid);
            Vec::from_iter(by_short_name.chain([wanted.parse().unwrap_or_else(|_| guid(wanted))]))
        });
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
            GraphFormat::Json => buffered(out, |out| drawing.write_json(out))?,
            GraphFormat::Svg => drawing.picture().write_svg(out)?,
        }
        Ok(())
    }

    pub fn encode(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![STORED_VERSION];
        let before = self.before.as_ref().map(binary::write).unwrap_or_default();
        let parts = [
            serde_json::to_vec(&self.report)?,
            binary::write(&self.after),
            before,
        ];
        parts
            .iter()
            .try_for_each(|part| Writer(&mut bytes).bytes(part))?;
        Ok(bytes)
    }

    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        let mut parts = Reader(
            bytes
                .strip_prefix(&[STORED_VERSION])
                .ok_or_else(|| damaged("their version is unknown"))?,
        );
        let (report, after, before) = (parts.bytes()?, parts.bytes()?, parts.bytes()?);
        let tree = |bytes| binary::read(bytes).map_err(damaged);
        Ok(Self {
            report: serde_json::from_slice(report).map_err(damaged)?,
            before: (!before.is_empty()).then(|| tree(before)).transpose()?,
            after: tree(after)?,
        })
    }

    /// Roughly the bytes of memory that this holds.
    pub fn weight(&self) -> usize {
        let effect = |effect: &Effect| {
            size_of::<Effect>() + 4 * (effect.counters.len() + effect.callsites.len())
        };
        self.before
            .iter()
            .chain([&self.after])
            .map(Tree::weight)
            .chain(self.report.decisions.iter().map(effect))
            .sum()
    }
}

fn decision_warnings(effects: &[Effect]) -> impl Iterator<Item = Warning> {
    type Applies = fn(&Effect) -> bool;
    let kinds: [(_, Applies, _, _); 3] = [
        (
            "counts_lost",
            |effect| effect.lost_contexts > 0,
            "discarded contexts, whose counts are lost",
            "to keep a call site's other targets, promote the callee before inlining it",
        ),
        (
            "sum_wrapped",
            |effect| effect.wrapped,
            "summed the entries of other targets past 2^64, so that they wrapped",
            "LLVM's wrap in the same way, so profile a shorter run",
        ),
        (
            "unknown_caller",
            |effect| effect.first_counter.is_none(),
            "named a caller that is not in the profile, and changed nothing",
            "if it did run, check its name: that of a static function is `<source file>;<name>`",
        ),
    ];
    kinds
        .into_iter()
        .filter_map(|(code, applies, what, remedy)| {
            let (first, count) = (
                effects.iter().position(applies)?,
                effects.iter().filter(|effect| applies(effect)).count(),
            );
            let message = format!(
                "{count} of the decisions {what}, first {}",
                ctxprof::position(first)
            );
            Some(Warning::new(code, message, remedy))
        })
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

    const PROFILE: &str = "Contexts: [{Guid: 1, TotalRootEntryCount: 2, Counters: [10], Callsites: [
        [{Guid: 2, Counters: [7, 3], Callsites: [[{Guid: 4, Counters: [3]}]]}, {Guid: 3, Counters: [3]}],
        [{Guid: 5800840261926955363, Counters: [1]}]]}]";
    const DECISIONS: &str = r#"[{"caller": "1", "callsite": 0, "callee": "2"}, {"caller": "root", "callsite": 0, "callee": "4"}]"#;

    fn job(files: &[&str]) -> Result<Contextual, InputError> {
        let mut inputs = Inputs::default();
        files
            .iter()
            .try_for_each(|file| inputs.add("file", file.as_bytes()))?;
        Contextual::run(inputs, &Stopwatch::new(&|_, _| {}))
    }

    fn render(job: &Contextual, view: View) -> Result<String, String> {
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
        let (job, mut report) = (job(&[DECISIONS, PROFILE]).unwrap(), Vec::new());
        job.write_report(&mut report).unwrap();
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
            Vec::from_iter(job.warnings().iter().map(|warning| &warning.code)),
            ["counts_lost"]
        );
    }

    #[test]
    fn a_wrapped_sum_is_warned_about_and_decisions_need_a_profile() {
        let huge = job(&[&PROFILE.replace("[10]", "[0x8000000000000000]")]).unwrap();
        assert_eq!(huge.warnings()[0].code, "sum_wrapped");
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
        let stored = job.encode().unwrap();
        let decoded = Contextual::decode(&stored).unwrap();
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
        assert!((0..stored.len()).all(|length| Contextual::decode(&stored[..length]).is_err()));
    }
}
