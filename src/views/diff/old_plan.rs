//! Replays an old job's plan on every context of a new job.
//!
//! The new program alone is not enough, because a program leaves out the allocations whose contexts
//! all have one type. Those are the very ones where an old plan does harm:
//!
//! ```text
//! old:  main:1 ─► make.1  cold       new:  main:1 ─► make  notcold      make is not in the new program,
//!       main:2 ─► make    notcold          main:2 ─► make  notcold      and main:1 is wrongly cold
//! ```
//!
//! So there are two replays. The old plan is carried over to the new program, and the new profile's
//! contexts are put into the old program. A context is wrongly cold if either says so.
//!
//! The score is of the whole ledger, so it counts the bytes that are hinted without a clone too.

use super::stacks::Stacks;
use crate::arena::{Arena, IdRange, Lists};
use crate::hash::{Map, Set, StackHash};
use crate::profile::{AllocType, Profile, SampleId};
use crate::program::{AllocationId, Context, FrameId, Origin, Program};
use crate::replay::ledger::{self, Entry};
use crate::replay::{Checker, Outcome, Score};

pub fn replay(old: &Stacks, new: &Stacks) -> Score {
    let (old_job, new_job) = (&old.job.analysis, &new.job.analysis);
    let carried_plan = old_job.plan.carried_over(&old.program, &new.program);
    let carried =
        Checker::new(&new_job.program, new_job.options.tail_call_depth).replay(&carried_plan);
    let in_old_build = outcomes_in_old_build(old, new);

    let mut score = Score {
        ceiling_bytes: carried.score.ceiling_bytes,
        function_clones: old_job.plan.function_clones(),
        ..Score::default()
    };
    for entry in new.job.ledger().entries.rows() {
        let in_new_program = entry.context.map(|context| carried.outcomes[context]);
        let in_old_build = entry
            .sample
            .and_then(|sample| in_old_build.get(&sample).copied());
        let outcome = match (in_new_program, in_old_build) {
            (_, Some(Outcome::WronglyCold)) => Outcome::WronglyCold,
            (Some(_), Some(Outcome::ColdWithoutCloning)) => Outcome::Hinted,
            (Some(outcome), _) => outcome,
            (None, Some(Outcome::ColdWithoutCloning)) => Outcome::Hinted,
            (None, Some(outcome)) => outcome,
            // The old build does not hint this allocation at all.
            (None, None) if entry.outcome.gets_cold_hint() => Outcome::Planner,
            (None, None) => entry.outcome,
        };
        let is_hintable = entry.outcome.gets_cold_hint() || outcome == Outcome::Hinted;
        if entry.context.is_none() && is_hintable {
            score.ceiling_bytes = score.ceiling_bytes.saturating_add(entry.bytes);
        }
        score.add(entry.bytes, outcome);
    }
    score
}

/// What the old build does with each context of the new profile, for the allocations that it hints at all.
fn outcomes_in_old_build(old: &Stacks, new: &Stacks) -> Map<SampleId, Outcome> {
    let old_job = &old.job.analysis;
    let allocations = OldAllocations::new(old);
    let mut outcomes = Map::default();
    let mut placed = Vec::new();
    for (id, entry) in new.job.ledger().entries.iter() {
        let Some(sample) = entry.sample else { continue };
        let frames = new.frames(entry);
        let alloc_type = AllocType::cold_if(entry.outcome.is_cold());
        match allocations.find(new.keys[id], &frames) {
            Some(Old::Planned(allocation)) => {
                let context = Context {
                    alloc_type,
                    bytes: entry.bytes,
                    sample: Some(sample),
                };
                placed.push(Placed {
                    allocation,
                    context,
                    frames,
                });
            }
            Some(Old::AlwaysCold) => {
                outcomes.insert(
                    sample,
                    if alloc_type.is_cold() {
                        Outcome::ColdWithoutCloning
                    } else {
                        Outcome::WronglyCold
                    },
                );
            }
            Some(Old::NeverHinted) | None => {}
        }
    }
    let program = with_contexts(&old.program, placed);
    let replay = Checker::new(&program, old_job.options.tail_call_depth).replay(&old_job.plan);
    for (id, context) in program.contexts.iter() {
        outcomes.extend(context.sample.map(|sample| (sample, replay.outcomes[id])));
    }
    outcomes
}

/// An allocation as the old build has it.
#[derive(Clone, Copy)]
enum Old {
    Planned(AllocationId),
    AlwaysCold,
    NeverHinted,
}

struct OldAllocations {
    /// By the key of a whole stack that the old job has.
    by_stack: Map<u64, Old>,
    by_frames: Map<Vec<StackHash>, Old>,
    /// Of the keys of `by_frames`, longest first.
    lengths: Vec<usize>,
}

impl OldAllocations {
    fn new(old: &Stacks) -> Self {
        let mut by_stack = Map::default();
        let mut by_frames = Map::default();
        for (id, entry) in old.job.ledger().entries.iter() {
            let allocation = match (entry.context, entry.outcome) {
                (Some(context), _)
                    if old.job.analysis.program.unhintable.contains_key(&context) =>
                {
                    Old::NeverHinted
                }
                (Some(_), _) => Old::Planned(AllocationId(entry.site.0)),
                (None, Outcome::ColdWithoutCloning) => Old::AlwaysCold,
                (None, _) => Old::NeverHinted,
            };
            // A target's frames need not be the profile's, so replay cannot place a stack in it again.
            let is_known = old.program.origin == Origin::Target && entry.outcome == Outcome::Hinted;
            let of_stack = if is_known {
                Old::AlwaysCold
            } else {
                allocation
            };
            by_stack.entry(old.keys[id]).or_insert(of_stack);
            let frames = allocation_frames(old, entry);
            if !frames.is_empty() && !matches!(allocation, Old::NeverHinted) {
                by_frames.entry(frames).or_insert(allocation);
            }
        }
        let mut lengths = Vec::from_iter(Set::from_iter(by_frames.keys().map(Vec::len)));
        lengths.sort_by(|a, b| b.cmp(a));
        Self {
            by_stack,
            by_frames,
            lengths,
        }
    }

    /// A stack that the old job lacks runs the copy that was inlined furthest along it.
    fn find(&self, key: u64, stack: &[StackHash]) -> Option<Old> {
        let by_prefix = |&length: &usize| self.by_frames.get(stack.get(..length)?);
        self.by_stack
            .get(&key)
            .or_else(|| self.lengths.iter().find_map(by_prefix))
            .copied()
    }
}

fn allocation_frames(stacks: &Stacks, entry: &Entry) -> Vec<StackHash> {
    let program = &stacks.program;
    let profiled: Option<(&Profile, SampleId)> =
        stacks.job.analysis.profile.as_ref().zip(entry.sample);
    match profiled {
        Some((profile, sample)) if entry.context.is_none() => {
            stacks.hashes(ledger::allocation_frames(profile, sample))
        }
        _ => {
            let frames = &program.allocation_frames[AllocationId(entry.site.0)];
            frames.iter().map(|&frame| program.frames[frame]).collect()
        }
    }
}

struct Placed {
    allocation: AllocationId,
    context: Context,
    /// The allocation's frames included.
    frames: Vec<StackHash>,
}

/// The program with other contexts in place of those that it has.
fn with_contexts(program: &Program, mut placed: Vec<Placed>) -> Program {
    let mut program = Program {
        contexts: Arena::default(),
        context_frames: Lists::default(),
        unhintable: Default::default(),
        ..program.clone()
    };
    let mut frame_ids: Map<StackHash, FrameId> = program
        .frames
        .iter()
        .map(|(id, &hash)| (hash, id))
        .collect();
    placed.sort_by_key(|placed| placed.allocation);
    let mut placed = placed.into_iter().peekable();
    for allocation in program.allocations.ids() {
        let start = program.contexts.next_id();
        while let Some(Placed {
            context, frames, ..
        }) = placed.next_if(|next| next.allocation == allocation)
        {
            let callers = frames
                .into_iter()
                .skip(program.allocation_frames[allocation].len());
            let callers = callers.map(|hash| {
                *frame_ids
                    .entry(hash)
                    .or_insert_with(|| program.frames.push(hash))
            });
            program.context_frames.push(callers);
            program.contexts.push(context);
        }
        program.allocations[allocation].contexts = IdRange {
            start,
            end: program.contexts.next_id(),
        };
    }
    program
}
