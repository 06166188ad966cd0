//! What the compiler did to a call, and the renumbering that follows from it.

use serde::{Deserialize, Serialize};

use super::MOST_CALLSITES;
use crate::hash::{Guid, guid};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    #[default]
    Inline,
    /// Splits an indirect call into a direct call to the callee and a fallback.
    Promote,
}

/// Its indices are in the numbering that the decisions before it left.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(expecting = "an object with caller, callsite and callee")]
pub struct Decision {
    #[serde(default)]
    pub op: Operation,
    /// A name, or a decimal GUID.
    pub caller: String,
    pub callsite: u32,
    pub callee: String,
    /// How many call-site indices the caller has, unreached and inlined ones included.
    pub caller_callsites: Option<u32>,
    /// The callee's counters and call sites that survive, in the order in which the caller numbers them.
    pub counters: Option<Vec<u32>>,
    pub callsites: Option<Vec<u32>>,
}

/// How many indices a function has.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    /// `None` for a function that the profile does not have.
    pub counters: Option<usize>,
    pub callsites: u32,
}

/// A decision with its defaults filled in.
pub(super) struct Renumbering {
    /// The first call-site index that the decision hands out.
    pub base: u32,
    pub counters: Vec<u32>,
    pub callsites: Vec<u32>,
}

/// How errors and warnings name the decision at an index of the array.
pub fn position(index: usize) -> String {
    format!("decision {} (index {index})", index + 1)
}

pub(super) fn function_named(text: &str) -> Result<Guid, String> {
    match text {
        "" => Err("a function's name is empty".to_owned()),
        _ if text.bytes().all(|byte| byte.is_ascii_digit()) => text
            .parse()
            .map_err(|_| format!("the GUID {text} does not fit in 64 bits")),
        _ => Ok(guid(text)),
    }
}

impl Decision {
    pub const KEYS: [&str; 7] = [
        "op",
        "caller",
        "callsite",
        "callee",
        "caller_callsites",
        "counters",
        "callsites",
    ];

    pub(super) fn functions(&self) -> Result<(Guid, Guid), String> {
        Ok((function_named(&self.caller)?, function_named(&self.callee)?))
    }

    pub(super) fn renumbering(
        &self,
        caller: Shape,
        callee: Shape,
        into_itself: bool,
    ) -> Result<Renumbering, String> {
        let least = caller.callsites.max(self.callsite.saturating_add(1));
        let base = self.caller_callsites.unwrap_or(least);
        if base < least {
            return Err(format!(
                "caller_callsites is {base}, but {} has at least {least} call sites",
                self.caller
            ));
        }
        let given = |list: &Option<Vec<u32>>| list.as_ref().is_some_and(|list| !list.is_empty());
        let (counters, callsites) = match self.op {
            Operation::Inline if !into_itself => self.surviving(callee)?,
            _ if !given(&self.counters) && !given(&self.callsites) => Default::default(),
            Operation::Inline => {
                return Err("a function inlined into itself keeps no counters or callsites".into());
            }
            Operation::Promote => return Err("a promotion takes no counters or callsites".into()),
        };
        let gained = if self.op == Operation::Promote {
            1
        } else {
            callsites.len()
        };
        if base as usize + gained > MOST_CALLSITES as usize {
            return Err(format!(
                "{} would have more than {MOST_CALLSITES} call sites",
                self.caller
            ));
        }
        Ok(Renumbering {
            base,
            counters,
            callsites,
        })
    }

    fn surviving(&self, callee: Shape) -> Result<(Vec<u32>, Vec<u32>), String> {
        for (key, list) in [("counters", &self.counters), ("callsites", &self.callsites)] {
            let mut sorted = list.clone().unwrap_or_default();
            sorted.sort_unstable();
            if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(format!("{key} lists index {} twice", pair[0]));
            }
        }
        let counters = match (&self.counters, callee.counters) {
            (Some(listed), count) => {
                if let Some((index, count)) = listed
                    .iter()
                    .max()
                    .zip(count)
                    .filter(|&(&index, count)| index as usize >= count)
                {
                    return Err(format!(
                        "counters lists index {index}, but {} has {count} counters",
                        self.callee
                    ));
                }
                listed.clone()
            }
            (None, Some(count)) => (1..count as u32).collect(),
            (None, None) => {
                return Err(format!(
                    "{} is not in the profile, so its counters must be listed",
                    self.callee
                ));
            }
        };
        Ok((
            counters,
            self.callsites
                .clone()
                .unwrap_or_else(|| (0..callee.callsites).collect()),
        ))
    }
}
