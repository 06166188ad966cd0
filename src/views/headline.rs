//! The few figures of a report that stand in a job's row, so that a list needs no report.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Summary;
use crate::formats::symbols::is_build_id;
use crate::profile::Thresholds;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Headline {
    pub cold_bytes: u64,
    /// The cold bytes that get the hint, with or without a clone. Gates count these.
    pub hinted_bytes: u64,
    /// The thresholds that were used, also where the option is `auto`.
    pub cold_lifetime: f64,
    pub cold_density: f64,
    /// Null unless the profile is a recording.
    #[schema(required)]
    pub recording: Option<RecordingHeadline>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RecordingHeadline {
    pub touched_bytes: u64,
    pub predicted_touched_bytes: u64,
    /// Of the recorded executables, in hex.
    pub build_ids: Vec<String>,
}

impl Headline {
    pub fn new(summary: &Summary, thresholds: Thresholds) -> Self {
        let recording = summary.recording.as_ref().map(|recorded| {
            let runs = recorded.runs.iter();
            let mut build_ids = Vec::from_iter(runs.flat_map(|run| run.build_ids.clone()));
            build_ids.retain(|id| is_build_id(id));
            build_ids.sort();
            build_ids.dedup();
            RecordingHeadline {
                touched_bytes: recorded.touched_bytes,
                predicted_touched_bytes: recorded.predicted_touched_bytes,
                build_ids,
            }
        });
        Self {
            cold_bytes: summary.cold_bytes(),
            hinted_bytes: summary.hinted_bytes(),
            cold_lifetime: thresholds.lifetime,
            cold_density: thresholds.density,
            recording,
        }
    }
}
