//! Ranks groups of leaves by the bytes that they bring for each clone: the greedy rule for set cover.
//!
//! A leaf needs a clone of every function at which one of its ancestors stands. Groups that lack the
//! same functions are valued together. The best such bundle is ranked next, its functions count as
//! cloned from then on, and the others are valued anew:
//!
//! ```text
//! group                 bytes    lacks      bytes for each    then lacks    rank
//! main#1 > x            60       x          60                              first
//! main#2 > w > x        50       w, x       25                w             second
//! main#4 > y            40       y          40                y             third
//! ```
//!
//! This assumes that one clone of a function serves all its leaves. It is only a ranking, and
//! [`super::budget`] finds out what really fits.

use super::automaton::LeafId;
use super::groups::{GroupId, Groups};
use super::index::Index;
use crate::arena::Arena;
use crate::hash::Set;
use crate::program::FunctionId;

/// Only the heaviest groups are ranked by what they cost.
const MOST_RANKED: usize = 1500;
/// A function of this many instructions counts as a quarter more than the smallest.
const LARGE_FUNCTION: f64 = 1000.0;

#[derive(Clone)]
struct Waiting {
    group: GroupId,
    bytes: u64,
    /// The functions that it needs and that are not cloned yet, sorted.
    lacking: Vec<FunctionId>,
}

/// Ranks the same groups for any number of budgets.
pub struct Ranker<'a> {
    heaviest: Vec<Waiting>,
    others: &'a [GroupId],
    costs: Arena<FunctionId, f64>,
}

impl<'a> Ranker<'a> {
    pub fn new(index: &Index, groups: &Groups, by_bytes: &'a [GroupId]) -> Self {
        let (heaviest, others) = by_bytes.split_at(by_bytes.len().min(MOST_RANKED));
        let waiting = |&group: &GroupId| Waiting {
            group,
            bytes: groups.bytes[group],
            lacking: functions_to_clone(index, &groups.leaves[group]),
        };
        Self {
            heaviest: heaviest.iter().map(waiting).collect(),
            others,
            costs: clone_costs(index),
        }
    }

    /// Groups that `max_clones` cannot pay for come last, heaviest first.
    pub fn rank(&self, max_clones: u64) -> Vec<GroupId> {
        let mut waiting = self.heaviest.clone();
        let mut ranking = Vec::with_capacity(waiting.len() + self.others.len());
        let mut clones_left = max_clones;
        loop {
            let paid_for = waiting.extract_if(.., |group| group.lacking.is_empty());
            ranking.extend(paid_for.map(|paid| paid.group));
            let Some(cloned) = self.best_bundle(&waiting, clones_left) else {
                break;
            };
            clones_left -= cloned.len() as u64;
            for group in &mut waiting {
                group.lacking.retain(|function| !cloned.contains(function));
            }
        }
        ranking.extend(waiting.iter().map(|unpaid| unpaid.group));
        ranking.extend(self.others);
        ranking
    }

    /// The functions to clone next.
    fn best_bundle(&self, waiting: &[Waiting], clones_left: u64) -> Option<Vec<FunctionId>> {
        let mut affordable: Vec<&Waiting> = (waiting.iter())
            .filter(|group| group.lacking.len() as u64 <= clones_left)
            .collect();
        affordable.sort_by_key(|group| &group.lacking);
        let bytes_per_clone = |bundle: &[&Waiting]| {
            let bytes: f64 = bundle.iter().map(|group| group.bytes as f64).sum();
            let cost: f64 = bundle[0].lacking.iter().map(|&id| self.costs[id]).sum();
            bytes / cost
        };
        let bundles = affordable.chunk_by(|a, b| a.lacking == b.lacking);
        let valued = bundles.map(|bundle| (bytes_per_clone(bundle), bundle));
        let (_, best) = valued.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(best[0].lacking.clone())
    }
}

/// The budget counts clones, so size only tips the balance: the largest cost half as much again.
fn clone_costs(index: &Index) -> Arena<FunctionId, f64> {
    let functions = index.program.functions.rows().iter();
    let sizes = functions.map(|function| f64::from(function.size));
    sizes
        .map(|size| 1.0 + 0.5 * size / (size + LARGE_FUNCTION))
        .collect()
}

fn functions_to_clone(index: &Index, leaves: &[LeafId]) -> Vec<FunctionId> {
    let mut ancestors = Set::default();
    index.walk_ancestors(leaves.iter().copied(), |question| {
        ancestors.insert(question)
    });
    let vertices = ancestors.iter().map(|&id| index.questions[id].function);
    let mut functions: Vec<FunctionId> = vertices
        .map(|vertex| index.graph.vertices[vertex].function)
        .collect();
    functions.sort_unstable();
    functions.dedup();
    functions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;
    use crate::planner::partition::testing::index_of;

    #[test]
    fn a_leaf_rises_once_part_of_its_clones_is_paid_for() {
        let example = Example::new(
            "main#1>x cold 60; main#2>w>x cold 50; main#3>w>x notcold; \
             main#4>y cold 40; main#5>y notcold",
        );
        let index = index_of(&example);
        let groups = Groups::of_single_leaves(&index);
        let by_bytes: Vec<GroupId> = groups.ids().collect();
        let ranking = Ranker::new(&index, &groups, &by_bytes).rank(3);
        let bytes: Vec<u64> = ranking.iter().map(|&group| groups.bytes[group]).collect();
        assert_eq!(bytes, [60, 50, 40]);
    }
}
