//! Reads a program, borrowing its text.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer};

use super::{is_decimal, spells_guid};
use crate::error::InputError;
use crate::hash::{self, Map};
use crate::program::{Context, FrameId, FunctionId, ModuleId, Program, ProgramBuilder};

#[derive(serde::Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    functions: Vec<Function<'a>>,
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Function<'a> {
    #[serde(borrow)]
    name: Option<Word<'a>>,
    guid: Option<Word<'a>>,
    module: Option<String>,
    instructions: u32,
    aliases: Vec<Word<'a>>,
    calls: Vec<Call<'a>>,
    tail_calls: Vec<Option<Word<'a>>>,
    allocations: Vec<Allocation<'a>>,
}

#[derive(serde::Deserialize)]
struct Call<'a> {
    /// Required, so that a misspelt key does not make a call indirect.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    callee: Option<Word<'a>>,
    #[serde(default)]
    frames: Vec<Word<'a>>,
}

#[derive(serde::Deserialize)]
struct Allocation<'a> {
    #[serde(borrow, default)]
    frames: Vec<Word<'a>>,
    contexts: Vec<Listed<'a>>,
}

#[derive(serde::Deserialize)]
struct Listed<'a> {
    #[serde(rename = "type")]
    kind: Kind,
    #[serde(borrow)]
    frames: Vec<Word<'a>>,
    bytes: Option<Word<'a>>,
}

#[derive(PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Cold,
    NotCold,
    Hot,
}

/// A function, frame or size. A string of digits is a number.
enum Word<'a> {
    Number(u64),
    Text(Cow<'a, str>),
}

impl<'de: 'a, 'a> Deserialize<'de> for Word<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(WordVisitor)
    }
}

struct WordVisitor;

impl<'de> de::Visitor<'de> for WordVisitor {
    type Value = Word<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a whole number from 0 to 2^64 - 1")
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Word::Number(number))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Self::Value, E> {
        Word::new(text.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Word::new(text.to_owned().into())
    }
}

impl<'a> Word<'a> {
    fn new<E: de::Error>(text: Cow<'a, str>) -> Result<Self, E> {
        match spelt_number(&text) {
            Some(number) => number.map(Self::Number).map_err(E::custom),
            None => Ok(Self::Text(text)),
        }
    }
}

fn spelt_number(text: &str) -> Option<Result<u64, String>> {
    let parse = || text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16));
    spells_guid(text).then(|| parse().map_err(|_| format!("{text:.40} does not fit in 64 bits")))
}

pub fn read(bytes: &[u8]) -> Result<Program, InputError> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = str::from_utf8(bytes).map_err(|error| {
        InputError::new("invalid_program", "the text is not UTF-8", "save it as UTF-8")
            .at_byte(error.valid_up_to() as u64)
    })?;
    let document: Document = serde_json::from_str(text).map_err(syntax_error)?;
    let mut reader = Reader::default();
    let at = |index: usize| {
        move |error: InputError| {
            let place = format!("functions[{index}]{}", error.position.as_deref().unwrap_or_default());
            error.at(place)
        }
    };
    let functions = || document.functions.iter().enumerate();
    let ids: Vec<_> =
        functions().map(|(index, own)| reader.declare(own, index).map_err(at(index))).collect::<Result<_, _>>()?;
    for (function, &id) in document.functions.iter().zip(&ids) {
        function.aliases.iter().for_each(|alias| reader.builder.alias(guid(alias), id));
    }
    functions().try_for_each(|(index, function)| reader.define(function, ids[index]).map_err(at(index)))?;
    Ok(reader.builder.finish())
}

fn syntax_error(error: serde_json::Error) -> InputError {
    let (line, column, text) = (error.line(), error.column(), error.to_string());
    let cause = text.trim_end_matches(&format!(" at line {line} column {column}"));
    let error = match error.is_eof() {
        true => InputError::new("invalid_program", "the JSON is cut off", "send the whole file"),
        false => InputError::new(
            "invalid_program",
            format!("{cause:.200}"),
            "a program is {\"functions\": [...]}, as docs/profiles.md shows",
        ),
    };
    error.at(format!("line {line}, column {column}"))
}

fn invalid(cause: impl Into<String>, remedy: &str) -> InputError {
    InputError::new("invalid_program", cause, remedy)
}

fn guid(word: &Word) -> u64 {
    match word {
        Word::Number(guid) => *guid,
        Word::Text(name) => hash::guid(name.as_bytes()),
    }
}

#[derive(Default)]
struct Reader<'a> {
    builder: ProgramBuilder,
    labels: Map<&'a str, FrameId>,
    modules: Map<[u32; 5], ModuleId>,
    bytes: u64,
}

impl<'a> Reader<'a> {
    /// Definitions come first, so a function's id is its index in the file.
    fn declare(&mut self, function: &Function, index: usize) -> Result<FunctionId, InputError> {
        let guid = match (&function.guid, &function.name) {
            (Some(Word::Text(_)), _) => return Err(invalid("the guid is not a number", "give a string of digits")),
            (Some(word), _) | (None, Some(word)) => guid(word),
            (None, None) => return Err(invalid("the function has neither name nor guid", "give it one")),
        };
        let id = self.builder.function(guid);
        if id.0 as usize != index {
            let name =
                if let Some(Word::Text(name)) = &function.name { format!("{name:.200}") } else { guid.to_string() };
            let cause = format!("{name} is already defined as functions[{}]", id.0);
            return Err(invalid(cause, "define it once, or give each definition its own guid"));
        }
        if let Some(Word::Text(name)) = &function.name {
            self.builder.program.functions[id].name = name.as_ref().into();
        }
        Ok(id)
    }

    fn define(&mut self, function: &'a Function, id: FunctionId) -> Result<(), InputError> {
        let module = function.module.as_deref().and_then(module_hash);
        let modules = &mut self.builder.program.modules;
        let module = module.map(|hash| *self.modules.entry(hash).or_insert_with(|| modules.push(hash)));
        let defined = self.builder.define(id);
        (defined.module, defined.instructions) = (module, function.instructions);

        for (index, call) in function.calls.iter().enumerate() {
            let at = |error: InputError| error.at(format!(".calls[{index}]"));
            if call.frames.is_empty() {
                return Err(at(invalid(
                    "the call has no frames",
                    "give it a frame, or list its callee under tail_calls",
                )));
            }
            let (callee, frames) = (self.callee(&call.callee), self.frames(&call.frames).map_err(at)?);
            self.builder.call(callee, &frames);
        }
        for callee in &function.tail_calls {
            let callee = self.callee(callee);
            self.builder.call(callee, &[]);
        }
        for (index, allocation) in function.allocations.iter().enumerate() {
            let frames = self.frames(&allocation.frames).map_err(|error| error.at(format!(".allocations[{index}]")))?;
            self.builder.allocation(frames);
            for (number, context) in allocation.contexts.iter().enumerate() {
                self.context(context).map_err(|error| error.at(format!(".allocations[{index}].contexts[{number}]")))?;
            }
        }
        Ok(())
    }

    fn context(&mut self, context: &'a Listed) -> Result<(), InputError> {
        let &Word::Number(bytes) = context.bytes.as_ref().unwrap_or(&Word::Number(1)) else {
            return Err(invalid("bytes is not a whole number", "give a number or a string of digits"));
        };
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > i64::MAX as u64 {
            return Err(invalid("the contexts' sizes add up to more than 2^63 bytes", "give smaller sizes"));
        }
        let frames = self.frames(&context.frames)?;
        self.builder.context(Context { cold: context.kind == Kind::Cold, bytes, sample: None }, frames);
        Ok(())
    }

    fn callee(&mut self, callee: &Option<Word>) -> Option<FunctionId> {
        let (word, declared) = (callee.as_ref()?, self.builder.program.functions.next_id());
        let id = self.builder.function(guid(word));
        if let (Word::Text(name), true) = (word, id == declared) {
            self.builder.program.functions[id].name = name.as_ref().into();
        }
        Some(id)
    }

    fn frames(&mut self, words: &'a [Word]) -> Result<Vec<FrameId>, InputError> {
        let mut frames = Vec::with_capacity(words.len());
        for word in words {
            frames.push(match word {
                Word::Number(hash) => self.builder.frame(*hash),
                Word::Text(label) => self.labelled(label)?,
            });
        }
        Ok(frames)
    }

    fn labelled(&mut self, label: &'a str) -> Result<FrameId, InputError> {
        if let Some(&frame) = self.labels.get(label) {
            return Ok(frame);
        }
        let remedy = "a frame is a stack id, function:line offset:column, or any other text";
        let frame = self.builder.frame(label_hash(label).map_err(|cause| invalid(cause, remedy))?);
        self.builder.program.frame_labels.entry(frame).or_insert_with(|| label.into());
        self.labels.insert(label, frame);
        Ok(frame)
    }
}

fn label_hash(label: &str) -> Result<u64, String> {
    let mut parts = label.rsplitn(3, ':');
    match [parts.next(), parts.next(), parts.next()] {
        [Some(column), Some(line), Some(name)] if is_decimal(column) && is_decimal(line) && !name.is_empty() => {
            let number = |digits: &str| digits.parse().map_err(|_| format!("{digits:.40} does not fit in 32 bits"));
            let function = spelt_number(name).unwrap_or_else(|| Ok(hash::guid(name)))?;
            Ok(hash::stack_hash([(function, number(line)?, number(column)?)]))
        }
        _ => Ok(hash::guid(label)),
    }
}

/// Forty hex digits. Anything else is another tool's use of the key.
fn module_hash(text: &str) -> Option<[u32; 5]> {
    let mut hash = [0; 5];
    for (index, word) in hash.iter_mut().enumerate() {
        *word = u32::from_str_radix(text.get(8 * index..8 * index + 8)?, 16).ok()?;
    }
    (text.len() == 40).then_some(hash)
}
