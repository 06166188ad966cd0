//! Functions with their calls and allocations: all that a planner needs.

mod builder;
mod call_graph;
pub mod ceiling;
mod chains;

pub mod from_profile;
mod narrowing;
pub mod order;
mod tail_calls;
#[cfg(test)]
pub mod testing;
mod tracer;

use std::collections::BTreeMap;

pub use builder::ProgramBuilder;
pub use call_graph::{CallGraph, HopId, VertexId};
pub use chains::Chains;
pub use narrowing::Narrowing;
pub use tracer::{ChainId, MOST_CHAINS};

use crate::arena::{Arena, Id, IdRange, Lists};
use crate::hash::{Guid, Map, Set, StackHash};
use crate::profile::{AllocType, SampleId};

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
    pub body: Body,
    /// The ThinLTO module whose copy this is.
    pub module: Option<ModuleId>,
    /// What a clone of it costs: IR instructions, or bytes of machine code if the program's origin
    /// is a linked target. 0 when unknown.
    pub size: u32,
    pub calls: IdRange<CallId>,
    pub allocations: IdRange<AllocationId>,
}

impl Function {
    pub fn is_defined(&self) -> bool {
        self.body != Body::Absent
    }
}

/// Whether the program has a function's code, and may copy it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Body {
    /// The function is only called.
    #[default]
    Absent,
    Clonable,
    /// A copy might not behave as the original does. Its one version can still have its calls
    /// redirected and its allocations hinted.
    Unclonable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallKind {
    Direct,
    /// A jump that leaves no frame in a stack, and so has none here. Through a pointer, it has no
    /// callee either.
    Tail,
    /// Through a pointer. It has no callee, and always arrives in version 0.
    Indirect,
    /// Through a pointer, to one callee that the profile saw. A test of the return address at that
    /// callee's entry can send it to a clone.
    Guarded,
}

impl CallKind {
    /// The kind of a call in a format that does not spell it out.
    pub fn implied_by(callee: Option<FunctionId>, frames: &[FrameId]) -> Self {
        match callee {
            _ if frames.is_empty() => Self::Tail,
            Some(_) => Self::Direct,
            None => Self::Indirect,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub kind: CallKind,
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
    pub alloc_type: AllocType,
    pub bytes: u64,
    /// The profile's context that this one is, or is a share of.
    pub sample: Option<SampleId>,
}

/// Why clang's back end passes no hint for an allocation, whatever a plan says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unhintable {
    /// It calls `operator new` by name. A flag of the back end lifts this.
    Explicit,
    /// It is an `invoke`.
    Invoked,
}

/// An allocation or a call: a place at which the versions of a function can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Site {
    Allocation(AllocationId),
    /// One call, however many frames were inlined into it.
    Call(CallId),
}

impl Site {
    pub fn function(self, program: &Program) -> FunctionId {
        match self {
            Self::Allocation(allocation) => program.allocations[allocation].function,
            Self::Call(call) => program.calls[call].caller,
        }
    }
}

/// Why a chain goes no further. After any end but `Open`, its top function runs as version 0.
///
/// Where several reasons apply, the last one here is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum End {
    /// The frames run out in a function that has callers, so any version of it may be running.
    #[default]
    Open,
    /// The frames run out in a function that nothing calls.
    Root,
    /// No call of the program has the next frame and leads here.
    UnknownCall,
    TailCallsTooDeep,
    AmbiguousTailCalls,
    IndirectCall,
    /// Its top function may not be copied, so no caller can choose a version of it.
    Unclonable,
}

/// Where a program came from, which decides how far its calls can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// It was uploaded as a program.
    #[default]
    Json,
    /// Its calls were inferred from a profile's stacks.
    Profile,
    /// Its calls are those in ThinLTO summaries.
    Objects,
    /// Its calls are the instructions of a linked executable or shared library.
    Target,
}

/// Frames run innermost first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub origin: Origin,
    /// All the machine code of a linked target, also that of functions which are not listed. Otherwise 0.
    pub code_bytes: u64,
    pub functions: Arena<FunctionId, Function>,
    pub calls: Arena<CallId, Call>,
    pub call_frames: Lists<CallId, FrameId>,
    pub allocations: Arena<AllocationId, Allocation>,
    /// Empty where unknown: a ThinLTO summary lacks them.
    pub allocation_frames: Lists<AllocationId, FrameId>,
    pub contexts: Arena<ContextId, Context>,
    /// The frames above the allocation's own.
    pub context_frames: Lists<ContextId, FrameId>,
    /// The contexts that get no hint. They are planned all the same, as LLVM plans them.
    pub unhintable: BTreeMap<ContextId, Unhintable>,
    /// No hash occurs twice.
    pub frames: Arena<FrameId, StackHash>,
    /// How the upload spelt a frame, where that was not as a decimal id.
    pub frame_labels: Map<FrameId, Box<str>>,
    /// Other GUIDs by which functions are called.
    pub aliases: Vec<(Guid, FunctionId)>,
    /// Module hashes.
    pub modules: Arena<ModuleId, [u32; 5]>,
}

impl Program {
    /// Whether a call leads to a function that may not be copied. A chain ends below such a call.
    pub fn enters_unclonable(&self, call: CallId) -> bool {
        self.calls[call]
            .callee
            .is_some_and(|callee| self.functions[callee].body == Body::Unclonable)
    }

    pub fn has_unclonable_functions(&self) -> bool {
        self.functions
            .rows()
            .iter()
            .any(|function| function.body == Body::Unclonable)
    }

    pub fn calls_by_first_frame(&self) -> Lists<FrameId, CallId> {
        let calls = self
            .call_frames
            .nonempty()
            .map(|(call, frames)| (frames[0], call));
        Lists::grouped(self.frames.len(), calls)
    }

    /// Whether each function is the callee of some call.
    pub fn called_functions(&self) -> Arena<FunctionId, bool> {
        let mut is_called = Arena::filled(false, self.functions.len());
        for call in self.calls.rows() {
            if let Some(callee) = call.callee {
                is_called[callee] = true;
            }
        }
        is_called
    }

    /// All allocations, in runs that are each worth a thread's while.
    pub fn allocation_batches(&self) -> Vec<IdRange<AllocationId>> {
        const CONTEXTS_IN_BATCH: usize = 1024;
        let batch_of =
            |allocation: &Allocation| allocation.contexts.start.index() / CONTEXTS_IN_BATCH;
        let mut batches = Vec::new();
        let mut start = AllocationId(0);
        for run in self
            .allocations
            .rows()
            .chunk_by(|a, b| batch_of(a) == batch_of(b))
        {
            let end = AllocationId::new(start.index() + run.len());
            batches.push(IdRange { start, end });
            start = end;
        }
        batches
    }
}

/// A program with what its making revealed.
#[derive(Debug, Default)]
pub struct Derived {
    pub program: Program,
    /// What becomes of each of the profile's contexts, if it is cold. Empty without a profile.
    pub placements: Arena<SampleId, Placement>,
    /// Frames at which the profile ran an indirect call that the program does not list.
    pub indirect_frames: Set<FrameId>,
    /// Clang may refuse some hints, and the upload does not show which.
    pub is_upper_bound: bool,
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
    /// Its allocation has one type, and clang passes no hint for it.
    Unhintable(Unhintable),
    /// It is allocated by code outside the linked target.
    InAnotherModule,
    /// No allocation in the linked target has its frames.
    NoMatchingSite,
    /// Its allocation is in a function of the linked target that may not be changed.
    NotEditable,
    /// The linked target allocates it with a function of the C library that gets no hint.
    UnhintedFunction,
    /// The linked target calls its allocation function through a register.
    IndirectAllocation,
}
