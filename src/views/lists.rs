//! Pages of allocations and contexts, heaviest first.

use std::cmp::Reverse;

use serde::Serialize;

use super::heap::HeapViews;

use super::query::{ListQuery, invalid_query};
use crate::error::InputError;
use crate::replay::Outcome;
use crate::replay::ledger::{self, Entry, EntryId, SiteId};
use crate::views::names::StackFrame;

/// Longer stacks are cut in lists; the profile and the program have them whole.
const MOST_FRAMES: usize = 256;

#[derive(Serialize)]
pub struct Page<T> {
    items: Vec<T>,
    total: usize,
    next_cursor: Option<String>,
}

#[derive(Serialize)]
pub struct ContextRow<'a> {
    id: u32,
    allocation: u32,
    #[serde(rename = "type")]
    kind: &'static str,
    bytes: u64,
    outcome: &'static str,
    reason: &'static str,
    remedy: Option<&'static str>,
    /// Whether the graphs have it.
    planned: bool,
    allocations: Option<u64>,
    /// Seconds, on average.
    lifetime: Option<f32>,
    density: Option<f32>,
    frames: usize,
    stack: Vec<StackFrame<'a>>,
}

#[derive(Serialize)]
pub struct AllocationRow<'a> {
    id: u32,
    function: String,
    short_name: String,
    planned: bool,
    contexts: usize,
    bytes: u64,
    cold_bytes: u64,
    hinted_bytes: u64,
    missed_bytes: u64,
    /// That of most of its cold bytes.
    outcome: &'static str,
    reason: &'static str,
    /// Bytes for each outcome.
    outcomes: serde_json::Map<String, serde_json::Value>,
    stack: Vec<StackFrame<'a>>,
}

pub fn page_size(limit: Option<u32>) -> Result<usize, InputError> {
    match limit.unwrap_or(50) {
        limit @ 1..=1000 => Ok(limit as usize),
        limit => Err(invalid_query(
            format!("limit is {limit}"),
            "ask for 1 to 1000 rows",
        )),
    }
}

fn page<I: Copy, T>(
    query: &ListQuery,
    ids: &[I],
    row: impl Fn(I) -> T,
) -> Result<Page<T>, InputError> {
    let cursor = query.cursor.as_deref().unwrap_or("0");
    let start = cursor
        .parse::<usize>()
        .ok()
        .filter(|&start| start <= ids.len());
    let start = start.ok_or_else(|| {
        invalid_query(
            format!("{cursor:?} is no cursor of this list"),
            "pass next_cursor as it was given",
        )
    })?;
    let end = ids.len().min(start + page_size(query.limit)?);
    let items = ids[start..end].iter().map(|&id| row(id)).collect();
    Ok(Page {
        items,
        total: ids.len(),
        next_cursor: (end < ids.len()).then(|| end.to_string()),
    })
}

fn filter(query: &ListQuery) -> Result<impl Fn(&Entry) -> bool, InputError> {
    let wanted = query.outcome.as_deref();
    let is_wanted = |outcome: Outcome| match wanted {
        None => true,
        Some("missed") => outcome.is_miss(),
        Some("cold") => outcome.is_cold(),
        Some(name) => outcome.name() == name,
    };
    let outcomes: Vec<Outcome> = Outcome::all()
        .filter(|&outcome| is_wanted(outcome))
        .collect();
    if outcomes.is_empty() {
        let names = Outcome::all()
            .map(Outcome::name)
            .collect::<Vec<_>>()
            .join(", ");
        return Err(invalid_query(
            format!("there is no outcome {:?}", wanted.unwrap_or_default()),
            format!("ask for cold, missed, {names}"),
        ));
    }
    Ok(move |entry: &Entry| {
        outcomes.contains(&entry.outcome) && query.allocation.is_none_or(|id| id == entry.site.0)
    })
}

impl HeapViews {
    pub fn list_contexts(&self, query: &ListQuery) -> Result<Page<ContextRow<'_>>, InputError> {
        let (is_listed, entries) = (filter(query)?, &self.ledger().entries);
        let ids: Vec<EntryId> = self
            .rankings()
            .heaviest_first
            .iter()
            .copied()
            .filter(|&id| is_listed(&entries[id]))
            .collect();
        page(query, &ids, |id| self.context_row(id))
    }

    /// Allocations rank by their cold bytes that pass the filter.
    pub fn list_allocations(
        &self,
        query: &ListQuery,
    ) -> Result<Page<AllocationRow<'_>>, InputError> {
        let (is_listed, entries) = (filter(query)?, &self.ledger().entries);
        let weigh = |(site, contexts): (SiteId, &[EntryId])| {
            let listed = contexts
                .iter()
                .map(|&id| &entries[id])
                .filter(|entry| is_listed(entry));
            let weights = listed.map(|entry| {
                (
                    u128::from(entry.bytes) * u128::from(entry.outcome.is_cold()),
                    u128::from(entry.bytes),
                )
            });
            Some((
                Reverse(weights.reduce(|a, b| (a.0 + b.0, a.1 + b.1))?),
                site,
            ))
        };
        let mut sites: Vec<_> = self.rankings().by_site.iter().filter_map(weigh).collect();
        sites.sort_unstable();
        page(query, &sites, |(_, site)| self.allocation_row(site))
    }

    pub fn context_row(&self, id: EntryId) -> ContextRow<'_> {
        let entry = self.ledger().entries[id];
        let counters = self
            .analysis
            .profile
            .as_ref()
            .zip(entry.sample)
            .map(|(profile, sample)| profile.samples[sample].counters);
        let (frames, stack) = self.stack(&entry, false);
        ContextRow {
            id: id.0,
            allocation: entry.site.0,
            kind: if entry.outcome.is_cold() || entry.outcome == Outcome::Runtime {
                "cold"
            } else {
                "notcold"
            },
            bytes: entry.bytes,
            outcome: entry.outcome.name(),
            reason: self.analysis.reason(entry.outcome),
            remedy: self.analysis.remedy(entry.outcome),
            planned: entry.context.is_some(),
            allocations: counters.map(|counters| counters.allocations),
            lifetime: counters.map(|counters| counters.mean_lifetime_ms() / 1000.0),
            density: counters.map(|counters| counters.density()),
            frames,
            stack,
        }
    }

    fn allocation_row(&self, site: SiteId) -> AllocationRow<'_> {
        let entries = self.rankings().by_site[site]
            .iter()
            .map(|&id| &self.ledger().entries[id]);
        let bytes = |counts: &dyn Fn(Outcome) -> bool| {
            entries
                .clone()
                .filter(|entry| counts(entry.outcome))
                .map(|entry| entry.bytes)
                .reduce(u64::saturating_add)
        };
        let outcomes: Vec<_> = Outcome::all()
            .filter_map(|outcome| Some((outcome, bytes(&|other| other == outcome)?)))
            .collect();
        let main = outcomes
            .iter()
            .max_by_key(|(outcome, bytes)| (outcome.is_cold(), *bytes))
            .map_or(Outcome::Notcold, |main| main.0);
        let first = entries
            .clone()
            .next()
            .expect("only allocations with contexts are listed");
        let (_, stack) = self.stack(first, true);
        let planned = self
            .analysis
            .program
            .allocations
            .rows()
            .get(site.0 as usize);
        let function = planned
            .map(|allocation| StackFrame::named(&self.names().function(allocation.function)));
        let named = function.as_ref().or(stack.last());
        AllocationRow {
            id: site.0,
            function: named
                .map(|frame| frame.function.clone())
                .unwrap_or_default(),
            short_name: named
                .map(|frame| frame.short_name.clone())
                .unwrap_or_default(),
            planned: planned.is_some(),
            contexts: entries.len(),
            bytes: bytes(&|_| true).unwrap_or(0),
            cold_bytes: bytes(&Outcome::is_cold).unwrap_or(0),
            hinted_bytes: bytes(&|outcome| outcome == Outcome::Hinted).unwrap_or(0),
            missed_bytes: bytes(&Outcome::is_miss).unwrap_or(0),
            outcome: main.name(),
            reason: self.analysis.reason(main),
            outcomes: outcomes
                .iter()
                .map(|&(outcome, bytes)| (outcome.name().into(), bytes.into()))
                .collect(),
            stack,
        }
    }

    /// The length of an entry's stack, or of its allocation's own frames, and the innermost frames.
    fn stack(&self, entry: &Entry, own_only: bool) -> (usize, Vec<StackFrame<'_>>) {
        let (names, program) = (self.names(), &self.analysis.program);
        if let Some((profile, sample)) = self.analysis.profile.as_ref().zip(entry.sample) {
            let stack = if own_only {
                ledger::allocation_frames(profile, sample)
            } else {
                &profile.stacks[sample]
            };
            return (
                stack.len(),
                stack
                    .iter()
                    .take(MOST_FRAMES)
                    .map(|&id| names.location(profile.locations[id]))
                    .collect(),
            );
        }
        let allocation = crate::program::AllocationId(entry.site.0);
        let inner = &program.allocation_frames[allocation];
        let above = entry
            .context
            .filter(|_| !own_only)
            .map_or(&[][..], |context| &program.context_frames[context]);
        let unknown = inner
            .is_empty()
            .then(|| StackFrame::named(&names.function(program.allocations[allocation].function)));
        let frames = unknown
            .into_iter()
            .chain(inner.iter().chain(above).map(|&frame| names.frame(frame)));
        (
            inner.len().max(1) + above.len(),
            frames.take(MOST_FRAMES).collect(),
        )
    }
}
