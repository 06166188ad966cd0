//! Chooses how much of a cycle to trust, so that the number of trips round it never decides a hint.
//!
//! Treating a cycle as one unit holds best on other runs, but cannot tell its inner calls apart. Two things
//! can, and repeats change neither: a telltale call, which only cold chains take, and the order in which a
//! chain first takes the cycle's calls. Both are used only where they win bytes that the unit cannot.

use super::questions::{Rest, tally};
use crate::arena::{Id, Lists};
use crate::hash::Set;
use crate::program::ceiling::{self, Route};
use crate::program::{CallGraph, ChainId, HopId, VertexId};

/// The most calls of one cycle that are told apart. It also bounds the recursion here.
const MOST_TRUSTED: usize = 64;
/// How many calls beyond the cycle are compared to judge a choice.
const LOOKAHEAD: usize = 128;
/// Among more chains than this, some order fits the cold ones by chance, and fails on the next run. Trusting
/// one more call must then win `1 / LEAST_GAIN` of the cold bytes, and not from single chains.
const FEW_CHAINS: usize = 32;
const LEAST_GAIN: u64 = 20;

/// Sets `trusted` and `telltale` for chains that have just climbed into a cycle together.
pub fn choose_trusted_calls(graph: &CallGraph, chains: &mut [Rest]) {
    let (mut inside, mut beyond, mut kept) = (Lists::default(), Lists::default(), Vec::new());
    for rest in chains.iter() {
        drop_repeats(rest.hops, graph, &mut kept);
        let (own, outer) =
            kept.split_at(kept.iter().take_while(|&&hop| graph.recursive[hop]).count());
        inside.push(own.iter().copied());
        beyond.push(outer.iter().copied());
    }
    let mut group: Vec<ChainId> = (0..chains.len()).map(ChainId::new).collect();
    group.sort_by_key(|&id| {
        (
            &beyond[id],
            !chains[id.index()].open,
            chains[id.index()].cold,
        )
    });
    let is_wary = chains.len() > FEW_CHAINS;
    let price = if is_wary {
        tally(chains.iter()).cold.unwrap_or(0) / LEAST_GAIN
    } else {
        0
    };
    Chooser {
        graph,
        chains,
        inside,
        beyond,
        is_wary,
        price,
    }
    .choose(&group, 0);
}

/// The most that folding can tell of a chain.
fn drop_repeats(hops: &[HopId], graph: &CallGraph, kept: &mut Vec<HopId>) {
    kept.clear();
    let mut cycle_start = 0;
    for &hop in hops {
        let cycle = &kept[cycle_start..];
        if !graph.recursive[hop] {
            cycle_start = kept.len() + 1;
        } else if cycle.len() == MOST_TRUSTED || cycle.contains(&hop) {
            continue;
        }
        kept.push(hop);
        if kept.len() == MOST_TRUSTED + LOOKAHEAD {
            break;
        }
    }
}

struct Chooser<'a, 'b> {
    graph: &'a CallGraph,
    chains: &'a mut [Rest<'b>],
    /// Each chain's calls in this cycle and beyond it, without repeats.
    inside: Lists<ChainId, HopId>,
    beyond: Lists<ChainId, HopId>,
    is_wary: bool,
    price: u64,
}

impl Chooser<'_, '_> {
    /// What can be won from a group that shares its first `depth` calls and is sorted by `beyond`.
    fn choose(&mut self, group: &[ChainId], depth: usize) -> u64 {
        let (as_unit, telltales) = self.fold(group, depth);
        let members = || group.iter().map(|id| &self.chains[id.index()]);
        let is_hopeless = members().any(|rest| rest.open && !rest.cold && rest.hops.len() == depth);
        let goes_on = group.iter().any(|&id| self.inside[id].len() > depth);
        if tally(members()).cold.unwrap_or(0) - as_unit > self.price && goes_on && !is_hopeless {
            let by_next_call = self
                .choose_by_next_call(group, depth)
                .saturating_sub(self.price);
            if by_next_call > as_unit {
                return by_next_call;
            }
        }
        for id in group {
            (
                self.chains[id.index()].trusted,
                self.chains[id.index()].telltale,
            ) = (depth as u8, None);
        }
        telltales
            .into_iter()
            .for_each(|(id, hop)| self.chains[id.index()].telltale = Some(hop));
        as_unit
    }

    fn choose_by_next_call(&mut self, group: &[ChainId], depth: usize) -> u64 {
        let mut by_call: Vec<_> = group
            .iter()
            .map(|&id| (self.inside[id].get(depth).copied(), id))
            .collect();
        by_call.sort_by_key(|&(hop, _)| hop);
        let mut won = 0u64;
        for run in by_call.chunk_by(|a, b| a.0 == b.0) {
            let (part, goes_on): (Vec<_>, _) =
                (run.iter().map(|&(_, id)| id).collect(), run[0].0.is_some());
            let own = self.choose(&part, depth + usize::from(goes_on));
            let is_chance = self.is_wary
                && goes_on
                && part
                    .iter()
                    .filter(|id| self.chains[id.index()].cold)
                    .count()
                    == 1;
            won = won.saturating_add(if is_chance { 0 } else { own });
        }
        won
    }

    /// The bytes won if the rest of the cycle is a unit, and the telltale calls that this takes.
    fn fold(&self, group: &[ChainId], depth: usize) -> (u64, Vec<(ChainId, HopId)>) {
        let rest = |id: ChainId| &self.chains[id.index()];
        let route = |index: usize| {
            let id = group[index];
            Route {
                hops: &self.beyond[id],
                open: rest(id).open,
                cold: rest(id).cold,
            }
        };
        let mut is_won = vec![false; group.len()];
        ceiling::find_separable(group.len(), route, |index| is_won[index] = true);
        let (won, lost): (Vec<_>, Vec<_>) = group
            .iter()
            .zip(is_won)
            .filter(|&(&id, _)| rest(id).cold)
            .partition(|own| own.1);
        let telltales =
            self.find_telltales(group, lost.into_iter().map(|(&id, _)| id).collect(), depth);
        let winners = won
            .into_iter()
            .map(|(&id, _)| id)
            .chain(telltales.iter().map(|&(id, _)| id));
        (tally(winners.map(rest)).cold.unwrap_or(0), telltales)
    }

    fn find_telltales(
        &self,
        group: &[ChainId],
        lost: Vec<ChainId>,
        depth: usize,
    ) -> Vec<(ChainId, HopId)> {
        if lost.is_empty() {
            return Vec::new();
        }
        let notcold = || {
            group
                .iter()
                .copied()
                .filter(|id| !self.chains[id.index()].cold)
        };
        let notcold_calls: Set<HopId> = notcold()
            .flat_map(|id| &self.inside[id][depth..])
            .copied()
            .collect();
        // Nothing can be told beyond a function in which a notcold stack ends.
        let ends_inside =
            |&id: &ChainId| self.chains[id.index()].open && self.beyond[id].is_empty();
        let last_calls = notcold()
            .filter(ends_inside)
            .filter_map(|id| self.chains[id.index()].hops.last());
        let blocked: Set<VertexId> = last_calls.map(|&hop| self.graph.hops[hop].caller).collect();
        let telltale = |id: ChainId| {
            let stops = |hop: &&HopId| {
                !notcold_calls.contains(hop) || blocked.contains(&self.graph.hops[**hop].caller)
            };
            let hop = *self.inside[id][depth..].iter().find(stops)?;
            (!notcold_calls.contains(&hop)).then_some((id, hop))
        };
        lost.into_iter().filter_map(telltale).collect()
    }
}
