//! Reads a program. Its contexts go straight into their tables; calls wait until every function is known.

use std::borrow::Cow;

use super::document::{self, Function, Kind, Listed, Word, spelt_number};
use super::is_decimal;
use crate::arena::{Arena, IdRange, Lists};
use crate::error::{self, Code, InputError};
use crate::hash::{self, Guid, Map};
use crate::profile::AllocType;
use crate::program::{CallId, Context, FrameId, FunctionId, ModuleId, Program, ProgramBuilder};

pub fn read(bytes: &[u8]) -> Result<Program, InputError> {
    let text = error::text::utf8(bytes, Code::InvalidProgram)?;
    let mut reader = Reader::default();
    let mut outcome = Ok(());
    let mut take = |batch| {
        if outcome.is_ok() {
            outcome = reader.take(batch);
        }
    };
    document::parse(text, &mut take).map_err(|error| {
        error::text::json_comment(text.as_bytes(), &error, Code::InvalidProgram)
            .unwrap_or_else(|| syntax_error(error))
    })?;
    outcome.map(|()| reader.finish())
}

fn syntax_error(error: serde_json::Error) -> InputError {
    let line = error.line();
    let column = error.column();
    let text = error.to_string();
    let cause = text.trim_end_matches(&format!(" at line {line} column {column}"));
    let error = match error.is_eof() {
        true => InputError::new(
            Code::InvalidProgram,
            "the JSON is cut off",
            "send the whole file",
        ),
        false => InputError::new(
            Code::InvalidProgram,
            format!("{cause:.200}"),
            "a program is {\"functions\": [...]}, as docs/profiles.md shows",
        ),
    };
    error.at(format!("line {line}, column {column}"))
}

fn invalid(cause: impl Into<String>, remedy: &str) -> InputError {
    InputError::new(Code::InvalidProgram, cause, remedy)
}

fn guid(word: &Word) -> u64 {
    match word {
        Word::Number(guid) => *guid,
        Word::Text(name) => hash::guid(name.as_bytes()),
    }
}

/// A function as a call names it.
struct Callee<'a> {
    guid: Guid,
    name: Option<Cow<'a, str>>,
}

#[derive(Default)]
struct Reader<'a> {
    builder: ProgramBuilder,
    labels: Map<Cow<'a, str>, FrameId>,
    modules: Map<[u32; 5], ModuleId>,
    bytes: u64,
    aliases: Vec<(Guid, FunctionId)>,
    /// The calls as they were listed, twins apart.
    calls: Arena<FunctionId, IdRange<CallId>>,
    callees: Arena<CallId, Option<Callee<'a>>>,
    call_frames: Lists<CallId, FrameId>,
    frames: Vec<FrameId>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, batch: Vec<Function<'a>>) -> Result<(), InputError> {
        batch.iter().try_for_each(|function| {
            let index = self.calls.len();
            self.declare(function, index)
                .and_then(|id| self.define(function, id))
                .map_err(|error| {
                    let place = format!(
                        "functions[{index}]{}",
                        error.position.as_deref().unwrap_or_default()
                    );
                    error.at(place)
                })
        })
    }

    fn finish(self) -> Program {
        let Self {
            mut builder,
            aliases,
            calls,
            callees,
            call_frames,
            ..
        } = self;
        for (alias, function) in aliases {
            builder.alias(alias, function);
        }
        let mut find = |Callee { guid, name }: &Callee| {
            let (declared, id) = (builder.program.functions.next_id(), builder.function(*guid));
            if let Some(name) = name.as_deref().filter(|_| id == declared) {
                builder.program.functions[id].name = name.into();
            }
            id
        };
        let callees: Arena<CallId, _> = callees
            .rows()
            .iter()
            .map(|callee| callee.as_ref().map(&mut find))
            .collect();
        builder.program.calls.rows_mut().reserve(callees.len());
        builder
            .program
            .call_frames
            .reserve(callees.len(), call_frames.items().len());
        for (function, listed) in calls.iter() {
            builder.start_calls(function);
            for call in listed.ids() {
                builder.call(callees[call], &call_frames[call]);
            }
        }
        builder.finish()
    }

    /// Definitions come first, so a function's id is its index in the file.
    fn declare(&mut self, function: &Function, index: usize) -> Result<FunctionId, InputError> {
        let guid = match (&function.guid, &function.name) {
            (Some(Word::Text(_)), _) => {
                return Err(invalid(
                    "the guid is not a number",
                    "give a string of digits",
                ));
            }
            (Some(word), _) | (None, Some(word)) => guid(word),
            (None, None) => {
                return Err(invalid(
                    "the function has neither name nor guid",
                    "give it one",
                ));
            }
        };
        let id = self.builder.function(guid);
        if id.0 as usize != index {
            let name = if let Some(Word::Text(name)) = &function.name {
                format!("{name:.200}")
            } else {
                guid.to_string()
            };
            let cause = format!("{name} is already defined as functions[{}]", id.0);
            return Err(invalid(
                cause,
                "define it once, or give each definition its own guid",
            ));
        }
        if let Some(Word::Text(name)) = &function.name {
            self.builder.program.functions[id].name = name.as_ref().into();
        }
        Ok(id)
    }

    fn define(&mut self, function: &Function<'a>, id: FunctionId) -> Result<(), InputError> {
        // Anything but a hash is another tool's use of the key.
        let module = function
            .module
            .as_deref()
            .and_then(hash::parse_module_digits);
        let modules = &mut self.builder.program.modules;
        let module = module.map(|hash| {
            *self
                .modules
                .entry(hash)
                .or_insert_with(|| modules.push(hash))
        });
        let defined = self.builder.define(id);
        defined.module = module;
        defined.size = function.instructions;
        self.aliases
            .extend(function.aliases.iter().map(|alias| (guid(alias), id)));

        let start = self.callees.next_id();
        for (index, call) in function.calls.iter().enumerate() {
            let at = |error: InputError| error.at(format!(".calls[{index}]"));
            if call.frames.is_empty() {
                return Err(at(invalid(
                    "the call has no frames",
                    "give it a frame, or list its callee under tail_calls",
                )));
            }
            self.call(&call.callee, &call.frames).map_err(at)?;
        }
        function
            .tail_calls
            .iter()
            .try_for_each(|callee| self.call(callee, &[]))?;
        self.calls.push(IdRange {
            start,
            end: self.callees.next_id(),
        });
        for (index, allocation) in function.allocations.iter().enumerate() {
            self.read_frames(&allocation.frames)
                .map_err(|error| error.at(format!(".allocations[{index}]")))?;
            self.builder.allocation(self.frames.iter().copied());
            for (number, context) in allocation.contexts.iter().enumerate() {
                self.context(context).map_err(|error| {
                    error.at(format!(".allocations[{index}].contexts[{number}]"))
                })?;
            }
        }
        Ok(())
    }

    fn context(&mut self, context: &Listed<'a>) -> Result<(), InputError> {
        let &Word::Number(bytes) = context.bytes.as_ref().unwrap_or(&Word::Number(1)) else {
            return Err(invalid(
                "bytes is not a whole number",
                "give a number or a string of digits",
            ));
        };
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > i64::MAX as u64 {
            return Err(invalid(
                "the contexts' sizes add up to more than 2^63 bytes",
                "give smaller sizes",
            ));
        }
        self.read_frames(&context.frames)?;
        self.builder.context(
            Context {
                alloc_type: AllocType::cold_if(context.kind == Kind::Cold),
                bytes,
                sample: None,
            },
            self.frames.iter().copied(),
        );
        Ok(())
    }

    fn call(&mut self, callee: &Option<Word<'a>>, frames: &[Word<'a>]) -> Result<(), InputError> {
        self.read_frames(frames)?;
        self.call_frames.push(self.frames.iter().copied());
        self.callees.push(callee.as_ref().map(|word| Callee {
            guid: guid(word),
            name: if let Word::Text(name) = word {
                Some(name.clone())
            } else {
                None
            },
        }));
        Ok(())
    }

    /// Leaves them in `self.frames`.
    fn read_frames(&mut self, words: &[Word<'a>]) -> Result<(), InputError> {
        self.frames.clear();
        for word in words {
            let frame = match word {
                Word::Number(hash) => self.builder.frame(*hash),
                Word::Text(label) => self.labelled(label)?,
            };
            self.frames.push(frame);
        }
        Ok(())
    }

    #[allow(
        clippy::ptr_arg,
        reason = "a label that is borrowed from the text stays so"
    )]
    fn labelled(&mut self, label: &Cow<'a, str>) -> Result<FrameId, InputError> {
        if let Some(&frame) = self.labels.get(label) {
            return Ok(frame);
        }
        let remedy = "a frame is a stack id, function:line offset:column, or any other text";
        let frame = self
            .builder
            .frame(label_hash(label).map_err(|cause| invalid(cause, remedy))?);
        self.builder
            .program
            .frame_labels
            .entry(frame)
            .or_insert_with(|| label.as_ref().into());
        self.labels.insert(label.clone(), frame);
        Ok(frame)
    }
}

fn label_hash(label: &str) -> Result<u64, String> {
    let mut parts = label.rsplitn(3, ':');
    match [parts.next(), parts.next(), parts.next()] {
        [Some(column), Some(line), Some(name)]
            if is_decimal(column) && is_decimal(line) && !name.is_empty() =>
        {
            let number = |digits: &str| {
                digits
                    .parse()
                    .map_err(|_| format!("{digits:.40} does not fit in 32 bits"))
            };
            let function = spelt_number(name).unwrap_or_else(|| Ok(hash::guid(name)))?;
            Ok(hash::stack_hash([(
                function,
                number(line)?,
                number(column)?,
            )]))
        }
        _ => Ok(hash::guid(label)),
    }
}
