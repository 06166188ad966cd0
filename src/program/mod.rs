//! Functions with their calls and allocations: all that a planner needs.

mod builder;
mod call_graph;
pub mod ceiling;
mod chains;
pub mod from_objects;
pub mod from_profile;
pub mod order;
mod tail_calls;
#[cfg(test)]
pub mod testing;

pub use builder::ProgramBuilder;
pub use call_graph::{CallGraph, Hop, HopId, VertexId};
pub use chains::{ChainId, Chains, End};

use crate::arena::{Arena, IdRange, Lists};
use crate::hash::{Guid, Map, StackHash};
use crate::profile::SampleId;

define_id!(FunctionId);
define_id!(CallId);
define_id!(AllocationId);
define_id!(ContextId);
define_id!(FrameId);
define_id!(ModuleId);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub guid: Guid,
    /// Mangled; empty when unknown.
    pub name: Box<str>,
    /// False for a function that is only called.
    pub defined: bool,
    /// The ThinLTO module whose copy this is.
    pub module: Option<ModuleId>,
    /// IR instructions; 0 when unknown.
    pub instructions: u32,
    pub calls: IdRange<CallId>,
    pub allocations: IdRange<AllocationId>,
}

/// A call without frames is a tail call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub caller: FunctionId,
    /// `None` for an indirect call. Never an alias.
    pub callee: Option<FunctionId>,
    /// More than 1 for twins: calls that agree in callee and frames, and so must be redirected together.
    pub copies: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allocation {
    pub function: FunctionId,
    pub contexts: IdRange<ContextId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Context {
    pub cold: bool,
    pub bytes: u64,
    /// The profile's context that this one is, or is a share of.
    pub sample: Option<SampleId>,
}

/// Frames run innermost first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub functions: Arena<FunctionId, Function>,
    pub calls: Arena<CallId, Call>,
    pub call_frames: Lists<CallId, FrameId>,
    pub allocations: Arena<AllocationId, Allocation>,
    /// Empty where unknown: a ThinLTO summary lacks them.
    pub allocation_frames: Lists<AllocationId, FrameId>,
    pub contexts: Arena<ContextId, Context>,
    /// The frames above the allocation's own.
    pub context_frames: Lists<ContextId, FrameId>,
    /// No hash occurs twice.
    pub frames: Arena<FrameId, StackHash>,
    /// How the upload spelt a frame, where that was not as a decimal id.
    pub frame_labels: Map<FrameId, Box<str>>,
    /// Other GUIDs by which functions are called.
    pub aliases: Vec<(Guid, FunctionId)>,
    /// Module hashes.
    pub modules: Arena<ModuleId, [u32; 5]>,
}

/// A program with what its making revealed.
#[derive(Debug, Default)]
pub struct Derived {
    pub program: Program,
    /// What becomes of each of the profile's contexts, if it is cold. Empty without a profile.
    pub placements: Arena<SampleId, Placement>,
    pub warnings: Vec<crate::error::Warning>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// It is in the program, as contexts whose bytes add up to its own.
    Planned,
    /// Every context of its allocation has one type, so clang hints it without cloning.
    Settled,
    /// Its [`crate::profile::Obstacle`] says why no hint can reach it.
    Obstructed,
    /// No allocation in the objects runs it.
    Unmatched,
}
