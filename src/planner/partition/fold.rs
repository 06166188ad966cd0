//! Chooses how much of a cycle to trust, so that the number of trips round it never decides a hint.
//!
//! Treating a cycle as one unit holds best on other runs, but cannot tell its inner calls apart. Trusting a
//! chain up to its first repeated call can, but is blind to who entered the cycle. So a chain's innermost
//! calls are trusted only as far as that wins bytes, never past a repeat, and the rest of the cycle is a unit.

use super::questions::{Rest, tally};
use crate::arena::{Arena, Id, Lists};
use crate::program::ceiling::{self, Route};
use crate::program::{CallId, ChainId};

/// The most calls of one cycle that are told apart. It also bounds the recursion here.
const MOST_TRUSTED: usize = 64;
/// How many calls beyond the cycle are compared to judge a choice.
const LOOKAHEAD: usize = 128;

/// Sets `trusted` for chains that have just climbed into a cycle together.
pub fn choose_trusted_calls(chains: &mut [Rest], recursive: &Arena<CallId, bool>) {
    let mut beyond = Lists::<ChainId, CallId>::default();
    let mut kept = Vec::new();
    for rest in chains.iter() {
        fold_outer_calls(rest.calls, recursive, &mut kept);
        beyond.push(kept.iter().copied());
    }
    let mut group: Vec<ChainId> = (0..chains.len()).map(ChainId::new).collect();
    group.sort_by_key(|&id| (&beyond[id], !chains[id.index()].open, chains[id.index()].cold));
    Chooser { chains, beyond, recursive }.choose(&mut group, 0);
}

/// The calls beyond the present cycle, without those that later cycles are sure to fold away.
fn fold_outer_calls(calls: &[CallId], recursive: &Arena<CallId, bool>, kept: &mut Vec<CallId>) {
    kept.clear();
    let (mut folding, mut cycle_start) = (true, 0);
    for &call in calls {
        if recursive[call] {
            folding = folding || kept[cycle_start..].contains(&call);
        } else {
            (folding, cycle_start) = (false, kept.len() + 1);
        }
        if !folding {
            kept.push(call);
        }
        if kept.len() == LOOKAHEAD {
            break;
        }
    }
}

struct Chooser<'a, 'b> {
    chains: &'a mut [Rest<'b>],
    beyond: Lists<ChainId, CallId>,
    recursive: &'a Arena<CallId, bool>,
}

impl Chooser<'_, '_> {
    /// The cold bytes that can be won from a group which shares `depth` calls and is sorted by `beyond`.
    fn choose(&mut self, group: &mut [ChainId], depth: usize) -> u64 {
        let mut best = self.won_as_unit(group);
        let members = || group.iter().map(|id| &self.chains[id.index()]);
        let hopeless = members().any(|rest| rest.open && !rest.cold && rest.calls.len() == depth);
        let mut folded = group.len();
        if best < tally(members()).cold.unwrap_or(0) && !hopeless && depth < MOST_TRUSTED {
            let mut by_call: Vec<_> = group.iter().map(|&id| (self.new_call(id, depth), id)).collect();
            by_call.sort_by_key(|&(call, _)| call);
            group.iter_mut().zip(&by_call).for_each(|(slot, &(_, id))| *slot = id);
            let (mut won, mut start) = (0u64, 0);
            for run in by_call.chunk_by(|a, b| a.0 == b.0) {
                let part = &mut group[start..start + run.len()];
                start += run.len();
                won = won.saturating_add(if run[0].0.is_some() {
                    self.choose(part, depth + 1)
                } else {
                    self.won_as_unit(part)
                });
            }
            if won > best {
                (best, folded) = (won, by_call.partition_point(|(call, _)| call.is_none()));
            }
        }
        group[..folded].iter().for_each(|id| self.chains[id.index()].trusted = depth as u8);
        best
    }

    /// The chain's next call, if that stays in the cycle and is no repeat.
    fn new_call(&self, id: ChainId, depth: usize) -> Option<CallId> {
        let (taken, rest) = self.chains[id.index()].calls.split_at(depth);
        rest.first().copied().filter(|call| self.recursive[*call] && !taken.contains(call))
    }

    fn won_as_unit(&self, group: &[ChainId]) -> u64 {
        let rest = |index: usize| &self.chains[group[index].index()];
        let route =
            |index: usize| Route { calls: &self.beyond[group[index]], open: rest(index).open, cold: rest(index).cold };
        let mut won = 0u64;
        ceiling::find_separable(group.len(), route, |index| won = won.saturating_add(rest(index).bytes));
        won
    }
}
