//! What a job may be asked: the same names as flags, query parameters and stored JSON.

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use super::growth::MaxGrowth;
use super::threshold::Threshold;
use crate::error::{Code, InputError};
use crate::planner::partition;
use crate::profile::parting::{self, Choice};
use crate::profile::{Profile, Thresholds};
use crate::program::{Origin, Program};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Planner {
    /// LLVM's algorithm: clone graph nodes, merge them, assign them to functions
    Classic,
    /// Never hints a notcold context cold, and can keep to a budget
    Partition,
}

impl Planner {
    /// LLVM's algorithm has no way to keep originals notcold.
    pub fn usual_cold_originals(self) -> ColdOriginals {
        match self {
            Self::Classic => ColdOriginals::Allow,
            Self::Partition => DEFAULT.cold_originals,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Recursion {
    /// The number of trips round a cycle never decides a hint, so the plan holds on other runs
    Fold,
    /// Reaches the ceiling, but learns the recursion depths of this profile
    Unroll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ColdOriginals {
    /// Hints the most, but a caller that the profile never saw gets the cold hint too
    Allow,
    /// A function that has notcold callers hints cold only in its clones
    Forbid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ExplicitNew {
    /// As clang's back end does by default
    Unhinted,
    /// As it does with -mllvm -optimize-nobuiltin-hot-cold-new-new
    Hinted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Args)]
#[serde(default)]
pub struct Options {
    /// Which planner's plan is served
    #[arg(long, value_enum, default_value_t = DEFAULT.planner)]
    pub planner: Planner,
    /// Cold memory lives at least this long on average; auto chooses from the profile
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT.cold_lifetime)]
    pub cold_lifetime: Threshold,
    /// Cold memory has fewer accesses per byte per second than this; auto chooses from the profile
    #[arg(long, value_name = "ACCESSES", default_value_t = DEFAULT.cold_density)]
    pub cold_density: Threshold,
    /// Take every context that runs through this function as cold; repeat it for more
    #[arg(long, value_name = "FUNCTION")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cold_through: Vec<String>,
    /// Take none that runs through this function as cold; repeat it for more
    #[arg(long, value_name = "FUNCTION")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub never_cold: Vec<String>,
    /// Hint a chain that has both types when this share of its bytes is cold
    #[arg(long, value_name = "PERCENT", default_value_t = DEFAULT.min_cold_percent)]
    pub min_cold_percent: f64,
    /// How many tail calls in a row may be missing from a stack
    #[arg(long, value_name = "CALLS", default_value_t = DEFAULT.tail_call_depth)]
    pub tail_call_depth: u32,
    /// How the partition planner treats cycles
    #[arg(long, value_enum, default_value_t = DEFAULT.recursion)]
    pub recursion: Recursion,
    /// Whether the original of a function with notcold callers may hint cold, for callers that cannot go to a clone; the classic planner always allows it
    #[arg(long, value_enum, default_value_t = DEFAULT.cold_originals, default_value_if("planner", "classic", "allow"))]
    #[serde(default = "cold_originals_of_earlier_releases")]
    pub cold_originals: ColdOriginals,
    /// Whether ThinLTO's back end hints calls of operator new by name, as it does with -mllvm -optimize-nobuiltin-hot-cold-new-new
    #[arg(long, value_enum, default_value_t = DEFAULT.explicit_new)]
    #[serde(skip_serializing_if = "leaves_explicit_new_unhinted")]
    pub explicit_new: ExplicitNew,
    /// The most function clones that the partition planner may make
    #[arg(long, value_name = "CLONES")]
    pub max_clones: Option<u32>,
    /// The machine code that clones and guards may add to a target, in bytes or as a percentage; the larger of 5% and 256 kB unless given
    #[arg(long, value_name = "BYTES|PERCENT%")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_growth: Option<MaxGrowth>,
    /// The optimized executable or shared library to plan for, from its machine code
    #[arg(long, value_name = "FILE")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
}

const DEFAULT: Options = Options {
    planner: Planner::Partition,
    cold_lifetime: Threshold::Fixed(200.0),
    cold_density: Threshold::Fixed(0.05),
    cold_through: Vec::new(),
    never_cold: Vec::new(),
    min_cold_percent: 100.0,
    tail_call_depth: 5,
    recursion: Recursion::Fold,
    cold_originals: ColdOriginals::Forbid,
    explicit_new: ExplicitNew::Unhinted,
    max_clones: None,
    max_growth: None,
    target: None,
};

const MOST_OVERRIDES: usize = 100;
pub(super) const MAX_TAIL_CALL_DEPTH: u32 = 64;

/// Their jobs were stored without the option, unless it was `forbid`.
fn cold_originals_of_earlier_releases() -> ColdOriginals {
    ColdOriginals::Allow
}

/// An older server refuses the parameter, so it is written only where it matters.
fn leaves_explicit_new_unhinted(choice: &ExplicitNew) -> bool {
    *choice == DEFAULT.explicit_new
}

impl Default for Options {
    fn default() -> Self {
        DEFAULT
    }
}

impl Options {
    pub fn validate(&self) -> Result<(), InputError> {
        let amount = |value: f64| value.is_finite() && value >= 0.0;
        let (percent, depth) = (self.min_cold_percent, self.tail_call_depth);
        let lifetime = self.cold_lifetime.fixed().unwrap_or_default();
        let density = self.cold_density.fixed().unwrap_or_default();
        let rules = [
            (
                "cold_lifetime",
                lifetime,
                amount(lifetime),
                "seconds, 0 or more".into(),
            ),
            (
                "cold_density",
                density,
                amount(density),
                "a density of 0 or more".into(),
            ),
            (
                "min_cold_percent",
                percent,
                (0.0..=100.0).contains(&percent),
                "a share from 0 to 100".into(),
            ),
            (
                "tail_call_depth",
                depth.into(),
                depth <= MAX_TAIL_CALL_DEPTH,
                format!("at most {MAX_TAIL_CALL_DEPTH}"),
            ),
        ];
        if let Some((name, value, _, wanted)) = rules.iter().find(|rule| !rule.2) {
            return Err(InputError::new(
                Code::InvalidOption,
                format!("{name} is {value}"),
                format!("give {wanted}"),
            ));
        }
        if self.cold_through.len() + self.never_cold.len() > MOST_OVERRIDES {
            let cause = format!("cold_through and never_cold name over {MOST_OVERRIDES} functions");
            return Err(InputError::new(
                Code::InvalidOption,
                cause,
                "name their common callers",
            ));
        }
        let budgets = [
            ("max_clones", self.max_clones.is_some()),
            ("max_growth", self.max_growth.is_some()),
            (
                "cold_originals",
                self.cold_originals == ColdOriginals::Forbid,
            ),
        ];
        if let Some((budget, _)) = budgets.into_iter().find(|&(_, is_set)| is_set)
            && self.planner == Planner::Classic
        {
            let cause = format!("the classic planner cannot keep to {budget}");
            return Err(InputError::new(
                Code::InvalidOption,
                cause,
                format!("use the partition planner, or drop {budget}"),
            ));
        }
        if self.max_growth.is_some() && self.target.is_none() {
            let cause = "max_growth counts machine code, and there is no target";
            return Err(InputError::new(
                Code::InvalidOption,
                cause,
                "name a target, or use max_clones",
            ));
        }
        Ok(())
    }

    /// In bytes. Only the partition planner keeps to it, and only a linked target has machine code.
    pub fn growth_budget(&self, program: &Program) -> Option<u64> {
        let growth = self
            .max_growth
            .unwrap_or(MaxGrowth::default_for(program.code_bytes));
        (program.origin == Origin::Target).then(|| growth.bytes(program.code_bytes))
    }

    pub fn partition(&self) -> partition::Settings {
        partition::Settings {
            fold_recursion: self.recursion == Recursion::Fold,
            min_cold_percent: self.min_cold_percent,
            allow_cold_originals: self.cold_originals == ColdOriginals::Allow,
        }
    }

    pub fn budget(&self, program: &Program) -> partition::Budget {
        partition::Budget {
            max_clones: self.max_clones,
            max_growth: self.growth_budget(program),
        }
    }

    /// These options with a number for each `auto`, and a sentence on why it was chosen.
    pub fn settled(&self, profile: Option<&Profile>) -> Result<(Self, Vec<String>), InputError> {
        let mut reasons = Vec::new();
        let mut settle = |name: &str, given: Threshold, choose: &dyn Fn(&Profile) -> Choice| match (
            given, profile,
        ) {
            (Threshold::Fixed(value), _) => Ok(value),
            (Threshold::Auto, Some(profile)) => {
                let Choice { value, reason } = choose(profile);
                reasons.push(format!("{name} is {value}, because {reason}"));
                Ok(value)
            }
            (Threshold::Auto, None) => Err(InputError::new(
                Code::InvalidOption,
                format!("{name} is auto, and there is no heap profile to choose from"),
                "send the profile too, or give a number",
            )),
        };
        let lifetime = settle("cold_lifetime", self.cold_lifetime, &parting::lifetime)?;
        let density = settle("cold_density", self.cold_density, &|profile| {
            parting::density(profile, lifetime)
        })?;
        let options = Self {
            cold_lifetime: Threshold::Fixed(lifetime),
            cold_density: Threshold::Fixed(density),
            ..self.clone()
        };
        Ok((options, reasons))
    }

    /// One that is not at its default.
    pub fn first_only_for_memprof(&self) -> Option<&'static str> {
        let options = [
            ("cold_lifetime", self.cold_lifetime != DEFAULT.cold_lifetime),
            ("cold_density", self.cold_density != DEFAULT.cold_density),
            ("explicit_new", self.explicit_new != DEFAULT.explicit_new),
        ];
        options
            .into_iter()
            .find_map(|(name, is_set)| is_set.then_some(name))
    }

    pub fn has_auto_thresholds(&self) -> bool {
        [self.cold_lifetime, self.cold_density] == [Threshold::Auto; 2]
    }

    /// Only for [settled](Self::settled) options, as those of an analysis are.
    pub fn thresholds(&self) -> Thresholds {
        let number = |threshold: Threshold| threshold.fixed().expect("the options are settled");
        Thresholds {
            lifetime: number(self.cold_lifetime),
            density: number(self.cold_density),
        }
    }
}
