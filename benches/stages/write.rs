//! A generated program as coldcall's JSON, and as LLVM IR with the metadata that clang would give it.

use std::io::{self, Write};

use crate::generate::{Context, Program};

fn name(function: usize) -> String {
    if function == 0 {
        "main".into()
    } else {
        format!("f{function}")
    }
}

fn kind(context: &Context) -> &'static str {
    if context.cold { "cold" } else { "notcold" }
}

fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(",")
}

pub fn json(program: &Program, out: &mut impl Write) -> io::Result<()> {
    let quoted = |function: usize| format!("\"{}\"", name(function));
    let ids = |frames: &[u64]| {
        format!(
            "\"frames\":[{}]",
            list(frames, |frame| format!("\"{frame}\""))
        )
    };
    let context = |context: &Context| {
        format!(
            r#"{{"type":"{}","bytes":{},{}}}"#,
            kind(context),
            context.bytes,
            ids(&context.frames)
        )
    };
    for (index, function) in program.functions.iter().enumerate() {
        writeln!(
            out,
            r#"{}{{"name":{},"calls":[{}],"tail_calls":[{}],"allocations":[{}]}}"#,
            if index == 0 { r#"{"functions":["# } else { "," },
            quoted(index),
            list(&function.calls, |(callee, frames)| format!(
                r#"{{"callee":{},{}}}"#,
                callee.map_or("null".into(), quoted),
                ids(frames)
            )),
            list(&function.tail_calls, |&callee| quoted(callee)),
            list(&function.allocations, |allocation| format!(
                r#"{{{},"contexts":[{}]}}"#,
                ids(&[allocation.frame]),
                list(&allocation.contexts, context)
            )),
        )?;
    }
    writeln!(out, "]}}")
}

/// Each context is cut one frame past the longest start that it shares with the other type.
fn trimmed(contexts: &[Context]) -> Vec<(&[u64], &'static str)> {
    let mut sorted: Vec<&Context> = contexts.iter().collect();
    sorted.sort_by_key(|context| &context.frames);
    let cut = |index: usize| {
        let context = sorted[index];
        let differs = |other: &&&Context| other.cold != context.cold;
        let neighbours = sorted[..index]
            .iter()
            .rfind(differs)
            .into_iter()
            .chain(sorted[index..].iter().find(differs));
        let shared = neighbours.map(|other| {
            context
                .frames
                .iter()
                .zip(&other.frames)
                .take_while(|(a, b)| a == b)
                .count()
        });
        (
            &context.frames[..context.frames.len().min(shared.max().unwrap_or(0) + 1)],
            kind(context),
        )
    };
    let mut paths: Vec<_> = (0..sorted.len()).map(cut).collect();
    paths.dedup();
    paths
}

/// Like clang with `-memprof-keep-all-not-cold-contexts`, it trims contexts and prunes none.
pub fn ir(program: &Program, out: &mut impl Write) -> io::Result<()> {
    let mut metadata = Vec::new();
    let mut node = |body: String| {
        metadata.push(body);
        format!("!{}", metadata.len() - 1)
    };
    let stack = |frames: &[u64]| {
        frames
            .iter()
            .map(|&frame| format!("i64 {}", frame as i64))
            .collect::<Vec<_>>()
            .join(", ")
    };
    writeln!(
        out,
        "target triple = \"x86_64-unknown-linux-gnu\"\ndeclare ptr @_Znwm(i64) nobuiltin"
    )?;
    for (index, function) in program.functions.iter().enumerate() {
        writeln!(
            out,
            "define void @{}(ptr %unknown) noinline {{",
            name(index)
        )?;
        for allocation in &function.allocations {
            let context = |(frames, kind): (&[u64], &str)| {
                let whole = node(stack(&[&[allocation.frame], frames].concat()));
                node(format!("{whole}, !\"{kind}\""))
            };
            let contexts = trimmed(&allocation.contexts)
                .into_iter()
                .map(context)
                .collect::<Vec<_>>()
                .join(", ");
            let (contexts, site) = (node(contexts), node(stack(&[allocation.frame])));
            writeln!(
                out,
                "  call ptr @_Znwm(i64 64) builtin, !memprof {contexts}, !callsite {site}"
            )?;
        }
        for (callee, frames) in &function.calls {
            let target = callee.map_or("%unknown".into(), |callee| format!("@{}", name(callee)));
            writeln!(
                out,
                "  call void {target}(ptr %unknown), !callsite {}",
                node(stack(frames))
            )?;
        }
        function.tail_calls.iter().try_for_each(|&callee| {
            writeln!(out, "  tail call void @{}(ptr %unknown)", name(callee))
        })?;
        writeln!(out, "  ret void\n}}")?;
    }
    metadata
        .iter()
        .enumerate()
        .try_for_each(|(number, body)| writeln!(out, "!{number} = !{{{body}}}"))
}
