//! The gate that compares a plan with that of an earlier job.

use super::super::Fault;
use super::super::gate::{Figures, percent};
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

pub enum Baseline {
    Job {
        id: String,
        hinted_bytes: u64,
        max_drop_percent: f64,
    },
    /// No job has the label, and this one will not start the series. Most likely it is misspelt.
    Missing(Label),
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
            if !labels.contains(label) {
                return Ok(Some(Baseline::Missing(label.clone())));
            }
            let (key, value) = label;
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

impl Baseline {
    pub fn shortfall(&self, figures: Figures) -> Option<String> {
        match self {
            Self::Missing((key, value)) => Some(format!(
                "no succeeded job has the baseline's label {key}={value}; \
                 check it, or start the series by giving it to this job with --label"
            )),
            Self::Job {
                id,
                hinted_bytes: before,
                max_drop_percent,
            } => {
                let now = figures.hinted_bytes;
                let lost = before.saturating_sub(now);
                (lost as f64 * 100.0 > max_drop_percent * *before as f64).then(|| {
                    format!(
                        "the hinted bytes fell from {before} in job {id} to {now}, \
                         which is more than {max_drop_percent}%"
                    )
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_drop_past_the_allowance_fails() {
        for (before, now, passes) in [
            (1000, 900, true),
            (1000, 899, false),
            (1000, 5000, true),
            (0, 0, true),
        ] {
            let baseline = Baseline::Job {
                id: "earlier".into(),
                hinted_bytes: before,
                max_drop_percent: 10.0,
            };
            let figures = Figures {
                hinted_bytes: now,
                ..Figures::default()
            };
            assert_eq!(
                baseline.shortfall(figures).is_none(),
                passes,
                "{before} to {now}"
            );
        }
    }
}
