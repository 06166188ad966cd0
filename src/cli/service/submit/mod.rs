//! `coldcall submit`.

mod download;

use std::path::PathBuf;
use std::process::ExitCode;

use super::Outcome;
use crate::analysis::{Kind, Options};
use crate::api::{parse_label, to_query, wire};
use crate::cli::gate::{self, TOO_LITTLE_HINTED};
use crate::cli::remote::client::{self, Client};
use crate::cli::remote::{jobs, upload};
use crate::cli::terminal::{input_files, print_warnings};
use crate::error::Fault;
use crate::error::Warning;
use crate::gate::Figures;
use crate::jobs::{State, Verdict};
use crate::views::Summary;

/// 1 is for a job that could not be sent or followed, and 2 for a wrong command line.
const JOB_FAILED: u8 = 3;

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 done, 1 could not send or fetch, 2 wrong usage, \
    3 the job failed or was cancelled, 4 a gate failed"
)]
pub struct Arguments {
    /// Profiles, executables, ThinLTO objects or archives of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Wait for the job to finish; a gate or asking for a result implies it
    #[arg(long)]
    wait: bool,
    /// A label for the job; repeat it for more
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label)]
    label: Vec<(String, String)>,
    /// Repeating the command with this key finds the first job [default: a new key]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// Print the job as JSON, not just its id
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Job options")]
    options: Options,
    #[command(flatten)]
    gate: gate::Arguments,
    #[command(flatten)]
    results: download::Wanted,
    #[command(flatten)]
    server: client::Settings,
}

pub async fn run(arguments: Arguments) -> Outcome {
    arguments.options.validate()?;
    let downloads = arguments.results.downloads()?;
    let client = Client::new(arguments.server.clone())?;
    let mut query = to_query(&arguments.options);
    query.extend(arguments.label.iter().map(jobs::label_parameter));
    query.extend(arguments.gate.is_set().then(jobs::pending_parameter));
    let key = arguments.idempotency_key.clone();
    let key = key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    let target = arguments.options.target.as_deref();
    let files = input_files(
        arguments
            .files
            .iter()
            .cloned()
            .chain(target.map(PathBuf::from)),
    );

    let mut job = upload::submit(&client, &files, target, query, &key).await?;
    if !arguments.json {
        println!("{}", job.id);
    }
    let waits = arguments.wait || arguments.gate.is_set() || !downloads.is_empty();
    if waits {
        job = jobs::follow(&client, job).await?;
    }
    let outcome = match job.state {
        State::Failed | State::Cancelled => {
            eprintln!(
                "coldcall: the job {}",
                jobs::why_unfinished(job.error.as_ref())
            );
            Ok(JOB_FAILED.into())
        }
        _ if waits => conclude(&client, &arguments, &downloads, &mut job).await,
        _ => Ok(ExitCode::SUCCESS),
    };
    if arguments.json {
        println!("{}", serde_json::to_string_pretty(&job)?);
    }
    outcome
}

/// Saves the results of a job that has succeeded, and gives it its verdict.
async fn conclude(
    client: &Client,
    arguments: &Arguments,
    downloads: &[download::Download],
    job: &mut wire::Job,
) -> Outcome {
    for download in downloads {
        download.run(client, &job.id).await?;
    }
    let figures = tell(client, job).await?;
    if !arguments.gate.is_set() {
        return Ok(ExitCode::SUCCESS);
    }
    let shortfalls = shortfalls(client, arguments, job, figures).await?;
    for shortfall in &shortfalls {
        eprintln!("coldcall: {shortfall}");
    }
    *job = jobs::judge(client, &job.id, &shortfalls).await?;
    if shortfalls.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    if job.verdict == Verdict::Failed && !job.labels.is_empty() {
        eprintln!("{}", jobs::how_to_accept(&job.id));
    }
    Ok(TOO_LITTLE_HINTED.into())
}

/// Prints what `analyze` would. A job on a contextual profile hints nothing.
async fn tell(client: &Client, job: &wire::Job) -> Result<Figures, Fault> {
    #[derive(serde::Deserialize)]
    struct ContextualReport {
        warnings: Vec<Warning>,
    }
    let report = jobs::result(client, &job.id, "report").await?;
    if job.kind != Some(Kind::Heap) {
        print_warnings(&jobs::parse::<ContextualReport>(&report)?.warnings)?;
        eprintln!("The job succeeded");
        return Ok(Figures::default());
    }
    let summary: Summary = jobs::parse(&report)?;
    let figures = Figures::from(&summary);
    print_warnings(&summary.warnings)?;
    eprint!("{summary}");
    eprintln!("The job succeeded: {}", share_of_ceiling(figures));
    Ok(figures)
}

fn share_of_ceiling(figures: Figures) -> String {
    let (reached, ceiling) = (figures.reached_bytes, figures.ceiling_bytes);
    let mut text = format!("{reached} bytes hinted of a ceiling of {ceiling}");
    // Rounded down, so that a share that misses a gate never prints as meeting it.
    if let Some(per_mille) = (u128::from(reached) * 1000).checked_div(ceiling.into()) {
        text += &format!(" ({}%)", per_mille as f64 / 10.0);
    }
    text
}

async fn shortfalls(
    client: &Client,
    arguments: &Arguments,
    job: &wire::Job,
    figures: Figures,
) -> Result<Vec<String>, Fault> {
    let baseline = arguments
        .gate
        .find_baseline(client, &arguments.label, Some(&job.id))
        .await?;
    let mut shortfalls = arguments.gate.with_baseline(baseline).shortfalls(figures);
    if job.kind != Some(Kind::Heap) && !shortfalls.is_empty() {
        shortfalls = vec!["a gate needs a heap profile, and this job has a contextual one".into()];
    }
    Ok(shortfalls)
}
