//! `coldcall submit`.

mod download;
mod upload;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use reqwest::Method;

use super::Outcome;
use super::client::{self, Client, send};
use crate::analysis::Options;
use crate::api::{parse_label, to_query, wire};
use crate::jobs::State;

/// 1 is for a job that could not be sent or followed, and 2 for a wrong command line.
const JOB_FAILED: u8 = 3;
const TOO_LITTLE_HINTED: u8 = 4;

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 done, 1 could not send or fetch, 2 wrong usage, \
    3 the job failed or was cancelled, 4 below --min-hinted-percent"
)]
pub struct Arguments {
    /// Profiles, executables, ThinLTO objects or archives of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Wait for the job to finish; asking for a result implies it
    #[arg(long)]
    wait: bool,
    /// Exit with 4 unless the plan hints this share of the ceiling
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_hinted_percent: Option<f64>,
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
    results: download::Wanted,
    #[command(flatten)]
    server: client::Settings,
}

pub async fn run(arguments: Arguments) -> Outcome {
    arguments.options.validate()?;
    let downloads = arguments.results.downloads()?;
    let client = Client::new(arguments.server)?;
    let mut query = to_query(&arguments.options);
    query.extend(
        arguments
            .label
            .iter()
            .map(|(key, value)| ("label".into(), format!("{key}={value}"))),
    );
    let key = arguments
        .idempotency_key
        .unwrap_or_else(|| uuid::Uuid::new_v4().to_string());

    let mut job = upload::submit(
        &client,
        &arguments.files,
        arguments.options.target.as_deref(),
        query,
        &key,
    )
    .await?;
    if !arguments.json {
        println!("{}", job.id);
    }
    let waits = arguments.wait || arguments.min_hinted_percent.is_some() || !downloads.is_empty();
    if waits {
        job = follow(&client, job).await?;
    }
    if arguments.json {
        println!("{}", serde_json::to_string_pretty(&job)?);
    }
    match job.state {
        State::Failed | State::Cancelled => {
            let why = job.error.map_or("was cancelled".into(), |error| {
                format!("failed: {}", error.detail)
            });
            eprintln!("coldcall: the job {why}");
            return Ok(JOB_FAILED.into());
        }
        _ if !waits => return Ok(ExitCode::SUCCESS),
        _ => {}
    }
    for download in &downloads {
        download.run(&client, &job.id).await?;
    }
    let score = Score::of(&job);
    eprintln!(
        "The job succeeded{}",
        score.map(|score| format!(": {score}")).unwrap_or_default()
    );
    if let Some(fault) = arguments
        .min_hinted_percent
        .and_then(|least| shortfall(score, least))
    {
        eprintln!("coldcall: {fault}");
        return Ok(TOO_LITTLE_HINTED.into());
    }
    Ok(ExitCode::SUCCESS)
}

async fn follow(client: &Client, mut job: wire::Job) -> Result<wire::Job, client::Error> {
    let bar = progress_bar(100, "{spinner} {msg:12} {wide_bar} {percent}% {elapsed}");
    let path = format!("/v1/jobs/{}", job.id);
    let wait = if bar.is_hidden() { "20" } else { "0.3" };
    while !job.state.is_final() {
        bar.set_message(job.stage.unwrap_or_else(|| job.state.name().into()));
        bar.set_position((job.progress * 100.0) as u64);
        let poll = || {
            client
                .request(Method::GET, &path, &[("wait".into(), wait.into())])
                .timeout(Duration::from_mins(1))
        };
        job = client
            .retrying(&bar, async || Ok(send(poll()).await?.json().await?))
            .await?;
    }
    Ok(job)
}

/// Drawn on stderr if that is a terminal, and wiped when dropped.
fn progress_bar(length: u64, template: &str) -> ProgressBar {
    ProgressBar::new(length)
        .with_style(ProgressStyle::with_template(template).expect("the template is ours"))
}

fn percent(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=100.0).contains(share))
        .ok_or("give a share from 0 to 100")
}

#[derive(Clone, Copy, serde::Deserialize)]
struct Score {
    hinted_bytes: u64,
    ceiling_bytes: u64,
}

impl Score {
    fn of(job: &wire::Job) -> Option<Self> {
        serde_json::from_value(job.score.clone()?).ok()
    }
}

impl std::fmt::Display for Score {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} bytes hinted of a ceiling of {}",
            self.hinted_bytes, self.ceiling_bytes
        )?;
        match self.ceiling_bytes {
            0 => Ok(()),
            // Rounded down, so that a share that misses a gate never prints as meeting it.
            ceiling => write!(
                f,
                " ({}%)",
                (u128::from(self.hinted_bytes) * 1000 / u128::from(ceiling)) as f64 / 10.0
            ),
        }
    }
}

fn shortfall(score: Option<Score>, least_percent: f64) -> Option<String> {
    match score {
        _ if least_percent == 0.0 => None,
        None => Some("--min-hinted-percent needs a heap profile, and this job has no score".into()),
        Some(Score {
            ceiling_bytes: 0, ..
        }) => Some(format!(
            "the ceiling is 0, so no share of it can reach {least_percent}%; \
            that often means that nothing was cold, so see the report's warnings"
        )),
        Some(score) => (score.hinted_bytes as f64 * 100.0
            < least_percent * score.ceiling_bytes as f64)
            .then(|| format!("the plan hints less than {least_percent}% of the ceiling")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gate_compares_hinted_bytes_with_the_ceiling() {
        for (hinted_bytes, ceiling_bytes, least, passes) in [
            (50, 100, 50.0, true),
            (49, 100, 50.0, false),
            (7, 7, 100.0, true),
            (0, 0, 0.0, true),
            (0, 0, 0.1, false),
        ] {
            let fault = shortfall(
                Some(Score {
                    hinted_bytes,
                    ceiling_bytes,
                }),
                least,
            );
            assert_eq!(
                fault.is_none(),
                passes,
                "{hinted_bytes} of {ceiling_bytes} against {least}"
            );
        }
        assert!(shortfall(None, 1.0).is_some());
    }
}
