//! Writes the paths through allocations of both types as a program.
//!
//! A context gets the frames of the sites that it matched, not its own. Tracing its chain then needs no
//! knowledge of merged calls, aliases or tail jumps: it finds the same calls again by exact comparison.

use std::collections::{BTreeMap, BTreeSet};

use super::calls::{CallKey, CallSites, Calls, Route};
use super::disassembly::Code;
use super::instructions::{AllocationInstructions, CallInstructions, Instructions};
use super::known_hazards::KnownHazards;
use super::matches::Matches;
use super::placements::Placements;
use super::sites::{MachineFunctionId, Position, SiteId};
use crate::arena::Id;
use crate::hash::{self, Map, Set};
use crate::profile::{Classification, Profile, SampleId};
use crate::program::{
    Body, CallKind, Context, FrameId, FunctionId, Origin, Placement, Program, ProgramBuilder,
};

/// What matching has found.
pub struct Matched<'a> {
    pub profile: &'a Profile,
    pub classification: &'a Classification,
    pub code: &'a Code<'a>,
    pub matches: &'a Matches,
    pub placements: &'a Placements,
}

/// One path of a context.
struct Routed {
    allocation: SiteId,
    route: Route,
    /// The context's remaining frames. `None` if any version of the last function may be running.
    unmatched: Option<Vec<Position>>,
}

/// What one function's definition lists.
#[derive(Default)]
struct Definition<'a> {
    calls: Vec<(CallKey<'a>, CallSites)>,
    allocations: BTreeMap<SiteId, Vec<(Context, Vec<FrameId>)>>,
}

pub fn assemble(matched: &Matched, hazards: &mut KnownHazards) -> (Program, Instructions) {
    let mut calls = Calls::new(&matched.matches.sites);
    let mut routed = Vec::new();
    for (sample, &placement) in matched.placements.of_sample.iter() {
        if placement == Placement::Planned {
            routed.push((sample, route(matched, sample, &mut calls, hazards)));
        }
    }
    let mut writer = Writer::new(matched);
    let mut definitions = BTreeMap::<MachineFunctionId, Definition>::new();
    for (key, call) in calls.finish() {
        if let Some(callee) = key.callee {
            let first = writer.frame(key.positions[0]);
            writer.entries.entry(callee).or_default().insert(first);
        }
        definitions
            .entry(key.caller)
            .or_default()
            .calls
            .push((key, call));
    }
    for (sample, paths) in routed {
        for (allocation, context, frames) in writer.contexts(sample, &paths) {
            let function = matched.matches.sites[allocation].function;
            let allocations = &mut definitions.entry(function).or_default().allocations;
            allocations
                .entry(allocation)
                .or_default()
                .push((context, frames));
        }
    }
    for &function in definitions.keys() {
        writer.declare(function);
    }
    for (function, definition) in definitions {
        writer.define(function, definition, hazards);
    }
    for (site, types) in matched.placements.types.iter() {
        if types.is_only_cold() {
            let allocation = writer.allocation_instructions(site);
            writer.instructions.always_cold.push(allocation);
        }
    }
    (writer.builder.finish(), writer.instructions)
}

fn route(
    matched: &Matched,
    sample: SampleId,
    calls: &mut Calls,
    hazards: &mut KnownHazards,
) -> Vec<Routed> {
    let allocations = matched.profile.samples[sample].counters.allocations;
    let mut routed = Vec::new();
    for path in matched.matches.of_sample[sample].paths() {
        if matched.placements.types[path.sites[0]].is_mixed() {
            routed.push(Routed {
                allocation: path.sites[0],
                route: calls.add(&path.sites, path.rest.is_none(), allocations, hazards),
                unmatched: path.rest.clone(),
            });
        }
    }
    routed
}

struct Writer<'a> {
    matched: &'a Matched<'a>,
    builder: ProgramBuilder,
    instructions: Instructions,
    functions: Map<MachineFunctionId, FunctionId>,
    /// Hashing is the costly part, so each position is hashed once.
    frames: Map<Position, FrameId>,
    /// Each function with the first frames of the calls that enter it.
    entries: Map<MachineFunctionId, Set<FrameId>>,
}

impl<'a> Writer<'a> {
    fn new(matched: &'a Matched) -> Self {
        let mut builder = ProgramBuilder::default();
        builder.program.origin = Origin::Target;
        Self {
            matched,
            builder,
            instructions: Instructions::default(),
            functions: Map::default(),
            frames: Map::default(),
            entries: Map::default(),
        }
    }

    /// One context for each distinct path. Nothing tells how the bytes divide, so they divide evenly.
    fn contexts(
        &mut self,
        sample: SampleId,
        paths: &[Routed],
    ) -> Vec<(SiteId, Context, Vec<FrameId>)> {
        let mut distinct = BTreeSet::new();
        for path in paths {
            distinct.insert((path.allocation, self.context_frames(path)));
        }
        let classification = self.matched.classification;
        let weight = classification.weights[sample];
        let count = distinct.len() as u64;
        let mut contexts = Vec::with_capacity(distinct.len());
        for (index, (allocation, frames)) in distinct.into_iter().enumerate() {
            let context = Context {
                alloc_type: classification.types[sample],
                bytes: weight / count + u64::from((index as u64) < weight % count),
                sample: Some(sample),
            };
            contexts.push((allocation, context, frames));
        }
        contexts
    }

    fn context_frames(&mut self, path: &Routed) -> Vec<FrameId> {
        let sites = &self.matched.matches.sites;
        let positions = |&site: &SiteId| &sites[site].positions;
        let mut frames = self.frames(path.route.redirectable.iter().flat_map(positions));
        let beyond = path.route.beyond.iter().flat_map(positions);
        let rest = self.frames(beyond.chain(path.unmatched.iter().flatten()));

        // The last function runs as its original, unless the path is open. Tracing would see that otherwise
        // if the frames ran out, repeated, or fitted a call that can be redirected.
        let entries = self.entries.get(&path.route.top);
        let would_go_on = match rest.first() {
            None => path.unmatched.is_some() && entries.is_some(),
            Some(next) => {
                frames.last() == Some(next) || entries.is_some_and(|first| first.contains(next))
            }
        };
        if would_go_on {
            let of_no_call = hash::stack_hash([]);
            frames.push(self.builder.frame(of_no_call));
        }
        frames.extend(rest);
        frames
    }

    fn frame(&mut self, position: Position) -> FrameId {
        let known = self.frames.entry(position);
        *known.or_insert_with(|| {
            self.builder
                .frame(self.matched.matches.stack_hash(position))
        })
    }

    fn frames<'p>(&mut self, positions: impl IntoIterator<Item = &'p Position>) -> Vec<FrameId> {
        positions
            .into_iter()
            .map(|&position| self.frame(position))
            .collect()
    }

    fn address(&self, function: MachineFunctionId) -> u64 {
        self.matched.code.functions[function.index()]
            .function
            .address
    }

    fn declare(&mut self, function: MachineFunctionId) {
        let names = &self.matched.code.functions[function.index()].function.names;
        let has_symbol =
            |name: &&&[u8]| self.matched.profile.symbols.contains_key(&hash::guid(name));
        let name = String::from_utf8_lossy(names.iter().find(has_symbol).unwrap_or(&names[0]));
        let new = self.builder.program.functions.next_id();
        if self.builder.function(hash::guid(&*name)) != new {
            // Static functions of different files can share a name.
            let address = self.address(function);
            self.builder
                .function(hash::guid(format!("{name};{address:x}")));
        }
        self.builder.program.functions[new].name = name.into();
        self.functions.insert(function, new);
        self.instructions.addresses.push(self.address(function));
    }

    fn define(
        &mut self,
        function: MachineFunctionId,
        definition: Definition,
        hazards: &mut KnownHazards,
    ) {
        let code = self.matched.code;
        let size = code.functions[function.index()]
            .function
            .padded_size(code.function_alignment);
        let defined = self.builder.define(self.functions[&function]);
        defined.size = u32::try_from(size).unwrap_or(u32::MAX);
        if !hazards.allow_cloning(function) {
            defined.body = Body::Unclonable;
        }
        for (key, call) in definition.calls {
            self.add_call(key, &call);
        }
        for (site, contexts) in definition.allocations {
            let frames = self.frames(&self.matched.matches.sites[site].positions);
            self.builder.allocation(frames);
            let allocation = self.allocation_instructions(site);
            self.instructions.allocations.push(allocation);
            for (context, frames) in contexts {
                self.builder.context(context, frames);
            }
        }
    }

    fn add_call(&mut self, key: CallKey, call: &CallSites) {
        let sites = &self.matched.matches.sites;
        let instructions_of = |ids: &BTreeSet<SiteId>| -> Vec<_> {
            ids.iter().flat_map(|&id| &sites[id].instructions).collect()
        };
        let direct = instructions_of(&call.direct);
        let guarded = instructions_of(&call.guarded);
        let kind = match key.callee {
            None => CallKind::Indirect,
            Some(_) if guarded.is_empty() => CallKind::Direct,
            Some(_) => CallKind::Guarded,
        };
        let callee = key.callee.map(|callee| self.functions[&callee]);
        let frames = self.frames(key.positions);
        for _ in 0..direct.len() + guarded.len() + instructions_of(&call.fixed).len() {
            self.builder.call_of_kind(kind, callee, &frames);
        }
        self.instructions.calls.push(CallInstructions {
            caller: self.address(key.caller),
            callee: key.callee.map(|callee| self.address(callee)),
            direct: direct.iter().map(|offsets| offsets.start).collect(),
            guarded: guarded.iter().map(|offsets| offsets.end).collect(),
            allocations: call.allocations,
        });
    }

    fn allocation_instructions(&self, site: SiteId) -> AllocationInstructions {
        let site = &self.matched.matches.sites[site];
        AllocationInstructions {
            function: self.address(site.function),
            allocator: site.allocator.expect("a path starts at an allocation"),
            offsets: site
                .instructions
                .iter()
                .map(|offsets| offsets.start)
                .collect(),
        }
    }
}
