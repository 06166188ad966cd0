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

const MOST_NODES: u32 = 50_000;

#[derive(Serialize)]
pub struct Icicle {
    /// The root first, and a parent before its children.
    nodes: Vec<Node>,
}

#[derive(Default, Serialize)]
struct Node {
    parent: Option<usize>,
    function: String,
    short_name: String,
    bytes: u64,
    cold_bytes: u64,
    hinted_bytes: u64,
    heaviest_context: Option<usize>,
}

/// The entries that share their outermost frames, and are not a node yet.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    bytes: u64,
    start: Reverse<usize>,
    end: usize,
    depth: usize,
    parent: Option<usize>,
}

impl HeapViews {
    pub fn icicle(&self, query: &IcicleQuery) -> Icicle {
        let (entries, names) = (self.ledger().entries.rows(), self.names());
        // Each entry with its function at the depth of the group that it is in; `None` past its allocation.
        let mut members: Vec<(Option<Option<Guid>>, usize)> =
            (0..entries.len()).map(|index| (None, index)).collect();
        let sum = |members: &[(_, usize)], counts: fn(Outcome) -> bool| {
            let counted = members
                .iter()
                .map(|member| &entries[member.1])
                .filter(|entry| counts(entry.outcome));
            counted.fold(0u64, |total, entry| total.saturating_add(entry.bytes))
        };
        let root = Group {
            bytes: sum(&members, |_| true),
            start: Reverse(0),
            end: members.len(),
            depth: 0,
            parent: None,
        };
        let (mut pending, mut nodes) = (BinaryHeap::from([root]), Vec::new());
        let max_nodes = query.max_nodes.unwrap_or(2000).clamp(1, MOST_NODES) as usize;
        while let Some(Group {
            bytes,
            start,
            end,
            depth,
            parent,
        }) = pending.pop().filter(|_| nodes.len() < max_nodes)
        {
            let own = &mut members[start.0..end];
            let name = match own.first().and_then(|member| member.0) {
                Some(Some(guid)) => StackFrame::named(&names.mangled(guid)),
                Some(None) => StackFrame::named("unknown"),
                None => StackFrame::named("all"),
            };
            nodes.push(Node {
                parent,
                function: name.function,
                short_name: name.short_name,
                bytes,
                cold_bytes: sum(own, Outcome::is_cold),
                hinted_bytes: sum(own, |outcome| outcome == Outcome::Hinted),
                heaviest_context: own
                    .iter()
                    .map(|member| member.1)
                    .max_by_key(|&index| (entries[index].bytes, Reverse(index))),
            });
            own.iter_mut()
                .for_each(|member| member.0 = self.function_at(&entries[member.1], depth));
            own.sort_by_key(|member| member.0);
            let mut end = start.0;
            for run in own.chunk_by(|a, b| a.0 == b.0) {
                let start = Reverse(end);
                end += run.len();
                if run[0].0.is_some() {
                    pending.push(Group {
                        bytes: sum(run, |_| true),
                        start,
                        end,
                        depth: depth + 1,
                        parent: Some(nodes.len() - 1),
                    });
                }
            }
        }
        Icicle { nodes }
    }

    /// The function of a stack's frame, counted from the outermost, if that is known.
    fn function_at(&self, entry: &Entry, depth: usize) -> Option<Option<Guid>> {
        if let Some((profile, sample)) = self.analysis.profile.as_ref().zip(entry.sample) {
            return profile.stacks[sample]
                .iter()
                .nth_back(depth)
                .map(|&id| Some(profile.locations[id].function));
        }
        let (program, frames) = (
            &self.analysis.program,
            &self.analysis.program.context_frames[entry.context?],
        );
        match frames.iter().nth_back(depth) {
            Some(&frame) => Some(self.names().frame_function(frame)),
            None => (depth == frames.len()).then(|| {
                Some(
                    program.functions[program.allocations[AllocationId(entry.site.0)].function]
                        .guid,
                )
            }),
        }
    }
}
