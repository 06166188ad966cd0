//! `coldcall measure`: reports the memory that one or two commands touch, or a running process.

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use super::terminal::{print_warnings, seconds};
use crate::error::text::printable;
use crate::formats::output::{write_file, write_json};
use crate::measure::chart;
use crate::measure::report::Report;
use crate::measure::run::{self, Run, Runner};
use crate::processes::{self, Pid};

/// The fewest that have a median and a spread.
const RUNS_TO_COMPARE: u32 = 3;
/// For a running process, unless a duration is given.
const INTERVALS_TO_WATCH: u32 = 5;
/// The kernel counts CPU time in hundredths of a second.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Arguments {
    /// Measure this running process and its descendants, in place of a command
    #[arg(long, value_name = "PID", conflicts_with_all = ["commands", "runs", "separator"])]
    pid: Option<Pid>,
    /// How long to measure it [default: five intervals after --skip]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with = "commands")]
    duration: Option<Duration>,
    /// The length of an interval
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = interval)]
    interval: Duration,
    /// Leave the intervals that start in this time, such as those of loading, out of the typical figure
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    skip: Duration,
    /// How often to run each command [default: 1, or 3 for two commands]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroU32>,
    /// The word between two commands. Choose another if a command has `--` in it
    #[arg(
        long,
        value_name = "WORD",
        default_value = "--",
        allow_hyphen_values = true
    )]
    separator: OsString,
    /// Draw the memory of every run over time
    #[arg(long, value_name = "FILE", help_heading = "Outputs")]
    svg: Option<PathBuf>,
    /// Write every figure as JSON. Without a file it goes to stdout, and all else to stderr
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-", help_heading = "Outputs")]
    json: Option<PathBuf>,
    /// A command, or two with `--` between them, which take turns
    #[arg(last = true, required_unless_present = "pid", value_name = "COMMAND")]
    commands: Vec<OsString>,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = seconds(text)?;
    if interval < SHORTEST_INTERVAL {
        return Err(format!(
            "the shortest is {}",
            SHORTEST_INTERVAL.as_secs_f64()
        ));
    }
    Ok(interval)
}

pub fn run(arguments: Arguments) -> super::Outcome {
    let prints_json = arguments.json.as_deref() == Some(Path::new("-"));
    let results = match arguments.pid {
        Some(pid) => vec![watch(pid, &arguments)?],
        None => take_turns(&commands(&arguments)?, &arguments, prints_json)?,
    };
    let interval = arguments.interval.as_secs_f64();
    let report = Report::new(results, interval, arguments.skip.as_secs_f64());

    print_warnings(&report.warnings)?;
    if prints_json {
        write!(io::stderr(), "{report}")?;
        write_json(&report, &mut io::stdout())?;
    } else {
        write!(io::stdout(), "{report}")?;
    }
    if let Some(path) = arguments.json.as_ref().filter(|_| !prints_json) {
        write_file(path, |out| write_json(&report, out))?;
    }
    if let Some(path) = &arguments.svg {
        write_file(path, |out| Ok(chart::write_svg(&report, out)?))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn watch(pid: Pid, arguments: &Arguments) -> Result<(String, Vec<Run>), String> {
    let Arguments { interval, skip, .. } = *arguments;
    let usual_duration = skip.saturating_add(interval.saturating_mul(INTERVALS_TO_WATCH));
    let command = processes::command_line(pid).unwrap_or_default();
    let run = run::watch(pid, interval, arguments.duration.unwrap_or(usual_duration));
    let run = run.map_err(|error| format!("process {pid}: {error}"))?;
    Ok((printable(&command).to_string(), vec![run]))
}

fn commands(arguments: &Arguments) -> Result<Vec<&[OsString]>, String> {
    let separator = &arguments.separator;
    let commands: Vec<_> = arguments.commands.split(|word| word == separator).collect();
    if commands.len() > 2 || commands.iter().any(|words| words.is_empty()) {
        return Err(format!(
            "give one command, or two with {} between them; if a command has that word, choose another with --separator",
            separator.display()
        ));
    }
    Ok(commands)
}

/// Alternating spreads any drift in the machine's load over both commands.
fn take_turns(
    commands: &[&[OsString]],
    arguments: &Arguments,
    prints_json: bool,
) -> Result<Vec<(String, Vec<Run>)>, String> {
    let default_runs = if commands.len() == 1 {
        1
    } else {
        RUNS_TO_COMPARE
    };
    let mut runner = Runner::new(arguments.interval, prints_json)
        .map_err(|error| format!("cannot follow the command's processes: {error}"))?;
    let mut results: Vec<_> = commands
        .iter()
        .map(|words| (text_of(words), Vec::new()))
        .collect();
    for _ in 0..arguments.runs.map_or(default_runs, NonZeroU32::get) {
        for (words, (text, runs)) in commands.iter().zip(&mut results) {
            let run = runner.run(words);
            runs.push(run.map_err(|error| format!("`{text}`: {error}"))?);
        }
    }
    Ok(results)
}

fn text_of(words: &[OsString]) -> String {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    words.join(" ")
}
