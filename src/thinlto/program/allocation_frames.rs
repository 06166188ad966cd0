//! Finds each allocation's own frames, which a summary leaves out.
//!
//! They are a prefix of some of the profile's stacks. It ends in the allocation's function, and what follows it in
//! those stacks begins with the allocation's trimmed contexts. Full context ids, where the objects have them, single
//! out one such prefix. Otherwise the contexts' types must, and prefixes that fit equally well are all kept.

use smallvec::SmallVec;

use super::hosts::Hosts;
use super::stacks::{Prefix, Stacks};
use crate::arena::{Arena, Lists};
use crate::hash::{Guid, Map, Set, StackHash};
use crate::profile::SampleId;
use crate::program::{AllocationId, ContextId, FrameId, Program};

/// For each allocation: no prefix if the profile does not have it, several if the match is ambiguous.
pub fn find(
    program: &Program,
    full_ids: &Lists<ContextId, StackHash>,
    hosts: &Hosts,
    stacks: &Stacks,
) -> Arena<AllocationId, Vec<Prefix>> {
    let trie = ContextTrie::new(program, hosts);
    let mut scorer = Scorer::new(program, full_ids, stacks);
    let mut fits: Arena<AllocationId, Vec<Fit>> =
        Arena::filled(Vec::new(), program.allocations.len());
    for (position, depth) in stacks.prefixes() {
        let function = stacks.functions[stacks.at(position)[depth - 1]];
        if let Some(&root) = function.and_then(|function| trie.roots.get(&function)) {
            let prefix = stacks.prefix(position, depth);
            let has_both_types = stacks.has_both_types(prefix);
            let inlinable = !hosts.end_in_a_call(stacks.frames_of(prefix));
            for (allocation, tally) in scorer.score(&trie, root, prefix) {
                let all = program.allocations[allocation].contexts.len() as u32;
                // Clang's types differ a little: it does not add up equal stacks, and prunes before it inlines.
                let agrees = (all - tally.typed) + tally.uncovered + tally.contradicting <= all / 8;
                fits[allocation].push(Fit {
                    prefix,
                    inlinable,
                    full_ids: tally.full_ids,
                    contexts: tally.contexts,
                    agrees,
                    has_both_types,
                });
            }
        }
    }
    choose(fits)
}

/// How well the stacks under a prefix bear out an allocation's contexts.
#[derive(Clone, Copy)]
struct Fit {
    prefix: Prefix,
    /// Nothing shows that the function calls the prefix's inner frames, as it does in recursion.
    inlinable: bool,
    full_ids: u32,
    contexts: u32,
    /// Trimming these stacks could have given these contexts, with their types.
    agrees: bool,
    has_both_types: bool,
}

fn choose(mut fits: Arena<AllocationId, Vec<Fit>>) -> Arena<AllocationId, Vec<Prefix>> {
    fits.rows_mut().iter_mut().for_each(keep_best_by_frames);
    let has_ids = |fits: &[Fit]| fits.iter().any(|fit| fit.full_ids > 0);
    // With another run's profile, or other thresholds than clang's, types would pick the wrong prefixes.
    let unsettled = || {
        fits.rows()
            .iter()
            .filter(|fits| !fits.is_empty() && !has_ids(fits))
    };
    let disagreeing = unsettled()
        .filter(|fits| !fits.iter().any(|fit| fit.agrees))
        .count();
    let trust_types = disagreeing * 10 <= unsettled().count();

    let narrow = |fits: &mut Vec<Fit>, keep: &dyn Fn(&Fit) -> bool| {
        if fits.iter().any(keep) {
            fits.retain(keep);
        }
    };
    let mut chosen = fits.clone();
    for fits in chosen.rows_mut().iter_mut().filter(|_| trust_types) {
        narrow(fits, &|fit| fit.agrees);
        narrow(fits, &|fit| fit.has_both_types);
    }
    // What is one allocation's only place is unlikely to be another's too.
    let taken: Set<Prefix> = chosen
        .rows()
        .iter()
        .filter(|fits| fits.len() == 1)
        .map(|fits| fits[0].prefix)
        .collect();
    for fits in chosen.rows_mut().iter_mut() {
        narrow(fits, &|fit| !taken.contains(&fit.prefix));
    }

    // A place with both types is some allocation's, so if none has chosen it, their types have misled.
    let claimed: Set<Prefix> = chosen
        .rows()
        .iter()
        .flatten()
        .map(|fit| fit.prefix)
        .collect();
    let is_orphan = |fit: &&Fit| fit.has_both_types && !claimed.contains(&fit.prefix);
    let with_orphans = |(id, candidates): (_, &Vec<Fit>)| {
        candidates
            .iter()
            .chain(fits[id].iter().filter(is_orphan))
            .map(|fit| fit.prefix)
            .collect()
    };
    chosen.iter().map(with_orphans).collect()
}

fn keep_best_by_frames(fits: &mut Vec<Fit>) {
    // Of equals this takes the first, which is the shortest.
    let by_ids = fits
        .iter()
        .rev()
        .filter(|fit| fit.full_ids > 0)
        .max_by_key(|fit| (fit.full_ids, fit.inlinable, fit.agrees));
    if let Some(&fit) = by_ids {
        *fits = vec![fit];
    } else if let Some((inlinable, most)) =
        fits.iter().map(|fit| (fit.inlinable, fit.contexts)).max()
    {
        // Another run lacks some contexts, so the prefix with the most is not always the right one.
        fits.retain(|fit| fit.inlinable == inlinable && fit.contexts >= most - most / 4);
    }
}

define_id!(NodeId);

/// The trimmed contexts of all allocations, under each name of their function.
#[derive(Default)]
struct ContextTrie {
    roots: Map<Guid, NodeId>,
    children: Map<(NodeId, FrameId), NodeId>,
    ending: Arena<NodeId, SmallVec<[(AllocationId, ContextId); 2]>>,
}

impl ContextTrie {
    fn new(program: &Program, hosts: &Hosts) -> Self {
        let Self {
            mut roots,
            mut children,
            mut ending,
        } = Self::default();
        for (id, allocation) in program.allocations.iter() {
            for &name in hosts.names(allocation.function) {
                let root = *roots
                    .entry(name)
                    .or_insert_with(|| ending.push(SmallVec::new()));
                for context in allocation.contexts.ids() {
                    let end = program.context_frames[context]
                        .iter()
                        .fold(root, |node, &frame| {
                            *children
                                .entry((node, frame))
                                .or_insert_with(|| ending.push(SmallVec::new()))
                        });
                    ending[end].push((id, context));
                }
            }
        }
        Self {
            roots,
            children,
            ending,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    full_ids: u32,
    contexts: u32,
    /// Contexts with a stack of their own type.
    typed: u32,
    /// Cold stacks that some context accounts for, and those that none does.
    covered: u32,
    uncovered: u32,
    /// Notcold stacks that run through a cold context.
    contradicting: u32,
    latest: Option<SampleId>,
}

struct Scorer<'a> {
    program: &'a Program,
    stacks: &'a Stacks<'a>,
    listed_ids: Set<(ContextId, StackHash)>,
    /// Empty if the objects list none.
    sample_ids: Arena<SampleId, StackHash>,
    tallies: Map<AllocationId, Tally>,
    /// For each context, the latest prefix that reached it, and the latest that did so with its own type.
    reached: Arena<ContextId, [Option<Prefix>; 2]>,
}

impl<'a> Scorer<'a> {
    fn new(
        program: &'a Program,
        full_ids: &Lists<ContextId, StackHash>,
        stacks: &'a Stacks,
    ) -> Self {
        let listed_ids: Set<_> = full_ids
            .iter()
            .flat_map(|(context, ids)| ids.iter().map(move |&id| (context, id)))
            .collect();
        let sample_ids = if listed_ids.is_empty() {
            Arena::default()
        } else {
            stacks.full_ids()
        };
        let reached = Arena::filled([None; 2], program.contexts.len());
        Self {
            program,
            stacks,
            listed_ids,
            sample_ids,
            tallies: Map::default(),
            reached,
        }
    }

    fn score(
        &mut self,
        trie: &ContextTrie,
        root: NodeId,
        prefix: Prefix,
    ) -> impl Iterator<Item = (AllocationId, Tally)> {
        let mut cold_stacks = 0;
        let mut passed = Vec::new();
        for &sample in &self.stacks.sorted[prefix.positions()] {
            let rest = &self.stacks.frames[sample][prefix.depth..];
            passed.clear();
            passed.extend(rest.is_empty().then_some((root, false)));
            let mut node = root;
            let mut collapsed = false;
            // A summary has each run of one frame once.
            let used_up = rest.chunk_by(|a, b| a == b).all(|run| {
                let Some(&child) = trie.children.get(&(node, run[0])) else {
                    return false;
                };
                node = child;
                collapsed = collapsed || run.len() > 1;
                passed.push((node, collapsed));
                true
            });
            // Clang loses a stack that ends where others go on.
            let counts = self.stacks.types[sample].is_cold() && !used_up;
            cold_stacks += u32::from(counts);
            for &(node, collapsed) in &passed {
                for &(allocation, context) in &trie.ending[node] {
                    self.note(prefix, sample, (allocation, context), counts, collapsed);
                }
            }
        }
        self.tallies.drain().map(move |(allocation, tally)| {
            (
                allocation,
                Tally {
                    uncovered: cold_stacks - tally.covered,
                    ..tally
                },
            )
        })
    }

    /// Records that a stack runs through a context.
    fn note(
        &mut self,
        prefix: Prefix,
        sample: SampleId,
        (allocation, context): (AllocationId, ContextId),
        counts: bool,
        collapsed: bool,
    ) {
        let profiled_type = self.stacks.types[sample];
        let listed_type = self.program.contexts[context].alloc_type;
        let tally = self.tallies.entry(allocation).or_default();
        let [any, typed] = &mut self.reached[context];
        let listed = !self.sample_ids.is_empty()
            && self
                .listed_ids
                .contains(&(context, self.sample_ids[sample]));
        tally.full_ids += u32::from(listed);
        tally.contexts += u32::from(any.replace(prefix) != Some(prefix));
        tally.typed +=
            u32::from(profiled_type == listed_type && typed.replace(prefix) != Some(prefix));
        tally.covered += u32::from(counts && tally.latest.replace(sample) != Some(sample));
        tally.contradicting +=
            u32::from(listed_type.is_cold() && !profiled_type.is_cold() && !collapsed);
    }
}
