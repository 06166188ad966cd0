//! What a job found, as JSON and as a few lines for a terminal.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::heap::HeapViews;
use crate::error::Warning;
use crate::views::text::size;

use crate::analysis::{Findings, Kind, Options, StageTime};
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
    upload: serde_json::Value,
    options: &'a Options,
    stages: &'a [StageTime],
}

impl HeapViews {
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
            code_growth: (instructions > 0).then(
                || json!({"cloned_instructions": self.analysis.plan.cloned_size(program), "instructions": instructions}),
            ),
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

    pub fn summary(&self, score: &Score) -> String {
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
        text
    }
}
