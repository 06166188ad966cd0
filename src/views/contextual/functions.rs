//! The functions of a contextual profile, with their flat counters.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::analysis::ContextualAnalysis;
use crate::ctxprof::{self, Tree};
use crate::hash::{Guid, Map};
use crate::views::search::Spellings;

#[derive(Serialize)]
pub struct FunctionRow {
    #[serde(flatten)]
    pub spellings: Spellings,
    contexts_before: usize,
    contexts_after: usize,
    /// As the flat profile has them. Empty for a function that it lacks.
    counters_before: Vec<String>,
    counters_after: Vec<String>,
}

impl AsRef<Spellings> for FunctionRow {
    fn as_ref(&self) -> &Spellings {
        &self.spellings
    }
}

/// Counters fill 64 bits, which JSON's numbers do not hold.
pub fn as_text(counters: &[u64]) -> Vec<String> {
    counters.iter().map(u64::to_string).collect()
}

/// The caller and callee of each decision.
pub fn decided(analysis: &ContextualAnalysis) -> impl Iterator<Item = (Guid, Guid)> {
    let effects = analysis.report.decisions.iter();
    effects.map(|effect| effect.functions())
}

/// A profile has only GUIDs, so names come from the decisions.
pub fn names(analysis: &ContextualAnalysis) -> Map<Guid, &str> {
    let mut names = Map::default();
    for (effect, (caller, callee)) in analysis.report.decisions.iter().zip(decided(analysis)) {
        for (guid, name) in [(caller, &*effect.caller), (callee, &*effect.callee)] {
            if name.parse() != Ok(guid) {
                names.insert(guid, name);
            }
        }
    }
    names
}

/// Most entries before the decisions first. A function that only a decision names is listed too.
pub fn rows(analysis: &ContextualAnalysis) -> Vec<FunctionRow> {
    let before = analysis.before.as_ref().unwrap_or(&analysis.after);
    let contexts_before = count_contexts(before);
    let contexts_after = count_contexts(&analysis.after);
    let flat_after = ctxprof::flatten(&analysis.after).counters;
    let mut flat_before = ctxprof::flatten(before).counters;
    for (caller, callee) in decided(analysis) {
        flat_before.entry(caller).or_default();
        flat_before.entry(callee).or_default();
    }
    let mut ranked = Vec::from_iter(flat_before);
    ranked.sort_by_key(|(_, counters)| Reverse(counters.first().copied()));

    let names = names(analysis);
    let row = |(guid, counters): (Guid, Vec<u64>)| {
        let name = names
            .get(&guid)
            .map_or(guid.to_string(), |&name| name.into());
        FunctionRow {
            spellings: Spellings::new(guid, name),
            contexts_before: contexts_before.get(&guid).copied().unwrap_or(0),
            contexts_after: contexts_after.get(&guid).copied().unwrap_or(0),
            counters_before: as_text(&counters),
            counters_after: as_text(flat_after.get(&guid).map_or(&[], Vec::as_slice)),
        }
    };
    ranked.into_iter().map(row).collect()
}

fn count_contexts(tree: &Tree) -> BTreeMap<Guid, usize> {
    let mut counts = BTreeMap::new();
    for node in tree.nodes.rows() {
        *counts.entry(node.guid).or_default() += 1;
    }
    counts
}
