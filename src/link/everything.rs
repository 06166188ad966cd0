//! Edits that put the rewriting to the test, without a profile.
//!
//! Every function that seems safe gets a clone, and every direct call goes to the clones. A program
//! that then behaves differently shows a hazard that we miss.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::census::Census;
use super::source::{Account, Answer, PlanSource, Planned, Purpose, Request};
use crate::error::Fault;
use crate::hash::Set;
use crate::native::edits::{Change, Edits, FunctionEdits, Guard, SiteEdit};
use crate::native::hazard::{Hazard, Hazards};
use crate::native::rewrite::tasks::calls;
use crate::native::target::{Destination, Function, Site, Target, Transfer};
use crate::profile::AllocationFunction;

pub struct CloneEverything {
    /// Each function is guarded for this many of the indirect calls that lie nearest to it.
    pub guards_each: usize,
    /// Whether clones hint their allocations.
    pub hints: bool,
}

impl PlanSource for CloneEverything {
    fn plan(&mut self, request: Request) -> Result<Answer, Fault> {
        let linked = request.linked;
        let hinted = if self.hints { linked.allocators } else { &[] };
        let (edits, mut census) =
            clone_everything(linked.target, linked.hazards, self.guards_each, hinted);
        census.was_asked_to_hint = self.hints;
        if self.hints {
            census.warnings = linked.warnings.to_vec();
        }
        Ok(Answer::Planned(Box::new(Planned {
            edits,
            account: Account::Test(census),
            plan: Vec::new(),
            report: Vec::new(),
            remarks: Vec::new(),
        })))
    }

    fn purpose(&self) -> Purpose {
        match self.hints {
            true => Purpose::Hints,
            false => Purpose::OnlyClones,
        }
    }
}

struct Examined<'a> {
    address: u64,
    hazards: Hazards,
    sites: Vec<Site<'a>>,
}

/// An indirect call in one version of a function.
struct IndirectCall {
    caller: u64,
    version: u32,
    return_offset: u32,
}

/// Clones hint their calls of the `hinted` functions.
fn clone_everything(
    target: &Target,
    hazards: impl Fn(u64) -> Hazards + Sync,
    guards_each: usize,
    hinted: &[&'static AllocationFunction],
) -> (Edits, Census) {
    let examine = |function: &Function| {
        let sites = target.sites(function);
        Examined {
            address: function.address,
            hazards: match sites {
                Ok(_) => hazards(function.address),
                Err(_) => Hazards::all(Hazard::UnusualCode),
            },
            sites: sites.unwrap_or_default(),
        }
    };
    let functions: Vec<Examined> = target.functions().par_iter().map(examine).collect();

    let mut cloned = Set::default();
    let mut left_alone = BTreeMap::new();
    for function in &functions {
        match function.hazards.cloning {
            Some(hazard) => *left_alone.entry(hazard).or_default() += 1,
            None => _ = cloned.insert(function.address),
        }
    }

    let mut edits = Edits::default();
    let mut indirect_calls = Vec::new();
    for function in functions
        .iter()
        .filter(|function| function.hazards.editing.is_none())
    {
        let edited = edit_calls(target, function, &cloned, hinted);
        for site in &function.sites {
            if site.destination == Destination::Indirect && site.transfer == Transfer::Call {
                indirect_calls.extend((0..edited.versions).map(|version| IndirectCall {
                    caller: function.address,
                    version,
                    return_offset: site.end(),
                }));
            }
        }
        edits.functions.push(edited);
    }
    for function in functions
        .iter()
        .filter(|function| cloned.contains(&function.address))
    {
        if function.hazards.guarding.is_none() {
            let calls = nearest(&indirect_calls, function.address, guards_each);
            edits.guards.extend(calls.iter().map(|call| Guard {
                callee: function.address,
                target: 1,
                caller: call.caller,
                caller_version: call.version,
                return_offset: call.return_offset,
            }));
        }
    }
    let sites = edits.functions.iter().flat_map(|function| &function.sites);
    let hints =
        sites.filter(|site| matches!(&site.change, Change::Hint { cold, .. } if cold.len() > 1));
    let census = Census {
        functions: functions.len(),
        cloned: cloned.len(),
        guards: edits.guards.len(),
        was_asked_to_hint: false,
        warnings: Vec::new(),
        hinted_calls: hints.count(),
        left_alone,
    };
    (edits, census)
}

fn edit_calls(
    target: &Target,
    function: &Examined,
    cloned: &Set<u64>,
    hinted: &[&'static AllocationFunction],
) -> FunctionEdits {
    let versions = 1 + u32::from(cloned.contains(&function.address));
    let mut sites = Vec::new();
    for site in &function.sites {
        let is_called = |it: &&&AllocationFunction| calls(target, site, it.symbol);
        let change = match (hinted.iter().find(is_called), site.destination) {
            (Some(function), _) => Change::Hint {
                function,
                cold: (0..versions).map(|version| version > 0).collect(),
            },
            (None, Destination::Function(callee)) if cloned.contains(&callee) => Change::Redirect {
                callee,
                targets: vec![1; versions as usize],
            },
            _ => continue,
        };
        sites.push(SiteEdit {
            offset: site.offset,
            change,
        });
    }
    FunctionEdits {
        address: function.address,
        versions,
        sites,
    }
}

fn nearest(calls: &[IndirectCall], address: u64, count: usize) -> &[IndirectCall] {
    let count = count.min(calls.len());
    let middle = calls.partition_point(|call| call.caller < address);
    let start = middle.saturating_sub(count / 2).min(calls.len() - count);
    &calls[start..start + count]
}
