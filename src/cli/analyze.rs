//! `coldcall analyze`: one job without a server, computing only what is asked for.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::gate::OfRecording;
use super::terminal::{input_files, print_warnings};
use crate::analysis::{self, Extras, Options, Progress};
use crate::error::{Code, InputError, Warning};
use crate::formats::Limits;
use crate::formats::output::write_file;
use crate::profile::health;
use crate::views::{self, GraphFormat, GraphQuery, ProfileFormat, View, Views, text};

#[derive(clap::Args)]
pub struct Arguments {
    /// Recordings, profiles, executables, ThinLTO objects, archives of them, a program, or a contextual profile with its decisions
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// Write the plan as JSON
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    plan: Option<PathBuf>,
    /// Write the report as JSON: both planners' scores, the ledger and the warnings
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    report: Option<PathBuf>,
    /// Write the program that was planned, as JSON
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    program: Option<PathBuf>,
    /// Write the merged profile; the ending picks .memprofdata, .profdata, .yaml, .pprof, .folded or .ctxprof
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    profile: Option<PathBuf>,
    /// Write a contextual profile's counters, summed for each function
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    flat: Option<PathBuf>,
    /// Write the graph for Graphviz
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    dot: Option<PathBuf>,
    /// Draw the graph, without Graphviz
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    svg: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Graph")]
    graph: GraphQuery,
    #[command(flatten)]
    gate: OfRecording,
}

fn profile_format(path: &Path) -> Result<ProfileFormat, InputError> {
    Ok(
        match path
            .extension()
            .and_then(|ending| ending.to_str())
            .unwrap_or_default()
        {
            "memprofdata" | "profdata" => ProfileFormat::Indexed,
            "yaml" | "yml" => ProfileFormat::Yaml,
            "pprof" => ProfileFormat::Pprof,
            "folded" => ProfileFormat::Folded,
            "ctxprof" => ProfileFormat::Ctxprof,
            _ => {
                let remedy =
                    "end it in .memprofdata, .profdata, .yaml, .pprof, .folded or .ctxprof";
                return Err(InputError::new(
                    Code::InvalidOption,
                    "its ending names no profile format",
                    remedy,
                )
                .in_file(&path.to_string_lossy()));
            }
        },
    )
}

pub fn run(arguments: Arguments) -> super::Outcome {
    let Arguments {
        files,
        options,
        plan,
        report,
        program,
        profile,
        flat,
        dot,
        svg,
        graph,
        gate,
    } = arguments;
    let profile = profile
        .map(|path| profile_format(&path).map(|format| (path, format)))
        .transpose()?;
    let files = input_files(
        files
            .into_iter()
            .chain(options.target.iter().map(PathBuf::from)),
    );
    let progress = Progress::silent();
    let upload = analysis::read(&files, None, &options, Limits::local(), &progress)?;

    let only_merges = [&plan, &report, &program, &flat, &dot, &svg]
        .iter()
        .all(|path| path.is_none())
        && upload.contextual.is_empty()
        && !gate.is_set();
    if only_merges
        && let (Some(merged), Some((path, format @ (ProfileFormat::Indexed | ProfileFormat::Yaml)))) =
            (&upload.profile, &profile)
    {
        let (settled, _) = options.settled(Some(merged))?;
        let (written, health) = rayon::join(
            || write_file(path, |out| views::write_profile(merged, *format, out)),
            || health::check(merged, settled.thresholds(), options.has_auto_thresholds()),
        );
        written?;
        let bytes = merged.samples.rows().iter().fold(0, |total: u64, sample| {
            total.saturating_add(sample.counters.bytes)
        });
        tell(
            &format!(
                "{} in {} contexts\n",
                text::size(bytes),
                merged.samples.len()
            ),
            &[upload.warnings.clone(), health].concat(),
        )?;
        return Ok(leave(upload));
    }

    let extras = Extras {
        other_planner: report.is_some(),
        graphs: dot.is_some() || svg.is_some(),
    };
    let (analysis, findings) = analysis::analyze(upload, &options, extras, &progress)?;
    let views = Views::new(analysis);
    let (written, summary) = rayon::join(
        || plan.map(|path| write_file(&path, |out| views.write_plan(out))),
        || views.summary(&findings),
    );
    written.transpose()?;
    if let Some(path) = report {
        write_file(&path, |out| views.write_report(&findings, out))?;
    }
    tell(&summary, &findings.warnings)?;
    let wanted = [
        program.map(|path| (path, View::Program)),
        profile.map(|(path, format)| (path, View::Profile(format))),
        flat.map(|path| (path, View::Flat)),
        dot.map(|path| (path, View::Graph(GraphFormat::Dot, graph.clone()))),
        svg.map(|path| (path, View::Graph(GraphFormat::Svg, graph))),
    ];
    for (path, view) in wanted.iter().flatten() {
        write_file(path, |out| views.render(view, out))?;
    }
    if gate.is_set() {
        return Ok(gate.judge(views.heap_summary(&findings).as_ref()));
    }
    Ok(leave(views))
}

fn tell(summary: &str, warnings: &[Warning]) -> io::Result<()> {
    print_warnings(warnings)?;
    io::stdout().write_all(summary.as_bytes())
}

/// The process is about to end, and freeing large tables one by one takes time.
fn leave<T>(tables: T) -> ExitCode {
    std::mem::forget(tables);
    ExitCode::SUCCESS
}
