//! A plan in the target's own terms: which functions to copy, and what each call in each copy does.
//!
//! A function is named by its address in the target, and an instruction by its offset in its function.
//! A server sends edits to `coldcall link` as JSON, so the names of their fields stay.

use serde::{Deserialize, Serialize};

use crate::plan::Version;
use crate::profile::AllocationFunction;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Edits {
    /// Sorted by address. A function that is not listed has one version and keeps its code.
    pub functions: Vec<FunctionEdits>,
    /// Sorted by callee, then in the order in which they should be tested.
    pub guards: Vec<Guard>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct FunctionEdits {
    pub address: u64,
    /// The original included.
    pub versions: u32,
    /// Sorted by offset. A call that is not listed goes to the original of its callee in every version.
    pub sites: Vec<SiteEdit>,
}

/// A call or jump instruction that the plan decides.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct SiteEdit {
    pub offset: u32,
    pub change: Change,
}

/// Each list has an entry for every version of the function that holds the instruction.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Redirect {
        callee: u64,
        targets: Vec<Version>,
    },
    Hint {
        function: &'static AllocationFunction,
        cold: Vec<bool>,
    },
}

/// Sends a call that enters `callee` through a pointer to a clone, if it will return to one place.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    pub callee: u64,
    /// Never 0.
    pub target: Version,
    pub caller: u64,
    pub caller_version: Version,
    /// The offset in the caller of the instruction after the call.
    pub return_offset: u32,
}
