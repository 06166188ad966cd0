//! What Prometheus is told. Counters and histograms are this process's; the queue's gauges are the database's.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use sqlx::Row;

use super::{Result, Service, State};

type Tags = Vec<(&'static str, String)>;
type Timings = Family<Tags, Histogram, fn() -> Histogram>;

pub struct Metrics {
    registry: Registry,
    database_up: Gauge,
    queued: Gauge,
    running: Gauge,
    outcomes: Family<Tags, Counter>,
    pub retries: Counter,
    pub waits: Histogram,
    stages: Timings,
    requests: Timings,
    pub cache_bytes: Gauge,
    pub cache_loads: Counter,
}

/// From a millisecond to over an hour.
fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 3.0, 15))
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("coldcall");
        macro_rules! add {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, metric.clone());
                metric
            }};
        }
        Self {
            database_up: add!(
                "database_up",
                "1 if the database answered this scrape",
                <Gauge>::default()
            ),
            queued: add!(
                "queue_depth",
                "Jobs that wait for a worker",
                <Gauge>::default()
            ),
            running: add!(
                "jobs_running",
                "Jobs that a worker holds",
                <Gauge>::default()
            ),
            outcomes: add!(
                "jobs_finished",
                "Jobs that ended, by state",
                Family::<Tags, Counter>::default()
            ),
            retries: add!(
                "job_retries",
                "Attempts after a job's first",
                <Counter>::default()
            ),
            waits: add!(
                "queue_wait_seconds",
                "Time from submission to the first attempt",
                seconds()
            ),
            stages: add!(
                "stage_seconds",
                "Time in each stage of a job",
                Timings::new_with_constructor(seconds)
            ),
            requests: add!(
                "request_seconds",
                "Time to a response's head",
                Timings::new_with_constructor(seconds)
            ),
            cache_bytes: add!(
                "cache_bytes",
                "Memory that decoded results hold",
                <Gauge>::default()
            ),
            cache_loads: add!(
                "cache_loads",
                "Results that had to be decoded",
                <Counter>::default()
            ),
            registry,
        }
    }

    pub fn count_outcome(&self, state: State) {
        self.outcomes
            .get_or_create(&vec![("state", state.name().into())])
            .inc();
    }

    pub fn time_stage(&self, stage: &str, time: Duration) {
        self.stages
            .get_or_create(&vec![("stage", stage.into())])
            .observe(time.as_secs_f64());
    }

    /// `route` is a pattern of the router's, so there are few.
    pub fn time_request(&self, route: &str, status: u16, time: Duration) {
        let tags = vec![("route", route.into()), ("status", status.to_string())];
        self.requests
            .get_or_create(&tags)
            .observe(time.as_secs_f64());
    }
}

impl Service {
    /// Works through an outage, which is when metrics are wanted most.
    pub async fn scrape(&self) -> String {
        self.metrics
            .database_up
            .set(self.measure_queue().await.is_ok().into());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.metrics.registry)
            .expect("a string takes any text");
        text
    }

    async fn measure_queue(&self) -> Result<()> {
        for (state, gauge) in [
            (State::Queued, &self.metrics.queued),
            (State::Running, &self.metrics.running),
        ] {
            gauge.set(
                self.count(state)
                    .fetch_one(&self.database.reader)
                    .await?
                    .try_get(0)?,
            );
        }
        Ok(())
    }
}
