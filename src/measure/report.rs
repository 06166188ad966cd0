//! Sums up the runs of one or two commands, as JSON and as a few lines for a terminal.

use std::fmt;

use serde::Serialize;

use super::run::{Interval, Run};
use crate::error::{Warning, WarningCode};
use crate::processes::memory::Memory;
use crate::views::text::size;

#[derive(Serialize)]
pub struct Report {
    pub interval_seconds: f64,
    pub skip_seconds: f64,
    pub commands: Vec<Measured>,
    /// The second command's figures over the first's, turn by turn.
    ratio: Option<Ratios>,
    pub warnings: Vec<Warning>,
}

#[derive(Serialize)]
pub struct Measured {
    pub command: String,
    /// In a typical interval. `None` if a run had none.
    touched_bytes: Option<Spread>,
    most_touched_bytes: Option<Spread>,
    anonymous_bytes: Option<Spread>,
    /// `None` unless the command has one.
    cold_heap: Option<ColdHeap>,
    peak_bytes: Option<Spread>,
    seconds: Option<Spread>,
    pub runs: Vec<Run>,
}

#[derive(Serialize)]
struct ColdHeap {
    resident_bytes: Spread,
    touched_bytes: Spread,
}

#[derive(Serialize)]
struct Ratios {
    touched: Option<Spread>,
    anonymous: Option<Spread>,
    peak: Option<Spread>,
    seconds: Option<Spread>,
}

/// One figure over several runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
struct Spread {
    median: f64,
    min: f64,
    max: f64,
}

impl Spread {
    /// `None` if there are no values, or one is missing.
    fn of(values: impl Iterator<Item = Option<f64>>) -> Option<Self> {
        let mut values: Vec<f64> = values.collect::<Option<_>>()?;
        values.sort_by(f64::total_cmp);
        let (&min, &max) = (values.first()?, values.last()?);
        let median = f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2]);
        Some(Self { median, min, max })
    }
}

/// The median over the intervals in which the command worked. One that only sleeps has its idle ones.
fn typical(run: &Run, skip_seconds: f64, bytes: fn(&Memory) -> u64) -> Option<f64> {
    let median = |counts: fn(&Interval) -> bool| {
        let intervals = run.intervals.iter();
        let counted =
            intervals.filter(|interval| interval.start_seconds >= skip_seconds && counts(interval));
        Spread::of(counted.map(|interval| Some(bytes(&interval.memory) as f64)))
    };
    let spread = median(|interval| interval.cpu_seconds > 0.0).or_else(|| median(|_| true))?;
    Some(spread.median)
}

fn cold_heap(runs: &[Run], skip_seconds: f64) -> Option<ColdHeap> {
    let spread = |bytes| Spread::of(runs.iter().map(|run| typical(run, skip_seconds, bytes)));
    let mut intervals = runs.iter().flat_map(|run| &run.intervals);
    intervals.find_map(|interval| interval.memory.cold_heap)?;
    Some(ColdHeap {
        resident_bytes: spread(|memory| memory.cold_heap.unwrap_or_default().resident_bytes)?,
        touched_bytes: spread(|memory| memory.cold_heap.unwrap_or_default().touched_bytes)?,
    })
}

impl Report {
    /// Each command has its text and as many runs as the other.
    pub fn new(
        commands: Vec<(String, Vec<Run>)>,
        interval_seconds: f64,
        skip_seconds: f64,
    ) -> Self {
        let touched = |run: &Run| typical(run, skip_seconds, |memory| memory.touched_bytes);
        let most_touched =
            |run: &Run| typical(run, skip_seconds, |memory| memory.most_touched_bytes);
        let anonymous = |run: &Run| typical(run, skip_seconds, |memory| memory.anonymous_bytes);
        let peak = |run: &Run| Some(run.peak_bytes as f64);
        let seconds = |run: &Run| Some(run.seconds);
        let measured = |(command, runs): (String, Vec<Run>)| Measured {
            command,
            touched_bytes: Spread::of(runs.iter().map(touched)),
            most_touched_bytes: Spread::of(runs.iter().map(most_touched)),
            anonymous_bytes: Spread::of(runs.iter().map(anonymous)),
            cold_heap: cold_heap(&runs, skip_seconds),
            peak_bytes: Spread::of(runs.iter().map(peak)),
            seconds: Spread::of(runs.iter().map(seconds)),
            runs,
        };
        let commands: Vec<Measured> = commands.into_iter().map(measured).collect();
        let ratio = match &commands[..] {
            [first, second] => Some(Ratios {
                touched: ratio(first, second, touched),
                anonymous: ratio(first, second, anonymous),
                peak: ratio(first, second, peak),
                seconds: ratio(first, second, seconds),
            }),
            _ => None,
        };
        Self {
            interval_seconds,
            skip_seconds,
            ratio,
            warnings: commands.iter().flat_map(warnings).collect(),
            commands,
        }
    }
}

fn ratio(
    first: &Measured,
    second: &Measured,
    figure: impl Fn(&Run) -> Option<f64>,
) -> Option<Spread> {
    let turns = first.runs.iter().zip(&second.runs);
    let ratios = turns.map(|(first, second)| Some(figure(second)? / figure(first)?));
    Spread::of(ratios.map(|ratio| ratio.filter(|ratio| ratio.is_finite())))
}

fn warnings(measured: &Measured) -> Vec<Warning> {
    let command = &measured.command;
    let mut warnings = Vec::new();
    if measured.touched_bytes.is_none() {
        warnings.push(Warning::new(
            WarningCode::TooShort,
            format!("`{command}` ended before a whole interval was measured, so what it touched is unknown"),
            "run it for longer, or lower --interval or --skip",
        ));
    }
    if measured.runs.iter().any(|run| run.processes_left > 0) {
        warnings.push(Warning::new(
            WarningCode::ProcessesLeft,
            format!("`{command}` left processes running, which were measured only until it exited"),
            "make it wait for them",
        ));
    }
    warnings
}

/// Such as `1.2 MB (1.1 MB to 1.4 MB)`. The range is left out where it would say nothing.
fn describe(spread: Option<Spread>, show: impl Fn(f64) -> String) -> String {
    let Some(spread) = spread else {
        return "unknown".into();
    };
    let [median, min, max] = [spread.median, spread.min, spread.max].map(show);
    if min == max {
        median
    } else {
        format!("{median} ({min} to {max})")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NOTABLY_MORE: f64 = 1.1;
        let bytes = |spread| describe(spread, |bytes| size(bytes as u64));
        let times = |spread| describe(spread, |ratio| format!("{ratio:.2}"));
        for measured in &self.commands {
            writeln!(f, "{}", measured.command)?;
            let touched = bytes(measured.touched_bytes);
            writeln!(f, "  touched    {touched} in {} s", self.interval_seconds)?;
            if let (Some(touched), Some(most)) =
                (measured.touched_bytes, measured.most_touched_bytes)
                && most.median > touched.median * NOTABLY_MORE
            {
                let most = bytes(Some(most));
                writeln!(
                    f,
                    "             or up to {most}, if its processes use different parts of what they share"
                )?;
            }
            writeln!(f, "  anonymous  {}", bytes(measured.anonymous_bytes))?;
            if let Some(heap) = &measured.cold_heap {
                let [resident, touched] = [heap.resident_bytes, heap.touched_bytes]
                    .map(Some)
                    .map(bytes);
                writeln!(f, "  cold heap  {resident} resident, {touched} touched")?;
            }
            writeln!(f, "  peak       {}", bytes(measured.peak_bytes))?;
            let time = describe(measured.seconds, |seconds| format!("{seconds:.2} s"));
            writeln!(f, "  time       {time}")?;
        }
        if let Some(ratio) = &self.ratio {
            let turns = self.commands[0].runs.len();
            let plural = if turns == 1 { "" } else { "s" };
            writeln!(f, "the second over the first, in {turns} turn{plural}")?;
            writeln!(f, "  touched    {}", times(ratio.touched))?;
            writeln!(f, "  anonymous  {}", times(ratio.anonymous))?;
            writeln!(f, "  peak       {}", times(ratio.peak))?;
            writeln!(f, "  time       {}", times(ratio.seconds))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each interval is a second long, and has its bytes and its CPU time.
    fn run(intervals: &[(u64, f64)]) -> Run {
        let interval = |(second, &(touched_bytes, cpu_seconds)): (usize, &(u64, f64))| Interval {
            start_seconds: second as f64,
            memory: Memory {
                touched_bytes,
                ..Memory::default()
            },
            cpu_seconds,
            ..Interval::default()
        };
        Run {
            seconds: intervals.len() as f64,
            cpu_seconds: 0.0,
            peak_bytes: 1000,
            intervals: intervals.iter().enumerate().map(interval).collect(),
            processes_left: 0,
        }
    }

    #[test]
    fn the_typical_interval_is_a_busy_one() {
        let loads_serves_and_sleeps = run(&[(900, 1.0), (50, 1.0), (40, 1.0), (1, 0.0), (1, 0.0)]);
        for (skip, expected) in [
            (0.0, Some(50.0)),
            (1.0, Some(45.0)),
            (3.0, Some(1.0)),
            (5.0, None),
        ] {
            assert_eq!(
                typical(&loads_serves_and_sleeps, skip, |memory| memory
                    .touched_bytes),
                expected,
                "{skip}"
            );
        }
    }

    #[test]
    fn ratios_compare_runs_of_the_same_turn() {
        let runs = |touched: [u64; 3]| touched.map(|bytes| run(&[(bytes, 1.0)])).to_vec();
        let commands = vec![
            ("a".into(), runs([100, 200, 400])),
            ("b".into(), runs([50, 50, 300])),
        ];
        let text = Report::new(commands, 1.0, 0.0).to_string();
        assert!(
            text.contains("a\n  touched    200 B (100 B to 400 B) in 1 s\n"),
            "{text}"
        );
        assert!(
            text.contains("turns\n  touched    0.50 (0.25 to 0.75)\n"),
            "{text}"
        );
    }
}
