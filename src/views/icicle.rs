//! The heaviest stacks as one tree of functions, outermost first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde::Serialize;

use super::heap::HeapViews;
use super::query::IcicleQuery;
use crate::hash::Guid;
use crate::program::AllocationId;
use crate::replay::Outcome;
use crate::replay::ledger::Entry;
use crate::views::names::StackFrame;

const DEFAULT_NODES: u32 = 2000;
const MOST_NODES: u32 = 50_000;

#[derive(Serialize)]
pub struct Icicle {
    /// The root first, and a parent before its children.
    nodes: Vec<Node>,
}

#[derive(Serialize)]
struct Node {
    parent: Option<usize>,
    function: String,
    short_name: String,
    bytes: u64,
    cold_bytes: u64,
    hinted_bytes: u64,
    heaviest_context: Option<usize>,
}

/// What a stack has at one depth.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Frame {
    /// The depth is past its allocation, or above its outermost frame.
    Absent,
    Unknown,
    In(Guid),
}

/// A ledger entry with its frame at the depth of the group that it is in.
struct Member<'a> {
    index: usize,
    entry: &'a Entry,
    frame: Frame,
}

/// The members that share their outermost frames, and are not a node yet. The heaviest sorts last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    bytes: u64,
    start: Reverse<usize>,
    end: usize,
    depth: usize,
    parent: Option<usize>,
}

fn bytes(members: &[Member], counts: fn(Outcome) -> bool) -> u64 {
    let counted = members.iter().filter(|member| counts(member.entry.outcome));
    counted.fold(0, |total, member| total.saturating_add(member.entry.bytes))
}

impl HeapViews {
    /// Splits the heaviest group by its next frame, until there are nodes enough.
    pub fn icicle(&self, query: &IcicleQuery) -> Icicle {
        let max_nodes = query
            .max_nodes
            .unwrap_or(DEFAULT_NODES)
            .clamp(1, MOST_NODES) as usize;
        let entries = self.ledger().entries.rows().iter().enumerate();
        let mut all: Vec<_> = entries
            .map(|(index, entry)| Member {
                index,
                entry,
                frame: Frame::Absent,
            })
            .collect();
        let root = Group {
            bytes: bytes(&all, |_| true),
            start: Reverse(0),
            end: all.len(),
            depth: 0,
            parent: None,
        };
        let mut pending = BinaryHeap::from([root]);
        let mut nodes = Vec::new();
        while nodes.len() < max_nodes
            && let Some(group) = pending.pop()
        {
            let Reverse(mut start) = group.start;
            let members = &mut all[start..group.end];
            nodes.push(self.icicle_node(&group, members));
            for member in members.iter_mut() {
                member.frame = self.frame_at(member.entry, group.depth);
            }
            members.sort_by_key(|member| member.frame);
            for run in members.chunk_by(|a, b| a.frame == b.frame) {
                if run[0].frame != Frame::Absent {
                    pending.push(Group {
                        bytes: bytes(run, |_| true),
                        start: Reverse(start),
                        end: start + run.len(),
                        depth: group.depth + 1,
                        parent: Some(nodes.len() - 1),
                    });
                }
                start += run.len();
            }
        }
        Icicle { nodes }
    }

    fn icicle_node(&self, group: &Group, members: &[Member]) -> Node {
        let name = match members.first().map(|member| member.frame) {
            Some(Frame::In(guid)) => StackFrame::named(&self.names().mangled(guid)),
            Some(Frame::Unknown) => StackFrame::named("unknown"),
            Some(Frame::Absent) | None => StackFrame::named("all"),
        };
        let heaviest = members
            .iter()
            .max_by_key(|member| (member.entry.bytes, Reverse(member.index)));
        Node {
            parent: group.parent,
            function: name.function,
            short_name: name.short_name,
            bytes: group.bytes,
            cold_bytes: bytes(members, Outcome::is_cold),
            hinted_bytes: bytes(members, |outcome| outcome == Outcome::Hinted),
            heaviest_context: heaviest.map(|member| member.index),
        }
    }

    /// The depth counts from the outermost frame.
    fn frame_at(&self, entry: &Entry, depth: usize) -> Frame {
        if let Some((profile, sample)) = self.analysis.profile.as_ref().zip(entry.sample) {
            let location = profile.stacks[sample].iter().nth_back(depth);
            return location.map_or(Frame::Absent, |&id| {
                Frame::In(profile.locations[id].function)
            });
        }
        let program = &self.analysis.program;
        let Some(context) = entry.context else {
            return Frame::Absent;
        };
        let callers = &program.context_frames[context];
        match callers.iter().nth_back(depth) {
            Some(&frame) => self
                .names()
                .frame_function(frame)
                .map_or(Frame::Unknown, Frame::In),
            None if depth == callers.len() => {
                let allocation = program.allocations[AllocationId(entry.site.0)];
                Frame::In(program.functions[allocation.function].guid)
            }
            None => Frame::Absent,
        }
    }
}
