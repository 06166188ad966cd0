//! Times the stages of a job, and tells whoever is waiting which one has begun.

use std::borrow::Cow;
use std::sync::Mutex;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::Progress;

#[derive(Clone, Serialize, Deserialize)]
pub struct StageTime {
    name: Cow<'static, str>,
    milliseconds: f64,
}

pub struct Stopwatch<'a> {
    progress: Progress<'a>,
    times: Mutex<Vec<(u32, StageTime)>>,
}

impl<'a> Stopwatch<'a> {
    pub fn new(progress: Progress<'a>) -> Self {
        Self {
            progress,
            times: Mutex::default(),
        }
    }

    /// `percent` is roughly how much of a job is done when this stage begins.
    pub fn time<T>(&self, name: &'static str, percent: u32, stage: impl FnOnce() -> T) -> T {
        (self.progress)(name, percent as f32 / 100.0);
        let start = Instant::now();
        let result = tracing::debug_span!("stage", name).in_scope(stage);
        let milliseconds = start.elapsed().as_micros() as f64 / 1000.0;
        self.times.lock().expect("pushing cannot panic").push((
            percent,
            StageTime {
                name: name.into(),
                milliseconds,
            },
        ));
        result
    }

    /// In a fixed order, although some stages run side by side.
    pub fn times(&self) -> Vec<StageTime> {
        let mut times = self.times.lock().expect("pushing cannot panic").clone();
        times.sort_by_key(|&(percent, _)| percent);
        times.into_iter().map(|(_, time)| time).collect()
    }
}
