//! Writes a program, one function to a line.

use std::io::{self, BufWriter, Write};

use super::spells_guid;
use crate::arena::{Arena, Lists};
use crate::hash::{self, Guid};
use crate::program::{AllocationId, Body, CallId, CallKind, FrameId, FunctionId, Origin, Program};

pub fn write(program: &Program, out: &mut dyn Write) -> io::Result<()> {
    let references = program.functions.rows().iter().map(|function| {
        let by_name =
            !spells_guid(&function.name) && hash::guid(function.name.as_bytes()) == function.guid;
        if by_name {
            quoted(&function.name)
        } else {
            format!("\"{}\"", function.guid)
        }
    });
    let frames = program
        .frames
        .iter()
        .map(|(id, hash)| match program.frame_labels.get(&id) {
            Some(label) => quoted(label),
            None => format!("\"{hash}\""),
        });
    let aliases = Lists::grouped(
        program.functions.len(),
        program.aliases.iter().map(|&(alias, id)| (id, alias)),
    );
    let out = BufWriter::with_capacity(1 << 16, out);
    let mut writer = Writer {
        program,
        references: references.collect(),
        frames: frames.collect(),
        out,
    };

    writer.out.write_all(b"{\"functions\":")?;
    let defined = program
        .functions
        .ids()
        .filter(|&id| program.functions[id].is_defined());
    writer.list(defined, |writer, id| writer.function(id, &aliases[id]))?;
    writer.out.write_all(b"}\n")?;
    writer.out.flush()
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

struct Writer<'a, 'o> {
    program: &'a Program,
    /// Functions and frames as JSON strings, since each is written many times.
    references: Arena<FunctionId, String>,
    frames: Arena<FrameId, String>,
    out: BufWriter<&'o mut dyn Write>,
}

impl Writer<'_, '_> {
    fn function(&mut self, id: FunctionId, aliases: &[Guid]) -> io::Result<()> {
        let program = self.program;
        let function = &program.functions[id];
        let name = if function.name.is_empty() {
            self.references[id].clone()
        } else {
            quoted(&function.name)
        };
        write!(
            self.out,
            "\n{{\"name\":{name},\"guid\":\"{}\"",
            function.guid
        )?;
        if let Some(module) = function.module {
            write!(
                self.out,
                ",\"module\":\"{}\"",
                hash::module_digits(program.modules[module])
            )?;
        }
        if program.origin == Origin::Target {
            let is_clonable = function.body == Body::Clonable;
            write!(
                self.out,
                ",\"code_bytes\":{},\"clonable\":{is_clonable}",
                function.size
            )?;
        } else if function.size > 0 {
            write!(self.out, ",\"instructions\":{}", function.size)?;
        }
        let twins = function
            .calls
            .ids()
            .flat_map(|call| std::iter::repeat_n(call, program.calls[call].copies as usize));
        let is_tail = |call: &CallId| program.calls[*call].kind == CallKind::Tail;

        self.out.write_all(b",\"aliases\":")?;
        self.list(aliases, |writer, alias| write!(writer.out, "\"{alias}\""))?;
        self.out.write_all(b",\"calls\":")?;
        self.list(twins.clone().filter(|call| !is_tail(call)), Self::call)?;
        self.out.write_all(b",\"tail_calls\":")?;
        self.list(twins.filter(is_tail), Self::callee)?;
        self.out.write_all(b",\"allocations\":")?;
        self.list(function.allocations.ids(), Self::allocation)?;
        self.out.write_all(b"}")
    }

    fn call(&mut self, call: CallId) -> io::Result<()> {
        self.out.write_all(b"{\"callee\":")?;
        self.callee(call)?;
        self.out.write_all(b",\"frames\":")?;
        self.frames(&self.program.call_frames[call])?;
        if self.program.calls[call].kind == CallKind::Guarded {
            self.out.write_all(b",\"guarded\":true")?;
        }
        self.out.write_all(b"}")
    }

    fn callee(&mut self, call: CallId) -> io::Result<()> {
        self.out.write_all(
            self.program.calls[call]
                .callee
                .map_or("null", |id| &self.references[id])
                .as_bytes(),
        )
    }

    fn allocation(&mut self, allocation: AllocationId) -> io::Result<()> {
        let program = self.program;
        self.out.write_all(b"{\"frames\":")?;
        self.frames(&program.allocation_frames[allocation])?;
        self.out.write_all(b",\"contexts\":")?;
        self.list(
            program.allocations[allocation].contexts.ids(),
            |writer, id| {
                let (context, frames) = (program.contexts[id], &program.context_frames[id]);
                let kind = context.alloc_type.name();
                write!(
                    writer.out,
                    "{{\"type\":\"{kind}\",\"bytes\":{},\"frames\":",
                    context.bytes
                )?;
                writer.frames(frames)?;
                writer.out.write_all(b"}")
            },
        )?;
        self.out.write_all(b"}")
    }

    fn frames(&mut self, frames: &[FrameId]) -> io::Result<()> {
        self.list(frames, |writer, &frame| {
            writer.out.write_all(writer.frames[frame].as_bytes())
        })
    }

    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> io::Result<()>,
    ) -> io::Result<()> {
        self.out.write_all(b"[")?;
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.out.write_all(b",")?;
            }
            write(self, item)?;
        }
        self.out.write_all(b"]")
    }
}
