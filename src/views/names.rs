//! Looks up what people call functions and frames. Only views pay for it.

use serde::Serialize;

use crate::arena::Arena;
use crate::demangle::{demangle, short_name};
use crate::hash::{Guid, Map};
use crate::profile::{Location, LocationId, Profile};
use crate::program::{FrameId, FunctionId, Program};

/// What is known of each of the program's frames.
pub struct FrameIndex {
    locations: Arena<FrameId, Option<LocationId>>,
    /// The function with a call or an allocation whose outermost frame this is.
    functions: Arena<FrameId, Option<FunctionId>>,
    by_guid: Map<Guid, FunctionId>,
}

impl FrameIndex {
    pub fn new(program: &Program, profile: Option<&Profile>) -> Self {
        let known = profile
            .into_iter()
            .flat_map(|profile| profile.locations.iter());
        let by_hash: Map<_, _> = known
            .map(|(id, location)| (location.stack_hash(), id))
            .collect();
        let mut functions = Arena::filled(None, program.frames.len());
        let calls = program
            .call_frames
            .iter()
            .map(|(id, frames)| (frames, program.calls[id].caller));
        let allocations = program
            .allocation_frames
            .iter()
            .map(|(id, frames)| (frames, program.allocations[id].function));
        for (frame, function) in calls
            .chain(allocations)
            .filter_map(|(frames, function)| Some((*frames.last()?, function)))
        {
            functions[frame].get_or_insert(function);
        }
        let locations = program
            .frames
            .rows()
            .iter()
            .map(|hash| by_hash.get(hash).copied())
            .collect();
        Self {
            locations,
            functions,
            by_guid: program
                .functions
                .iter()
                .map(|(id, function)| (function.guid, id))
                .collect(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub program: &'a Program,
    pub profile: Option<&'a Profile>,
    pub index: &'a FrameIndex,
}

/// A frame of a stack, as the API shows it.
#[derive(Default, Serialize)]
pub struct StackFrame<'a> {
    /// Demangled; the GUID in hex where the name is unknown.
    pub function: String,
    pub short_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// `file:line:column`, or failing that the line offset and column, or the frame's id.
    pub position: String,
    pub inlined: bool,
}

impl<'a> Names<'a> {
    /// The mangled name; the GUID in hex where that is unknown.
    pub fn mangled(self, guid: Guid) -> String {
        let in_program = self
            .index
            .by_guid
            .get(&guid)
            .map(|&id| &*self.program.functions[id].name);
        let in_profile = || Some(self.profile?.symbols.get(&guid)?.name.as_str());
        let known = |name: &&str| !name.is_empty();
        in_program
            .filter(known)
            .or_else(in_profile)
            .filter(known)
            .map_or_else(|| format!("{guid:#018x}"), str::to_owned)
    }

    pub fn function(self, function: FunctionId) -> String {
        self.mangled(self.program.functions[function].guid)
    }

    pub fn location(self, location: Location) -> StackFrame<'a> {
        let Location {
            function,
            column,
            inlined,
            ..
        } = location;
        let line_offset = location.signed_offset();
        let symbol = self
            .profile
            .and_then(|profile| profile.symbols.get(&function))
            .filter(|symbol| !symbol.file.is_empty());
        let (file, line) = symbol
            .map(|symbol| {
                (
                    symbol.file.as_str(),
                    symbol.first_line.wrapping_add_signed(line_offset),
                )
            })
            .unzip();
        let position = match file.zip(line) {
            Some((file, line)) => format!(
                "{}:{line}:{column}",
                file.rsplit('/').next().unwrap_or(file)
            ),
            None => format!("line {line_offset:+}, column {column}"),
        };
        StackFrame {
            file,
            line,
            position,
            inlined,
            ..StackFrame::named(&self.mangled(function))
        }
    }

    pub fn frame(self, frame: FrameId) -> StackFrame<'a> {
        if let Some((profile, id)) = self.profile.zip(self.index.locations[frame]) {
            return self.location(profile.locations[id]);
        }
        let label = self
            .program
            .frame_labels
            .get(&frame)
            .map(|label| label.to_string());
        let position = label.unwrap_or_else(|| format!("frame {}", self.program.frames[frame]));
        let name = self.index.functions[frame].map(|function| self.function(function));
        StackFrame {
            position,
            ..name.as_deref().map(StackFrame::named).unwrap_or_default()
        }
    }

    /// The function that a frame is in, where that is known.
    pub fn frame_function(self, frame: FrameId) -> Option<Guid> {
        let located = self
            .profile
            .zip(self.index.locations[frame])
            .map(|(profile, id)| profile.locations[id].function);
        located
            .or(self.index.functions[frame].map(|function| self.program.functions[function].guid))
    }
}

impl StackFrame<'_> {
    pub fn named(mangled: &str) -> Self {
        Self {
            function: demangle(mangled),
            short_name: short_name(mangled),
            ..Self::default()
        }
    }
}
