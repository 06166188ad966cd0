//! Replaces the objects' trimmed contexts with a profile's whole ones.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::assemble::Origin;
use super::hosts::Hosts;
use super::stacks::{Prefix, Stacks};
use super::{Objects, allocation_frames, some_of};
use crate::arena::{Arena, IdRange, Lists};
use crate::error::{Warning, WarningCode};
use crate::hash::StackHash;
use crate::profile::{Classification, LocationId, Profile, SampleId};
use crate::program::{AllocationId, Context, ContextId, Derived, FunctionId, Placement, Program};

/// A profile of the same source finds at least this share of the objects' allocations, even from another run.
const FRESH_PERCENT: u128 = 80;

/// The part of a sample that one allocation runs.
#[derive(Clone, Copy, Default)]
struct Share {
    sample: SampleId,
    allocation_frames: usize,
    bytes: u64,
}

pub fn attach(
    derived: &mut Derived,
    objects: &Objects,
    origins: &[Origin],
    profile: &Profile,
    hashes: &Arena<LocationId, StackHash>,
    classification: &Classification,
) {
    let stacks = Stacks::new(profile, hashes, classification, &mut derived.program.frames);
    let program = &derived.program;
    let mut hosts = Hosts::new(program, objects, origins, &stacks);
    let full_ids = full_ids(objects, origins);
    let prefixes_of = allocation_frames::find(program, &full_ids, &hosts, &stacks);
    for &prefix in prefixes_of
        .rows()
        .iter()
        .filter(|prefixes| prefixes.len() == 1)
        .flatten()
    {
        hosts.note_inlined(stacks.frames_of(prefix));
    }

    let mut owners = BTreeMap::<Prefix, Vec<AllocationId>>::new();
    for (allocation, prefixes) in prefixes_of.iter() {
        for &prefix in prefixes.iter() {
            owners.entry(prefix).or_default().push(allocation);
        }
    }

    derived.placements = Arena::filled(Placement::Obstructed, profile.samples.len());
    let mut shares = Vec::new();
    let mut namesakes = BTreeSet::new();
    for (position, (&sample, mut claims)) in stacks
        .sorted
        .iter()
        .zip(claims(&owners, &prefixes_of, &stacks))
        .enumerate()
    {
        let settled = !claims.is_empty() || hosts.is_settled(position, None);
        claims
            .retain(|(allocation_frames, _)| !hosts.is_settled(position, Some(*allocation_frames)));
        let mut runs = Vec::new();
        for &(allocation_frames, allocations) in &claims {
            let calls = hosts.calls_at(&stacks.at(position)[allocation_frames..]);
            let runners = runners(
                program,
                allocations,
                calls.filter_map(|call| program.calls[call].callee),
            );
            let function = |&allocation: &AllocationId| program.allocations[allocation].function;
            if runners
                .iter()
                .any(|runner| function(runner) != function(&runners[0]))
            {
                namesakes.insert(function(&runners[0]));
            }
            runs.extend(
                runners
                    .into_iter()
                    .map(|allocation| (allocation, allocation_frames)),
            );
        }
        let (bytes, count) = (stacks.weights[sample], runs.len() as u64);
        shares.extend(
            runs.into_iter()
                .zip(0..)
                .map(|((allocation, allocation_frames), nth)| {
                    (
                        allocation,
                        Share {
                            sample,
                            allocation_frames,
                            bytes: bytes / count + u64::from(nth < bytes % count),
                        },
                    )
                }),
        );
        derived.placements[sample] = match count {
            0 if settled => Placement::Settled,
            0 => Placement::Unmatched,
            _ => Placement::Planned,
        };
    }
    let warnings = [
        staleness(&prefixes_of, &stacks, &derived.placements),
        ambiguity(program, &prefixes_of, !full_ids.items().is_empty()),
        collisions(program, namesakes),
    ];
    derived.indirect_frames = hosts.indirect_frames();
    derived.warnings.extend(warnings.into_iter().flatten());
    replace_contexts(&mut derived.program, &prefixes_of, &shares, &stacks);
}

/// For each of the program's contexts, which are still the summaries'.
fn full_ids(objects: &Objects, origins: &[Origin]) -> Lists<ContextId, StackHash> {
    let mut ids = Lists::default();
    for origin in origins {
        let module = &objects.modules[origin.module];
        let allocations = module.definitions[origin.definition].allocations.ids();
        for context in allocations.flat_map(|allocation| module.allocations[allocation].ids()) {
            ids.push(module.full_ids[context].iter().copied());
        }
    }
    ids
}

/// A number of a stack's frames, and the allocations whose own they are.
type Claim<'a> = (usize, &'a [AllocationId]);

/// For each sorted stack, the allocations that may run it: the copy that was inlined furthest along it.
/// But a match that is in doubt takes no stack away from another.
fn claims<'a>(
    owners: &'a BTreeMap<Prefix, Vec<AllocationId>>,
    prefixes_of: &Arena<AllocationId, Vec<Prefix>>,
    stacks: &Stacks,
) -> Vec<SmallVec<[Claim<'a>; 1]>> {
    let mut claims = vec![SmallVec::new(); stacks.sorted.len()];
    // Prefixes sort shortest first.
    for (prefix, allocations) in owners {
        let sure = allocations
            .iter()
            .any(|&allocation| prefixes_of[allocation].len() == 1);
        for claims in &mut claims[prefix.positions()] {
            claims.retain(|_| !sure);
            claims.push((prefix.depth, &allocations[..]));
        }
    }
    claims
}

/// Of allocations with the same own frames, those that a stack's next call can reach.
fn runners(
    program: &Program,
    allocations: &[AllocationId],
    callees: impl Iterator<Item = FunctionId>,
) -> Vec<AllocationId> {
    let callees = if allocations.len() > 1 {
        callees.collect()
    } else {
        Vec::new()
    };
    let called = allocations
        .iter()
        .filter(|&&allocation| callees.contains(&program.allocations[allocation].function));
    Some(Vec::from_iter(called.copied()))
        .filter(|called| !called.is_empty())
        .unwrap_or_else(|| allocations.into())
}

fn replace_contexts(
    program: &mut Program,
    prefixes_of: &Arena<AllocationId, Vec<Prefix>>,
    shares: &[(AllocationId, Share)],
    stacks: &Stacks,
) {
    program.contexts = Arena::default();
    program.context_frames = Lists::default();
    program.allocation_frames = Lists::default();
    for (allocation, shares) in Lists::grouped(prefixes_of.len(), shares.iter().copied()).iter() {
        let start = program.contexts.next_id();
        for &Share {
            sample,
            allocation_frames,
            bytes,
        } in shares
        {
            program.contexts.push(Context {
                alloc_type: stacks.types[sample],
                bytes,
                sample: Some(sample),
            });
            program
                .context_frames
                .push(stacks.frames[sample][allocation_frames..].iter().copied());
        }
        program.allocations[allocation].contexts = IdRange {
            start,
            end: program.contexts.next_id(),
        };
        let frames = if let [prefix] = prefixes_of[allocation][..] {
            stacks.frames_of(prefix)
        } else {
            &[]
        };
        program.allocation_frames.push(frames.iter().copied());
    }
}

fn staleness(
    prefixes_of: &Arena<AllocationId, Vec<Prefix>>,
    stacks: &Stacks,
    placements: &Arena<SampleId, Placement>,
) -> Option<Warning> {
    let found = prefixes_of
        .rows()
        .iter()
        .filter(|prefixes| !prefixes.is_empty())
        .count() as u128;
    let all = prefixes_of.len() as u128;
    let bytes = |&sample: &SampleId| u128::from(stacks.weights[sample]);
    let total: u128 = stacks.sorted.iter().map(bytes).sum();
    let matched: u128 = stacks
        .sorted
        .iter()
        .filter(|&&sample| placements[sample] != Placement::Unmatched)
        .map(bytes)
        .sum();
    let message = format!(
        "the profile may be stale or of another program: it has {found} of the {all} allocations that the objects list for cloning, and {}% of its bytes match \
         the objects",
        matched * 100 / total.max(1)
    );
    let remedy = "send all the objects, and the profile that they were compiled with";
    (found * 100 < all * FRESH_PERCENT || matched * 2 < total)
        .then(|| Warning::new(WarningCode::StaleProfile, message, remedy))
}

fn ambiguity(
    program: &Program,
    prefixes_of: &Arena<AllocationId, Vec<Prefix>>,
    has_full_ids: bool,
) -> Option<Warning> {
    let functions = prefixes_of
        .iter()
        .filter(|(_, prefixes)| prefixes.len() > 1)
        .map(|(id, _)| program.allocations[id].function);
    let functions = Vec::from_iter(functions);
    let message = format!(
        "{} allocations fit more than one place in the profile (in {}), so each is planned for all its \
         places, which is safe but may hint less",
        functions.len(),
        names(program, functions.iter().copied().collect())
    );
    let remedy = if has_full_ids {
        "send the very profile that the objects were compiled with, whose stacks have the ids that they record"
    } else {
        "compile with -mllvm -memprof-report-hinted-sizes, which records the ids that settle the match"
    };
    (!functions.is_empty()).then(|| Warning::new(WarningCode::AmbiguousMatch, message, remedy))
}

fn collisions(program: &Program, namesakes: BTreeSet<FunctionId>) -> Option<Warning> {
    let remedy = "compile with -funique-internal-linkage-names, both to profile and to optimize";
    (!namesakes.is_empty()).then(|| {
        let message = format!(
            "the profile cannot tell apart the functions of one name: {}",
            names(program, namesakes)
        );
        Warning::new(WarningCode::NameCollision, message, remedy)
    })
}

fn names(program: &Program, functions: BTreeSet<FunctionId>) -> String {
    some_of(&Vec::from_iter(
        functions
            .into_iter()
            .map(|function| program.functions[function].name.to_string()),
    ))
}
