//! Gates: conditions on a plan that fail a build when they are not met.

use crate::views::Summary;

#[derive(Default)]
pub struct Gate {
    /// Of the ceiling.
    pub min_hinted_percent: Option<f64>,
    pub min_hinted_bytes: Option<u64>,
    pub baseline: Option<Baseline>,
    pub max_cold_touched_percent: Option<f64>,
}

/// What gates look at.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    /// The cold bytes that get the hint, with or without a clone.
    pub hinted_bytes: u64,
    /// Of those that need a clone, the ones that get the hint and the ones that any plan could reach.
    pub reached_bytes: u64,
    pub ceiling_bytes: u64,
    /// Of the cold heap that a recorded program had.
    pub cold_touched_percent: Option<f64>,
}

impl From<&Summary> for Figures {
    fn from(summary: &Summary) -> Self {
        Self {
            hinted_bytes: summary.hinted_bytes(),
            reached_bytes: summary.score.hinted_bytes,
            ceiling_bytes: summary.score.ceiling_bytes,
            cold_touched_percent: (summary.recording.as_ref())
                .and_then(|recording| Some(recording.cold_heap.as_ref()?.touched_percent())),
        }
    }
}

/// The earlier job whose hinted bytes this one must keep.
pub enum Baseline {
    Job {
        id: String,
        hinted_bytes: u64,
        max_drop_percent: f64,
    },
    /// No job has the label, and this one will not start the series. Most likely it is misspelt.
    Missing { key: String, value: String },
}

impl Gate {
    /// A sentence for each condition that is not met.
    pub fn shortfalls(&self, figures: Figures) -> Vec<String> {
        let share = self
            .min_hinted_percent
            .and_then(|least| low_share(figures, least));
        let bytes = self
            .min_hinted_bytes
            .and_then(|least| few_bytes(figures, least));
        let fall = self
            .baseline
            .as_ref()
            .and_then(|baseline| baseline.shortfall(figures));
        let touched = (self.max_cold_touched_percent).and_then(|most| much_touched(figures, most));
        [share, bytes, fall, touched]
            .into_iter()
            .flatten()
            .collect()
    }
}

impl Baseline {
    fn shortfall(&self, figures: Figures) -> Option<String> {
        match self {
            Self::Missing { key, value } => Some(format!(
                "no job that passed has the baseline's label {key}={value}; \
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

fn low_share(figures: Figures, least: f64) -> Option<String> {
    if least > 0.0 && figures.ceiling_bytes == 0 {
        return Some(format!(
            "the ceiling is 0, so no share of it can reach {least}%; \
            that often means that nothing was cold, so see the report's warnings"
        ));
    }
    (figures.reached_bytes as f64 * 100.0 < least * figures.ceiling_bytes as f64)
        .then(|| format!("the plan hints less than {least}% of the ceiling"))
}

fn much_touched(figures: Figures, most: f64) -> Option<String> {
    let Some(percent) = figures.cold_touched_percent else {
        return Some("--max-cold-touched-percent needs a recording of a program that used its cold heap, and this is none".into());
    };
    (percent > most).then(|| {
        format!(
            "{percent:.2}% of the cold heap was touched, and --max-cold-touched-percent is {most}"
        )
    })
}

fn few_bytes(Figures { hinted_bytes, .. }: Figures, least: u64) -> Option<String> {
    (hinted_bytes < least).then(|| {
        format!("{hinted_bytes} cold bytes get the hint, and --min-hinted-bytes is {least}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_compares_reached_bytes_with_the_ceiling() {
        for (reached_bytes, ceiling_bytes, least, passes) in [
            (50, 100, 50.0, true),
            (49, 100, 50.0, false),
            (7, 7, 100.0, true),
            (0, 0, 0.0, true),
            (0, 0, 0.1, false),
        ] {
            let figures = Figures {
                hinted_bytes: 1000,
                reached_bytes,
                ceiling_bytes,
                ..Figures::default()
            };
            let case = format!("{reached_bytes} of {ceiling_bytes} against {least}");
            assert_eq!(low_share(figures, least).is_none(), passes, "{case}");
        }
    }

    #[test]
    fn a_collapse_meets_the_share_but_not_the_bytes() {
        let gate = Gate {
            min_hinted_percent: Some(80.0),
            min_hinted_bytes: Some(100_000_000),
            ..Gate::default()
        };
        let all_of = |bytes| Figures {
            hinted_bytes: bytes,
            reached_bytes: bytes,
            ceiling_bytes: bytes,
            cold_touched_percent: None,
        };
        assert!(gate.shortfalls(all_of(100_000_000)).is_empty());
        assert_eq!(
            gate.shortfalls(all_of(200)),
            ["200 cold bytes get the hint, and --min-hinted-bytes is 100000000"]
        );
    }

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
