//! The JSON array of decisions.

use serde::Deserialize;
use serde_json::Value;

use crate::ctxprof::{Decision, position};
use crate::error::{Code, InputError, Warning, WarningCode, text};

pub fn read(json: &[u8], warnings: &mut Vec<Warning>) -> Result<Vec<Decision>, InputError> {
    let refuse = |error: serde_json::Error| {
        let remedy = r#"write decisions as [{"caller": "name", "callsite": 0, "callee": "name"}]"#;
        InputError::new(Code::BadDecision, error.to_string(), remedy)
    };
    let values: Vec<Value> =
        serde_json::from_str(text::utf8(json, Code::BadDecision)?).map_err(|error| {
            text::json_comment(json, &error, Code::BadDecision).unwrap_or_else(|| refuse(error))
        })?;
    // A misspelt key falls back to a default, which gives a plausible profile with the wrong numbering.
    let mut keys = values.iter().enumerate().flat_map(|(index, value)| {
        value
            .as_object()
            .into_iter()
            .flat_map(move |object| object.keys().map(move |key| (index, key)))
    });
    if let Some((index, key)) = keys.find(|(_, key)| !Decision::KEYS.contains(&key.as_str())) {
        let message = format!(
            "unknown keys were ignored, first {key:?} in {}",
            position(index)
        );
        warnings.push(Warning::new(
            WarningCode::UnknownKey,
            message,
            format!("the keys are {}", Decision::KEYS.join(", ")),
        ));
    }
    let parse = |(index, value)| {
        Decision::deserialize(value).map_err(|error| refuse(error).at(position(index)))
    };
    values.iter().enumerate().map(parse).collect()
}
