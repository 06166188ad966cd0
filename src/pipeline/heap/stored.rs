//! A finished job as columns of integers. Their order here is the stored format: change it only with its version.

use std::io;

use super::Heap;
use crate::arena::{Id, IdRange};
use crate::export::graph::{Node, Stage, Stages};
use crate::pipeline::columns::{Reader, Writer, damaged};
use crate::plan::Plan;
use crate::profile::Profile;
use crate::program::Site;
use crate::program::{
    Allocation, AllocationId, Body, Call, CallId, CallKind, Context, End, Function, Origin, Program,
};
use crate::replay::Outcome;

const ENDS: [End; 6] = [
    End::Open,
    End::Root,
    End::UnknownCall,
    End::TailCallsTooDeep,
    End::AmbiguousTailCalls,
    End::IndirectCall,
];

fn number(id: impl Id) -> u32 {
    id.index() as u32
}

fn id<I: Id>(number: u32) -> I {
    I::new(number as usize)
}

fn optional_number(id: Option<impl Id>) -> u32 {
    id.map_or(0, |id| number(id) + 1)
}

fn optional_id<I: Id>(number: u32) -> Option<I> {
    number.checked_sub(1).map(id)
}

fn site_number(site: Site) -> u32 {
    match site {
        Site::Allocation(allocation) => allocation.0 << 1,
        Site::Call(call) => call.0 << 1 | 1,
    }
}

fn site(number: u32) -> Site {
    if number & 1 == 0 {
        Site::Allocation(AllocationId(number >> 1))
    } else {
        Site::Call(CallId(number >> 1))
    }
}

fn range<I: Id>(start: u32, end: u32) -> IdRange<I> {
    IdRange {
        start: id(start),
        end: id(end),
    }
}

impl Heap {
    /// The profile's part, which can be made beside the other.
    pub fn encode_profile(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.profile
            .iter()
            .for_each(|profile| profile.encode(&mut bytes));
        bytes
    }

    pub fn encode(&self, out: &mut Writer) -> io::Result<()> {
        out.bytes(&serde_json::to_vec(&self.options)?)?;
        encode_program(&self.program, out)?;
        out.rows(self.plan.versions.rows(), |&count| [count])?;
        out.lists(&self.plan.targets, |&target| [target])?;
        out.lists(&self.plan.cold, |&cold| [cold.into()])?;
        out.rows(self.outcomes.rows(), |&outcome| [outcome as u32])?;
        out.rows(&self.unplanned, |&(sample, outcome)| {
            [sample.0, outcome as u32]
        })?;
        out.rows(&self.stages.backedges, |&(caller, callee)| {
            [site_number(caller), site_number(callee)]
        })?;
        for stage in &self.stages.stages {
            out.lists(&stage.paths, |node| [site_number(node.site), node.copy])?;
            out.lists(&stage.contexts, |context| [context.0])?;
            out.rows(stage.ends.rows(), |&end| [end as u32])?;
            out.rows(stage.cold.rows(), |&cold| [cold.into()])?;
        }
        Ok(())
    }

    pub fn decode(profile: &[u8], from: &mut Reader) -> io::Result<Self> {
        let profile = (!profile.is_empty())
            .then(|| Profile::decode(profile))
            .transpose()
            .map_err(damaged)?;
        let options = serde_json::from_slice(from.bytes()?)?;
        let mut program = decode_program(from)?;
        program.origin = match (program.modules.is_empty(), &profile) {
            (false, _) => Origin::Objects,
            (true, Some(_)) => Origin::Profile,
            (true, None) => Origin::Json,
        };
        let plan = Plan {
            versions: from.rows(|[count]| count)?.into(),
            targets: from.lists(|[target]| target)?,
            cold: from.lists(|[cold]| cold == 1)?,
        };
        let all: Vec<Outcome> = Outcome::all().collect();
        let outcomes = from.rows(|[outcome]| all[outcome as usize])?.into();
        let unplanned = from.rows(|[sample, outcome]| (id(sample), all[outcome as usize]))?;
        let backedges = from.rows(|[caller, callee]| (site(caller), site(callee)))?;
        let stage = |_| {
            Ok(Stage {
                paths: from.lists(|[number, copy]| Node {
                    site: site(number),
                    copy,
                })?,
                contexts: from.lists(|[context]| id(context))?,
                ends: from.rows(|[end]| ENDS[end as usize])?.into(),
                cold: from.rows(|[cold]| cold == 1)?.into(),
            })
        };
        let stages = crate::export::graph::STAGES
            .iter()
            .map(stage)
            .collect::<io::Result<_>>()?;
        Ok(Self::new(
            options,
            profile,
            program,
            plan,
            outcomes,
            unplanned,
            Stages { stages, backedges },
        ))
    }

    /// Roughly its bytes in memory, with the tables that views add.
    pub fn weight(&self) -> usize {
        let program = &self.program;
        let functions: usize = program
            .functions
            .rows()
            .iter()
            .map(|function| 120 + function.name.len())
            .sum();
        let stages = self
            .stages
            .stages
            .iter()
            .map(|stage| 12 * stage.paths.items().len() + 4 * stage.contexts.items().len());
        functions
            + stages.sum::<usize>()
            + self.profile.as_ref().map_or(0, Profile::weight)
            + 4 * (program.context_frames.items().len()
                + program.call_frames.items().len()
                + self.plan.targets.items().len())
            + 24 * (program.calls.len() + program.frames.len())
            + 80 * (program.contexts.len() + self.unplanned.len() + program.frame_labels.len())
    }
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

fn whole(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn encode_program(program: &Program, out: &mut Writer) -> io::Result<()> {
    out.bytes(&serde_json::to_vec(
        &program
            .functions
            .rows()
            .iter()
            .map(|function| &function.name)
            .collect::<Vec<_>>(),
    )?)?;
    out.rows(program.functions.rows(), |function| {
        let ([low, high], calls, allocations) =
            (halves(function.guid), function.calls, function.allocations);
        let (defined, module) = (
            function.is_defined().into(),
            optional_number(function.module),
        );
        [
            low,
            high,
            defined,
            module,
            function.size,
            calls.start.0,
            calls.end.0,
            allocations.start.0,
            allocations.end.0,
        ]
    })?;
    out.rows(program.calls.rows(), |call| {
        [call.caller.0, optional_number(call.callee), call.copies]
    })?;
    out.lists(&program.call_frames, |frame| [frame.0])?;
    out.rows(program.allocations.rows(), |own| {
        [own.function.0, own.contexts.start.0, own.contexts.end.0]
    })?;
    out.lists(&program.allocation_frames, |frame| [frame.0])?;
    out.rows(program.contexts.rows(), |context| {
        let [low, high] = halves(context.bytes);
        [
            low,
            high,
            context.cold.into(),
            optional_number(context.sample),
        ]
    })?;
    out.lists(&program.context_frames, |frame| [frame.0])?;
    out.rows(program.frames.rows(), |&hash| halves(hash))?;
    let mut labels: Vec<_> = program
        .frame_labels
        .iter()
        .map(|(frame, label)| (frame.0, label))
        .collect();
    labels.sort_unstable();
    out.bytes(&serde_json::to_vec(&labels)?)?;
    out.rows(&program.aliases, |&(guid, function)| {
        [halves(guid)[0], halves(guid)[1], function.0]
    })?;
    out.rows(program.modules.rows(), |&hash| hash)
}

fn decode_program(from: &mut Reader) -> io::Result<Program> {
    let mut names = serde_json::from_slice::<Vec<Box<str>>>(from.bytes()?)?.into_iter();
    let functions = from.rows(
        |[
            low,
            high,
            defined,
            module,
            instructions,
            calls,
            calls_end,
            allocations,
            allocations_end,
        ]| {
            Function {
                guid: whole(low, high),
                name: names.next().unwrap_or_default(),
                body: if defined == 1 {
                    Body::Clonable
                } else {
                    Body::Absent
                },
                module: optional_id(module),
                size: instructions,
                calls: range(calls, calls_end),
                allocations: range(allocations, allocations_end),
            }
        },
    )?;
    let context = |[low, high, cold, sample]: [u32; 4]| Context {
        bytes: whole(low, high),
        cold: cold == 1,
        sample: optional_id(sample),
    };
    let mut program = Program {
        origin: Origin::Json,
        functions: functions.into(),
        calls: from
            .rows(|[caller, callee, copies]| Call {
                kind: CallKind::Direct,
                caller: id(caller),
                callee: optional_id(callee),
                copies,
            })?
            .into(),
        call_frames: from.lists(|[frame]| id(frame))?,
        allocations: from
            .rows(|[function, start, end]| Allocation {
                function: id(function),
                contexts: range(start, end),
            })?
            .into(),
        allocation_frames: from.lists(|[frame]| id(frame))?,
        contexts: from.rows(context)?.into(),
        context_frames: from.lists(|[frame]| id(frame))?,
        frames: from.rows(|[low, high]| whole(low, high))?.into(),
        frame_labels: serde_json::from_slice::<Vec<(u32, Box<str>)>>(from.bytes()?)?
            .into_iter()
            .map(|(frame, label)| (id(frame), label))
            .collect(),
        aliases: from.rows(|[low, high, function]| (whole(low, high), id(function)))?,
        modules: from.rows(|hash| hash)?.into(),
    };
    for id in program.calls.ids() {
        let call = &mut program.calls[id];
        call.kind = CallKind::implied_by(call.callee, &program.call_frames[id]);
    }
    Ok(program)
}
