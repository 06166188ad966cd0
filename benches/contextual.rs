//! Times 10,000 inlining decisions on contextual profiles of up to a million contexts.

use std::collections::BTreeSet;
use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

const LAYERS: u64 = 10;
const FUNCTIONS_IN_A_LAYER: u64 = 2000;
const CALLSITES: u64 = 4;
const DECISIONS: usize = 10_000;

fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (value ^ value >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 16
}

/// Each function calls four of the next layer.
fn callee(caller: u64, callsite: u64) -> u64 {
    (caller / FUNCTIONS_IN_A_LAYER + 1) * FUNCTIONS_IN_A_LAYER
        + mix(caller * CALLSITES + callsite) % FUNCTIONS_IN_A_LAYER
}

/// Writes a context's keys, and collects the calls that it makes.
fn write_context(
    function: u64,
    yaml: &mut String,
    calls: &mut BTreeSet<(u64, u64)>,
) -> std::fmt::Result {
    let entries = mix(yaml.len() as u64) % 1000 + 1;
    write!(
        yaml,
        "Guid: {function}, Counters: [{entries}, {}, {}]",
        entries / 2,
        entries / 3
    )?;
    if function / FUNCTIONS_IN_A_LAYER + 1 < LAYERS {
        yaml.push_str(", Callsites: [");
        for callsite in 0..CALLSITES {
            calls.insert((function, callsite));
            yaml.push_str("\n    [{");
            write_context(callee(function, callsite), yaml, calls)?;
            yaml.push_str("}],");
        }
        yaml.push(']');
    }
    Ok(())
}

fn analyze(folder: &Path, arguments: &str) -> Result<f64, Box<dyn Error>> {
    let start = Instant::now();
    let output = Command::new(env!("CARGO_BIN_EXE_coldcall"))
        .arg("analyze")
        .args(arguments.split(' '))
        .current_dir(folder)
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(start.elapsed().as_secs_f64())
}

fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    println!("contexts  decisions  contexts touched  inlining  whole job");
    for roots in [1, 3] {
        let (mut yaml, mut calls) = (String::from("Contexts:"), BTreeSet::new());
        for root in 0..roots {
            yaml.push_str("\n  - {TotalRootEntryCount: 1, ");
            write_context(root, &mut yaml, &mut calls)?;
            yaml.push('}');
        }
        fs::write(folder.join("input.yaml"), yaml)?;
        analyze(folder, "input.yaml --profile input.ctxprof")?;

        // Callees before callers, as an inliner goes.
        let mut calls = Vec::from_iter(calls);
        calls.sort_by_key(|&(caller, callsite)| mix(!(caller * CALLSITES + callsite)));
        calls.truncate(DECISIONS);
        calls.sort_unstable_by(|a, b| b.cmp(a));
        let decisions = calls.iter().map(|&(caller, callsite)| {
            json!({"caller": caller.to_string(), "callsite": callsite, "callee": callee(caller, callsite).to_string()})
        });
        fs::write(
            folder.join("decisions.json"),
            Value::from_iter(decisions).to_string(),
        )?;
        let seconds = analyze(
            folder,
            "input.ctxprof decisions.json --profile output.ctxprof --flat flat.json --report report.json",
        )?;

        let report: Value = serde_json::from_slice(&fs::read(folder.join("report.json"))?)?;
        let rows = |key: &str| report[key].as_array().into_iter().flatten();
        let touched: u64 = rows("decisions")
            .filter_map(|decision| decision["contexts"].as_u64())
            .sum();
        let inlining = rows("stages")
            .find(|stage| stage["name"] == "inline")
            .and_then(|stage| stage["milliseconds"].as_f64());
        let (contexts, inlining) = (
            report["contexts_before"].to_string(),
            inlining.ok_or("the report has no inline stage")? / 1000.0,
        );
        println!(
            "{contexts:>8}  {:>9}  {touched:>16}  {inlining:>6.2} s  {seconds:>7.2} s",
            calls.len()
        );
    }
    Ok(())
}
