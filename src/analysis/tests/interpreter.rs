//! Runs a program's real calls through the clones that a plan's JSON describes. It shares no code with replay.

use serde_json::{Value, json};

use crate::hash::guid;
use crate::program::testing::{Run, Source};

pub fn is_hinted_cold(source: &Source, plan: &Value, run: &Run) -> bool {
    let function = |name: &str| {
        plan["functions"]
            .as_array()
            .unwrap()
            .iter()
            .find(|function| function["name"] == name)
    };
    let mut version = 0;
    for &place in &run.calls {
        let site = &source.sites[place];
        let frames = json!(
            site.frames
                .iter()
                .map(|label| guid(label).to_string())
                .collect::<Vec<_>>()
        );
        let twin = source.sites[..place]
            .iter()
            .filter(|earlier| *earlier == site)
            .count();
        let rows = function(&site.caller)
            .into_iter()
            .flat_map(|caller| caller["calls"].as_array().unwrap());
        let row = rows
            .filter(|row| {
                row["callee"] == *site.callee && row["frames"] == frames && !site.indirect
            })
            .nth(twin);
        version = row.map_or(0, |row| row["targets"][version].as_u64().unwrap() as usize);
    }
    function(&run.function)
        .is_some_and(|function| function["allocations"][run.allocation]["hints"][version] == "cold")
}
