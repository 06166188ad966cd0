//! What a job found, as JSON and as a few lines for a terminal.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::heap::HeapViews;
use crate::error::Warning;
use crate::views::text::size;

use crate::analysis::{Findings, HeapAnalysis, Kind, LeftAlone, Options, StageTime};
use crate::plan::growth::Growth;
use crate::program::Origin;
use crate::replay::{Outcome, Score};

#[derive(Serialize)]
struct Report<'a> {
    kind: Kind,
    score: Score,
    planners: serde_json::Value,
    ledger: serde_json::Value,
    warnings: &'a [Warning],
    /// Where the objects give instruction counts.
    code_growth: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<TargetReport<'a>>,
    upload: serde_json::Value,
    options: &'a Options,
    stages: &'a [StageTime],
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
            promised_bytes: self
                .ledger()
                .bytes(|outcome| outcome.is_cold() && !outcome.is_miss()),
            code_bytes: program.code_bytes,
            max_growth_bytes,
            clone_bytes,
            guards,
            guard_bytes,
            left_alone: &findings.left_alone,
        })
    }

    pub fn write_report(&self, findings: &Findings, out: &mut dyn Write) -> io::Result<()> {
        let (ledger, program) = (self.ledger(), &self.analysis.program);

        let instructions: u64 = program
            .functions
            .rows()
            .iter()
            .map(|function| u64::from(function.size))
            .sum();
        let report = Report {
            kind: Kind::Heap,
            score: findings.score,
            planners: json!({"classic": findings.classic, "partition": findings.partition}),
            ledger: json!({
                "cold_bytes": ledger.bytes(Outcome::is_cold),
                "missed_bytes": ledger.bytes(Outcome::is_miss),
                "outcomes": ledger.lines(),
            }),
            warnings: &findings.warnings,
            code_growth: (instructions > 0 && program.origin != Origin::Target).then(
                || json!({"cloned_instructions": self.analysis.plan.cloned_size(program), "instructions": instructions}),
            ),
            target: self.target_report(findings),
upload: json!({
                "contexts": self.analysis.profile.as_ref().map_or(program.contexts.len(), |profile| profile.samples.len()),
                "bytes": ledger.bytes(|_| true),
                "has_profile": self.analysis.profile.is_some(),
                "modules": program.modules.len(),
            }),
            options: &self.analysis.options, stages: &findings.stage_times,
        };
        serde_json::to_writer_pretty(&mut *out, &report)?;
        writeln!(out)
    }

    pub fn summary(&self, findings: &Findings) -> String {
        let score = &findings.score;
        let ledger = self.ledger();
        let (all, cold) = (ledger.bytes(|_| true), ledger.bytes(Outcome::is_cold));
        let percent = |part: u64, whole: u64| 100.0 * part as f64 / whole.max(1) as f64;
        let mut text = format!(
            "{} of {} is cold, in {} contexts in all\n",
            size(cold),
            size(all),
            ledger.entries.len()
        );
        for line in ledger.lines() {
            _ = writeln!(
                text,
                "  {:>9} {:5.1}%  {}",
                size(line.bytes),
                percent(line.bytes, cold),
                line.reason
            );
        }
        let clones = if score.function_clones == 1 {
            "clone hints"
        } else {
            "clones hint"
        };
        _ = writeln!(
            text,
            "{} {clones} {:.1}% of the {} that cloning can reach; {} is wrongly cold",
            score.function_clones,
            percent(score.hinted_bytes, score.ceiling_bytes),
            size(score.ceiling_bytes),
            size(score.wrongly_cold_bytes),
        );
        if let Some(target) = self.target_report(findings) {
            let growth = target.clone_bytes + target.guard_bytes;
            _ = writeln!(
                text,
                "The program will ask for {} with the cold hint; clones and {} guards add {} of code ({:.1}%)",
                size(target.promised_bytes),
                target.guards,
                size(growth),
                percent(growth, target.code_bytes)
            );
        }
        text
    }
}
