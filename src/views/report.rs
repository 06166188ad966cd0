//! What a heap job found, as JSON.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::alive::Alive;
use super::heap::HeapViews;
use super::recording::Recorded;
use super::summary::Summary;
use crate::analysis::{Findings, HeapAnalysis, Kind, LeftAlone, Options, Override, StageTime};
use crate::error::Warning;
use crate::native::matching::Matching;
use crate::plan::growth::Growth;
use crate::program::Origin;
use crate::replay::ledger::Line;
use crate::replay::{Outcome, Score};

#[derive(Serialize)]
struct Report<'a> {
    kind: Kind,
    score: Score,
    planners: serde_json::Value,
    ledger: serde_json::Value,
    /// Where a profile gives lifetimes.
    alive: Option<Alive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recording: Option<Recorded>,
    /// What each `cold_through` and `never_cold` did.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    overrides: &'a [Override],
    warnings: &'a [Warning],
    /// Where the objects give instruction counts.
    code_growth: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<TargetReport<'a>>,
    upload: serde_json::Value,
    /// With a number in place of each `auto`.
    options: &'a Options,
    threshold_reasons: &'a [String],
    stages: &'a [StageTime],
}

#[derive(Serialize)]
struct LedgerLine {
    outcome: &'static str,
    bytes: u64,
    contexts: u64,
    reason: &'static str,
    remedy: Option<&'static str>,
}

/// What a plan promises of a linked target, and what it costs in machine code.
#[derive(Serialize)]
struct TargetReport<'a> {
    /// On the profiled input, the program asks for so many bytes with the cold hint.
    promised_bytes: u64,
    code_bytes: u64,
    max_growth_bytes: u64,
    clone_bytes: u64,
    guards: u64,
    guard_bytes: u64,
    matching: Matching,
    left_alone: &'a [LeftAlone],
}

impl HeapViews {
    fn target_report<'a>(&self, findings: &'a Findings) -> Option<TargetReport<'a>> {
        let HeapAnalysis {
            options,
            program,
            plan,
            ..
        } = &self.analysis;
        let max_growth_bytes = options.growth_budget(program)?;
        let Growth {
            clone_bytes,
            guards,
            guard_bytes,
        } = plan.growth(program);
        Some(TargetReport {
            promised_bytes: self.ledger().bytes(Outcome::gets_cold_hint),
            code_bytes: program.code_bytes,
            max_growth_bytes,
            clone_bytes,
            guards,
            guard_bytes,
            matching: findings.matching,
            left_alone: &findings.left_alone,
        })
    }

    fn report<'a>(&'a self, findings: &'a Findings) -> Report<'a> {
        let HeapAnalysis {
            options,
            profile,
            program,
            ..
        } = &self.analysis;
        let ledger = self.ledger();
        let contexts = profile
            .as_ref()
            .map_or(program.contexts.len(), |profile| profile.samples.len());
        Report {
            kind: Kind::Heap,
            score: findings.score,
            planners: json!({"classic": findings.classic, "partition": findings.partition}),
            ledger: json!({
                "cold_bytes": ledger.bytes(Outcome::is_cold),
                "missed_bytes": ledger.bytes(Outcome::is_miss),
                "runtime_bytes": ledger.bytes(|outcome| outcome == Outcome::Runtime),
                "is_upper_bound": findings.is_upper_bound,
                "outcomes": self.ledger_lines(),
            }),
            alive: profile
                .as_ref()
                .and_then(|profile| Alive::new(profile, ledger)),
            recording: self.recorded(),
            overrides: &findings.overrides,
            warnings: &findings.warnings,
            code_growth: self.growth_in_instructions(),
            target: self.target_report(findings),
            upload: json!({
                "contexts": contexts,
                "bytes": ledger.bytes(|_| true),
                "has_profile": profile.is_some(),
                "modules": program.modules.len(),
            }),
            options,
            threshold_reasons: &findings.threshold_reasons,
            stages: &findings.stage_times,
        }
    }

    fn ledger_lines(&self) -> Vec<LedgerLine> {
        let describe = |Line {
                            outcome,
                            bytes,
                            contexts,
                        }| LedgerLine {
            outcome: outcome.name(),
            bytes,
            contexts,
            reason: self.analysis.reason(outcome),
            remedy: self.analysis.remedy(outcome),
        };
        self.ledger().lines().into_iter().map(describe).collect()
    }

    fn growth_in_instructions(&self) -> Option<serde_json::Value> {
        let HeapAnalysis { program, plan, .. } = &self.analysis;
        let functions = program.functions.rows().iter();
        let instructions: u64 = functions.map(|function| u64::from(function.size)).sum();
        let cloned = plan.cloned_size(program);
        (instructions > 0 && program.origin != Origin::Target)
            .then(|| json!({"cloned_instructions": cloned, "instructions": instructions}))
    }

    pub fn write_report(&self, findings: &Findings, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, &self.report(findings))?;
        writeln!(out)
    }

    pub fn summary(&self, findings: &Findings) -> Summary {
        serde_json::to_vec(&self.report(findings))
            .and_then(|report| serde_json::from_slice(&report))
            .expect("a summary is a part of a report")
    }
}
