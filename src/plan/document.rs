//! A plan as JSON: the one form in which it is written, read and validated.
//!
//! ```json
//! {"functions": [
//! {"name": "main", "guid": "1", "versions": 1, "calls": [{"callee": "make", "frames": ["m2"], "targets": [1]}]},
//! {"name": "make", "guid": "2", "versions": 2, "allocations": [{"hints": ["notcold","cold"]}]}
//! ]}
//! ```

use std::borrow::Cow;
use std::fmt;
use std::io::{self, BufWriter, Write};

use rayon::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Plan, Version};
use crate::arena::Arena;
use crate::error::{Code, InputError, text};
use crate::hash::{self, Guid};
use crate::profile::AllocType;
use crate::program::{AllocationId, CallId, FrameId, FunctionId, ModuleId, Program};

/// It lists each function that has clones, a redirected call or a cold hint.
#[derive(Deserialize)]
pub struct Document<'a> {
    pub functions: Vec<Function<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct Function<'a> {
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub name: Cow<'a, str>,
    pub guid: Option<Reference<'a>>,
    /// The hash of the ThinLTO module whose copy was planned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<Cow<'a, str>>,
    pub versions: u32,
    /// Twins have a row each. A call that is not listed goes to version 0.
    #[serde(default)]
    pub calls: Vec<Call<'a>>,
    /// In the program's order.
    #[serde(default)]
    pub allocations: Vec<Allocation>,
}

#[derive(Serialize, Deserialize)]
pub struct Call<'a> {
    pub callee: Reference<'a>,
    /// Empty for a tail call.
    pub frames: Vec<Reference<'a>>,
    /// One for each version of the caller.
    pub targets: Cow<'a, [Version]>,
}

#[derive(Serialize, Deserialize)]
pub struct Allocation {
    /// One for each version of the function.
    pub hints: Vec<Hint>,
}

/// coldcall writes `notcold` and `cold`. LLVM's plans have the other two as well.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hint {
    None,
    NotCold,
    Cold,
    Hot,
}

/// A function or a frame. In JSON it is always a string, and a string of digits is an id.
pub enum Reference<'a> {
    Id(u64),
    Name(Cow<'a, str>),
}

/// A plan beside the program that gives its ids their names.
pub struct Named<'a> {
    program: &'a Program,
    plan: &'a Plan,
    modules: Arena<ModuleId, String>,
}

impl<'a> Named<'a> {
    pub fn new(program: &'a Program, plan: &'a Plan) -> Self {
        let hashes = program.modules.rows().iter().copied();
        Self {
            program,
            plan,
            modules: hashes.map(hash::module_digits).collect(),
        }
    }

    pub fn document(&self) -> Document<'_> {
        let ids = self.program.functions.ids();
        Document {
            functions: ids.filter_map(|id| self.function(id)).collect(),
        }
    }

    /// One function to a line. Only the text is kept, since the document is several times as large.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        const FUNCTIONS_IN_PIECE: usize = 4096;
        let ids = Vec::from_iter(self.program.functions.ids());
        let pieces = ids
            .par_chunks(FUNCTIONS_IN_PIECE)
            .map(|ids| self.lines(ids));
        let pieces = pieces.collect::<Vec<_>>();
        out.write_all(b"{\"functions\": [")?;
        for (index, piece) in pieces.iter().filter(|piece| !piece.is_empty()).enumerate() {
            // The first line follows no other, and so no comma.
            out.write_all(&piece[usize::from(index == 0)..])?;
        }
        out.write_all(b"\n]}\n")
    }

    /// Each starts with the comma that parts it from the one before.
    fn lines(&self, ids: &[FunctionId]) -> Vec<u8> {
        let mut text = Vec::new();
        let written = self.write_lines(ids, &mut text);
        written.expect("writing to memory cannot fail");
        text
    }

    fn write_lines(&self, ids: &[FunctionId], text: &mut Vec<u8>) -> io::Result<()> {
        // serde_json writes a few bytes at a time, which a buffer takes without a call.
        let mut out = BufWriter::new(text);
        for function in ids.iter().filter_map(|&id| self.function(id)) {
            out.write_all(b",\n")?;
            let mut serializer = serde_json::Serializer::with_formatter(&mut out, SpacedKeys);
            function.serialize(&mut serializer)?;
        }
        out.flush()
    }

    /// `None` if the plan leaves it as it is.
    fn function(&self, id: FunctionId) -> Option<Function<'_>> {
        let is_listed = self.plan.changes(self.program, id);
        is_listed.then(|| Function::new(self.program, self.plan, id, &self.modules))
    }
}

impl Document<'_> {
    /// Checks the syntax alone.
    pub fn parse(json: &[u8]) -> Result<Self, InputError> {
        let json = text::utf8(json, Code::BadPlan)?;
        serde_json::from_str(json).map_err(|error| {
            text::json_comment(json.as_bytes(), &error, Code::BadPlan)
                .unwrap_or_else(|| bad_plan(error))
        })
    }
}

pub fn bad_plan(cause: impl ToString) -> InputError {
    InputError::new(
        Code::BadPlan,
        cause.to_string(),
        "give a plan as coldcall wrote it",
    )
}

impl<'a> Function<'a> {
    fn new(
        program: &'a Program,
        plan: &'a Plan,
        id: FunctionId,
        modules: &'a Arena<ModuleId, String>,
    ) -> Self {
        let function = &program.functions[id];
        let mut calls = Vec::new();
        for (call, targets) in plan
            .targets
            .range(function.calls)
            .filter(|(_, targets)| !targets.is_empty())
        {
            let twins = 0..program.calls[call].copies;
            calls.extend(twins.map(|_| Call::new(program, call, targets)));
        }
        let versions = plan.versions[id];
        Self {
            name: Cow::Borrowed(&function.name),
            guid: Some(Reference::Id(function.guid)),
            module: function
                .module
                .map(|module| Cow::Borrowed(&*modules[module])),
            versions,
            calls,
            allocations: function
                .allocations
                .ids()
                .map(|allocation| Allocation::new(plan, allocation, versions))
                .collect(),
        }
    }

    pub fn id(&self) -> Guid {
        match &self.guid {
            Some(guid) => guid.id(),
            None => Reference::parse(self.name.clone()).id(),
        }
    }

    /// What an error calls it.
    pub fn label(&self) -> String {
        match &self.guid {
            Some(guid) if self.name.is_empty() => guid.to_string(),
            _ => self.name.to_string(),
        }
    }

    /// Says that an error is in this function.
    pub fn locate(&self, error: InputError) -> InputError {
        error.at(format!("function {}", self.label()))
    }
}

impl<'a> Call<'a> {
    fn new(program: &'a Program, call: CallId, targets: &'a [Version]) -> Self {
        let callee = program.calls[call]
            .callee
            .expect("only a call with a callee is redirected");
        let frames = program.call_frames[call]
            .iter()
            .map(|&frame| Reference::frame(program, frame));
        Self {
            callee: Reference::function(program, callee),
            frames: frames.collect(),
            targets: Cow::Borrowed(targets),
        }
    }
}

impl Allocation {
    fn new(plan: &Plan, allocation: AllocationId, versions: u32) -> Self {
        let hint = |version| match plan.hint(allocation, version) {
            AllocType::Cold => Hint::Cold,
            AllocType::Notcold => Hint::NotCold,
        };
        Self {
            hints: (0..versions).map(hint).collect(),
        }
    }
}

impl<'a> Reference<'a> {
    /// By name where a reader would hash that to the right GUID. Functions in objects always go by GUID.
    fn function(program: &'a Program, id: FunctionId) -> Self {
        let function = &program.functions[id];
        let name = &*function.name;
        let goes_by_guid = function.module.is_some()
            || name.starts_with(|letter: char| letter.is_ascii_digit())
            || hash::guid(name) != function.guid;
        if goes_by_guid {
            Self::Id(function.guid)
        } else {
            Self::Name(name.into())
        }
    }

    /// As the upload spelt it.
    fn frame(program: &'a Program, frame: FrameId) -> Self {
        match program.frame_labels.get(&frame) {
            Some(label) => Self::Name(Cow::Borrowed(label)),
            None => Self::Id(program.frames[frame]),
        }
    }

    fn parse(text: Cow<'a, str>) -> Self {
        text.parse().map_or(Self::Name(text), Self::Id)
    }

    pub fn id(&self) -> u64 {
        match self {
            Self::Id(id) => *id,
            Self::Name(name) => hash::guid(name.as_bytes()),
        }
    }
}

impl fmt::Display for Reference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl Serialize for Reference<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Id(id) => serializer.serialize_str(itoa::Buffer::new().format(*id)),
            Self::Name(name) => serializer.serialize_str(name),
        }
    }
}

impl<'de> Deserialize<'de> for Reference<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self::parse(text.into()))
    }
}

/// Compact JSON, with a space before and after each key.
struct SpacedKeys;

impl serde_json::ser::Formatter for SpacedKeys {
    #[inline]
    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(if first { b"" } else { b", " })
    }

    #[inline]
    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}
