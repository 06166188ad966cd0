//! Times the service as its clients see it, with real processes on loopback.
//!
//! ```text
//! cargo bench --bench service                            a generated program of 100,000 contexts
//! cargo bench --bench service -- FILE [QUERY]            such as: app.memprofdata 'cold_lifetime=0'
//! .ci/services run cargo bench --bench service           on PostgreSQL and S3
//! ```

#[path = "../tests/support/mod.rs"]
mod support;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use support::*;

const RUNS: usize = 5;
const WORKERS: usize = 2;
const CLIENTS: u64 = 4;

struct Input {
    bytes: Vec<u8>,
    query: String,
}

fn main() {
    let mut arguments = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench");
    let bytes = arguments
        .next()
        .map_or_else(|| program(1, 12_500), |path| std::fs::read(path).unwrap());
    let input = Input {
        bytes,
        query: arguments.next().unwrap_or_default(),
    };
    let stores = if site().is_cluster() {
        "PostgreSQL and S3"
    } else {
        "SQLite and a folder"
    };
    println!(
        "{:.1} MB of input, on {stores}",
        input.bytes.len() as f64 / 1e6
    );

    one_job(&input);
    views(&input);
    polls_beside_jobs(&input);
    polls_beside_views(&input);
    for workers in [1, 2] {
        let small = throughput(workers, 400, |seed| Input {
            bytes: program(seed, 10),
            query: String::new(),
        });
        let large = throughput(workers, 12, |_| Input {
            bytes: input.bytes.clone(),
            query: input.query.clone(),
        });
        println!(
            "{workers} worker(s): {large:.2} jobs/s of the input, {small:.0} jobs/s of 80 contexts"
        );
    }
}

fn site() -> Site {
    if std::env::var_os("COLDCALL_TEST_POSTGRES").is_some() {
        Site::cluster()
    } else {
        Site::local()
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1]
}

/// Each run has empty stores, so that every file is really written.
fn one_job(input: &Input) {
    let (mut times, mut job_peak, mut server_peak) = (Vec::new(), 0, 0);
    for _ in 0..RUNS {
        let (site, bytes) = (site(), input.bytes.clone());
        let server = site.serve("");
        times.push(timed(|| server.succeeded(&server.submit(&input.query, bytes))).1);
        job_peak = job_peak.max(
            server.wait_for_log("job analyzed")["peak_bytes"]
                .as_u64()
                .unwrap(),
        );
        server_peak = server_peak.max(peak_bytes(server.pid()));
    }
    let (median, worst) = (percentile(&mut times, 50), percentile(&mut times, 100));
    println!("upload to succeeded: median {median:.0?}, worst {worst:.0?} of {RUNS}");
    println!(
        "peak memory: job {} MB, server {} MB",
        job_peak / 1_000_000,
        server_peak / 1_000_000
    );
}

fn peak_bytes(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status
        .split_whitespace()
        .skip_while(|&word| word != "VmHWM:")
        .nth(1)
        .unwrap()
        .parse::<u64>()
        .unwrap()
        << 10
}

fn views(input: &Input) {
    let site = site();
    let server = site.serve("");
    let id = server.submit(&input.query, input.bytes.clone());
    server.succeeded(&id);
    for route in [
        "contexts",
        "contexts?outcome=missed",
        "allocations",
        "graph.dot?allocation=0&max_nodes=200",
        "graph.json?max_nodes=200",
        "graph.dot?stage=postbuild&max_nodes=200",
        "graph.dot?stage=clonefuncassign&context=0",
    ] {
        let fetch = || timed(|| server.result(&id, route)).1;
        let (first, mut warm) = (fetch(), [(); 21].map(|()| fetch()));
        println!(
            "{route}: first {first:.1?}, then a median of {:.1?}",
            percentile(&mut warm, 50)
        );
    }
    println!(
        "cache: {:.0} MB",
        server.metric("coldcall_cache_bytes") / 1e6
    );
}

/// Polls a job every few milliseconds while reruns keep a queue in front of every worker.
fn polls_beside_jobs(input: &Input) {
    let (site, done) = (site(), AtomicBool::new(false));
    let server = site.serve(&format!("--workers {WORKERS}"));
    let id = server.submit(&input.query, input.bytes.clone());
    server.succeeded(&id);
    let mut times: Vec<_> = std::thread::scope(|scope| {
        for _ in 0..2 * WORKERS {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    server.succeeded(&server.post(&format!("/v1/jobs/{id}/rerun")).accepted());
                }
            });
        }
        wait_until("every worker is busy", || {
            server.list("state=running").len() == WORKERS
        });
        let times = poll_times(&server, &id);
        done.store(true, Ordering::Relaxed);
        times
    });
    let (median, tail) = (percentile(&mut times, 50), percentile(&mut times, 99));
    println!("status polls with {WORKERS} busy workers: median {median:.2?}, p99 {tail:.2?}");
}

fn poll_times(server: &Api, id: &str) -> Vec<Duration> {
    let poll = |_| {
        std::thread::sleep(Duration::from_millis(3));
        timed(|| server.job(id)).1
    };
    (0..2_000).map(poll).collect()
}

/// Polls a job while eight clients download it with gzip, and others ask for sweeps, SVGs and diffs that are new each time.
fn polls_beside_views(input: &Input) {
    let (site, done) = (site(), AtomicBool::new(false));
    let server = site.serve("");
    let id = server.submit(&input.query, input.bytes.clone());
    server.succeeded(&id);
    let has_profile = server.result_json(&id, "report")["upload"]["has_profile"] == true;
    let route = |client: usize, round: usize| match client {
        0 => format!("sweep?budgets=1,10,100,{round}"),
        1 => "graph.svg".into(),
        2 => format!("diff/{id}"),
        _ if has_profile => "profile.yaml".into(),
        _ => "program".into(),
    };
    let keep_asking = |client| {
        for round in (0..).take_while(|_| !done.load(Ordering::Relaxed)) {
            let request = server.get(&format!("/v1/jobs/{id}/{}", route(client, round)));
            let mut answer = request.header("accept-encoding", "gzip").answer(200);
            answer.copy_to(&mut std::io::sink()).unwrap();
        }
    };
    let mut times = std::thread::scope(|scope| {
        for client in 0..11 {
            scope.spawn(move || keep_asking(client));
        }
        let times = poll_times(&server, &id);
        done.store(true, Ordering::Relaxed);
        times
    });
    let (median, tail) = (percentile(&mut times, 50), percentile(&mut times, 99));
    println!("status polls beside heavy views: median {median:.2?}, p99 {tail:.2?}");
}

/// Jobs per second from the first upload to the last result, with one API process and `workers` worker processes.
fn throughput(workers: usize, jobs: u64, input: impl Fn(u64) -> Input + Sync) -> f64 {
    let site = site();
    let server = site.serve("--workers 0");
    let _workers: Vec<_> = (0..workers).map(|_| site.worker("--workers 1")).collect();
    let client = |number| {
        let inputs = (number..jobs).step_by(CLIENTS as usize).map(&input);
        let ids: Vec<_> = inputs
            .map(|input| server.submit(&input.query, input.bytes))
            .collect();
        ids.iter().for_each(|id| drop(server.succeeded(id)));
    };
    let ((), time) = timed(|| {
        std::thread::scope(|scope| {
            (0..CLIENTS).for_each(|number| drop(scope.spawn(move || client(number))))
        });
    });
    jobs as f64 / time.as_secs_f64()
}
