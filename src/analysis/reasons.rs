//! Better reasons for a miss than replay can give, which sees only the program and the plan.

use serde::Serialize;

use super::options::{Options, Planner, Recursion};
use crate::arena::Arena;
use crate::demangle::demangle;
use crate::hash::{Map, Set};
use crate::native::matching::{HazardMet, Instructions};
use crate::planner::Planned;
use crate::profile::Profile;
use crate::program::{
    Call, CallId, CallKind, ChainId, Chains, ContextId, End, FrameId, FunctionId, Origin, Program,
};
use crate::replay::Outcome;

/// Uses the options, the profile and the limits that the planner met.
pub fn sharpen(
    outcomes: &mut Arena<ContextId, Outcome>,
    program: &Program,
    profile: Option<&Profile>,
    options: &Options,
    planned: &Planned,
    chains: &Chains,
) {
    let only_folding_loses = !planned.limited
        && options.planner == Planner::Partition
        && options.recursion == Recursion::Fold
        && options.max_clones.is_none()
        && !planned.over_budget;
    for (id, context) in program.contexts.iter() {
        let is_cut_short = || {
            profile
                .zip(context.sample)
                .is_some_and(|(profile, sample)| profile.is_cut_short(sample))
        };
        match outcomes[id] {
            Outcome::Recursion if !only_folding_loses => outcomes[id] = Outcome::Planner,
            Outcome::SharedChain if is_cut_short() => outcomes[id] = Outcome::StackCutShort,
            _ => {}
        }
    }
    if program.origin == Origin::Target {
        name_target_limits(outcomes, program, planned, chains);
    }
}

/// A summary has no record of most indirect calls, so replay takes their frames for unknown ones.
pub fn name_indirect_calls(
    outcomes: &mut Arena<ContextId, Outcome>,
    program: &Program,
    chains: &Chains,
    indirect_frames: &Set<FrameId>,
) {
    if indirect_frames.is_empty() {
        return;
    }
    for (id, chain) in chains.chains.iter() {
        if outcomes[chain.context] == Outcome::UnknownCall
            && frame_above(program, chains, id)
                .is_some_and(|frame| indirect_frames.contains(&frame))
        {
            outcomes[chain.context] = Outcome::IndirectCall;
        }
    }
}

/// The first frame of a chain's context that none of its calls explains.
fn frame_above(program: &Program, chains: &Chains, chain: ChainId) -> Option<FrameId> {
    let explained: usize = chains
        .calls(chain)
        .map(|call| program.call_frames[call].len())
        .sum();
    program.context_frames[chains.chains[chain].context]
        .get(explained)
        .copied()
}

fn name_target_limits(
    outcomes: &mut Arena<ContextId, Outcome>,
    program: &Program,
    planned: &Planned,
    chains: &Chains,
) {
    let needs_capped_guard = |call: CallId| {
        let Call { kind, callee, .. } = program.calls[call];
        kind == CallKind::Guarded
            && callee.is_some_and(|callee| planned.guard_capped.contains(&callee))
    };
    for (id, chain) in chains.chains.iter() {
        let outcome = &mut outcomes[chain.context];
        if !matches!(outcome, Outcome::Planner | Outcome::Recursion) {
            continue;
        }
        if chains.calls(id).any(needs_capped_guard) {
            *outcome = Outcome::GuardLimit;
        } else if planned.over_budget {
            *outcome = Outcome::OverBudget;
        }
    }
}

/// A function that a cold or notcold context runs through, and that is not known to be safe to change.
#[derive(Serialize)]
pub struct LeftAlone {
    pub function: String,
    pub reason: &'static str,
    pub remedy: &'static str,
    /// The cold bytes whose chains end at it, short of the call that decides.
    pub missed_bytes: u64,
}

/// Lists the functions with hazards, those that cost the most bytes first.
///
/// In a target's program, a call is indirect if it cannot be redirected. That is a hazard's doing if
/// either of its ends has one, and otherwise the link did not bind it.
pub fn blame_hazards(
    outcomes: &mut Arena<ContextId, Outcome>,
    program: &Program,
    chains: &Chains,
    instructions: &Instructions,
    hazards: &[HazardMet],
) -> Vec<LeftAlone> {
    debug_assert_eq!(program.origin, Origin::Target);
    let mut missed_at: Map<u64, u64> = hazards.iter().map(|met| (met.address, 0)).collect();
    let mut is_counted = Arena::filled(false, program.contexts.len());
    let by_first_frame = program.calls_by_first_frame();
    for (id, chain) in chains.chains.iter() {
        let is_blocked = matches!(
            outcomes[chain.context],
            Outcome::IndirectCall | Outcome::LeftAlone
        );
        if !is_blocked
            || is_counted[chain.context]
            || !matches!(chain.end, End::IndirectCall | End::Unclonable)
        {
            continue;
        }
        is_counted[chain.context] = true;
        let callers = frame_above(program, chains, id)
            .into_iter()
            .flat_map(|frame| &by_first_frame[frame])
            .map(|&call| program.calls[call].caller);
        let ends = std::iter::once(top_function(program, chains, id)).chain(callers);
        let culprit = ends
            .map(|function| instructions.address(function))
            .find(|address| missed_at.contains_key(address));
        outcomes[chain.context] = match culprit {
            Some(address) => {
                *missed_at.entry(address).or_default() += program.contexts[chain.context].bytes;
                Outcome::LeftAlone
            }
            None => Outcome::UnboundCall,
        };
    }
    let describe = |met: &HazardMet| LeftAlone {
        function: demangle(&met.name),
        reason: met.hazard.reason(),
        remedy: met.hazard.remedy(),
        // A function with two hazards is counted at the first.
        missed_bytes: missed_at.remove(&met.address).unwrap_or(0),
    };
    let mut left_alone: Vec<_> = hazards.iter().map(describe).collect();
    left_alone.sort_by_key(|function| std::cmp::Reverse(function.missed_bytes));
    left_alone
}

fn top_function(program: &Program, chains: &Chains, chain: ChainId) -> FunctionId {
    if let Some(outermost) = chains.calls(chain).next_back() {
        return program.calls[outermost].caller;
    }
    let allocations = program.allocations.rows();
    let context = chains.chains[chain].context;
    allocations[allocations.partition_point(|allocation| allocation.contexts.end <= context)]
        .function
}
