//! Chooses which calls of a cycle may decide a hint, such that the number of trips round it never
//! does. LLVM has no such step, and learns the recursion depths of the profiled run.
//!
//! Repeating a loop changes none of three things about a chain, so they can tell chains apart:
//!
//! ```text
//! cold                      notcold                   what differs
//! main#1 > f#1 > f          main#2 > f#1 > f          the calls beyond the cycle
//! main > f#1 > f#2 > f      main > f#1 > f            a call that only cold chains take: f#2
//! main > f#1 > f#2 > f      main > f#2 > f#1 > f      the order in which calls are first taken
//! ```
//!
//! The first holds best on other runs and the last worst. So the whole cycle is collapsed if that
//! loses nothing, with cold-only calls as exceptions. Otherwise the chains are split by their next
//! distinct call of the cycle, and the same choice is made for each part, one call deeper. The split
//! is kept only if it separates more cold bytes.
//!
//! Afterwards chains that agree in the calls that are read also agree in how many are read, so the
//! automaton can treat them alike. The choice only affects how many bytes are hinted, never safety.

use super::suffix::{self, Suffix};
use crate::arena::{Id, Lists};
use crate::hash::Set;
use crate::program::ceiling::{self, Route};
use crate::program::{CallGraph, HopId, VertexId};

/// The most distinct calls of one cycle that are read. It also bounds the recursion here.
const MOST_DEPTH: usize = 64;
/// How many calls beyond the cycle are compared to judge a choice.
const LOOKAHEAD: usize = 128;
/// Among more chains than this, some order fits the cold ones by chance, and fails on the next run.
/// Reading one more call must then win `1 / LEAST_GAIN` of the cold bytes, and not from single chains.
const FEW_CHAINS: usize = 32;
const LEAST_GAIN: u64 = 20;

define_id!(
    /// A place among the chains in hand.
    SuffixId
);

/// Sets `depth_left` and `cold_only_call` for chains that have just reached a cycle together.
pub fn choose_calls_to_read(graph: &CallGraph, suffixes: &mut [Suffix]) {
    let mut inside = Lists::default();
    let mut beyond = Lists::default();
    let mut distinct = Vec::new();
    for suffix in suffixes.iter() {
        drop_repeats(suffix.hops, graph, &mut distinct);
        let in_cycle = distinct.iter().take_while(|&&hop| graph.recursive[hop]);
        let (of_cycle, others) = distinct.split_at(in_cycle.count());
        inside.push(of_cycle.iter().copied());
        beyond.push(others.iter().copied());
    }

    let mut group: Vec<SuffixId> = (0..suffixes.len()).map(SuffixId::new).collect();
    group.sort_by_key(|&id| {
        let suffix = &suffixes[id.index()];
        (&beyond[id], !suffix.open, suffix.alloc_type)
    });
    let may_overfit = suffixes.len() > FEW_CHAINS;
    let cold_bytes = suffix::tally(suffixes.iter()).cold_bytes();
    let mut chooser = Chooser {
        graph,
        suffixes,
        inside,
        beyond,
        may_overfit,
        split_penalty: if may_overfit {
            cold_bytes / LEAST_GAIN
        } else {
            0
        },
    };
    chooser.choose(&group, 0);
}

/// Leaves in `distinct` the most that folding can read of a chain: each cycle's calls only once.
fn drop_repeats(hops: &[HopId], graph: &CallGraph, distinct: &mut Vec<HopId>) {
    distinct.clear();
    let mut cycle_start = 0;
    for &hop in hops {
        let of_cycle = &distinct[cycle_start..];
        if !graph.recursive[hop] {
            cycle_start = distinct.len() + 1;
        } else if of_cycle.len() == MOST_DEPTH || of_cycle.contains(&hop) {
            continue;
        }
        distinct.push(hop);
        if distinct.len() == MOST_DEPTH + LOOKAHEAD {
            break;
        }
    }
}

/// What comes of collapsing the rest of the cycle for a group of chains.
struct IfCollapsed {
    /// The cold bytes that can still be told from the notcold ones.
    bytes: u64,
    /// The chains that need a cold-only call for that.
    cold_only_calls: Vec<(SuffixId, HopId)>,
}

/// A *group* is the chains that agree in their first `depth` distinct calls, sorted by `beyond`.
struct Chooser<'a, 'b> {
    graph: &'a CallGraph,
    suffixes: &'a mut [Suffix<'b>],
    /// Each chain's distinct calls in this cycle, and those beyond it.
    inside: Lists<SuffixId, HopId>,
    beyond: Lists<SuffixId, HopId>,
    may_overfit: bool,
    /// The bytes that a split must gain.
    split_penalty: u64,
}

impl<'b> Chooser<'_, 'b> {
    fn suffix(&self, id: SuffixId) -> &Suffix<'b> {
        &self.suffixes[id.index()]
    }

    fn cold_bytes(&self, chains: &[SuffixId]) -> u64 {
        suffix::tally(chains.iter().map(|&id| self.suffix(id))).cold_bytes()
    }

    /// Collapses or splits a group, whichever is better. Returns the bytes won, less penalties.
    fn choose(&mut self, group: &[SuffixId], depth: usize) -> u64 {
        let collapsed = self.if_collapsed(group, depth);
        let lost = self.cold_bytes(group) - collapsed.bytes;
        if lost > self.split_penalty && self.can_split(group, depth) {
            let if_split = self.split(group, depth).saturating_sub(self.split_penalty);
            if if_split > collapsed.bytes {
                return if_split;
            }
        }
        for id in group {
            let suffix = &mut self.suffixes[id.index()];
            suffix.depth_left = depth as u8;
            suffix.cold_only_call = None;
        }
        for (id, call) in collapsed.cold_only_calls {
            self.suffixes[id.index()].cold_only_call = Some(call);
        }
        collapsed.bytes
    }

    fn can_split(&self, group: &[SuffixId], depth: usize) -> bool {
        let has_next_call = |&id: &SuffixId| self.inside[id].len() > depth;
        // Such a chain shares its hint with all that go further.
        let is_open_notcold_end = |&id: &SuffixId| {
            let suffix = self.suffix(id);
            suffix.open && !suffix.alloc_type.is_cold() && suffix.hops.len() == depth
        };
        group.iter().any(has_next_call) && !group.iter().any(is_open_notcold_end)
    }

    /// Splits a group by the next distinct call, and chooses for each part. Returns the bytes won.
    fn split(&mut self, group: &[SuffixId], depth: usize) -> u64 {
        let with_next_call = |&id: &SuffixId| (self.inside[id].get(depth).copied(), id);
        let mut by_call: Vec<_> = group.iter().map(with_next_call).collect();
        by_call.sort_by_key(|&(call, _)| call);

        let mut total = 0u64;
        for alike in by_call.chunk_by(|a, b| a.0 == b.0) {
            let has_next_call = alike[0].0.is_some();
            let part: Vec<SuffixId> = alike.iter().map(|&(_, id)| id).collect();
            let won = self.choose(&part, depth + usize::from(has_next_call));
            let cold_chains = part
                .iter()
                .filter(|&&id| self.suffix(id).alloc_type.is_cold())
                .count();
            let is_chance = self.may_overfit && has_next_call && cold_chains == 1;
            if !is_chance {
                total = total.saturating_add(won);
            }
        }
        total
    }

    fn if_collapsed(&self, group: &[SuffixId], depth: usize) -> IfCollapsed {
        let route = |place: usize| {
            let id = group[place];
            Route {
                hops: &self.beyond[id],
                open: self.suffix(id).open,
                alloc_type: self.suffix(id).alloc_type,
            }
        };
        let mut is_separable = vec![false; group.len()];
        ceiling::find_separable(group.len(), route, |place| is_separable[place] = true);

        let mut won = Vec::new();
        let mut inseparable = Vec::new();
        for (&id, is_separable) in group.iter().zip(is_separable) {
            if is_separable {
                won.push(id);
            } else if self.suffix(id).alloc_type.is_cold() {
                inseparable.push(id);
            }
        }
        let cold_only_calls = self.find_cold_only_calls(group, &inseparable, depth);
        won.extend(cold_only_calls.iter().map(|&(id, _)| id));
        IfCollapsed {
            bytes: self.cold_bytes(&won),
            cold_only_calls,
        }
    }

    /// For each of the `cold` chains that has one, its first call that no notcold chain of the
    /// group takes.
    fn find_cold_only_calls(
        &self,
        group: &[SuffixId],
        cold: &[SuffixId],
        depth: usize,
    ) -> Vec<(SuffixId, HopId)> {
        if cold.is_empty() {
            return Vec::new();
        }
        let mut notcold_calls = Set::<HopId>::default();
        // Nothing can be told apart beyond a function in which an open notcold chain ends.
        let mut dead_ends = Set::<VertexId>::default();
        for &id in group
            .iter()
            .filter(|&&id| !self.suffix(id).alloc_type.is_cold())
        {
            notcold_calls.extend(&self.inside[id][depth..]);
            let suffix = self.suffix(id);
            if suffix.open
                && self.beyond[id].is_empty()
                && let Some(&last) = suffix.hops.last()
            {
                dead_ends.insert(self.graph.hops[last].caller);
            }
        }

        let mut found = Vec::new();
        for &id in cold {
            for &call in &self.inside[id][depth..] {
                if !notcold_calls.contains(&call) {
                    found.push((id, call));
                    break;
                }
                if dead_ends.contains(&self.graph.hops[call].caller) {
                    break;
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;

    #[test]
    fn no_more_of_a_cycle_is_read_than_separates_the_types() {
        let cases = [
            ("main#1>f#1>f cold; main#2>f#1>f notcold", 0, None),
            ("main>f#1>f#2>f cold; main>f#1>f notcold", 0, Some("f#2")),
            ("main>f#1>f#2>f cold; main>f#2>f#1>f notcold", 1, None),
        ];
        for (contexts, depth, cold_only_call) in cases {
            let example = Example::new(contexts);
            let mut suffixes: Vec<_> = (example.chains.chains.ids())
                .map(|id| Suffix::whole(&example.program, &example.chains, id))
                .collect();
            choose_calls_to_read(&example.chains.graph, &mut suffixes);

            let cold = suffixes
                .iter()
                .find(|suffix| suffix.alloc_type.is_cold())
                .unwrap();
            let expected_call = cold_only_call.map(|name| example.hop(name));
            assert_eq!(cold.depth_left, depth, "{contexts}");
            assert_eq!(cold.cold_only_call, expected_call, "{contexts}");
        }
    }
}
