//! Each stage of a job is a tracing span. A layer announces the spans as they begin, and times them.

use std::borrow::Cow;
use std::fmt::{self, Debug};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Dispatch, Span};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

#[derive(Clone, Serialize, Deserialize)]
pub struct StageTime {
    name: Cow<'static, str>,
    milliseconds: f64,
}

impl fmt::Display for StageTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:9.1} ms  {}", self.milliseconds, self.name)
    }
}

/// Follows one job. It has its own subscriber, so that jobs in one process do not mix.
pub struct Progress {
    subscriber: Dispatch,
    finished: FinishedStages,
}

/// Each with the percentage at which it began.
type FinishedStages = Arc<Mutex<Vec<(u64, StageTime)>>>;

impl Progress {
    /// `announce` is told each stage's name as it begins, with the share of the job that is done.
    pub fn new(announce: impl Fn(&str, f32) + Send + Sync + 'static) -> Self {
        let finished = FinishedStages::default();
        let timer = Timer {
            announce,
            finished: finished.clone(),
        };
        Self {
            subscriber: Dispatch::new(Registry::default().with(timer)),
            finished,
        }
    }

    pub fn silent() -> Self {
        Self::new(|_, _| {})
    }

    /// A stage lasts until its span is dropped. `percent` is roughly how much of a job is done before it.
    pub fn stage(&self, name: &'static str, percent: u64) -> Span {
        tracing::dispatcher::with_default(&self.subscriber, || {
            tracing::info_span!("stage", name, percent)
        })
    }

    /// The finished stages in a fixed order, although some run side by side.
    pub fn times(&self) -> Vec<StageTime> {
        let mut finished = self.finished.lock().expect("pushing cannot panic").clone();
        finished.sort_by_key(|&(percent, _)| percent);
        finished.into_iter().map(|(_, time)| time).collect()
    }
}

struct Timer<F> {
    announce: F,
    finished: FinishedStages,
}

/// What the timer keeps with an open span.
struct OpenStage {
    name: String,
    percent: u64,
    began: Instant,
}

impl Visit for OpenStage {
    fn record_str(&mut self, _: &Field, name: &str) {
        self.name = name.into();
    }

    fn record_u64(&mut self, _: &Field, percent: u64) {
        self.percent = percent;
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}

impl<F: Fn(&str, f32) + Send + Sync + 'static> Layer<Registry> for Timer<F> {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<Registry>) {
        let mut stage = OpenStage {
            name: String::new(),
            percent: 0,
            began: Instant::now(),
        };
        attributes.record(&mut stage);
        (self.announce)(&stage.name, stage.percent as f32 / 100.0);
        let span = context.span(id).expect("the registry has just made it");
        span.extensions_mut().insert(stage);
    }

    fn on_close(&self, id: Id, context: Context<Registry>) {
        let span = context
            .span(&id)
            .expect("the registry keeps a span until its layers have closed it");
        let stage: OpenStage = span
            .extensions_mut()
            .remove()
            .expect("every span is a stage");
        let time = StageTime {
            name: stage.name.into(),
            milliseconds: stage.began.elapsed().as_micros() as f64 / 1000.0,
        };
        self.finished
            .lock()
            .expect("pushing cannot panic")
            .push((stage.percent, time));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stages_are_announced_as_they_begin_and_listed_in_the_order_of_the_job() {
        let (sender, announced) = std::sync::mpsc::channel();
        let progress =
            Progress::new(move |name, done| sender.send((name.to_owned(), done)).unwrap());
        progress.stage("late", 50).in_scope(|| {});
        std::thread::scope(|scope| {
            scope.spawn(|| progress.stage("early", 25).in_scope(|| {}));
        });
        let names: Vec<_> = progress.times().into_iter().map(|time| time.name).collect();
        assert_eq!(names, ["early", "late"]);
        assert_eq!(
            Vec::from_iter(announced.try_iter()),
            [("late".into(), 0.5), ("early".into(), 0.25)]
        );
    }
}
