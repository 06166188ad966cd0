//! The JSON array of decisions.

use serde::Deserialize;
use serde_json::Value;

use crate::ctxprof::{Decision, position};
use crate::error::{Code, InputError, text};

pub fn read(json: &[u8]) -> Result<Vec<Decision>, InputError> {
    let refuse = |error: serde_json::Error| {
        let remedy = r#"write decisions as [{"caller": "name", "callsite": 0, "callee": "name"}]"#;
        InputError::new(Code::BadDecision, error.to_string(), remedy)
    };
    let values: Vec<Value> =
        serde_json::from_str(text::utf8(json, Code::BadDecision)?).map_err(|error| {
            text::json_comment(json, &error, Code::BadDecision).unwrap_or_else(|| refuse(error))
        })?;
    let parse = |(index, value)| {
        let decision =
            check_keys(value).and_then(|()| Decision::deserialize(value).map_err(refuse));
        decision.map_err(|error| error.at(position(index)))
    };
    values.iter().enumerate().map(parse).collect()
}

/// A misspelt key would fall back to a default, and give a plausible profile with the wrong numbering.
fn check_keys(decision: &Value) -> Result<(), InputError> {
    let is_note = |key: &str| key == "comment" || !key.starts_with(char::is_alphabetic);
    let mut keys = decision.as_object().into_iter().flat_map(|it| it.keys());
    let Some(key) = keys.find(|key| !Decision::KEYS.contains(&key.as_str()) && !is_note(key))
    else {
        return Ok(());
    };
    let remedy = format!(
        "use {}, or start a note's key with _",
        Decision::KEYS.join(", ")
    );
    Err(InputError::new(
        Code::BadDecision,
        format!("there is no key {key:?}"),
        remedy,
    ))
}
