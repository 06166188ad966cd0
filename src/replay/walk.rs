//! Finds every chain of calls by which a context can run.
//!
//! A stack names source positions, and several calls can have the same ones, since inlining copies
//! them. The walk starts at the allocation, and forks at every call that has the next frames and
//! leads to the function which it has reached. The forks that explain the most frames are the chains.
//!
//! ```text
//! stack: w, m                       ┌─ call w in left  ◄─ call m in main     kept
//!                    new in make ◄──┼─ call w in right ◄─ call m in main     kept
//!                                   └─ call w in unused                      explains less: dropped
//! ```
//!
//! An allocation's chains are kept as a trie, so two chains are equal if they end at the same node.
//!
//! Invariant: any real run of a context is one of its chains, or continues one that ends open. That
//! holds at the limit too, where every unfinished fork becomes an open chain.

use rayon::prelude::*;

use super::tail_calls::{Gap, TailCalls};
use crate::arena::{Arena, IdRange, Lists};
use crate::hash::Map;
use crate::profile::AllocType;
use crate::program::{AllocationId, CallId, ContextId, End, FrameId, FunctionId, Program};

/// Forks can double at every frame, so no more than these are followed for one context.
pub const MOST_CHAINS: usize = 4096;

define_id!(NodeId);

#[derive(Clone, Copy)]
pub enum Node {
    Allocation(AllocationId),
    /// A call that leads to `inner`, which always has a smaller id.
    Call {
        call: CallId,
        inner: NodeId,
    },
}

impl Node {
    /// The function that holds it.
    #[inline]
    pub fn function(self, program: &Program) -> FunctionId {
        match self {
            Self::Allocation(allocation) => program.allocations[allocation].function,
            Self::Call { call, .. } => program.calls[call].caller,
        }
    }
}

pub struct Chain {
    pub context: ContextId,
    pub alloc_type: AllocType,
    /// Its outermost call, or its allocation if it has no calls.
    pub top: NodeId,
    pub end: End,
    /// The frame that no call explains, if it ends at tail calls that cannot be told.
    pub gap_frame: Option<FrameId>,
    /// A notcold chain must get the same hint. [`super::ceiling`] sets it.
    pub is_shared: bool,
    /// It ends in the original of a function through which notcold chains go on. Set likewise.
    pub needs_cold_original: bool,
}

/// The chains of some consecutive allocations, each of which is a root.
#[derive(Default)]
pub struct Trie {
    pub contexts: IdRange<ContextId>,
    pub nodes: Arena<NodeId, Node>,
    pub chains: Vec<Chain>,
    pub unfinished_contexts: usize,
}

impl Trie {
    /// From the chain's outermost call down to its allocation.
    pub fn path(&self, chain: &Chain) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(self.nodes[chain.top]), |node| match *node {
            Node::Call { inner, .. } => Some(self.nodes[inner]),
            Node::Allocation(_) => None,
        })
    }

    /// Such a function has one version, so the calls above it decide nothing.
    fn end_chains_at_unclonable_functions(&mut self, program: &Program) {
        for chain in &mut self.chains {
            let mut node = chain.top;
            while let Node::Call { call, inner } = self.nodes[node] {
                if program.enters_unclonable(call) {
                    chain.top = inner;
                    chain.end = End::Unclonable;
                    chain.gap_frame = None;
                }
                node = inner;
            }
        }
    }

    pub fn calls(&self, chain: &Chain) -> impl Iterator<Item = CallId> {
        self.path(chain).filter_map(|node| match node {
            Node::Call { call, .. } => Some(call),
            Node::Allocation(_) => None,
        })
    }
}

/// The tries hold the program's contexts in order.
pub fn walk(program: &Program, tail_call_depth: u32) -> Vec<Trie> {
    let index = Index::new(program, tail_call_depth);
    let batches = program.allocation_batches().into_par_iter();
    batches
        .map(|allocations| Walker::new(&index).walk_allocations(allocations))
        .collect::<Vec<_>>()
}

struct Index<'a> {
    program: &'a Program,
    by_first_frame: Lists<FrameId, CallId>,
    is_called: Arena<FunctionId, bool>,
    has_unclonable_functions: bool,
    tail_calls: TailCalls<'a>,
    tail_call_depth: u32,
}

impl<'a> Index<'a> {
    fn new(program: &'a Program, tail_call_depth: u32) -> Self {
        Self {
            program,
            by_first_frame: program.calls_by_first_frame(),
            is_called: program.called_functions(),
            has_unclonable_functions: program.has_unclonable_functions(),
            tail_calls: TailCalls::new(program),
            tail_call_depth,
        }
    }
}

/// A chain in the making.
#[derive(Clone, Copy)]
struct Fork {
    top: NodeId,
    /// The function that holds `top`.
    function: FunctionId,
    explained_frames: usize,
}

struct Walker<'a> {
    index: &'a Index<'a>,
    trie: Trie,
    /// The edges of the present allocation's trie.
    outer_nodes: Map<(NodeId, CallId), NodeId>,
    gaps: Map<(FunctionId, FunctionId), Gap>,
    /// The present context's forks.
    growing: Vec<Fork>,
    ended: Vec<(Fork, End)>,
}

impl<'a> Walker<'a> {
    fn new(index: &'a Index<'a>) -> Self {
        Self {
            index,
            trie: Trie::default(),
            outer_nodes: Map::default(),
            gaps: Map::default(),
            growing: Vec::new(),
            ended: Vec::new(),
        }
    }

    fn walk_allocations(mut self, allocations: IdRange<AllocationId>) -> Trie {
        let program = self.index.program;
        self.trie.contexts.start = program.allocations[allocations.start].contexts.start;
        for id in allocations.ids() {
            let allocation = program.allocations[id];
            let root = Fork {
                top: self.trie.nodes.push(Node::Allocation(id)),
                function: allocation.function,
                explained_frames: 0,
            };
            self.outer_nodes.clear();
            for context in allocation.contexts.ids() {
                self.walk_context(root, context);
            }
            self.trie.contexts.end = allocation.contexts.end;
        }
        if self.index.has_unclonable_functions {
            self.trie.end_chains_at_unclonable_functions(program);
        }
        self.trie
    }

    fn walk_context(&mut self, root: Fork, context: ContextId) {
        let program = self.index.program;
        let frames = &program.context_frames[context];
        self.growing.push(root);
        while self.ended.len() < MOST_CHAINS
            && let Some(fork) = self.growing.pop()
        {
            self.grow(fork, frames);
        }
        self.trie.unfinished_contexts += usize::from(!self.growing.is_empty());

        let most_explained = self
            .ended
            .iter()
            .map(|(fork, _)| fork.explained_frames)
            .max();
        let longest = self
            .ended
            .drain(..)
            .filter(|(fork, _)| Some(fork.explained_frames) == most_explained);
        let unfinished = self.growing.drain(..).map(|fork| (fork, End::Open));
        for (fork, end) in longest.chain(unfinished) {
            let has_gap = matches!(end, End::AmbiguousTailCalls | End::TailCallsTooDeep);
            self.trie.chains.push(Chain {
                context,
                alloc_type: program.contexts[context].alloc_type,
                top: fork.top,
                end,
                gap_frame: has_gap.then(|| frames[fork.explained_frames]),
                is_shared: false,
                needs_cold_original: false,
            });
        }
    }

    /// Replaces a fork by all that are one call longer, or ends it.
    fn grow(&mut self, fork: Fork, frames: &[FrameId]) {
        let Index {
            program,
            by_first_frame,
            is_called,
            ..
        } = self.index;
        let (explained, rest) = frames.split_at(fork.explained_frames);
        let Some(&next_frame) = rest.first() else {
            let end = if is_called[fork.function] {
                End::Open
            } else {
                End::Root
            };
            return self.ended.push((fork, end));
        };
        let forks_before = self.growing.len();
        let mut end = End::UnknownCall;
        for &call in &by_first_frame[next_frame] {
            // A stack that was cut short can end among a call's inlined frames.
            let call_frames = &program.call_frames[call];
            let length = call_frames.len().min(rest.len());
            if (1..length).any(|depth| call_frames[depth] != rest[depth]) {
                continue;
            }
            match self.climb(fork, call) {
                Ok(top) => self.growing.push(Fork {
                    top,
                    function: program.calls[call].caller,
                    explained_frames: explained.len() + length,
                }),
                Err(obstacle) => end = end.max(obstacle),
            }
        }
        if self.growing.len() > forks_before {
            return;
        }
        if explained.last() == Some(&next_frame) {
            // A repeated frame that no call explains is recursion which the optimizer made a loop.
            self.growing.push(Fork {
                explained_frames: explained.len() + 1,
                ..fork
            });
        } else {
            self.ended.push((fork, end));
        }
    }

    /// The node for a call above a fork, or the reason why that call cannot be followed down to it.
    fn climb(&mut self, fork: Fork, call: CallId) -> Result<NodeId, End> {
        let Index {
            program,
            tail_calls,
            tail_call_depth,
            ..
        } = self.index;
        let callee = program.calls[call].callee.ok_or(End::IndirectCall)?;
        let mut top = fork.top;
        if callee != fork.function {
            let search = || tail_calls.fill_gap(callee, fork.function, *tail_call_depth);
            let gap = self
                .gaps
                .entry((callee, fork.function))
                .or_insert_with(search);
            for tail_call in gap.clone()? {
                top = self.outer_node(top, tail_call);
            }
        }
        Ok(self.outer_node(top, call))
    }

    fn outer_node(&mut self, inner: NodeId, call: CallId) -> NodeId {
        let add = || self.trie.nodes.push(Node::Call { call, inner });
        *self.outer_nodes.entry((inner, call)).or_insert_with(add)
    }
}
