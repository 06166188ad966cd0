//! What a recording adds to a stored profile, as JSON. Its keys are those of the recording's own file.

use serde::{Deserialize, Serialize};

use crate::hash::Guid;
use crate::profile::SampleId;
use crate::profile::recording::{Growth, Recording, Run, Usage};

#[derive(Serialize, Deserialize)]
struct Stored {
    usage: Vec<Usage>,
    /// From one sample to another, with the share.
    growth: Vec<(u32, u32, f64)>,
    runs: Vec<Run>,
    machine_functions: Vec<Guid>,
}

pub fn encode(recording: &Recording) -> String {
    let growth = recording.growth.iter();
    let stored = Stored {
        usage: recording.usage.rows().to_vec(),
        growth: growth.map(|it| (it.from.0, it.to.0, it.share)).collect(),
        runs: recording.runs.clone(),
        machine_functions: recording.machine_functions.clone(),
    };
    serde_json::to_string(&stored).expect("its keys are strings")
}

/// `None` unless it fits a profile with so many samples.
pub fn decode(text: &str, samples: usize) -> Option<Recording> {
    let stored: Stored = serde_json::from_str(text).ok()?;
    let sample = |number: u32| ((number as usize) < samples).then_some(SampleId(number));
    let growth = |(from, to, share)| {
        Some(Growth {
            from: sample(from)?,
            to: sample(to)?,
            share,
        })
    };
    Some(Recording {
        usage: (stored.usage.len() == samples).then(|| stored.usage.into())?,
        growth: stored
            .growth
            .into_iter()
            .map(growth)
            .collect::<Option<_>>()?,
        runs: stored.runs,
        machine_functions: stored.machine_functions,
    })
}
