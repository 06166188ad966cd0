//! Follows one chain through a plan, from its outermost call down to its allocation.

use std::sync::OnceLock;

use smallvec::{SmallVec, smallvec};

use super::tail_calls::TailCalls;
use super::walk::{Chain, Node, Trie};
use crate::arena::{Arena, Lists};
use crate::hash::Set;
use crate::plan::{Plan, Version};
use crate::program::{CallId, CallKind, End, FrameId, FunctionId, Program};

/// The hints that a chain can get.
#[derive(Clone, Copy, Default)]
pub struct Hints {
    pub cold: bool,
    pub notcold: bool,
}

/// The versions of one function that may be running.
type Versions = SmallVec<[Version; 4]>;

pub struct Runner<'a> {
    program: &'a Program,
    plan: &'a Plan,
    /// The original of each function, and the clones that some call goes to.
    entered: Lists<FunctionId, Version>,
    has_clone_behind_tail_call: Arena<FunctionId, bool>,
    /// Most programs have no gap that needs them.
    gap_tables: OnceLock<(Lists<FrameId, CallId>, TailCalls<'a>)>,
}

impl<'a> Runner<'a> {
    pub fn new(program: &'a Program, plan: &'a Plan) -> Self {
        let mut is_entered = Lists::<FunctionId, bool>::default();
        for &count in plan.versions.rows() {
            is_entered.push((0..count).map(|version| version == 0));
        }
        let mut has_clone_behind_tail_call = Arena::filled(false, program.functions.len());
        for (id, targets) in plan.targets.nonempty() {
            let call = program.calls[id];
            let Some(callee) = call.callee else { continue };
            for &target in targets {
                // The validator refuses a call of a version that does not exist.
                if let Some(is_entered) = is_entered[callee].get_mut(target as usize) {
                    *is_entered = true;
                }
            }
            has_clone_behind_tail_call[callee] |= call.kind == CallKind::Tail;
        }
        let mut entered = Lists::default();
        for (_, is_entered) in is_entered.iter() {
            let versions = 0..is_entered.len() as Version;
            entered.push(versions.filter(|&version| is_entered[version as usize]));
        }
        Self {
            program,
            plan,
            entered,
            has_clone_behind_tail_call,
            gap_tables: OnceLock::new(),
        }
    }

    pub fn run(&self, trie: &Trie, chain: &Chain) -> Hints {
        let running = match chain.end {
            End::Open => Versions::from_slice(&self.entered[self.top_function(trie, chain)]),
            _ => smallvec![0],
        };
        self.descend(trie, chain, running)
    }

    /// The hints of a chain that ends at tail calls which cannot be told, whichever of them really ran.
    ///
    /// [`Self::run`] takes such a chain to arrive in version 0, as it does if none of those calls is redirected.
    pub fn run_through_gap(&self, trie: &Trie, chain: &Chain) -> Hints {
        let Some(frame) = chain.gap_frame else {
            return Hints::default();
        };
        let top = self.top_function(trie, chain);
        if !self.has_clone_behind_tail_call[top] {
            return Hints::default();
        }
        self.descend(trie, chain, self.versions_behind_gap(frame, top))
    }

    /// The versions of `goal` to which a call with this frame can lead by any tail calls.
    fn versions_behind_gap(&self, frame: FrameId, goal: FunctionId) -> Versions {
        let (by_first_frame, tail_calls) = self.gap_tables.get_or_init(|| {
            (
                self.program.calls_by_first_frame(),
                TailCalls::new(self.program),
            )
        });
        let mut pending = Vec::new();
        for &id in &by_first_frame[frame] {
            let call = self.program.calls[id];
            let Some(callee) = call.callee else { continue };
            pending.extend(
                self.entered[call.caller]
                    .iter()
                    .map(|&version| (callee, self.plan.target(id, version))),
            );
        }
        let mut seen = Set::default();
        let mut arrivals = Versions::new();
        while let Some((function, version)) = pending.pop() {
            if !seen.insert((function, version)) {
                continue;
            }
            if function == goal {
                arrivals.push(version);
            }
            pending.extend(
                tail_calls
                    .leaving(function)
                    .map(|(call, callee)| (callee, self.plan.target(call, version))),
            );
        }
        arrivals
    }

    pub fn top_function(&self, trie: &Trie, chain: &Chain) -> FunctionId {
        trie.nodes[chain.top].function(self.program)
    }

    fn descend(&self, trie: &Trie, chain: &Chain, mut running: Versions) -> Hints {
        let mut hints = Hints::default();
        for node in trie.path(chain) {
            match node {
                Node::Call { call, .. } => {
                    for version in &mut running {
                        *version = self.plan.target(call, *version);
                    }
                    remove_repeats(&mut running);
                }
                Node::Allocation(allocation) => {
                    hints.cold = running
                        .iter()
                        .any(|&version| self.plan.hint(allocation, version).is_cold());
                    hints.notcold = running
                        .iter()
                        .any(|&version| !self.plan.hint(allocation, version).is_cold());
                }
            }
        }
        hints
    }
}

#[inline]
fn remove_repeats(versions: &mut Versions) {
    if versions.len() > 1 {
        versions.sort_unstable();
        versions.dedup();
    }
}
