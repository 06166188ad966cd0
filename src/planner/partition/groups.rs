//! Joins the leaves that must be hinted together, and says what each such group needs.
//!
//! Where code was duplicated or inlined twice, one profiled context can run in several chains, or
//! is shared among several contexts of the program. The profile does not say which of these parts
//! its bytes took, so they can only be promised if all parts are hinted. To hint some would spend
//! clones on bytes that do not count, and make the program hint more than the report says.
//!
//! ```text
//! sample    its parts reach       group
//! 1         leaves a and b        a, b and c, with the bytes of samples 1 and 2
//! 2         leaves b and c
//! 3         leaf d                d, with the bytes of sample 3
//! 4         leaf e, and notcold   none: e is never hinted
//! ```
//!
//! Groups are the connected components, found by union-find. Afterwards every sample that some plan
//! can hint in full has all its leaves in one group.

use std::cmp::Reverse;
use std::sync::OnceLock;

use super::automaton::{Answer, LeafId, QuestionId};
use super::cost::Addition;
use super::index::Index;
use super::versions::{Goal, Selection};
use crate::arena::{Arena, Lists};
use crate::hash::Set;
use crate::profile::SampleId;
use crate::program::{AllocationId, CallKind, ChainId, Chains, ContextId};
use crate::program::{End, HopId};

define_id!(
    /// Heavier groups come first.
    GroupId
);

pub struct Groups {
    pub leaves: Lists<GroupId, LeafId>,
    /// Of the samples that are hinted in full with the group.
    pub bytes: Arena<GroupId, u64>,
    /// The selection that has no group.
    none: Selection,
    /// Found on first use, since a plan that fits its budget needs none.
    additions: OnceLock<Lists<GroupId, Addition>>,
}

/// Cold bytes that count only as a whole.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Whole {
    Sample(SampleId),
    /// In a program without a profile.
    Context(ContextId),
}

/// One cold chain.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Part {
    whole: Whole,
    context: ContextId,
    /// `None` if it cannot be hinted.
    leaf: Option<LeafId>,
}

impl Groups {
    pub fn new(index: &Index, chains: &Chains) -> Self {
        let mut sets = DisjointSets::new(index);
        let mut bytes = Arena::<LeafId, u64>::filled(0, index.leaves.len());
        let mut holds_stray_part = Arena::filled(false, index.leaves.len());
        for parts in cold_parts(index, chains).chunk_by(|a, b| a.whole == b.whole) {
            // An allocation that is cold for all callers is hinted in any case.
            let leaves = parts.iter().filter_map(|part| part.leaf);
            let mut leaves = leaves.filter(|&leaf| index.parent[leaf].is_some());
            if parts.iter().any(|part| part.leaf.is_none()) {
                for leaf in leaves {
                    holds_stray_part[leaf] = true;
                }
            } else if let Some(first) = leaves.next() {
                for leaf in leaves {
                    sets.union(first, leaf);
                }
                bytes[first] = bytes[first].saturating_add(bytes_of(index, parts));
            }
        }

        let roots: Vec<_> = (index.leaves.ids())
            .map(|leaf| (sets.find(leaf), leaf))
            .collect();
        let members = Lists::grouped(index.leaves.len(), roots.iter().copied());
        let mut none = Selection::filled(Goal::Notcold, index.leaves.len());
        let mut by_bytes = Vec::new();
        for (_, leaves) in members.nonempty() {
            // Hinting such a leaf by luck splits no sample.
            if let [leaf] = *leaves
                && !holds_stray_part[leaf]
            {
                none[leaf] = Goal::Either;
            }
            let of_leaves = leaves.iter().map(|&leaf| bytes[leaf]);
            by_bytes.push((of_leaves.fold(0, u64::saturating_add), leaves));
        }
        by_bytes.retain(|&(bytes, _)| bytes > 0);
        by_bytes.sort_by_key(|&(bytes, _)| Reverse(bytes));

        let mut groups = Self {
            leaves: Lists::default(),
            bytes: Arena::default(),
            none,
            additions: OnceLock::new(),
        };
        for (bytes, leaves) in by_bytes {
            groups.bytes.push(bytes);
            groups.leaves.push(leaves.iter().copied());
        }
        groups
    }

    /// For a plan that promises no bytes, and so may hint a part of a sample.
    pub fn of_single_leaves(index: &Index) -> Self {
        let mut heaviest_first: Vec<LeafId> = index.leaves.ids().collect();
        heaviest_first.sort_by_key(|&leaf| Reverse(index.leaves[leaf]));
        let mut groups = Self {
            leaves: Lists::default(),
            bytes: Arena::default(),
            none: Selection::filled(Goal::Either, index.leaves.len()),
            additions: OnceLock::new(),
        };
        for leaf in heaviest_first {
            groups.bytes.push(index.leaves[leaf]);
            groups.leaves.push([leaf]);
        }
        groups
    }

    pub fn ids(&self) -> impl Iterator<Item = GroupId> + use<> {
        self.bytes.ids()
    }

    pub fn bytes_of(&self, groups: &[GroupId]) -> u64 {
        let bytes = groups.iter().map(|&group| self.bytes[group]);
        bytes.fold(0, u64::saturating_add)
    }

    pub fn select<'a>(&self, groups: impl IntoIterator<Item = &'a GroupId>) -> Selection {
        let mut selection = self.none.clone();
        for &group in groups {
            for &leaf in &self.leaves[group] {
                selection[leaf] = Goal::Cold;
            }
        }
        selection
    }

    /// A clone of each function between the group's leaves and its allocations, and a guard for each
    /// guarded call there, sorted. Beside other groups it may need further versions of these.
    pub fn least_additions(&self, index: &Index, group: GroupId) -> &[Addition] {
        let all = self.additions.get_or_init(|| {
            let mut all = Lists::default();
            for group in self.ids() {
                all.push(self.find_additions(index, group));
            }
            all
        });
        &all[group]
    }

    fn find_additions(&self, index: &Index, group: GroupId) -> Vec<Addition> {
        let leaves = &self.leaves[group];
        let mut ancestors = Set::<QuestionId>::default();
        index.walk_ancestors(leaves.iter().copied(), |id| ancestors.insert(id));

        let mut additions = Vec::new();
        let mut redirected: Vec<HopId> = Vec::new();
        for &question in &ancestors {
            let vertex = index.questions[question].function;
            additions.push(Addition::Clone(index.graph.vertices[vertex].function, 1));
            redirected.extend(index.predecessors[question].iter().map(|to| to.hop));
        }
        for &leaf in leaves {
            redirected.extend(index.calls_redirected_for(leaf));
        }
        for hop in redirected {
            let call = index.graph.hops[hop].call;
            if index.program.calls[call].kind == CallKind::Guarded {
                additions.push(Addition::Guard(call, 1));
            }
        }
        additions.sort_unstable();
        additions.dedup();
        additions
    }
}

/// Sorted.
fn cold_parts(index: &Index, chains: &Chains) -> Vec<Part> {
    let mut parts = Vec::new();
    for (allocation, of_allocation) in chains.of_allocation.iter() {
        for chain in of_allocation
            .ids()
            .filter(|&id| chains.chains[id].alloc_type.is_cold())
        {
            let context = chains.chains[chain].context;
            let sample = index.program.contexts[context].sample;
            parts.push(Part {
                whole: sample.map_or(Whole::Context(context), Whole::Sample),
                context,
                leaf: leaf_of(index, chains, allocation, chain),
            });
        }
    }
    parts.sort_unstable();
    parts
}

/// Runs the automaton on a chain.
fn leaf_of(
    index: &Index,
    chains: &Chains,
    allocation: AllocationId,
    chain: ChainId,
) -> Option<LeafId> {
    let mut hops = chains.hops[chain].iter();
    let mut answer = index.hints[allocation];
    loop {
        let question = match answer {
            Answer::Notcold => return None,
            Answer::Cold(leaf) => return Some(leaf),
            Answer::Ask(question) => question,
        };
        answer = match hops.next() {
            Some(&hop) => index.answer(question, hop)?,
            None if chains.chains[chain].end == End::Open => return None,
            None => return index.questions[question].leaf_in_original,
        };
    }
}

/// A context's bytes count once, however many chains it has.
fn bytes_of(index: &Index, parts: &[Part]) -> u64 {
    let contexts = parts.chunk_by(|a, b| a.context == b.context);
    let bytes = contexts.map(|chains| index.program.contexts[chains[0].context].bytes);
    bytes.fold(0, u64::saturating_add)
}

struct DisjointSets {
    parent: Arena<LeafId, LeafId>,
}

impl DisjointSets {
    fn new(index: &Index) -> Self {
        Self {
            parent: index.leaves.ids().collect(),
        }
    }

    fn find(&mut self, mut leaf: LeafId) -> LeafId {
        while self.parent[leaf] != leaf {
            let grandparent = self.parent[self.parent[leaf]];
            self.parent[leaf] = grandparent;
            leaf = grandparent;
        }
        leaf
    }

    fn union(&mut self, a: LeafId, b: LeafId) {
        let a = self.find(a);
        let b = self.find(b);
        self.parent[b] = a;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::example::Example;
    use crate::planner::partition::testing::index_of;

    #[test]
    fn leaves_that_share_a_sample_are_one_group() {
        // The tens of each context's bytes name its sample.
        let mut example = Example::new(
            "main#1>a cold 10; main#2>b cold 11; main#2>b cold 20; main#3>c cold 21; \
             main#4>d cold 30; main#5>e cold 40; main#6>e cold 41; \
             main#6>a notcold; main#6>b notcold; main#6>c notcold; main#6>d notcold; main#6>e notcold",
        );
        for context in example.program.contexts.rows_mut() {
            context.sample = Some(SampleId(context.bytes as u32 / 10));
        }
        let index = index_of(&example);
        let groups = Groups::new(&index, &example.chains);
        let sizes: Vec<_> = groups.ids().map(|id| groups.leaves[id].len()).collect();
        assert_eq!(sizes, [3, 1]);
        assert_eq!(groups.bytes.rows(), [10 + 11 + 20 + 21, 30]);
    }
}
