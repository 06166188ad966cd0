//! Draws touched and resident memory over time, as SVG.

use std::io::{self, Write};

use super::report::Report;
use super::run::{Interval, Run};
use crate::views::text::size;

const WIDTH: f64 = 720.0;
const HEIGHT: f64 = 420.0;
// The edges of the plot. The title and the legend are above it.
const LEFT: f64 = 80.0;
const RIGHT: f64 = 696.0;
const TOP: f64 = 92.0;
const BOTTOM: f64 = 380.0;
const LINE_HEIGHT: f64 = 20.0;
const GAP: f64 = 8.0;
const LONGEST_LABEL: usize = 80;
/// Orange and blue, which stay apart under colour blindness.
const COLOURS: [&str; 2] = ["#d55e00", "#0072b2"];
const TOUCHED_STYLE: &str = r#"stroke-width="2.5""#;
const RESIDENT_STYLE: &str = r#"stroke-width="1" stroke-dasharray="5 4""#;

/// Runs from 0 to a whole number of round steps.
struct Axis {
    step: f64,
    steps: u32,
}

impl Axis {
    fn covering(largest: f64) -> Self {
        const MOST_STEPS: f64 = 6.0;
        let largest = if largest > 0.0 { largest } else { 1.0 };
        let least_step = largest / MOST_STEPS;
        let power = 10_f64.powf(least_step.log10().floor());
        let mut round_steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
        let step = round_steps.find(|&step| step >= least_step);
        let step = step.unwrap_or(10.0 * power);
        Self {
            step,
            steps: (largest / step).ceil() as u32,
        }
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        (0..=self.steps).map(|tick| f64::from(tick) * self.step)
    }

    fn share(&self, value: f64) -> f64 {
        value / (self.step * f64::from(self.steps))
    }
}

struct Plot {
    time: Axis,
    memory: Axis,
}

impl Plot {
    fn x(&self, seconds: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * self.time.share(seconds)
    }

    fn y(&self, bytes: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * self.memory.share(bytes)
    }

    fn write_axes(&self, out: &mut dyn Write) -> io::Result<()> {
        for bytes in self.memory.ticks() {
            let y = self.y(bytes);
            writeln!(out, r##"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="#ddd"/>"##)?;
            let label = size(bytes as u64).replace(".0 ", " ");
            let x = LEFT - GAP;
            writeln!(
                out,
                r#"<text x="{x}" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#
            )?;
        }
        let decimals = (-self.time.step.log10().floor()).max(0.0) as usize;
        for seconds in self.time.ticks() {
            let (x, y) = (self.x(seconds), BOTTOM + LINE_HEIGHT);
            writeln!(
                out,
                r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{seconds:.decimals$} s</text>"#
            )?;
        }
        Ok(())
    }

    /// A level stretch for each interval, since its figure is not that of one moment.
    fn steps(&self, run: &Run, bytes: fn(&Interval) -> u64) -> String {
        let mut points = Vec::new();
        for interval in &run.intervals {
            let y = self.y(bytes(interval) as f64);
            for seconds in [interval.start_seconds, interval.end_seconds] {
                points.push(format!("{:.1},{y:.1}", self.x(seconds)));
            }
        }
        points.join(" ")
    }
}

pub fn write_svg(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let runs = || report.commands.iter().flat_map(|measured| &measured.runs);
    let intervals = runs().flat_map(|run| &run.intervals);
    let most_bytes = intervals
        .map(|interval| interval.memory.resident_bytes)
        .max();
    let plot = Plot {
        time: Axis::covering(runs().map(|run| run.seconds).fold(0.0, f64::max)),
        memory: Axis::covering(most_bytes.unwrap_or(0) as f64),
    };
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">"#
    )?;
    writeln!(out, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    let mut y = LINE_HEIGHT + GAP;
    writeln!(
        out,
        r#"<text x="{LEFT}" y="{y}" font-weight="bold">Memory touched in each {} s (solid), and resident (dashed)</text>"#,
        report.interval_seconds
    )?;
    plot.write_axes(out)?;
    for (measured, colour) in report.commands.iter().zip(COLOURS) {
        y += LINE_HEIGHT;
        let label = escape(&format!("{:.LONGEST_LABEL$}", measured.command));
        writeln!(
            out,
            r#"<text x="{LEFT}" y="{y}" fill="{colour}">{label}</text>"#
        )?;
        writeln!(
            out,
            r#"<g fill="none" stroke="{colour}" stroke-opacity="0.75">"#
        )?;
        for run in &measured.runs {
            let resident = plot.steps(run, |interval| interval.memory.resident_bytes);
            writeln!(out, r#"<polyline {RESIDENT_STYLE} points="{resident}"/>"#)?;
            let touched = plot.steps(run, |interval| interval.memory.touched_bytes);
            writeln!(out, r#"<polyline {TOUCHED_STYLE} points="{touched}"/>"#)?;
        }
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")
}

fn escape(text: &str) -> String {
    let printable = text.replace(char::is_control, " ");
    printable
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
