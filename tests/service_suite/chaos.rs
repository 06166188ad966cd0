//! Many faults at once.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;

use crate::support::*;

on_each_setup!(every_accepted_job_ends_in_one_right_result);

const JOBS: u64 = 200;
const CLIENTS: usize = 16;
const SERVERS: usize = 2;
const WORKERS: usize = 2;
/// On a slow machine endless kills would let no job finish.
const MOST_KILLS: u32 = 60;

fn input(seed: u64) -> Vec<u8> {
    program(seed, 1 + seed as usize % 20)
}

struct Farm<'a> {
    site: &'a Site,
    /// A killed server's port may go to another test's, which must not be taken for ours.
    token: String,
    urls: Mutex<[String; SERVERS]>,
}

impl Farm<'_> {
    /// The first places are the servers'.
    fn start(&self, place: usize) -> Process {
        let faults = "--lease 2s --max-attempts 1000";
        if place >= SERVERS {
            return self.site.worker(&format!("--workers 2 {faults}"));
        }
        let flags = format!(
            "--workers 1 {faults} --retention-interval 200ms --write-token {}",
            self.token
        );
        let server = self.site.serve(&flags);
        self.urls.lock().unwrap()[place].clone_from(&server.url);
        server
    }

    /// Tries servers at random until one answers with `status`.
    fn call(
        &self,
        status: u16,
        request: impl Fn(&Api) -> reqwest::blocking::RequestBuilder,
    ) -> Vec<u8> {
        eventually("a server answers", || {
            let api = Api::new(&self.urls.lock().unwrap()[fastrand::usize(..SERVERS)]);
            let response = request(&api).bearer_auth(&self.token).send().ok()?;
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
        (number..JOBS).step_by(CLIENTS).map(run).collect()
    }
}

fn every_accepted_job_ends_in_one_right_result(site: &Site) {
    site.reserve_postgres();
    let farm = &Farm {
        site,
        token: format!("{:x}", fastrand::u64(..)),
        urls: Mutex::default(),
    };
    let mut processes: Vec<_> = (0..SERVERS + WORKERS)
        .map(|place| farm.start(place))
        .collect();
    let (mut random, mut kills) = (fastrand::Rng::with_seed(7), 0);

    let seen: BTreeMap<u64, Value> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS as u64)
            .map(|number| scope.spawn(move || farm.client(number)))
            .collect();
        while kills < MOST_KILLS && !clients.iter().all(|client| client.is_finished()) {
            std::thread::sleep(Duration::from_millis(random.u64(50..400)));
            let place = random.usize(..processes.len());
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

    let listed = farm.json(200, |api| api.get("/v1/jobs?limit=1000"));
    let listed = listed["jobs"].as_array().unwrap();
    assert_eq!((seen.len() as u64, listed.len() as u64), (JOBS, JOBS));
    for (&seed, job) in &seen {
        assert!(
            job["state"] == "succeeded" && listed.contains(job),
            "{job:#}"
        );
        let plan = farm.call(200, |api| {
            api.get(&format!("/v1/jobs/{}/plan", job["id"].as_str().unwrap()))
        });
        assert!(
            plan == site.analyze(&[site.write("input.json", &input(seed))], "", "--plan"),
            "{job:#}"
        );
    }
    let retaken = listed.iter().filter(|job| job["attempts"] != 1).count();
    println!("{kills} processes were killed, and {retaken} jobs were taken again");
    assert!(retaken > 0, "no kill met a running job");
}
