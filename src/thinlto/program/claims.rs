//! Holds what a program claims against the instructions of its objects.
//!
//! A summary shows only the allocations that have both types. The instructions show every one that
//! clang matched, the type that it gave it, and whether the back end will pass a hint for it. A stack
//! runs the instruction whose frames are the longest inner end of it:
//!
//! ```text
//! instruction                              stack
//! call    make:2                           make:2  load:5  main:1      can be hinted
//! invoke  make:2, inlined at parse:7       make:2  parse:7  main:2     cannot
//! ```

use std::cmp::Reverse;

use super::assemble::Origin;
use crate::arena::Arena;
use crate::hash::{Guid, Map, Set, StackHash};
use crate::profile::{LocationId, Profile, SampleId};
use crate::program::{Derived, Placement, Program, Unhintable};
use crate::thinlto::objects::{AllocationCall, Objects};

/// The allocations in the copies of functions that prevail, each with the function's origin.
pub fn prevailing_calls<'a>(
    objects: &'a Objects,
    origins: &[Origin],
) -> Vec<(Origin, &'a AllocationCall)> {
    let mut by_definition: Map<_, Vec<&AllocationCall>> = Map::default();
    for (id, module) in objects.modules.iter() {
        for call in module.allocation_calls.iter().flatten() {
            by_definition
                .entry((id, call.definition))
                .or_default()
                .push(call);
        }
    }
    let mut calls = Vec::new();
    for &origin in origins {
        if let Some(in_function) = by_definition.get(&(origin.module, origin.definition)) {
            calls.extend(in_function.iter().map(|&call| (origin, call)));
        }
    }
    calls
}

/// Marks the contexts of the listed allocations that get no hint.
pub fn mark_listed(program: &mut Program, objects: &Objects, calls: &[(Origin, &AllocationCall)]) {
    for (origin, call) in calls {
        let (Some(listed), Some(why)) = (call.listed, call.unhintable) else {
            continue;
        };
        let in_summary = objects.modules[origin.module].definitions[origin.definition].allocations;
        let in_program = program.functions[origin.function].allocations;
        for (_, allocation) in in_summary
            .ids()
            .zip(in_program.ids())
            .filter(|&(id, _)| id == listed)
        {
            let contexts = program.allocations[allocation].contexts.ids();
            program
                .unhintable
                .extend(contexts.map(|context| (context, why)));
        }
    }
}

/// Corrects the placements of a profile's contexts, and marks those that run an unlisted copy which gets no hint.
///
/// `hashes` are the stack ids by which the objects know the profile's frames.
pub fn check_profile(
    derived: &mut Derived,
    profile: &Profile,
    hashes: &Arena<LocationId, StackHash>,
    calls: &[(Origin, &AllocationCall)],
) {
    let instructions = Instructions::new(calls);
    let mut unhintable = Arena::<SampleId, _>::filled(None, profile.samples.len());
    for (sample, stack) in profile.stacks.iter() {
        let Some(&innermost) = stack.first() else {
            continue;
        };
        let placement = &mut derived.placements[sample];
        let frames = stack.iter().map(|&location| hashes[location]);
        let is_absent =
            || !instructions.may_have(hashes[innermost], profile.locations[innermost].function);
        match (*placement, instructions.run_by(hashes[innermost], frames)) {
            (Placement::Planned, Some(run)) => unhintable[sample] = run.unhintable,
            (Placement::Settled | Placement::Unmatched, Some(run)) => {
                *placement = match run.unhintable {
                    Some(why) => Placement::Unhintable(why),
                    None if run.is_cold => Placement::Settled,
                    None => Placement::Unmatched,
                }
            }
            (Placement::Settled, None) if !derived.is_upper_bound && is_absent() => {
                *placement = Placement::Unmatched
            }
            _ => {}
        }
    }
    let Program {
        contexts,
        unhintable: marked,
        ..
    } = &mut derived.program;
    marked.extend(
        contexts
            .iter()
            .filter_map(|(id, context)| Some((id, unhintable[context.sample?]?))),
    );
}

/// What the instructions with the same frames do, taking the worst of each.
#[derive(Clone, Copy)]
struct Verdict {
    unhintable: Option<Unhintable>,
    is_cold: bool,
}

#[derive(Default)]
struct Instructions {
    /// By the innermost frame. The longest frames come first.
    by_frame: Map<StackHash, Vec<(Vec<StackHash>, Verdict)>>,
    /// The functions in which the optimizer merged allocations, and so blurred their position.
    with_merged: Set<Guid>,
}

impl Instructions {
    fn new(calls: &[(Origin, &AllocationCall)]) -> Self {
        let mut verdicts: Map<Vec<StackHash>, Verdict> = Map::default();
        let mut instructions = Self::default();
        for (_, call) in calls {
            let Some(innermost) = call.frames.first() else {
                continue;
            };
            if innermost.column == 0 || innermost.signed_offset() < 0 {
                instructions
                    .with_merged
                    .extend(call.frames.iter().map(|frame| frame.function));
            }
            let frames = call.frames.iter().map(|frame| frame.stack_hash()).collect();
            let verdict = verdicts.entry(frames).or_insert(Verdict {
                unhintable: None,
                is_cold: true,
            });
            verdict.unhintable = verdict.unhintable.max(call.unhintable);
            verdict.is_cold &= call.is_cold;
        }
        for (frames, verdict) in verdicts {
            instructions
                .by_frame
                .entry(frames[0])
                .or_default()
                .push((frames, verdict));
        }
        for copies in instructions.by_frame.values_mut() {
            copies.sort_by_key(|(frames, _)| Reverse(frames.len()));
        }
        instructions
    }

    fn run_by(
        &self,
        innermost: StackHash,
        stack: impl Iterator<Item = StackHash> + Clone,
    ) -> Option<Verdict> {
        let mut copies = self.by_frame.get(&innermost)?.iter();
        let run =
            copies.find(|(frames, _)| stack.clone().take(frames.len()).eq(frames.iter().copied()));
        run.map(|&(_, verdict)| verdict)
    }

    /// Whether some instruction may be the allocation at this frame, although its other frames differ.
    fn may_have(&self, frame: StackHash, function: Guid) -> bool {
        self.by_frame.contains_key(&frame) || self.with_merged.contains(&function)
    }
}
