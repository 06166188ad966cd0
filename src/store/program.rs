//! The stored form of a program. The order of its columns changes only with the version.

use std::io;

use super::columns::{Reader, Writer};
use super::numbers::{Numbered, alloc_type, halves, optional_id, optional_number, whole};
use crate::arena::{Arena, Id, IdRange, Lists};
use crate::hash::Map;
use crate::program::{
    Allocation, Body, Call, CallId, CallKind, Context, ContextId, FrameId, Function, FunctionId,
    Origin, Program, Unhintable,
};

pub fn encode(program: &Program, out: &mut Writer) -> io::Result<()> {
    encode_functions(program.functions.rows(), out)?;
    out.rows(program.calls.rows(), |call| {
        [call.caller.0, optional_number(call.callee), call.copies]
    })?;
    out.lists(&program.call_frames, |frame| [frame.0])?;
    out.rows(
        program.allocations.rows(),
        |&Allocation { function, contexts }| [function.0, contexts.start.0, contexts.end.0],
    )?;
    out.lists(&program.allocation_frames, |frame| [frame.0])?;
    out.rows(program.contexts.rows(), |context| {
        let [low, high] = halves(context.bytes);
        [
            low,
            high,
            context.alloc_type.number(),
            optional_number(context.sample),
        ]
    })?;
    out.lists(&program.context_frames, |frame| [frame.0])?;
    out.rows(program.frames.rows(), |&hash| halves(hash))?;
    encode_labels(&program.frame_labels, out)?;
    out.rows(&program.aliases, |&(alias, function)| {
        let [low, high] = halves(alias);
        [low, high, function.0]
    })?;
    out.rows(program.modules.rows(), |&hash| hash)
}

/// The columns do not tell the program's origin: the caller sets it.
pub fn decode(from: &mut Reader) -> io::Result<Program> {
    let functions = decode_functions(from)?.into();
    let (calls, call_frames) = decode_calls(from)?;
    let allocation = |[function, start, end]: [u32; 3]| Allocation {
        function: FunctionId(function),
        contexts: range(start, end),
    };
    let context = |[low, high, kind, sample]: [u32; 4]| Context {
        bytes: whole(low, high),
        alloc_type: alloc_type(kind),
        sample: optional_id(sample),
    };
    Ok(Program {
        origin: Origin::default(),
        code_bytes: 0,
        unhintable: Default::default(),
        functions,
        calls,
        call_frames,
        allocations: from.rows(allocation)?.into(),
        allocation_frames: from.lists(|[frame]| FrameId(frame))?,
        contexts: from.rows(context)?.into(),
        context_frames: from.lists(|[frame]| FrameId(frame))?,
        frames: from.rows(|[low, high]| whole(low, high))?.into(),
        frame_labels: decode_labels(from)?,
        aliases: from.rows(|[low, high, function]| (whole(low, high), FunctionId(function)))?,
        modules: from.rows(|hash| hash)?.into(),
    })
}

/// What only the program of a linked target has.
pub fn encode_target(program: &Program, out: &mut Writer) -> io::Result<()> {
    out.rows(&[program.code_bytes], |&bytes| halves(bytes))?;
    out.rows(program.functions.rows(), |function| {
        [function.body.number()]
    })?;
    out.rows(program.calls.rows(), |call| [call.kind.number()])
}

pub fn decode_target(program: &mut Program, from: &mut Reader) -> io::Result<()> {
    program.origin = Origin::Target;
    program.code_bytes = from.rows(|[low, high]| whole(low, high))?.into_iter().sum();
    let bodies = from.checked_rows(|[body]| Body::decode(body))?;
    for (function, body) in program.functions.rows_mut().iter_mut().zip(bodies) {
        function.body = body;
    }
    let kinds = from.checked_rows(|[kind]| CallKind::decode(kind))?;
    for (call, kind) in program.calls.rows_mut().iter_mut().zip(kinds) {
        call.kind = kind;
    }
    Ok(())
}

pub fn encode_unhintable(program: &Program, out: &mut Writer) -> io::Result<()> {
    out.rows(&Vec::from_iter(&program.unhintable), |(context, why)| {
        [context.0, why.number()]
    })
}

pub fn decode_unhintable(program: &mut Program, from: &mut Reader) -> io::Result<()> {
    let rows =
        from.checked_rows(|[context, why]| Ok((ContextId(context), Unhintable::decode(why)?)))?;
    program.unhintable = rows.into_iter().collect();
    Ok(())
}

fn range<I: Id>(start: u32, end: u32) -> IdRange<I> {
    IdRange {
        start: I::new(start as usize),
        end: I::new(end as usize),
    }
}

fn encode_functions(functions: &[Function], out: &mut Writer) -> io::Result<()> {
    let names: Vec<_> = functions.iter().map(|function| &function.name).collect();
    out.bytes(&serde_json::to_vec(&names)?)?;
    out.rows(functions, |function| {
        let [low, high] = halves(function.guid);
        [
            low,
            high,
            function.is_defined().into(),
            optional_number(function.module),
            function.size,
            function.calls.start.0,
            function.calls.end.0,
            function.allocations.start.0,
            function.allocations.end.0,
        ]
    })
}

fn decode_functions(from: &mut Reader) -> io::Result<Vec<Function>> {
    let names: Vec<Box<str>> = serde_json::from_slice(from.bytes()?)?;
    let mut names = names.into_iter();
    from.rows(|row: [u32; 9]| {
        let [low, high, defined, module, size, ranges @ ..] = row;
        let [first_call, calls_end, first_allocation, allocations_end] = ranges;
        Function {
            guid: whole(low, high),
            name: names.next().unwrap_or_default(),
            body: if defined == 1 {
                Body::Clonable
            } else {
                Body::Absent
            },
            module: optional_id(module),
            size,
            calls: range(first_call, calls_end),
            allocations: range(first_allocation, allocations_end),
        }
    })
}

fn decode_calls(from: &mut Reader) -> io::Result<(Arena<CallId, Call>, Lists<CallId, FrameId>)> {
    let rows = from.rows(|row: [u32; 3]| row)?;
    let call_frames = from.lists(|[frame]| FrameId(frame))?;
    let mut calls = Arena::default();
    for ([caller, callee, copies], (_, frames)) in rows.into_iter().zip(call_frames.iter()) {
        let callee = optional_id(callee);
        calls.push(Call {
            kind: CallKind::implied_by(callee, frames),
            caller: FunctionId(caller),
            callee,
            copies,
        });
    }
    Ok((calls, call_frames))
}

fn encode_labels(labels: &Map<FrameId, Box<str>>, out: &mut Writer) -> io::Result<()> {
    let mut sorted: Vec<_> = labels
        .iter()
        .map(|(frame, label)| (frame.0, label))
        .collect();
    sorted.sort_unstable();
    out.bytes(&serde_json::to_vec(&sorted)?)
}

fn decode_labels(from: &mut Reader) -> io::Result<Map<FrameId, Box<str>>> {
    let labels: Vec<(u32, Box<str>)> = serde_json::from_slice(from.bytes()?)?;
    Ok(labels
        .into_iter()
        .map(|(frame, label)| (FrameId(frame), label))
        .collect())
}
