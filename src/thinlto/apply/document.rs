//! A plan as JSON.

use serde::Deserialize;

use crate::error::{Code, InputError};
use crate::thinlto::bitcode::hint;

#[derive(Deserialize)]
pub struct Plan {
    pub functions: Vec<Function>,
}

#[derive(Deserialize)]
pub struct Function {
    #[serde(default)]
    pub name: String,
    pub guid: Option<String>,
    pub module: Option<String>,
    pub versions: usize,
    #[serde(default)]
    pub calls: Vec<Call>,
    #[serde(default)]
    pub allocations: Vec<Allocation>,
}

#[derive(Deserialize)]
pub struct Call {
    pub callee: String,
    pub frames: Vec<String>,
    pub targets: Vec<u64>,
}

#[derive(Deserialize)]
pub struct Allocation {
    pub hints: Vec<Hint>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
#[repr(u64)]
pub enum Hint {
    None = hint::NONE,
    NotCold = hint::NOT_COLD,
    Cold = hint::COLD,
    Hot = hint::HOT,
}

pub fn parse(json: &[u8]) -> Result<Plan, InputError> {
    serde_json::from_slice(json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json)).map_err(|error| {
        InputError::new(
            Code::BadPlan,
            error.to_string(),
            "give a plan as coldcall wrote it",
        )
    })
}
