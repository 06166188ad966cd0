//! Runs every context through a plan, to see which hint it really gets.
//!
//! A planner can be wrong in two ways: it can wire its clones badly, or it can overlook a chain of
//! calls by which a context runs. A checker that took its chains from the planners would find only
//! the first. This one therefore reads nothing but the program and the finished plan:
//!
//! 1. [`walk`] finds every chain of every context, with [`tail_calls`] filling in missing frames.
//! 2. [`ceiling`] marks the cold chains that no notcold chain shares.
//! 3. [`run`] follows each chain from its outermost call down to its allocation, through the plan's
//!    targets, and reads the hint of the version in which it arrives.
//!
//! ```text
//! main ─(1)─► wrap   ─► make   ─► new: notcold      context (1): notcold, 7 bytes
//!   └───(2)─► wrap.1 ─► make.1 ─► new: cold         context (2): cold, 100 bytes
//! ```
//!
//! Here 100 bytes are hinted, and none is wrongly cold. Wherever it is unknown which version runs,
//! every possible one is followed. A cold context is hinted only if all of them hint it, and a
//! notcold one is wrongly cold if any does. So the score never flatters a plan.

mod ceiling;
mod cycles;
pub mod ledger;
mod narrow;
mod outcome;
mod run;
mod tail_calls;

mod walk;

use cycles::Cycles;
pub use outcome::Outcome;
use rayon::prelude::*;
use run::Runner;
use serde::{Deserialize, Serialize};
pub use walk::MOST_CHAINS;
use walk::{Chain, Trie};

use crate::arena::{Arena, Id};
use crate::plan::Plan;
use crate::profile::AllocType;
use crate::program::{Context, ContextId, End, FunctionId, Narrowing, Program};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Score {
    pub contexts: u64,
    pub cold_bytes: u64,
    pub ceiling_bytes: u64,
    pub hinted_bytes: u64,
    pub notcold_bytes: u64,
    pub wrongly_cold_bytes: u64,
    pub function_clones: u64,
}

impl Score {
    /// Counts a context in everything but the ceiling.
    pub fn add(&mut self, bytes: u64, outcome: Outcome) {
        let add_to = |total: &mut u64| *total = total.saturating_add(bytes);
        self.contexts += 1;
        if outcome.is_cold() {
            add_to(&mut self.cold_bytes);
        } else {
            add_to(&mut self.notcold_bytes);
        }
        match outcome {
            Outcome::Hinted => add_to(&mut self.hinted_bytes),
            Outcome::WronglyCold => add_to(&mut self.wrongly_cold_bytes),
            _ => {}
        }
    }
}

pub struct Replay {
    pub score: Score,
    pub outcomes: Arena<ContextId, Outcome>,
    /// The cold contexts that only the original of this function can hint, while its notcold callers go to a clone.
    pub cold_originals: Vec<(ContextId, FunctionId)>,
}

/// A program's chains, found once for any number of plans.
pub struct Checker<'a> {
    program: &'a Program,
    tries: Vec<Trie>,
    cycles: Cycles,
}

/// What the chains of one context have shown.
#[derive(Clone, Copy, Default)]
struct Findings {
    gets_cold: bool,
    gets_notcold: bool,
    /// A chain that could be hinted is not, and goes round a cycle.
    is_missed_in_cycle: bool,
    /// How a chain ends that a notcold context shares.
    shared: Option<End>,
    cold_original: Option<FunctionId>,
}

impl<'a> Checker<'a> {
    pub fn new(program: &'a Program, tail_call_depth: u32) -> Self {
        Self::of(program, walk::walk(program, tail_call_depth))
    }

    /// For the narrow program, if this is the wide one's. The chains of doubtful contexts may be wrong.
    pub fn narrowed<'b>(&self, narrowing: &Narrowing<'b>) -> Checker<'b> {
        let tries = self
            .tries
            .iter()
            .map(|trie| narrow::narrow(trie, narrowing));
        Checker::of(narrowing.narrow, tries.collect())
    }

    fn of(program: &'a Program, mut tries: Vec<Trie>) -> Self {
        tries.par_iter_mut().for_each(ceiling::mark_shared_chains);
        Self {
            program,
            cycles: Cycles::of(program, &tries),
            tries,
        }
    }

    /// How many contexts have more than [`MOST_CHAINS`] chains. Replay assumes the worst of them.
    pub fn unfinished_contexts(&self) -> usize {
        self.tries.iter().map(|trie| trie.unfinished_contexts).sum()
    }

    pub fn replay(&self, plan: &Plan) -> Replay {
        let runner = Runner::new(self.program, plan);
        let findings = self
            .tries
            .par_iter()
            .map(|trie| self.examine(trie, &runner))
            .collect::<Vec<_>>();
        let mut replay = Replay {
            score: Score {
                function_clones: plan.function_clones(),
                ..Score::default()
            },
            outcomes: Arena::default(),
            cold_originals: Vec::new(),
        };
        let contexts = self.program.contexts.iter();
        for ((id, context), found) in contexts.zip(findings.into_iter().flatten()) {
            match self.program.unhintable.get(&id) {
                Some(&why) if context.alloc_type.is_cold() => {
                    replay.add_unhinted(context, why.into())
                }
                Some(_) => replay.add_unhinted(context, Outcome::Notcold),
                None => replay.add(id, context, found),
            }
        }
        replay
    }

    /// The findings for each context of a trie.
    fn examine(&self, trie: &Trie, runner: &Runner) -> Vec<Findings> {
        let mut findings = vec![Findings::default(); trie.contexts.len()];
        for chain in &trie.chains {
            let found = &mut findings[chain.context.index() - trie.contexts.start.index()];
            let hints = runner.run(trie, chain);
            found.gets_cold |= hints.cold;
            found.gets_notcold |= hints.notcold;
            if chain.needs_cold_original {
                found.cold_original = Some(runner.top_function(trie, chain));
            }
            if !chain.alloc_type.is_cold() {
                found.gets_cold |= runner.run_through_gap(trie, chain).cold;
            } else if chain.is_shared {
                found.shared = found.shared.max(Some(chain.end));
            } else if hints.notcold {
                found.is_missed_in_cycle |= self.goes_round_cycle(trie, chain);
            }
        }
        findings
    }

    fn goes_round_cycle(&self, trie: &Trie, chain: &Chain) -> bool {
        trie.calls(chain)
            .any(|call| self.cycles.contains(self.program.calls[call]))
    }
}

impl Replay {
    fn add_unhinted(&mut self, context: &Context, outcome: Outcome) {
        self.outcomes.push(outcome);
        self.score.add(context.bytes, outcome);
    }

    fn add(&mut self, id: ContextId, context: &Context, found: Findings) {
        self.cold_originals
            .extend(found.cold_original.map(|function| (id, function)));
        let outcome = found.outcome(context.alloc_type);
        self.outcomes.push(outcome);
        self.score.add(context.bytes, outcome);
        if context.alloc_type.is_cold() && found.shared.is_none() {
            self.score.ceiling_bytes = self.score.ceiling_bytes.saturating_add(context.bytes);
        }
    }
}

impl Findings {
    fn outcome(self, alloc_type: AllocType) -> Outcome {
        if !alloc_type.is_cold() {
            return if self.gets_cold {
                Outcome::WronglyCold
            } else {
                Outcome::Notcold
            };
        }
        if !self.gets_notcold {
            return Outcome::Hinted;
        }
        match self.shared {
            None if self.is_missed_in_cycle => Outcome::Recursion,
            None => Outcome::Planner,
            Some(End::Open) => Outcome::StackCutShort,
            Some(End::Root) => Outcome::SharedChain,
            Some(End::UnknownCall) => Outcome::UnknownCall,
            Some(End::TailCallsTooDeep) => Outcome::TailCallsTooDeep,
            Some(End::AmbiguousTailCalls) => Outcome::AmbiguousTailCalls,
            Some(End::IndirectCall) => Outcome::IndirectCall,
            Some(End::Unclonable) => Outcome::LeftAlone,
        }
    }
}
