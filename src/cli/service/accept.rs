//! `coldcall accept`: a person's word that a job counts, whatever its gates said.

use std::process::ExitCode;

use super::Outcome;
use crate::analysis::Kind;
use crate::cli::remote::client::{self, Client};
use crate::cli::remote::jobs;
use crate::error::text::printable;
use crate::jobs::JobId;

#[derive(clap::Args)]
pub struct Arguments {
    /// A job that failed a gate, a trial, or an older job to go back to
    #[arg(value_name = "ID")]
    job: JobId,
    #[command(flatten)]
    server: client::Settings,
}

pub async fn run(arguments: Arguments) -> Outcome {
    let client = Client::new(arguments.server)?;
    let job = jobs::change(&client, &arguments.job.to_string(), "accept", &[]).await?;
    let labels = job.labels.iter();
    let labels = Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}")));
    let role = match job.profile_job {
        Some(_) => "baseline",
        None => "profile and the baseline",
    };
    if labels.is_empty() || job.kind != Some(Kind::Heap) {
        eprintln!("The job is accepted, but only a heap job with a label is found by builds");
    } else {
        eprintln!(
            "The job is now the {role} of {}",
            printable(&labels.join(", "))
        );
    }
    Ok(ExitCode::SUCCESS)
}
