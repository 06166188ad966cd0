//! Assembles a program one function at a time.

use super::{
    Allocation, AllocationId, Body, Call, CallId, CallKind, Context, FrameId, Function, FunctionId,
    Program,
};
use crate::arena::{Id, IdRange};
use crate::hash::{Guid, Map, StackHash};

/// Declare aliases before the calls to them. `define` each function once, followed by its calls and allocations.
#[derive(Default)]
pub struct ProgramBuilder {
    pub program: Program,
    functions: Map<Guid, FunctionId>,
    frames: Map<StackHash, FrameId>,
    current: FunctionId,
    /// The current function's calls by callee and frames, without the first [`MOST_SEARCHED_CALLS`].
    later_calls: Map<(Option<FunctionId>, Box<[FrameId]>), CallId>,
}

/// Comparing a new call with so many others is quicker than hashing it.
const MOST_SEARCHED_CALLS: usize = 32;

impl ProgramBuilder {
    pub fn reserve_frames(&mut self, frames: usize) {
        self.frames.reserve(frames);
    }

    /// The function with this GUID or alias, declared now if it is new.
    pub fn function(&mut self, guid: Guid) -> FunctionId {
        let functions = &mut self.program.functions;
        *self.functions.entry(guid).or_insert_with(|| {
            functions.push(Function {
                guid,
                ..Function::default()
            })
        })
    }

    pub fn alias(&mut self, alias: Guid, function: FunctionId) {
        self.functions.insert(alias, function);
        self.program.aliases.push((alias, function));
    }

    #[inline]
    pub fn frame(&mut self, hash: StackHash) -> FrameId {
        if let Some(&known) = self.frames.get(&hash) {
            return known;
        }
        let frames = &mut self.program.frames;
        *self.frames.entry(hash).or_insert_with(|| frames.push(hash))
    }

    /// Starts a function's body. The caller fills in its name, module and size.
    pub fn define(&mut self, id: FunctionId) -> &mut Function {
        self.start_calls(id);
        let allocation = self.program.allocations.next_id();
        let function = &mut self.program.functions[id];
        function.body = Body::Clonable;
        function.allocations = IdRange {
            start: allocation,
            end: allocation,
        };
        function
    }

    /// Returns to a function that was defined without calls, to add them.
    pub fn start_calls(&mut self, id: FunctionId) {
        self.current = id;
        if !self.later_calls.is_empty() {
            self.later_calls = Map::default();
        }
        let call = self.program.calls.next_id();
        self.program.functions[id].calls = IdRange {
            start: call,
            end: call,
        };
    }

    /// Adds a call to the current function: a tail call if it has no frames, else an indirect one
    /// if it has no callee.
    pub fn call(&mut self, callee: Option<FunctionId>, frames: &[FrameId]) {
        let kind = CallKind::implied_by(callee, frames);
        self.call_of_kind(kind, callee, frames);
    }

    /// A guarded call and a direct one that agree in callee and frames are twins of the first kind.
    pub fn call_of_kind(&mut self, kind: CallKind, callee: Option<FunctionId>, frames: &[FrameId]) {
        if let Some(twin) = self.find_twin(callee, frames) {
            self.program.calls[twin].copies += 1;
            return;
        }
        let program = &mut self.program;
        program.calls.push(Call {
            kind,
            caller: self.current,
            callee,
            copies: 1,
        });
        program.call_frames.push(frames.iter().copied());
        program.functions[self.current].calls.end = program.calls.next_id();
    }

    /// If there is none, the call must be added next.
    fn find_twin(&mut self, callee: Option<FunctionId>, frames: &[FrameId]) -> Option<CallId> {
        let program = &self.program;
        let earlier = program.functions[self.current].calls;
        let searched =
            &program.calls.rows()[earlier.indexes()][..earlier.len().min(MOST_SEARCHED_CALLS)];
        for (place, call) in searched.iter().enumerate() {
            let id = CallId::new(earlier.start.index() + place);
            if call.callee == callee && program.call_frames[id] == *frames {
                return Some(id);
            }
        }
        if earlier.len() < MOST_SEARCHED_CALLS {
            return None;
        }
        let next = program.calls.next_id();
        let first = *self
            .later_calls
            .entry((callee, frames.into()))
            .or_insert(next);
        (first != next).then_some(first)
    }

    /// Adds an allocation to the current function.
    pub fn allocation(&mut self, frames: impl IntoIterator<Item = FrameId>) -> AllocationId {
        let next = self.program.contexts.next_id();
        let contexts = IdRange {
            start: next,
            end: next,
        };
        let id = self.program.allocations.push(Allocation {
            function: self.current,
            contexts,
        });
        self.program.allocation_frames.push(frames);
        self.program.functions[self.current].allocations.end = self.program.allocations.next_id();
        id
    }

    /// Adds a context to the latest allocation.
    #[inline]
    pub fn context(&mut self, context: Context, frames: impl IntoIterator<Item = FrameId>) {
        self.program.contexts.push(context);
        self.program.context_frames.push(frames);
        let latest = AllocationId::new(self.program.allocations.len() - 1);
        self.program.allocations[latest].contexts.end = self.program.contexts.next_id();
    }

    pub fn finish(self) -> Program {
        self.program
    }
}
