//! Finds the earlier job that a gate compares a plan with.

use super::super::Fault;
use super::super::gate::{Baseline, percent};
use super::client::Client;
use super::jobs::{self, Label};
use crate::api::{parse_label, wire};
use crate::views::Summary;

#[derive(clap::Args)]
#[group(id = "baseline")]
#[command(next_help_heading = "Gates, which exit with 4")]
pub struct Arguments {
    /// Compare the hinted bytes with those of the newest earlier job that has this label
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label, requires = "max_drop_percent")]
    baseline_label: Option<Label>,
    /// How far they may fall below that job's
    #[arg(long, value_name = "PERCENT", value_parser = percent, requires = "baseline_label")]
    max_drop_percent: Option<f64>,
}

impl Arguments {
    pub fn is_set(&self) -> bool {
        self.baseline_label.is_some()
    }

    /// `None` if there is nothing to compare. `labels` are those of the job that is being judged.
    pub async fn find(
        &self,
        client: &Client,
        labels: &[Label],
        is_earlier: impl Fn(&wire::Job) -> bool,
    ) -> Result<Option<Baseline>, Fault> {
        let (Some(label), Some(max_drop_percent)) = (&self.baseline_label, self.max_drop_percent)
        else {
            return Ok(None);
        };
        let Some(job) = jobs::newest(client, label, is_earlier).await? else {
            let (key, value) = label.clone();
            if !labels.contains(label) {
                return Ok(Some(Baseline::Missing { key, value }));
            }
            eprintln!(
                "No earlier job has the label {key}={value}, so this one is the first baseline"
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
