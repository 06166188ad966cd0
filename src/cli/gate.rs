//! Gates: conditions on a plan that fail a build when they are not met.

use crate::views::Summary;

/// The exit code of `submit` and `link` when a gate fails.
pub const TOO_LITTLE_HINTED: u8 = 4;

#[derive(clap::Args)]
#[command(next_help_heading = "Gates, which exit with 4")]
pub struct Gate {
    /// The plan must hint this share of the ceiling
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_hinted_percent: Option<f64>,
    /// So many cold bytes must get the hint, with or without a clone: 65536, or 100MB
    #[arg(long, value_name = "BYTES")]
    min_hinted_bytes: Option<bytesize::ByteSize>,
}

/// What gates look at.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    /// The cold bytes that get the hint, with or without a clone.
    pub hinted_bytes: u64,
    /// Of those that need a clone, the ones that get the hint and the ones that any plan could reach.
    pub reached_bytes: u64,
    pub ceiling_bytes: u64,
}

impl From<&Summary> for Figures {
    fn from(summary: &Summary) -> Self {
        Self {
            hinted_bytes: summary.hinted_bytes(),
            reached_bytes: summary.score.hinted_bytes,
            ceiling_bytes: summary.score.ceiling_bytes,
        }
    }
}

impl Gate {
    pub fn is_set(&self) -> bool {
        self.min_hinted_percent.is_some() || self.min_hinted_bytes.is_some()
    }

    /// A sentence for each condition that is not met.
    pub fn shortfalls(&self, figures: Figures) -> Vec<String> {
        let share = self
            .min_hinted_percent
            .and_then(|least| low_share(figures, least));
        let bytes = self
            .min_hinted_bytes
            .and_then(|least| few_bytes(figures, least.as_u64()));
        share.into_iter().chain(bytes).collect()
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

fn few_bytes(Figures { hinted_bytes, .. }: Figures, least: u64) -> Option<String> {
    (hinted_bytes < least).then(|| {
        format!("{hinted_bytes} cold bytes get the hint, and --min-hinted-bytes is {least}")
    })
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=100.0).contains(share))
        .ok_or("give a share from 0 to 100")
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
            };
            let case = format!("{reached_bytes} of {ceiling_bytes} against {least}");
            assert_eq!(low_share(figures, least).is_none(), passes, "{case}");
        }
    }

    #[test]
    fn a_collapse_meets_the_share_but_not_the_bytes() {
        let gate = Gate {
            min_hinted_percent: Some(80.0),
            min_hinted_bytes: Some("100MB".parse().unwrap()),
        };
        let all_of = |bytes| Figures {
            hinted_bytes: bytes,
            reached_bytes: bytes,
            ceiling_bytes: bytes,
        };
        assert!(gate.shortfalls(all_of(100_000_000)).is_empty());
        assert_eq!(
            gate.shortfalls(all_of(200)),
            ["200 cold bytes get the hint, and --min-hinted-bytes is 100000000"]
        );
    }
}
