//! The flags that set a gate, and the search for its baseline on a server.

use std::io::{self, Write};
use std::process::ExitCode;

use super::remote::client::Client;
use super::remote::jobs::{self, Label};
use crate::api::parse_label;
use crate::error::Fault;
use crate::gate::{Baseline, Figures, Gate};
use crate::views::Summary;

/// The exit code when a gate fails.
pub const TOO_LITTLE_HINTED: u8 = 4;

#[derive(clap::Args)]
#[group(id = "gate")]
#[command(next_help_heading = "Gates, which exit with 4")]
pub struct Arguments {
    /// The plan must hint this share of the ceiling
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_hinted_percent: Option<f64>,
    /// So many cold bytes must get the hint, with or without a clone: 65536, or 100MB
    #[arg(long, value_name = "BYTES")]
    min_hinted_bytes: Option<bytesize::ByteSize>,
    /// Compare the hinted bytes with those of the newest job with this label that passed, or was accepted
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label, requires = "max_drop_percent")]
    baseline_label: Option<Label>,
    /// How far they may fall below that job's
    #[arg(long, value_name = "PERCENT", value_parser = percent, requires = "baseline_label")]
    max_drop_percent: Option<f64>,
    #[command(flatten)]
    of_recording: OfRecording,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Gates, which exit with 4")]
pub struct OfRecording {
    /// For a recording of a hinted program: the most of its cold heap that may have been touched
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_cold_touched_percent: Option<f64>,
}

impl OfRecording {
    pub fn is_set(&self) -> bool {
        self.max_cold_touched_percent.is_some()
    }

    /// Prints each shortfall. `summary` is `None` for a job without a heap profile.
    pub fn judge(&self, summary: Option<&Summary>) -> ExitCode {
        let gate = Gate {
            max_cold_touched_percent: self.max_cold_touched_percent,
            ..Gate::default()
        };
        let shortfalls = gate.shortfalls(summary.map(Figures::from).unwrap_or_default());
        for shortfall in &shortfalls {
            let _ = writeln!(io::stderr(), "coldcall: {shortfall}");
        }
        match shortfalls.is_empty() {
            true => ExitCode::SUCCESS,
            false => TOO_LITTLE_HINTED.into(),
        }
    }
}

impl Arguments {
    pub fn is_set(&self) -> bool {
        self.min_hinted_percent.is_some()
            || self.min_hinted_bytes.is_some()
            || self.has_baseline()
            || self.of_recording.is_set()
    }

    pub fn has_baseline(&self) -> bool {
        self.baseline_label.is_some()
    }

    pub fn with_baseline(&self, baseline: Option<Baseline>) -> Gate {
        Gate {
            min_hinted_percent: self.min_hinted_percent,
            min_hinted_bytes: self.min_hinted_bytes.map(|size| size.as_u64()),
            baseline,
            max_cold_touched_percent: self.of_recording.max_cold_touched_percent,
        }
    }

    /// `None` if there is nothing to compare. `labels` are those of the job that is being judged, and `job`
    /// is its id if it has been submitted.
    pub async fn find_baseline(
        &self,
        client: &Client,
        labels: &[Label],
        job: Option<&str>,
    ) -> Result<Option<Baseline>, Fault> {
        let (Some(label), Some(max_drop_percent)) = (&self.baseline_label, self.max_drop_percent)
        else {
            return Ok(None);
        };
        let Some(job) = jobs::current(client, label, job).await?.baseline else {
            let (key, value) = label.clone();
            if !labels.contains(label) {
                return Ok(Some(Baseline::Missing { key, value }));
            }
            eprintln!(
                "No earlier job with the label {key}={value} has passed, so this one is the first baseline"
            );
            return Ok(None);
        };
        let summary: Summary = jobs::parse(&jobs::result(client, &job.id, "report").await?)?;
        Ok(Some(Baseline::Job {
            id: job.id,
            hinted_bytes: summary.hinted_bytes(),
            max_drop_percent,
        }))
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=100.0).contains(share))
        .ok_or("give a share from 0 to 100")
}
