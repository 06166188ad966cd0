//! What changed between two jobs.

mod moves;
mod old_plan;
mod stacks;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use moves::Moves;
use serde::Serialize;
use stacks::{Overlap, Stacks};

use super::heap::HeapViews;
use super::lists::ContextRow;
use super::page::page_size;
use super::query::DiffQuery;

use crate::error::InputError;
use crate::hash::{Guid, Map};

use crate::replay::ledger::EntryId;
use crate::replay::{Outcome, Score};
use crate::views::names::StackFrame;

#[derive(Serialize)]
pub struct Diff<'a> {
    before: Totals,
    after: Totals,
    /// The first job's plan, replayed on the second's contexts.
    replayed: Score,
    overlap: Overlap,
    appeared: Changes<Change<'a>>,
    vanished: Changes<Change<'a>>,
    grew: Changes<Change<'a>>,
    shrank: Changes<Change<'a>>,
    changed_type: Changes<Change<'a>>,
    clones_gained: Changes<CloneChange>,
    clones_lost: Changes<CloneChange>,
}

#[derive(Serialize)]
struct Totals {
    bytes: u64,
    cold_bytes: u64,
    /// With or without a clone.
    hinted_bytes: u64,
    wrongly_cold_bytes: u64,
    function_clones: u64,
}

#[derive(Serialize)]
struct Changes<T> {
    total: usize,
    /// Bytes, or clones.
    amount: u64,
    items: Vec<T>,
}

#[derive(Serialize)]
struct Change<'a> {
    before: Option<Side>,
    after: Option<Side>,
    noise: bool,
    /// As the second job has it, unless it vanished.
    context: ContextRow<'a>,
}

#[derive(Clone, Copy, Serialize)]
struct Side {
    id: u32,
    bytes: u64,
    #[serde(rename = "type")]
    kind: &'static str,
    outcome: &'static str,
}

#[derive(Serialize)]
struct CloneChange {
    guid: String,
    function: String,
    short_name: String,
    before: u32,
    after: u32,
}

type Pair = (Option<Side>, Option<Side>);

impl<T> Changes<T> {
    fn heaviest<R>(
        rows: impl Iterator<Item = (u64, R)>,
        limit: usize,
        describe: impl Fn(R) -> T,
    ) -> Self {
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| Reverse(row.0));
        let total = rows.len();
        let amount = rows.iter().fold(0u64, |sum, row| sum.saturating_add(row.0));
        Self {
            total,
            amount,
            items: rows
                .into_iter()
                .take(limit)
                .map(|row| describe(row.1))
                .collect(),
        }
    }
}

/// Each context of either job, with the same one of the other if there is one.
fn pair_contexts(old: &Stacks, new: &Stacks) -> Vec<Pair> {
    let mut pairs: Vec<Pair> = Vec::new();
    let mut places = Map::default();
    for (stacks, is_new) in [(old, false), (new, true)] {
        for (id, entry) in stacks.job.ledger().entries.iter() {
            let place = *places.entry(stacks.keys[id]).or_insert(pairs.len());
            if place == pairs.len() {
                pairs.push((None, None));
            }
            let (before, after) = &mut pairs[place];
            let kind = if entry.outcome.is_cold() {
                "cold"
            } else {
                "notcold"
            };
            // A context that inlined copies share comes in several entries.
            let side = if is_new { after } else { before };
            let side = side.get_or_insert(Side {
                id: id.0,
                bytes: 0,
                kind,
                outcome: entry.outcome.name(),
            });
            side.bytes = side.bytes.saturating_add(entry.bytes);
        }
    }
    pairs
}

impl HeapViews {
    pub fn diff<'a>(&'a self, other: &'a Self, query: &DiffQuery) -> Result<Diff<'a>, InputError> {
        let limit = page_size(query.limit)?;
        let moves = match (&self.analysis.profile, &other.analysis.profile) {
            (Some(old), Some(new)) => Moves::between(old, new),
            _ => Moves::default(),
        };
        let (old, new) = rayon::join(
            || Stacks::of(self, &moves),
            || Stacks::of(other, &Moves::default()),
        );
        let (pairs, replayed) = rayon::join(
            || pair_contexts(&old, &new),
            || old_plan::replay(&old, &new),
        );
        let contexts = |weight: &dyn Fn(&Pair) -> Option<u64>| {
            Changes::heaviest(
                pairs.iter().filter_map(|pair| Some((weight(pair)?, *pair))),
                limit,
                |(before, after)| {
                    let (job, side) = after
                        .map(|side| (other, side))
                        .or(before.map(|side| (self, side)))
                        .expect("a pair has a side");
                    let flipped = before
                        .zip(after)
                        .filter(|(before, after)| before.kind != after.kind);
                    let noise = flipped.is_some_and(|(before, after)| {
                        self.is_borderline(before) && other.is_borderline(after)
                    });
                    Change {
                        before,
                        after,
                        noise,
                        context: job.context_row(EntryId(side.id)),
                    }
                },
            )
        };
        let excess = |a: Option<Side>, b: Option<Side>| {
            a?.bytes.checked_sub(b?.bytes).filter(|&bytes| bytes > 0)
        };
        Ok(Diff {
            before: self.totals(),
            after: other.totals(),
            replayed,
            overlap: Overlap::between(&old, &new),
            appeared: contexts(&|&(before, after)| {
                after.filter(|_| before.is_none()).map(|side| side.bytes)
            }),
            vanished: contexts(&|&(before, after)| {
                before.filter(|_| after.is_none()).map(|side| side.bytes)
            }),
            grew: contexts(&|&(before, after)| excess(after, before)),
            shrank: contexts(&|&(before, after)| excess(before, after)),
            changed_type: contexts(&|&(before, after)| {
                (before?.kind != after?.kind).then_some(before?.bytes.max(after?.bytes))
            }),
            clones_gained: other.extra_clones(self, limit, |more, fewer| (fewer, more)),
            clones_lost: self.extra_clones(other, limit, |more, fewer| (more, fewer)),
        })
    }

    fn totals(&self) -> Totals {
        let ledger = self.ledger();
        Totals {
            bytes: ledger.bytes(|_| true),
            cold_bytes: ledger.bytes(Outcome::is_cold),
            hinted_bytes: ledger.bytes(Outcome::gets_cold_hint),
            wrongly_cold_bytes: ledger.bytes(|outcome| outcome == Outcome::WronglyCold),
            function_clones: self.analysis.plan.function_clones(),
        }
    }

    fn is_borderline(&self, side: Side) -> bool {
        let Some((profile, sample)) = self
            .analysis
            .profile
            .as_ref()
            .zip(self.ledger().entries[EntryId(side.id)].sample)
        else {
            return false;
        };
        if let Some(recording) = &profile.recording {
            return crate::profile::split::is_borderline(&recording.usage[sample]);
        }
        let thresholds = self.analysis.options.thresholds();
        thresholds.is_borderline(&profile.samples[sample].counters)
    }

    /// The functions with more clones here than in `other`.
    fn extra_clones(
        &self,
        other: &Self,
        limit: usize,
        in_order: fn(u32, u32) -> (u32, u32),
    ) -> Changes<CloneChange> {
        let theirs: Map<Guid, u32> = other
            .analysis
            .program
            .functions
            .iter()
            .map(|(id, function)| (function.guid, other.analysis.plan.versions[id] - 1))
            .collect();
        let extra = self
            .analysis
            .program
            .functions
            .iter()
            .filter_map(|(id, function)| {
                let more = self.analysis.plan.versions[id] - 1;
                let fewer = theirs.get(&function.guid).copied().unwrap_or(0);
                (more > fewer).then(|| {
                    (
                        u64::from(more - fewer),
                        (function.guid, in_order(more, fewer)),
                    )
                })
            });
        Changes::heaviest(extra, limit, |(guid, (before, after))| {
            let name = StackFrame::named(&self.names().mangled(guid));
            CloneChange {
                guid: guid.to_string(),
                function: name.function,
                short_name: name.short_name,
                before,
                after,
            }
        })
    }
}
