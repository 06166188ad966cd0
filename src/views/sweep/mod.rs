//! What the job would give with other thresholds, and with other budgets of clones.

mod budgets;
mod thresholds;

use std::str::FromStr;

use serde::Serialize;

use super::heap::HeapViews;
use super::query::{SweepQuery, invalid_query};
use crate::error::InputError;
use crate::profile::{Profile, Thresholds, parting};
use crate::replay::{Checker, Score};

const MOST_VALUES: usize = 12;
/// The default grid lets in these shares of the memory held, and of the long-lived bytes.
const LIFETIME_SHARES: [f64; 1] = [0.5];
const DENSITY_SHARES: [f64; 4] = [0.2, 0.45, 0.7, 0.95];

#[derive(Serialize)]
pub struct Sweep {
    lifetimes: Vec<f64>,
    densities: Vec<f64>,
    /// Empty without a MemProf profile, whose counters the thresholds need.
    thresholds: Vec<thresholds::Cell>,
    budgets: Vec<budgets::Point>,
    /// The job's own plan.
    own: Gain,
    /// Null unless `target_percent` was given, and some budget reaches it.
    target: Option<budgets::Point>,
}

#[derive(Clone, Copy, Serialize)]
struct Gain {
    ceiling_bytes: u64,
    hinted_bytes: u64,
    wrongly_cold_bytes: u64,
    function_clones: u64,
}

impl From<Score> for Gain {
    fn from(
        Score {
            ceiling_bytes,
            hinted_bytes,
            wrongly_cold_bytes,
            function_clones,
            ..
        }: Score,
    ) -> Self {
        Self {
            ceiling_bytes,
            hinted_bytes,
            wrongly_cold_bytes,
            function_clones,
        }
    }
}

fn parse<T: FromStr + PartialOrd + Default>(
    name: &str,
    list: &Option<String>,
    is_finite: fn(&T) -> bool,
) -> Result<Option<Vec<T>>, InputError> {
    let Some(list) = list else { return Ok(None) };
    let values: Option<Vec<T>> = list
        .split(',')
        .map(|word| {
            word.trim()
                .parse()
                .ok()
                .filter(|value| is_finite(value) && *value >= T::default())
        })
        .collect();
    let refusal = || {
        invalid_query(
            format!("{name} is {list:?}"),
            format!("give 1 to {MOST_VALUES} numbers of 0 or more, separated by commas"),
        )
    };
    values
        .filter(|values| values.len() <= MOST_VALUES)
        .map(Some)
        .ok_or_else(refusal)
}

/// The job's own value among others that follow the profile's bytes.
fn with_current(mut values: Vec<f64>, current: f64) -> Vec<f64> {
    values.push(current);
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

fn check_percent(percent: Option<f64>) -> Result<(), InputError> {
    match percent {
        Some(percent) if !(0.0..=100.0).contains(&percent) => Err(invalid_query(
            format!("target_percent is {percent}"),
            "give a share of the ceiling from 0 to 100",
        )),
        _ => Ok(()),
    }
}

impl HeapViews {
    /// Every point is a plan with the job's other options. Only the partition planner keeps to a budget.
    pub fn sweep(&self, query: &SweepQuery) -> Result<Sweep, InputError> {
        let is_finite = |value: &f64| value.is_finite();
        let lifetimes = parse("lifetimes", &query.lifetimes, is_finite)?;
        let densities = parse("densities", &query.densities, is_finite)?;
        let budgets = parse("budgets", &query.budgets, |_: &u32| true)?;
        check_percent(query.target_percent)?;

        let analysis = &self.analysis;
        let profile = analysis
            .profile
            .as_ref()
            .filter(|it| it.recording.is_none());
        if analysis.profile.is_some()
            && profile.is_none()
            && (lifetimes.is_some() || densities.is_some())
        {
            return Err(invalid_query(
                "a recording has no lifetimes or densities",
                "sweep it over budgets",
            ));
        }
        let (lifetimes, densities) = match profile {
            Some(profile) => self.axes(profile, lifetimes, densities),
            None => Default::default(),
        };
        let mut grid = Vec::new();
        for &lifetime in &lifetimes {
            grid.extend(
                densities
                    .iter()
                    .map(|&density| Thresholds { lifetime, density }),
            );
        }
        let checker = Checker::new(&analysis.program, analysis.options.tail_call_depth);
        let own = checker.replay(&analysis.plan).score.into();
        let ledger = self.ledger();
        let (thresholds, budgets) = rayon::join(
            || profile.map(|profile| thresholds::sweep(analysis, ledger, profile, own, &grid)),
            || budgets::sweep(analysis, &checker, budgets, query.target_percent),
        );
        Ok(Sweep {
            lifetimes,
            densities,
            thresholds: thresholds.unwrap_or_default(),
            budgets: budgets.points,
            own,
            target: budgets.target,
        })
    }

    /// The lifetimes and the densities, with defaults for those that were not given.
    fn axes(
        &self,
        profile: &Profile,
        lifetimes: Option<Vec<f64>>,
        densities: Option<Vec<f64>>,
    ) -> (Vec<f64>, Vec<f64>) {
        let own = self.analysis.options.thresholds();
        let long = parting::lifetime(profile).value;
        let lifetimes = lifetimes.unwrap_or_else(|| {
            let mut values = parting::lifetimes_admitting(profile, &LIFETIME_SHARES);
            values.push(long);
            with_current(values, own.lifetime)
        });
        let densities = densities.unwrap_or_else(|| {
            let values = parting::densities_admitting(profile, long, &DENSITY_SHARES);
            with_current(values, own.density)
        });
        (lifetimes, densities)
    }
}
