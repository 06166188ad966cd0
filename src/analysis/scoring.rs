//! The score that a job would get, for a sweep that asks at many thresholds.
//!
//! Finding the chains takes as long as planning. So they are found once, in the program of every
//! allocation that has both types at any of the thresholds, and then [narrowed](Narrowing):
//!
//! ```text
//! thresholds    allocations with both types     chains
//! all           a, b, c                         searched for
//! first         a, b                            those of a and b, with their new types
//! second        b, c                            those of b and c, likewise
//! ```
//!
//! The few doubtful contexts are searched again. If that finds other chains, so are all the rest. So
//! the score is always that of a job at those thresholds.

use rayon::prelude::*;

use super::options::Options;
use super::planning::plan_only;
use crate::arena::Arena;
use crate::hash::Set;
use crate::profile::{Profile, SampleId, Types, Weights};
use crate::program::from_profile::{Deriver, is_mixed};
use crate::program::{CallId, Chains, ContextId, End, Narrowing, Placement, Program};
use crate::replay::{Checker, Score};

pub fn score(program: &Program, options: &Options) -> Score {
    let chains = Chains::trace(program, options.tail_call_depth);
    let plan = plan_only(program, &chains, options);
    let checker = Checker::new(program, options.tail_call_depth);
    checker.replay(&plan).score
}

/// For each way to type the profile's contexts, what `conclude` makes of the score and the placements.
pub fn score_each<T: Send>(
    profile: &Profile,
    weights: &Weights,
    options: &Options,
    all_types: &[Types],
    conclude: impl Fn(&Types, Score, &Arena<SampleId, Placement>) -> T + Sync,
) -> Vec<T> {
    if all_types.is_empty() {
        return Vec::new();
    }
    let deriver = &Deriver::new(profile, weights);
    let wide =
        &deriver.program_with(|contexts| all_types.iter().any(|types| is_mixed(types, contexts)));
    let (chains, checker) = rayon::join(
        || Chains::trace(wide, options.tail_call_depth),
        || Checker::new(wide, options.tail_call_depth),
    );
    let shared = Shared {
        deriver,
        options,
        wide,
        chains,
        checker,
    };
    let one = |types: &Types| {
        let outline = deriver.outline(types, |_| false);
        let afresh = || score(&deriver.derive(types).program, options);
        let score = shared.score(types, &outline.program).unwrap_or_else(afresh);
        conclude(types, score, &outline.placements)
    };
    all_types
        .par_iter()
        .with_max_len(1)
        .map(one)
        .collect::<Vec<_>>()
}

struct Shared<'a> {
    deriver: &'a Deriver<'a>,
    options: &'a Options,
    wide: &'a Program,
    chains: Chains,
    checker: Checker<'a>,
}

impl Shared<'_> {
    /// `None` if the wide program's chains do not hold for this one.
    fn score(&self, types: &Types, outline: &Program) -> Option<Score> {
        // Where a search stopped at its limit, fewer calls would have let it go further.
        if self.chains.unfinished_contexts + self.checker.unfinished_contexts() > 0 {
            return None;
        }
        let narrowing = Narrowing::new(self.wide, outline)?;
        let chains = self.chains.narrowed(&narrowing);
        let doubtful = Set::from_iter(narrowing.doubtful_contexts());
        if !doubtful.is_empty() {
            let samples = Set::from_iter(doubtful.iter().map(|&id| outline.contexts[id].sample));
            let is_doubtful = |sample| samples.contains(&Some(sample));
            let program = self.deriver.outline(types, is_doubtful).program;
            let searched = Chains::trace(&program, self.options.tail_call_depth);
            if chains_of(&searched, &doubtful) != chains_of(&chains, &doubtful) {
                return None;
            }
        }
        let plan = plan_only(outline, &chains, self.options);
        Some(self.checker.narrowed(&narrowing).replay(&plan).score)
    }
}

fn chains_of(chains: &Chains, contexts: &Set<ContextId>) -> Vec<(ContextId, End, Vec<CallId>)> {
    let wanted = (chains.chains.iter()).filter(|(_, chain)| contexts.contains(&chain.context));
    let spelt = wanted.map(|(id, chain)| (chain.context, chain.end, chains.calls(id).collect()));
    spelt.collect()
}
