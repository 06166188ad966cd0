//! Many faults at once: kills, pauses and dropped connections.
//!
//! `COLDCALL_CHAOS_JOBS=10000` makes it a long run.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::*;

on_each_setup!(every_accepted_job_ends_in_one_right_result);

/// Faults are counted for each round of so many jobs, and the inputs repeat.
const JOBS_IN_ROUND: u64 = 200;
const CLIENTS: usize = 16;
const SERVERS: usize = 2;
const WORKERS: usize = 2;
/// On a slow machine endless kills would let no job finish.
const MOST_KILLS_IN_ROUND: u64 = 60;
const KILLS_BETWEEN_PAUSES: u64 = 12;
/// Longer than a lease, and than PostgreSQL lets a transaction be silent.
const PAUSE: Duration = Duration::from_millis(2500);
const PACKETS_BETWEEN_DROPS: u32 = 3000;
const REQUESTS_BETWEEN_DROPS: u32 = 20;

fn input(seed: u64) -> Vec<u8> {
    program(seed % JOBS_IN_ROUND, 1 + seed as usize % 20)
}

struct Farm<'a> {
    site: &'a Site,
    jobs: u64,
    /// The line to PostgreSQL, which loses connections.
    relay: Option<Relay>,
    /// A killed server's port may go to another test's, which must not be taken for ours.
    token: String,
    urls: Mutex<[String; SERVERS]>,
}

impl Farm<'_> {
    /// The first places are the servers'.
    fn start(&self, place: usize) -> Process {
        let faults = "--lease 2s --max-attempts 1000 --database-timeout 3s";
        let mut command = match place < SERVERS {
            true => self.site.command(
                "serve",
                &format!(
                    "--workers 1 {faults} --retention-interval 200ms --write-token {}",
                    self.token
                ),
            ),
            false => self
                .site
                .command("worker", &format!("--workers 2 {faults}")),
        };
        command.envs(
            self.relay
                .iter()
                .map(|relay| ("COLDCALL_DATABASE_URL", &relay.url)),
        );
        let process = eventually("a process starts on that line", || {
            Process::start(&mut command).ok()
        });
        if let Some(url) = self.urls.lock().unwrap().get_mut(place) {
            url.clone_from(&process.url);
        }
        process
    }

    /// Tries servers at random until one answers with `status`.
    fn call(
        &self,
        status: u16,
        request: impl Fn(&Api) -> reqwest::blocking::RequestBuilder,
    ) -> Vec<u8> {
        eventually("a server answers", || {
            let api = Api::new(&self.urls.lock().unwrap()[fastrand::usize(..SERVERS)]);
            let mut request = request(&api).bearer_auth(&self.token);
            if fastrand::u32(..REQUESTS_BETWEEN_DROPS) == 0 {
                request = request.timeout(Duration::from_millis(fastrand::u64(1..20)));
            }
            let response = request.send().ok()?;
            if response.status() == 503 {
                return None;
            }
            let ours = response.headers().get("x-request-id").is_some() && response.status() != 401;
            ours.then(|| response.answer(status).bytes().ok())?
                .map(Vec::from)
        })
    }

    fn json(
        &self,
        status: u16,
        request: impl Fn(&Api) -> reqwest::blocking::RequestBuilder,
    ) -> Value {
        serde_json::from_slice(&self.call(status, request)).unwrap()
    }

    fn all_jobs(&self) -> BTreeMap<String, Value> {
        let mut jobs = BTreeMap::new();
        let mut path = Some("/v1/jobs?limit=1000".to_owned());
        while let Some(next) = path {
            let page = self.json(200, |api| api.get(&next));
            for job in page["jobs"].as_array().unwrap() {
                jobs.insert(job["id"].as_str().unwrap().into(), job.clone());
            }
            path = page["next_cursor"]
                .as_str()
                .map(|cursor| format!("/v1/jobs?limit=1000&cursor={cursor}"));
        }
        jobs
    }

    /// Submits its share of the jobs, and returns each as it was first seen finished.
    fn client(&self, number: u64) -> Vec<(u64, Value)> {
        let run = |seed| {
            let post = |api: &Api| {
                api.post("/v1/jobs")
                    .header("idempotency-key", seed)
                    .body(input(seed))
            };
            let path = format!(
                "/v1/jobs/{}?wait=5",
                self.json(202, post)["id"].as_str().unwrap()
            );
            let poll = || {
                Some(self.json(200, |api| api.get(&path)))
                    .filter(|job| !job["finished_at"].is_null())
            };
            (seed, eventually("the job has finished", poll))
        };
        (number..self.jobs).step_by(CLIENTS).map(run).collect()
    }
}

fn lose_some(_: Packet) -> Fate {
    match fastrand::u32(..2 * PACKETS_BETWEEN_DROPS) {
        0 => Fate::HangUp,
        1 => Fate::Drop,
        _ => Fate::Pass,
    }
}

fn every_accepted_job_ends_in_one_right_result(site: &Site) {
    site.reserve_postgres();
    let jobs =
        std::env::var("COLDCALL_CHAOS_JOBS").map_or(JOBS_IN_ROUND, |jobs| jobs.parse().unwrap());
    let most_kills = MOST_KILLS_IN_ROUND * jobs.div_ceil(JOBS_IN_ROUND);
    let farm = &Farm {
        site,
        jobs,
        relay: site
            .is_cluster()
            .then(|| Relay::judging(&site.postgres_url(), lose_some)),
        token: format!("{:x}", fastrand::u64(..)),
        urls: Mutex::default(),
    };
    let mut processes: Vec<_> = (0..SERVERS + WORKERS)
        .map(|place| farm.start(place))
        .collect();
    let (mut random, mut kills) = (fastrand::Rng::with_seed(7), 0);
    let mut pauses = 0;

    let seen: BTreeMap<u64, Value> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS as u64)
            .map(|number| scope.spawn(move || farm.client(number)))
            .collect();
        while kills < most_kills && !clients.iter().all(|client| client.is_finished()) {
            std::thread::sleep(Duration::from_millis(random.u64(50..400)));
            let place = random.usize(..processes.len());
            if kills % KILLS_BETWEEN_PAUSES == 1 {
                let paused = processes[random.usize(..processes.len())].pid();
                signal(paused, Signal::STOP);
                std::thread::sleep(PAUSE);
                signal(paused, Signal::CONT);
                pauses += 1;
            }
            processes[place].kill();
            processes[place] = farm.start(place);
            kills += 1;
            if site.is_cluster() && [2, 8].contains(&kills) {
                site.without_postgres(|| std::thread::sleep(Duration::from_millis(500)));
            }
        }
        clients
            .into_iter()
            .flat_map(|client| client.join().unwrap())
            .collect()
    });

    let listed = farm.all_jobs();
    assert_eq!((seen.len() as u64, listed.len() as u64), (jobs, jobs));
    let mut plans = BTreeMap::new();
    for (&seed, job) in &seen {
        let id = job["id"].as_str().unwrap();
        assert!(job["state"] == "succeeded" && listed[id] == *job, "{job:#}");
        let plan_here = || site.analyze(&[site.write("input.json", &input(seed))], "", "--plan");
        let served = farm.call(200, |api| api.get(&format!("/v1/jobs/{id}/plan")));
        assert!(
            served == *plans.entry(seed % JOBS_IN_ROUND).or_insert_with(plan_here),
            "{job:#}"
        );
    }
    let retaken = listed.values().filter(|job| job["attempts"] != 1).count();
    println!(
        "{kills} processes were killed and {pauses} paused, and {retaken} of {jobs} jobs were taken again"
    );
    assert!(retaken > 0, "no kill met a running job");
}
