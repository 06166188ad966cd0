//! The plan as JSON, written straight from its tables.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::arena::Arena;
use crate::hash;
use crate::plan::Plan;
use crate::program::{FrameId, Function, FunctionId, ModuleId, Program};

/// Functions are written on several threads, this many at a time on each.
const BATCH: usize = 256;
const ROUND: usize = 8;

pub fn write(program: &Program, plan: &Plan, out: &mut dyn Write) -> io::Result<()> {
    let functions: Vec<FunctionId> = program.functions.ids().collect();
    let modules = &program
        .modules
        .rows()
        .iter()
        .map(|hash| hash.map(|word| format!("{word:08x}")).concat())
        .collect();
    out.write_all(b"{\"functions\": [")?;
    let mut is_first = true;
    let write_batch = |batch: &[FunctionId]| {
        let mut writer = Writer {
            program,
            plan,
            modules,
            text: Vec::with_capacity(1 << 16),
        };
        batch.iter().for_each(|&function| writer.function(function));
        writer.text
    };
    let mut ready: Vec<Vec<u8>> = Vec::new();
    for round in functions.chunks(ROUND * BATCH).chain([&[][..]]) {
        // One round goes out while the next is being made.
        let done = std::mem::take(&mut ready);
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| ready = round.par_chunks(BATCH).map(write_batch).collect());
            // Every function starts with a comma.
            let mut texts = done.iter().filter(|text| !text.is_empty());
            texts.try_for_each(|text| {
                out.write_all(&text[usize::from(std::mem::take(&mut is_first))..])
            })
        })?;
    }
    out.write_all(b"\n]}\n")
}

struct Writer<'a> {
    program: &'a Program,
    plan: &'a Plan,
    /// Their hashes, in hex.
    modules: &'a Arena<ModuleId, String>,
    text: Vec<u8>,
}

impl Writer<'_> {
    #[inline(always)]
    fn push(&mut self, text: &str) {
        self.text.extend_from_slice(text.as_bytes());
    }

    fn number(&mut self, number: u32) {
        match char::from_digit(number, 10) {
            Some(digit) => self.text.push(digit as u8),
            None => self.push(itoa::Buffer::new().format(number)),
        }
    }

    fn quoted_number(&mut self, number: u64) {
        self.push("\"");
        self.push(itoa::Buffer::new().format(number));
        self.push("\"");
    }

    fn string(&mut self, text: &str) {
        serde_json::to_writer(&mut self.text, text).expect("a string can be written to memory");
    }

    fn list<T>(&mut self, items: impl Iterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        self.push("[");
        items.enumerate().for_each(|(index, item)| {
            if index > 0 {
                self.push(",");
            }
            write(self, item);
        });
        self.push("]");
    }

    fn function(&mut self, id: FunctionId) {
        let (program, plan) = (self.program, self.plan);
        let (function, versions) = (&program.functions[id], plan.versions[id]);
        if versions == 1
            && plan.targets.items_of(function.calls).is_empty()
            && plan.cold.items_of(function.allocations).is_empty()
        {
            return;
        }
        self.push(",\n{");
        if !function.name.is_empty() {
            self.push("\"name\": ");
            self.string(&function.name);
            self.push(", ");
        }
        self.push("\"guid\": ");
        self.quoted_number(function.guid);
        if let Some(module) = function.module {
            self.push(", \"module\": \"");
            self.push(&self.modules[module]);
            self.push("\"");
        }
        self.push(", \"versions\": ");
        self.number(versions);
        self.push(", \"calls\": ");
        let redirected = function
            .calls
            .ids()
            .filter(|&call| !plan.targets.span(call).is_empty());
        let twins = redirected
            .flat_map(|call| std::iter::repeat_n(call, program.calls[call].copies as usize));
        self.list(twins, |this, call| {
            this.push("{\"callee\": ");
            this.reference(
                &program.functions[program.calls[call]
                    .callee
                    .expect("only direct calls are redirected")],
            );
            this.push(", \"frames\": ");
            this.list(program.call_frames[call].iter().copied(), Self::frame);
            this.push(", \"targets\": ");
            this.list(plan.targets[call].iter().copied(), Self::number);
            this.push("}");
        });
        self.push(", \"allocations\": ");
        self.list(function.allocations.ids(), |this, allocation| {
            this.push("{\"hints\": ");
            this.list(0..versions, |this, version| {
                match plan.is_cold(allocation, version) {
                    true => this.push("\"cold\""),
                    false => this.push("\"notcold\""),
                }
            });
            this.push("}");
        });
        self.push("}");
    }

    /// By name where a reader would hash that to the right GUID. Calls in objects always go by GUID.
    fn reference(&mut self, function: &Function) {
        let name = &*function.name;
        let is_number = || name.starts_with(|letter: char| letter.is_ascii_digit());
        if function.module.is_some() || is_number() || hash::guid(name) != function.guid {
            self.quoted_number(function.guid);
        } else {
            self.string(name);
        }
    }

    fn frame(&mut self, frame: FrameId) {
        match self.program.frame_labels.get(&frame) {
            Some(label) => self.string(label),
            None => self.quoted_number(self.program.frames[frame]),
        }
    }
}
