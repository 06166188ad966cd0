//! The heaviest stacks as one tree of functions, outermost first.
//!
//! The tree grows from its root, by the heaviest frame that is not a node yet. With three nodes:
//!
//! ```text
//! stack              bytes    missed       by bytes               by missed bytes
//! main > serve       900      0            all > main > serve     all > main > load
//! main > load        100      60
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::Serialize;

use super::amounts::{Amounts, ByOutcome};
use super::heap::HeapViews;
use super::names::StackFrame;
use super::query::{IcicleQuery, invalid_query};
use super::stacks::{Level, frame_id};
use crate::arena::Id;
use crate::error::InputError;
use crate::hash::Guid;
use crate::replay::ledger::Entry;

const DEFAULT_NODES: u32 = 2000;
const MOST_NODES: u32 = 50_000;

#[derive(Serialize)]
pub struct Icicle {
    /// The root first, and a parent before its children.
    nodes: Vec<Node>,
    /// The place in `nodes` of the `frame` that was asked for, unless it has no bytes to draw.
    focus: Option<usize>,
}

#[derive(Serialize)]
struct Node {
    id: String,
    parent: Option<usize>,
    function: String,
    short_name: String,
    guid: Option<String>,
    #[serde(flatten)]
    amounts: Amounts,
    outcomes: ByOutcome,
    #[serde(flatten)]
    idle: Option<Idle>,
    /// Whether the graphs have some of its contexts.
    planned: bool,
    heaviest_context: Option<usize>,
}

/// Only a recording's nodes have these.
#[derive(Serialize)]
struct Idle {
    idle_bytes: u64,
    idle_outcomes: ByOutcome,
}

/// The bytes by which frames are picked.
#[derive(Clone, Copy, PartialEq)]
enum Width {
    All,
    Cold,
    Missed,
    Idle,
}

impl Width {
    fn parse(name: Option<&str>, is_recording: bool) -> Result<Self, InputError> {
        match name {
            None | Some("bytes") => Ok(Self::All),
            Some("cold_bytes") => Ok(Self::Cold),
            Some("missed_bytes") => Ok(Self::Missed),
            Some("idle_bytes") if is_recording => Ok(Self::Idle),
            Some(other) => Err(invalid_query(
                format!("this job has no width {other:?}"),
                "ask for bytes, cold_bytes, missed_bytes, or of a recording idle_bytes",
            )),
        }
    }
}

/// A ledger entry with its level at the depth of the group that it is in.
struct Member<'a> {
    index: usize,
    entry: &'a Entry,
    /// Its bytes that the width counts.
    weight: u64,
    level: Level,
}

/// The members that share their outermost frames, and are not a node yet. The next one sorts last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    /// It lies on the way to a frame that must be drawn, however light that is.
    is_on_trail: bool,
    weight: u64,
    start: Reverse<usize>,
    end: usize,
    depth: usize,
    parent: Option<usize>,
}

fn weight(members: &[Member]) -> u64 {
    let weights = members.iter().map(|member| member.weight);
    weights.fold(0, u64::saturating_add)
}

fn heaviest<'a>(members: impl Iterator<Item = &'a Member<'a>>) -> Option<&'a Member<'a>> {
    members.max_by_key(|member| (member.weight, Reverse(member.index)))
}

impl HeapViews {
    pub fn icicle(&self, query: &IcicleQuery) -> Result<Icicle, InputError> {
        let max_nodes = query.max_nodes.unwrap_or(DEFAULT_NODES);
        let max_nodes = max_nodes.clamp(1, MOST_NODES) as usize;
        let width = Width::parse(query.width.as_deref(), self.recording().is_some())?;
        let meant = self.functions_named(query.function.as_deref())?;
        let focus = match &query.frame {
            Some(id) => self.stacks().find_frame(id)?,
            None => Vec::new(),
        };
        let mut all = Vec::new();
        for (id, entry) in self.ledger().entries.iter() {
            if meant.as_ref().is_none_or(|meant| meant.contexts[id]) {
                all.push(Member {
                    index: id.index(),
                    entry,
                    weight: self.bytes_in(width, entry),
                    level: Level::Absent,
                });
            }
        }
        let wanted = meant.map(|meant| meant.guids).unwrap_or_default();
        let trail = self.trail(&all, &focus, &wanted);

        let mut pending = BinaryHeap::from([Group {
            is_on_trail: true,
            weight: weight(&all),
            start: Reverse(0),
            end: all.len(),
            depth: 0,
            parent: None,
        }]);
        let mut icicle = Icicle {
            nodes: Vec::new(),
            focus: None,
        };
        while icicle.nodes.len() < max_nodes
            && let Some(group) = pending.pop()
        {
            let place = icicle.nodes.len();
            let Reverse(mut start) = group.start;
            let members = &mut all[start..group.end];
            icicle.nodes.push(self.icicle_node(&group, members));
            if group.is_on_trail && group.depth == focus.len() {
                icicle.focus = Some(place);
            }
            let stacks = self.stacks();
            for member in members.iter_mut() {
                member.level = stacks.level(member.entry, group.depth);
            }
            members.sort_by_key(|member| member.level);
            for run in members.chunk_by(|a, b| a.level == b.level) {
                let level = run[0].level;
                let callee = Group {
                    is_on_trail: group.is_on_trail && trail.get(group.depth) == Some(&level),
                    weight: weight(run),
                    start: Reverse(start),
                    end: start + run.len(),
                    depth: group.depth + 1,
                    parent: Some(place),
                };
                start = callee.end;
                let has_width = callee.weight > 0 || width == Width::All;
                let is_in_focus = callee.is_on_trail || group.depth >= focus.len();
                if level != Level::Absent && has_width && is_in_focus {
                    pending.push(callee);
                }
            }
        }
        Ok(icicle)
    }

    fn bytes_in(&self, width: Width, entry: &Entry) -> u64 {
        match width {
            Width::All => entry.bytes,
            Width::Cold => entry.bytes * u64::from(entry.outcome.is_cold()),
            Width::Missed => entry.bytes * u64::from(entry.outcome.is_miss()),
            Width::Idle => self
                .recording()
                .zip(entry.sample)
                .map_or(0, |(recording, sample)| {
                    let usage = &recording.usage[sample];
                    (entry.bytes as f64 * usage.idle_bytes() / usage.held_bytes().max(1.0)) as u64
                }),
        }
    }

    fn idle(&self, members: &[Member]) -> Idle {
        let idle_part = |member: &Member| Entry {
            bytes: self.bytes_in(Width::Idle, member.entry),
            ..*member.entry
        };
        let parts = Vec::from_iter(members.iter().map(idle_part));
        Idle {
            idle_bytes: Amounts::of(parts.iter()).bytes,
            idle_outcomes: ByOutcome::of(parts.iter()),
        }
    }

    /// The way to the focus, and on from there to a `wanted` function in the heaviest stack.
    fn trail(&self, members: &[Member], focus: &[Level], wanted: &[Guid]) -> Vec<Level> {
        if wanted.is_empty() {
            return focus.to_vec();
        }
        let in_focus = |member: &&Member| self.stacks().is_under(member.entry, focus);
        let Some(heaviest) = heaviest(members.iter().filter(in_focus)) else {
            return focus.to_vec();
        };
        let is_wanted = |level| matches!(level, Level::In(guid) if wanted.contains(&guid));
        let found = self.stacks().levels(heaviest.entry).position(is_wanted);
        let length = found.map_or(0, |depth| depth + 1).max(focus.len());
        self.stacks().levels(heaviest.entry).take(length).collect()
    }

    fn icicle_node(&self, group: &Group, members: &[Member]) -> Node {
        let (name, guid) = match members.first().map(|member| member.level) {
            Some(Level::In(guid)) => (self.names().mangled(guid), Some(guid.to_string())),
            Some(Level::Unknown) => ("unknown".into(), None),
            Some(Level::Absent) | None => ("all".into(), None),
        };
        let name = StackFrame::named(&name);
        let entries = members.iter().map(|member| member.entry);
        let first = members.iter().map(|member| member.index).min();
        Node {
            id: frame_id(first.unwrap_or(0), group.depth),
            parent: group.parent,
            function: name.function,
            short_name: name.short_name,
            guid,
            amounts: Amounts::of(entries.clone()),
            outcomes: ByOutcome::of(entries.clone()),
            idle: self.recording().map(|_| self.idle(members)),
            planned: entries.clone().any(|entry| entry.context.is_some()),
            heaviest_context: heaviest(members.iter()).map(|member| member.index),
        }
    }
}
