//! A heap job's report as a few lines for a terminal.
//!
//! It is read from the report's JSON, so that a job on a server prints what a local one does. The keys that
//! an older server may lack are optional.

use std::fmt;

use serde::Deserialize;

use super::alive::Alive;
use super::recording::Recorded;
use super::text::size;
use crate::analysis::Override;
use crate::error::text::printable;
use crate::error::{Warning, WarningCode};
use crate::native::matching::Matching;
use crate::replay::Score;

#[derive(Deserialize)]
pub struct Summary {
    pub score: Score,
    pub warnings: Vec<Warning>,
    pub recording: Option<Recorded>,
    #[serde(default)]
    overrides: Vec<Override>,
    ledger: Ledger,
    upload: Upload,
    alive: Option<Alive>,
    target: Option<Target>,
    #[serde(default)]
    threshold_reasons: Vec<String>,
}

#[derive(Deserialize)]
struct Ledger {
    cold_bytes: u64,
    missed_bytes: u64,
    #[serde(default)]
    runtime_bytes: u64,
    #[serde(default)]
    is_upper_bound: bool,
    outcomes: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    bytes: u64,
    reason: String,
    /// Only bytes that are missed have one.
    remedy: Option<String>,
}

#[derive(Deserialize)]
struct Upload {
    contexts: u64,
    bytes: u64,
}

#[derive(Deserialize)]
struct Target {
    promised_bytes: u64,
    code_bytes: u64,
    clone_bytes: u64,
    guards: u64,
    guard_bytes: u64,
    matching: Matching,
}

impl Summary {
    pub fn cold_bytes(&self) -> u64 {
        self.ledger.cold_bytes
    }

    /// The cold bytes that get the hint, with or without a clone.
    pub fn hinted_bytes(&self) -> u64 {
        self.ledger
            .cold_bytes
            .saturating_sub(self.ledger.missed_bytes)
    }

    /// The main reason, if there are cold bytes and none gets the hint.
    pub fn nothing_hinted(&self) -> Option<Warning> {
        let lines = self.ledger.outcomes.iter().filter(|line| line.bytes > 0);
        let main = lines
            .max_by_key(|line| line.bytes)
            .filter(|_| self.hinted_bytes() == 0)?;
        let message = format!(
            "nothing is hinted, although {} is cold; for {} of that: {}",
            size(self.ledger.cold_bytes),
            size(main.bytes),
            main.reason
        );
        let remedy = main.remedy.as_deref().unwrap_or("see the report");
        Some(Warning::new(WarningCode::NothingHinted, message, remedy))
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(recording) = &self.recording {
            writeln!(f, "{recording}")?;
        }
        for done in &self.overrides {
            writeln!(
                f,
                "{} {} changed {} of its {} contexts, with {}",
                printable(&done.option),
                printable(&done.function),
                done.changed_contexts,
                done.contexts,
                size(done.changed_bytes)
            )?;
        }
        for reason in &self.threshold_reasons {
            writeln!(f, "{reason}")?;
        }
        let cold = self.ledger.cold_bytes;
        writeln!(
            f,
            "{} of {} is cold, in {} contexts in all",
            size(cold),
            size(self.upload.bytes),
            self.upload.contexts
        )?;
        for Line { bytes, reason, .. } in &self.ledger.outcomes {
            writeln!(
                f,
                "  {:>9} {:5.1}%  {reason}",
                size(*bytes),
                percent(*bytes, cold)
            )?;
        }
        if self.ledger.runtime_bytes > 0 {
            writeln!(
                f,
                "Not counted: {} that the C and C++ runtimes keep for themselves",
                size(self.ledger.runtime_bytes)
            )?;
        }
        let score = &self.score;
        let clones_hint = if score.function_clones == 1 {
            "clone hints"
        } else {
            "clones hint"
        };
        writeln!(
            f,
            "{} {clones_hint} {:.1}% of the {} that cloning can reach; {} is wrongly cold",
            score.function_clones,
            percent(score.hinted_bytes, score.ceiling_bytes),
            size(score.ceiling_bytes),
            size(score.wrongly_cold_bytes),
        )?;
        if self.ledger.is_upper_bound && self.hinted_bytes() > 0 && self.recording.is_none() {
            writeln!(
                f,
                "These hints are an upper bound: only whole objects or a link show which ones a build gets"
            )?;
        }
        if let Some(alive) = &self.alive {
            writeln!(f, "{alive}")?;
        }
        match &self.target {
            Some(target) => write!(f, "{target}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Matching {
            exact_bytes,
            aligned_bytes,
            unmatched_bytes,
            is_of_older_source,
        } = self.matching;
        // The optimizer alone moves a few calls.
        if percent(aligned_bytes, exact_bytes + aligned_bytes + unmatched_bytes) >= 1.0 {
            let cause = match is_of_older_source {
                true => "The profile is of older source",
                false => "Not every call is where the profile has it",
            };
            writeln!(
                f,
                "{cause}: {} matched exactly, {} by alignment, and {} not at all",
                size(exact_bytes),
                size(aligned_bytes),
                size(unmatched_bytes)
            )?;
        }
        let growth = self.clone_bytes + self.guard_bytes;
        let guards = if self.guards == 1 { "guard" } else { "guards" };
        writeln!(
            f,
            "The program will ask for {} with the cold hint; clones and {} {guards} add {} of code ({:.1}%)",
            size(self.promised_bytes),
            self.guards,
            size(growth),
            percent(growth, self.code_bytes)
        )
    }
}
