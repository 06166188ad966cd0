//! The plan as JSON, written straight from its tables.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::arena::Id;
use crate::hash;
use crate::plan::Plan;
use crate::program::{FrameId, Function, FunctionId, Program};

/// Functions are written on several threads, this many at a time on each.
const BATCH: usize = 1024;

pub fn write(program: &Program, plan: &Plan, out: &mut dyn Write) -> io::Result<()> {
    let functions: Vec<FunctionId> = program.functions.ids().collect();
    out.write_all(b"{\"functions\": [")?;
    let mut is_first = true;
    for round in functions.chunks(8 * BATCH) {
        let write_batch = |batch: &[FunctionId]| {
            let mut writer = Writer { program, plan, text: Vec::new() };
            batch.iter().try_for_each(|&function| writer.function(function)).map(|()| writer.text)
        };
        for text in round.par_chunks(BATCH).map(write_batch).collect::<io::Result<Vec<_>>>()? {
            // Every function starts with a comma.
            out.write_all(text.get(usize::from(is_first)..).unwrap_or_default())?;
            is_first &= text.is_empty();
        }
    }
    out.write_all(b"\n]}\n")
}

struct Writer<'a> {
    program: &'a Program,
    plan: &'a Plan,
    text: Vec<u8>,
}

impl Writer<'_> {
    fn push(&mut self, text: &str) {
        self.text.extend_from_slice(text.as_bytes());
    }

    fn quoted_number(&mut self, number: u64) {
        self.push("\"");
        self.push(itoa::Buffer::new().format(number));
        self.push("\"");
    }

    fn list<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> io::Result<()>,
    ) -> io::Result<()> {
        self.push("[");
        for (index, item) in items.enumerate() {
            self.push(if index == 0 { "" } else { "," });
            write(self, item)?;
        }
        self.push("]");
        Ok(())
    }

    fn function(&mut self, id: FunctionId) -> io::Result<()> {
        let (program, plan) = (self.program, self.plan);
        let (function, versions) = (&program.functions[id], plan.versions[id]);
        let mut redirected = function.calls.ids().filter(|&call| !plan.targets[call].is_empty()).peekable();
        let has_hints = function.allocations.ids().any(|allocation| !plan.cold[allocation].is_empty());
        if versions == 1 && !has_hints && redirected.peek().is_none() {
            return Ok(());
        }
        self.push(",\n{");
        if !function.name.is_empty() {
            self.push("\"name\": ");
            serde_json::to_writer(&mut self.text, &function.name)?;
            self.push(", ");
        }
        self.push("\"guid\": ");
        self.quoted_number(function.guid);
        if let Some(module) = function.module {
            self.push(", \"module\": \"");
            program.modules[module].iter().try_for_each(|word| write!(self.text, "{word:08x}"))?;
            self.push("\"");
        }
        write!(self.text, ", \"versions\": {versions}, \"calls\": ")?;
        let twins = redirected.flat_map(|call| std::iter::repeat_n(call, program.calls[call].copies as usize));
        self.list(twins, |this, call| {
            this.push("{\"callee\": ");
            this.reference(&program.functions[program.calls[call].callee.unwrap_or(FunctionId::new(0))])?;
            this.push(", \"frames\": ");
            this.list(program.call_frames[call].iter().copied(), Self::frame)?;
            this.push(", \"targets\": ");
            this.list(plan.targets[call].iter(), |this, &target| Ok(this.push(itoa::Buffer::new().format(target))))?;
            Ok(this.push("}"))
        })?;
        self.push(", \"allocations\": ");
        self.list(function.allocations.ids(), |this, allocation| {
            this.push("{\"hints\": ");
            let hint = |version| if plan.is_cold(allocation, version) { "\"cold\"" } else { "\"notcold\"" };
            this.list(0..versions, |this, version| Ok(this.push(hint(version))))?;
            Ok(this.push("}"))
        })?;
        Ok(self.push("}"))
    }

    /// By name where a reader would hash that to the right GUID. Objects' callers expect GUIDs.
    fn reference(&mut self, function: &Function) -> io::Result<()> {
        let name = &*function.name;
        if function.module.is_some()
            || name.starts_with(|letter: char| letter.is_ascii_digit())
            || hash::guid(name) != function.guid
        {
            return Ok(self.quoted_number(function.guid));
        }
        Ok(serde_json::to_writer(&mut self.text, name)?)
    }

    fn frame(&mut self, frame: FrameId) -> io::Result<()> {
        match self.program.frame_labels.get(&frame) {
            Some(label) => Ok(serde_json::to_writer(&mut self.text, label)?),
            None => Ok(self.quoted_number(self.program.frames[frame])),
        }
    }
}
