//! Times `coldcall analyze` and its stages on generated programs, with LLVM 22 beside it when installed.
//!
//! `cargo bench --bench stages -- [llvm] [scaling] [hostile] [ingest RAW EXECUTABLE]`; the first three by default.

mod generate;
mod write;

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const COLDCALL: &str = env!("CARGO_BIN_EXE_coldcall");
const PLANNERS: [&str; 2] = ["classic", "partition"];
/// A virtual machine may hand memory back to its host once it has been free for a few seconds, and touching it then
/// costs many times more. Without this pause a short run gets the last run's memory, and a long one mostly does not.
const IDLE: Duration = Duration::from_secs(6);

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:7.3} s {:5.0} MB", self.seconds, self.megabytes)
    }
}

/// A program with its arguments.
type Run = (&'static str, String);

/// GNU time gives the peak memory.
fn run_once((program, arguments): &Run) -> Outcome<Cost> {
    let mut command = Command::new("time");
    command
        .args(["-f", "%M", "-o", "memory", program])
        .args(arguments.split(' '));
    let start = Instant::now();
    let output = command
        .output()
        .map_err(|error| format!("cannot run GNU time: {error}"))?;
    let seconds = start.elapsed().as_secs_f64();
    if !output.status.success() {
        return Err(format!(
            "{program} {arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        )
        .into());
    }
    Ok(Cost {
        seconds,
        megabytes: fs::read_to_string("memory")?.trim().parse::<f64>()? / 1000.0,
    })
}

/// Each run's median. They take turns, so that a machine whose speed drifts treats them alike.
fn measure<const N: usize>(rounds: usize, pause: Duration, runs: [Run; N]) -> Outcome<[Cost; N]> {
    let mut costs = [(); N].map(|()| Vec::new());
    for _ in 0..rounds {
        for (run, costs) in runs.iter().zip(&mut costs) {
            std::thread::sleep(pause);
            costs.push(run_once(run)?);
        }
    }
    Ok(costs.map(|mut costs| {
        *costs
            .select_nth_unstable_by(rounds / 2, |a, b| a.seconds.total_cmp(&b.seconds))
            .1
    }))
}

fn save(name: &str, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Outcome {
    let mut file = BufWriter::new(File::create(name)?);
    write(&mut file)?;
    Ok(file.flush()?)
}

/// Prints the stages and each planner's score from one job that runs both.
fn explain(input: &str) -> Outcome {
    Command::new(COLDCALL)
        .args(["analyze", input, "--report", "report.json"])
        .output()?;
    let report: Value = serde_json::from_slice(&fs::read("report.json")?)?;
    let list = |key: &str, show: fn(&Value) -> String| {
        Vec::from_iter(report[key].as_array().into_iter().flatten().map(show)).join(", ")
    };
    println!(
        "    stages, ms: {}",
        list("stages", |stage| format!(
            "{} {}",
            stage["name"].as_str().unwrap_or(""),
            stage["milliseconds"]
        ))
    );
    for planner in PLANNERS {
        let number = |key: &str| report["planners"][planner][key].as_f64().unwrap_or(0.0);
        let share = 100.0 * number("hinted_bytes") / number("ceiling_bytes").max(1.0);
        println!(
            "    {planner}: {share:.1}% of the ceiling, {} bytes wrong, {} clones",
            number("wrongly_cold_bytes"),
            number("function_clones")
        );
    }
    println!(
        "    warnings: {}",
        list("warnings", |warning| warning["code"].to_string())
    );
    Ok(())
}

fn plan(input: &str, planner: &str) -> Run {
    (
        COLDCALL,
        format!("analyze {input} --planner {planner} --plan plan.json"),
    )
}

fn beside_llvm() -> Outcome {
    for (contexts, rounds) in [(40_000, 21), (400_000, 5)] {
        save("program.ll", |out| {
            write::ir(&generate::service(contexts), out)
        })?;
        if !Command::new("opt-22")
            .args(["-thinlto-bc", "program.ll", "-o", "program.o"])
            .status()?
            .success()
        {
            return Err("opt-22 refused the generated IR".into());
        }
        let link = "--thinlto-index-only -e main -o /dev/null program.o";
        let pass = "-mllvm -enable-memprof-context-disambiguation -mllvm -supports-hot-cold-new";
        let [classic, partition] = PLANNERS.map(|planner| plan("program.o", planner));
        let runs = [
            ("ld.lld-22", link.into()),
            ("ld.lld-22", format!("{link} {pass}")),
            classic,
            partition,
        ];
        let [bare, peer, planners @ ..] = measure(rounds, Duration::ZERO, runs)?;
        println!(
            "{contexts} contexts, as an object\n  LLVM      {peer}, {:.3} s without the pass",
            bare.seconds
        );
        for (planner, ours) in PLANNERS.into_iter().zip(planners) {
            let (whole, pass) = (
                peer.seconds / ours.seconds,
                (peer.seconds - bare.seconds) / ours.seconds,
            );
            println!(
                "  {planner:9} {ours}: {whole:.1}x the thin link, {pass:.1}x its pass, {:.2} of its memory",
                ours.megabytes / peer.megabytes
            );
        }
        explain("program.o")?;
    }
    Ok(())
}

fn scaling() -> Outcome {
    const SIZES: [usize; 3] = [20_000, 200_000, 2_000_000];
    let mut counts = Vec::new();
    for size in SIZES {
        let program = generate::service(size);
        counts.push(program.contexts());
        save(&format!("{size}.json"), move |out| {
            write::json(&program, out)
        })?;
    }
    for (planner, pause) in PLANNERS
        .into_iter()
        .flat_map(|planner| [(planner, IDLE), (planner, Duration::ZERO)])
    {
        println!("{planner}, on programs as JSON, with {pause:?} between runs");
        let costs = measure(
            5,
            pause,
            SIZES.map(|size| plan(&format!("{size}.json"), planner)),
        )?;
        println!("  {:9} contexts {}", counts[0], costs[0]);
        for (counts, costs) in counts.windows(2).zip(costs.windows(2)) {
            let tenfold = 10.0 * counts[0] as f64 / counts[1] as f64;
            let time = tenfold * costs[1].seconds / costs[0].seconds;
            let memory = tenfold * costs[1].megabytes / costs[0].megabytes;
            println!(
                "  {:9} contexts {}: ten times as many cost {time:.1}x the time, {memory:.1}x the memory",
                counts[1], costs[1]
            );
        }
    }
    explain("2000000.json")
}

fn hostile() -> Outcome {
    for (name, program) in [
        (
            "one allocation with 100,000 callers",
            generate::many_callers(),
        ),
        ("one cycle of 5,000 functions", generate::long_cycle()),
        ("dense tail calls", generate::dense_tail_calls()),
        ("an exponential plan", generate::exponential()),
    ] {
        save("program.json", |out| write::json(&program, out))?;
        println!("{name}");
        let costs = measure(
            3,
            Duration::ZERO,
            PLANNERS.map(|planner| plan("program.json", planner)),
        )?;
        PLANNERS
            .into_iter()
            .zip(costs)
            .for_each(|(planner, cost)| println!("  {planner:9} {cost}"));
        explain("program.json")?;
    }
    Ok(())
}

fn ingest(raw: &Path, executable: &Path) -> Outcome {
    fs::copy(raw, "run.raw")?;
    fs::copy(executable, "app")?;
    let compare = |name: &str, rounds: usize, theirs: &str, ours: &str| -> Outcome {
        let theirs = (
            "llvm-profdata-22",
            format!("merge {theirs} -o llvm.memprofdata"),
        );
        let [peer, ours] = measure(
            rounds,
            Duration::ZERO,
            [
                theirs,
                (
                    COLDCALL,
                    format!("analyze {ours} --profile ours.memprofdata"),
                ),
            ],
        )?;
        println!(
            "{name} to indexed\n  LLVM      {peer}\n  coldcall  {ours}: {:.1}x",
            peer.seconds / ours.seconds
        );
        Ok(())
    };
    compare("raw", 21, "run.raw --profiled-binary app", "run.raw app")?;
    Command::new("llvm-profdata-22")
        .args(["show", "--memory", "llvm.memprofdata"])
        .stdout(File::create("run.yaml")?)
        .status()?;
    compare("YAML", 1, "run.yaml", "run.yaml")
}

fn main() -> Outcome {
    let words: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    let wanted = |part: &str| words.is_empty() || words.iter().any(|word| word == part);
    let files = words
        .iter()
        .skip_while(|word| *word != "ingest")
        .skip(1)
        .map(fs::canonicalize)
        .collect::<Result<Vec<_>, _>>()?;
    let scratch = tempfile::tempdir()?;
    std::env::set_current_dir(&scratch)?;
    if wanted("llvm") {
        match Command::new("ld.lld-22")
            .arg("--version")
            .stdout(Stdio::null())
            .status()
        {
            Ok(_) => beside_llvm()?,
            Err(_) => println!("LLVM is not measured: ld.lld-22 is not installed"),
        }
    }
    if wanted("scaling") {
        scaling()?;
    }
    if wanted("hostile") {
        hostile()?;
    }
    match &files[..] {
        [] => Ok(()),
        [raw, executable] => ingest(raw, executable),
        _ => Err("ingest takes a raw profile and its executable".into()),
    }
}
