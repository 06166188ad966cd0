//! What the job would give with other thresholds, and with other budgets of clones.

use std::str::FromStr;

use rayon::prelude::*;
use serde::Serialize;

use super::heap::HeapViews;
use super::query::{SweepQuery, invalid_query};
use crate::arena::Arena;
use crate::error::InputError;
use crate::hash::Map;
use crate::planner::partition;
use crate::profile::{Obstacle, Profile, SampleId, Thresholds, parting};
use crate::program::{Chains, Origin, Program, from_profile};
use crate::replay::ledger::allocation_frames;
use crate::replay::{Checker, Outcome, Score};

const MOST_VALUES: usize = 12;
/// The default grid lets in these shares of the memory held, and of the long-lived bytes.
const LIFETIME_SHARES: [f64; 1] = [0.5];
const DENSITY_SHARES: [f64; 4] = [0.2, 0.45, 0.7, 0.95];

#[derive(Serialize)]
pub struct Sweep {
    lifetimes: Vec<f64>,
    densities: Vec<f64>,
    /// Empty without a profile, whose counters the thresholds need.
    thresholds: Vec<Cell>,
    budgets: Vec<Budget>,
}

#[derive(Serialize)]
struct Cell {
    cold_lifetime: f64,
    cold_density: f64,
    /// Of the whole upload.
    cold_bytes: u64,
    cold_without_cloning_bytes: u64,
    #[serde(flatten)]
    gain: Gain,
}

#[derive(Serialize)]
struct Budget {
    max_clones: u32,
    #[serde(flatten)]
    gain: Gain,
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
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values
}

impl HeapViews {
    /// Every point is a plan of the partition planner, with the job's other options.
    pub fn sweep(&self, query: &SweepQuery) -> Result<Sweep, InputError> {
        let lifetimes = parse("lifetimes", &query.lifetimes, |value: &f64| {
            value.is_finite()
        })?;
        let densities = parse("densities", &query.densities, |value: &f64| {
            value.is_finite()
        })?;
        let budgets = parse("budgets", &query.budgets, |_: &u32| true)?;
        let Some(profile) = &self.analysis.profile else {
            return Ok(Sweep {
                lifetimes: vec![],
                densities: vec![],
                thresholds: vec![],
                budgets: self.sweep_budgets(budgets),
            });
        };
        let thresholds = self.analysis.options.thresholds();
        let long = parting::lifetime(profile).value;
        let lifetimes = lifetimes.unwrap_or_else(|| {
            let mut values = parting::lifetimes_admitting(profile, &LIFETIME_SHARES);
            values.push(long);
            with_current(values, thresholds.lifetime)
        });
        let densities = densities.unwrap_or_else(|| {
            let values = parting::densities_admitting(profile, long, &DENSITY_SHARES);
            with_current(values, thresholds.density)
        });
        let grid: Vec<_> = lifetimes
            .iter()
            .flat_map(|&lifetime| {
                densities
                    .iter()
                    .map(move |&density| Thresholds { lifetime, density })
            })
            .collect();
        let (thresholds, budgets) = rayon::join(
            || self.sweep_thresholds(profile, &grid),
            || self.sweep_budgets(budgets),
        );
        Ok(Sweep {
            lifetimes,
            densities,
            thresholds,
            budgets,
        })
    }

    fn sweep_budgets(&self, budgets: Option<Vec<u32>>) -> Vec<Budget> {
        let chains = Chains::trace(
            &self.analysis.program,
            self.analysis.options.tail_call_depth,
        );
        let planner = partition::Planner::new(
            &self.analysis.program,
            &chains,
            self.analysis.options.partition(),
        );
        let budget = self.analysis.options.budget(&self.analysis.program);
        let mut budgets = budgets.unwrap_or_else(|| {
            let unlimited = partition::Budget {
                max_clones: None,
                ..budget
            };
            let all = planner.plan(unlimited).plan.function_clones();
            [0, 3, 10, 25, 50, 100]
                .map(|percent| (all * percent).div_ceil(100) as u32)
                .into()
        });
        budgets.dedup();
        let checker = Checker::new(
            &self.analysis.program,
            self.analysis.options.tail_call_depth,
        );
        let spend = |max_clones| Budget {
            max_clones,
            gain: checker
                .replay(
                    &planner
                        .plan(partition::Budget {
                            max_clones: Some(max_clones),
                            ..budget
                        })
                        .plan,
                )
                .score
                .into(),
        };
        budgets.into_par_iter().map(spend).collect()
    }

    fn sweep_thresholds(&self, profile: &Profile, grid: &[Thresholds]) -> Vec<Cell> {
        let mut is_lost = Arena::<SampleId, bool>::filled(false, profile.samples.len());
        for &(sample, outcome) in self.analysis.unplanned.iter() {
            is_lost[sample] = matches!(
                outcome,
                Outcome::NoMatchingAllocation | Outcome::InvokedNew | Outcome::ExplicitNew
            )
        }
        let mut by_site: Map<_, Vec<SampleId>> = Map::default();
        for (id, _) in profile
            .samples
            .iter()
            .filter(|&(id, sample)| sample.obstacle.is_none() && !is_lost[id])
        {
            by_site
                .entry(allocation_frames(profile, id))
                .or_default()
                .push(id);
        }
        let cell = |&thresholds: &Thresholds| {
            let is_cold =
                |&sample: &SampleId| thresholds.is_cold(&profile.samples[sample].counters);
            let bytes = |total: u64, sample: SampleId| {
                total.saturating_add(profile.samples[sample].counters.bytes)
            };
            let program = self.program_at(profile, thresholds);
            let chains = Chains::trace(&program, self.analysis.options.tail_call_depth);
            let planner =
                partition::Planner::new(&program, &chains, self.analysis.options.partition());
            let plan = planner
                .plan(self.analysis.options.budget(&self.analysis.program))
                .plan;
            let mut is_planned = Arena::<SampleId, bool>::filled(false, profile.samples.len());
            for sample in program
                .contexts
                .rows()
                .iter()
                .filter_map(|context| context.sample)
            {
                is_planned[sample] = true;
            }
            let settled = by_site
                .values()
                .filter(|samples| samples.iter().all(is_cold))
                .flatten();
            Cell {
                cold_lifetime: thresholds.lifetime,
                cold_density: thresholds.density,
                cold_bytes: profile
                    .samples
                    .ids()
                    .filter(is_cold)
                    .filter(|&id| profile.samples[id].obstacle != Some(Obstacle::Runtime))
                    .fold(0, bytes),
                cold_without_cloning_bytes: settled
                    .copied()
                    .filter(|&sample| !is_planned[sample])
                    .fold(0, bytes),
                gain: Checker::new(&program, self.analysis.options.tail_call_depth)
                    .replay(&plan)
                    .score
                    .into(),
            }
        };
        grid.par_iter().map(cell).collect()
    }

    /// Objects keep the allocations that clang left open at the thresholds that they were compiled with.
    fn program_at(&self, profile: &Profile, thresholds: Thresholds) -> Program {
        if self.analysis.program.origin == Origin::Profile {
            return from_profile::derive(profile, thresholds).program;
        }
        let mut program = self.analysis.program.clone();
        for context in program.contexts.rows_mut() {
            context.cold = context.sample.map_or(context.cold, |sample| {
                thresholds.is_cold(&profile.samples[sample].counters)
            });
        }
        program
    }
}
