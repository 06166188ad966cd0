//! Pages of allocations and contexts, heaviest first.

use std::cmp::Reverse;

use serde::Serialize;

use super::amounts::{Amounts, ByOutcome};
use super::heap::HeapViews;
use super::names::StackFrame;
use super::page::{Page, page, page_size};
use super::query::{ListQuery, invalid_query};
use crate::error::InputError;
use crate::profile::split;
use crate::replay::Outcome;
use crate::replay::ledger::{self, Entry, EntryId, SiteId};

/// Longer stacks are cut in lists; the profile and the program have them whole.
const MOST_FRAMES: usize = 256;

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
    /// For a recording: the bytes of the pages that it would touch in a heap to itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    touched_bytes: Option<u64>,
    /// For a recording: in an interval, and with the touches that the samples may have missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    touches_per_page: Option<f64>,
    frames: usize,
    stack: Vec<StackFrame<'a>>,
}

#[derive(Serialize)]
pub struct AllocationRow<'a> {
    id: u32,
    function: String,
    short_name: String,
    planned: bool,
    #[serde(flatten)]
    amounts: Amounts,
    /// That of most of its cold bytes.
    outcome: &'static str,
    reason: &'static str,
    outcomes: ByOutcome,
    stack: Vec<StackFrame<'a>>,
}

/// `ids` are the rows' numbers in the API.
fn list_page<T>(
    query: &ListQuery,
    ids: &[u32],
    row: impl Fn(u32) -> T,
) -> Result<Page<T>, InputError> {
    let size = page_size(query.limit)?;
    let place = (query.containing).and_then(|wanted| ids.iter().position(|&id| id == wanted));
    let cursor = place.map(|place| (place - place % size).to_string());
    let cursor = cursor.as_deref().or(query.cursor.as_deref());
    page(cursor, query.limit, ids, row)
}

fn outcomes_named(wanted: Option<&str>) -> Result<Vec<Outcome>, InputError> {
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
    Ok(outcomes)
}

impl HeapViews {
    fn filter(&self, query: &ListQuery) -> Result<impl Fn(EntryId) -> bool, InputError> {
        let outcomes = outcomes_named(query.outcome.as_deref())?;
        let meant = self.functions_named(query.function.as_deref())?;
        let frame = query
            .frame
            .as_deref()
            .map(|id| self.stacks().find_frame(id));
        let frame = frame.transpose()?.unwrap_or_default();
        Ok(move |id: EntryId| {
            let entry = &self.ledger().entries[id];
            outcomes.contains(&entry.outcome)
                && query.allocation.is_none_or(|site| site == entry.site.0)
                && meant.as_ref().is_none_or(|meant| meant.contexts[id])
                && self.stacks().is_under(entry, &frame)
        })
    }

    pub fn list_contexts(&self, query: &ListQuery) -> Result<Page<ContextRow<'_>>, InputError> {
        let is_listed = self.filter(query)?;
        let ranked = self.rankings().heaviest_first.iter();
        let ids = Vec::from_iter(ranked.filter(|&&id| is_listed(id)).map(|id| id.0));
        list_page(query, &ids, |id| self.context_row(EntryId(id)))
    }

    /// Allocations rank by their cold bytes that pass the filter.
    pub fn list_allocations(
        &self,
        query: &ListQuery,
    ) -> Result<Page<AllocationRow<'_>>, InputError> {
        let (is_listed, entries) = (self.filter(query)?, &self.ledger().entries);
        let weigh = |(site, contexts): (SiteId, &[EntryId])| {
            let listed = contexts
                .iter()
                .filter(|&&id| is_listed(id))
                .map(|&id| &entries[id]);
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
        let ids = Vec::from_iter(sites.iter().map(|(_, site)| site.0));
        list_page(query, &ids, |id| self.allocation_row(SiteId(id)))
    }

    pub fn context_row(&self, id: EntryId) -> ContextRow<'_> {
        let entry = self.ledger().entries[id];
        let counters = self
            .analysis
            .profile
            .as_ref()
            .zip(entry.sample)
            .map(|(profile, sample)| profile.samples[sample].counters);
        let recording = self.recording();
        let usage = recording
            .zip(entry.sample)
            .map(|(it, sample)| it.usage[sample]);
        let of_memprof = counters.filter(|_| recording.is_none());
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
            lifetime: of_memprof.map(|counters| counters.mean_lifetime_ms() / 1000.0),
            density: of_memprof.map(|counters| counters.density()),
            touched_bytes: usage.map(|usage| split::touched_bytes(&usage) as u64),
            touches_per_page: entry.sample.and_then(|sample| self.touch_rate(sample)),
            frames,
            stack,
        }
    }

    pub(super) fn innermost_functions(&self, id: EntryId) -> Vec<String> {
        const SHOWN: usize = 5;
        let (_, stack) = self.stack(&self.ledger().entries[id], false);
        stack
            .into_iter()
            .take(SHOWN)
            .map(|frame| frame.short_name)
            .collect()
    }

    fn allocation_row(&self, site: SiteId) -> AllocationRow<'_> {
        let entries = self.rankings().by_site[site]
            .iter()
            .map(|&id| &self.ledger().entries[id]);
        let outcomes = ByOutcome::of(entries.clone());
        let main = outcomes
            .0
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
            amounts: Amounts::of(entries),
            outcome: main.name(),
            reason: self.analysis.reason(main),
            outcomes,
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
