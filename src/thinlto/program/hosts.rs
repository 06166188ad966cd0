//! Which function of the objects holds the `operator new` that a stack runs.
//!
//! A summary has no record of an allocation whose contexts are all of one type. Inlining makes many of those out of
//! an allocation that has both, and the stacks that run them must not be planned for. They are told by what the
//! summary does show: which calls remain, and which functions call `operator new`.

use smallvec::SmallVec;

use super::assemble::Origin;
use super::stacks::{MOST_INLINED, Stacks};
use crate::arena::{Arena, Lists};
use crate::hash::{Guid, Map, Set, guid};
use crate::profile::{AllocationFunction, Callee, canonical_name};
use crate::program::{CallId, FrameId, FunctionId, Program};
use crate::thinlto::objects::{Module, Objects, SymbolId, SymbolKind};

pub struct Hosts<'a> {
    program: &'a Program,
    stacks: &'a Stacks<'a>,
    /// The GUIDs that a profile may have for each function.
    names: Arena<FunctionId, SmallVec<[Guid; 2]>>,
    by_name: Map<Guid, Host>,
    by_first_frame: Lists<FrameId, CallId>,
    /// Frames at which a callee was inlined somewhere.
    inlined: Arena<FrameId, bool>,
}

/// What the functions of one name do.
#[derive(Default)]
struct Host {
    allocates: bool,
    calls_indirectly: bool,
    /// Kept only where it also calls indirectly.
    callees: Vec<Guid>,
    /// Callees to which no call has a record, so that stacks may run through them unseen.
    unrecorded_callees: Vec<Guid>,
}

impl<'a> Hosts<'a> {
    pub fn new(
        program: &'a Program,
        objects: &Objects,
        origins: &[Origin],
        stacks: &'a Stacks,
    ) -> Self {
        let mut names =
            Arena::<FunctionId, SmallVec<_>>::filled(SmallVec::new(), program.functions.len());
        for &(alias, function) in program.aliases.iter() {
            names[function].push(alias);
        }
        let mut by_name = Map::<Guid, Host>::default();
        for origin in origins {
            let module = &objects.modules[origin.module];
            let definition = &module.definitions[origin.definition];
            let edges = &module.edges[origin.definition];
            let known_as = &mut names[origin.function];
            known_as.push(profile_name(module, definition.symbol));
            // A function that was merged or renamed keeps its old name in its frames.
            let calls = program.functions[origin.function].calls.ids();
            known_as.extend(
                calls.filter_map(|call| stacks.functions[*program.call_frames[call].last()?]),
            );
            known_as.sort_unstable();
            known_as.dedup();

            let mut recorded =
                Vec::from_iter(definition.sites.ids().map(|site| module.site_callees[site]));
            recorded.sort_unstable();
            let unrecorded = edges
                .iter()
                .filter(|edge| recorded.binary_search(&edge.callee).is_err());
            let unrecorded =
                Vec::from_iter(unrecorded.map(|edge| profile_name(module, edge.callee)));
            for &name in known_as.iter() {
                let host = by_name.entry(name).or_default();
                host.allocates |= edges
                    .iter()
                    .any(|edge| AllocationFunction::has_overload(module.name_bytes(edge.callee)));
                host.calls_indirectly |= definition.has_indirect_calls;
                if definition.has_indirect_calls {
                    host.callees
                        .extend(edges.iter().map(|edge| profile_name(module, edge.callee)));
                }
                host.unrecorded_callees.extend(&unrecorded);
            }
        }
        let firsts = program
            .call_frames
            .iter()
            .filter_map(|(call, frames)| Some((*frames.first()?, call)));
        let by_first_frame = Lists::grouped(program.frames.len(), firsts);
        let mut hosts = Self {
            program,
            stacks,
            names,
            by_name,
            by_first_frame,
            inlined: Arena::filled(false, program.frames.len()),
        };
        for (_, frames) in program.call_frames.iter() {
            hosts.note_inlined(frames);
        }
        hosts
    }

    /// Takes in the frames of one machine call.
    pub fn note_inlined(&mut self, frames: &[FrameId]) {
        for &frame in frames.iter().skip(1) {
            self.inlined[frame] = true;
        }
    }

    pub fn names(&self, function: FunctionId) -> &[Guid] {
        &self.names[function]
    }

    /// The recorded calls with which `frames` can begin.
    pub fn calls_at(&self, frames: &[FrameId]) -> impl Iterator<Item = CallId> {
        let calls = frames
            .first()
            .map_or(&[][..], |&first| &self.by_first_frame[first]);
        calls.iter().copied().filter(move |&call| {
            self.program.call_frames[call]
                .iter()
                .zip(frames)
                .all(|(a, b)| a == b)
        })
    }

    /// Whether these frames end in a call that is still there, so that what lies within it was not inlined.
    pub fn end_in_a_call(&self, frames: &[FrameId]) -> bool {
        (1..frames.len()).any(|depth| {
            let (inner, outer) = (self.stacks.functions[frames[depth - 1]], &frames[depth..]);
            let whole = self
                .calls_at(outer)
                .filter(|&call| self.program.call_frames[call].len() == outer.len());
            let mut callees = whole.filter_map(|call| self.program.calls[call].callee);
            callees.any(|callee| inner.is_some_and(|inner| self.names[callee].contains(&inner)))
        })
    }

    /// Whether the stack at a position runs an allocation that clang gave a single type, and not the allocation of the
    /// summary that has its first `allocation_depth` frames, if there is one. In doubt the answer is no: a notcold stack that is
    /// left out could be hinted cold.
    pub fn is_settled(&self, position: usize, allocation_depth: Option<usize>) -> bool {
        let (stack, sample) = (self.stacks.at(position), self.stacks.sorted[position]);
        let first = allocation_depth.map_or(0, |allocation_depth| {
            self.end_of_recorded_calls(stack, allocation_depth)
        });
        let function = |depth: usize| self.stacks.functions[stack[depth]];
        let host = |depth: usize| function(depth).and_then(|name| self.by_name.get(&name));
        for depth in first..stack.len().min(MOST_INLINED) {
            if depth > 0 {
                let profile = self.stacks.profile;
                let was_inlined = self.inlined[stack[depth]]
                    || profile.locations[profile.stacks[sample][depth - 1]].inlined
                    || host(depth - 1).is_none()
                    || host(depth).is_none_or(|caller| !caller.calls_indirectly);
                if !was_inlined
                    || self.calls_at(&stack[depth..]).any(|call| {
                        allocation_depth.is_some() || self.may_lead_to(call, &stack[..depth])
                    })
                {
                    return false;
                }
            }
            if let Some(host) = host(depth).filter(|host| host.allocates)
                && !self
                    .stacks
                    .has_both_types(self.stacks.prefix(position, depth + 1))
                && (allocation_depth.is_none()
                    || !(0..depth)
                        .filter_map(function)
                        .any(|inner| host.unrecorded_callees.contains(&inner)))
            {
                return true;
            }
        }
        false
    }

    /// The frames at which stacks ran an indirect call. A summary has no record of one without profiled targets.
    ///
    /// The profiled executable tells. Without it, a call is indirect if its function has such calls and
    /// no direct one of the function below.
    pub fn indirect_frames(&self) -> Set<FrameId> {
        let profile = self.stacks.profile;
        let mut known = Map::default();
        for (site, callees) in profile.callees.nonempty() {
            let is_direct = |callee: &Callee| callee.direct().is_some();
            known.insert(profile.sites[site][0], !callees.iter().any(is_direct));
        }
        let mut seen = Set::default();
        let mut frames = Set::default();
        for &sample in &self.stacks.sorted {
            let stack = &profile.stacks[sample];
            for depth in 1..stack.len() {
                let below = profile.locations[stack[depth - 1]];
                if below.inlined || !seen.insert((stack[depth], below.function)) {
                    continue;
                }
                let functions = stack[depth..]
                    .iter()
                    .map(|&id| profile.locations[id].function);
                let is_implied = || {
                    let host = functions
                        .take(MOST_INLINED)
                        .find_map(|function| self.by_name.get(&function));
                    host.is_some_and(|host| {
                        host.calls_indirectly && !host.callees.contains(&below.function)
                    }) && self.by_name.contains_key(&below.function)
                };
                if known.get(&stack[depth]).copied().unwrap_or_else(is_implied) {
                    frames.insert(self.stacks.frames[sample][depth]);
                }
            }
        }
        frames
    }

    /// Clang gives a call from inlined code only those frames that the profile has, so unrelated calls can share them.
    fn may_lead_to(&self, call: CallId, inner: &[FrameId]) -> bool {
        self.program.calls[call]
            .callee
            .map(|callee| &self.program.functions[callee])
            .is_none_or(|callee| {
                callee.is_defined()
                    || inner
                        .iter()
                        .any(|&frame| self.stacks.functions[frame] == Some(callee.guid))
            })
    }

    /// How many of a stack's frames the allocation and recorded calls account for, or at least `MOST_INLINED`.
    fn end_of_recorded_calls(&self, stack: &[FrameId], allocation_depth: usize) -> usize {
        let mut reached = [false; MOST_INLINED + 1];
        let mut end = allocation_depth;
        reached[allocation_depth] = true;
        for depth in allocation_depth..stack.len().min(MOST_INLINED) {
            if !reached[depth] {
                continue;
            }
            // Recursion that became a loop repeats a frame without a call.
            let looped = (stack[depth] == stack[depth - 1]).then_some(1);
            for length in self
                .calls_at(&stack[depth..])
                .map(|call| self.program.call_frames[call].len())
                .chain(looped)
            {
                end = end.max(depth + length);
                reached[(depth + length).min(MOST_INLINED)] = true;
            }
        }
        end
    }
}

/// A profile hashes a local function's name without its file, and knows no suffix that the optimizer added.
fn profile_name(module: &Module, symbol: SymbolId) -> Guid {
    if module.symbols[symbol].kind != SymbolKind::Local {
        return module.symbols[symbol].guid;
    }
    guid(canonical_name(&module.name_of(symbol)))
}
