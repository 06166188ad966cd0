//! What a stack of addresses shows beyond its frames: whether it can be hinted, and why it ends.

use super::{Address, RawProfiles, Runs};
use crate::arena::Arena;
use crate::formats::symbols::{Point, Symbolizer};
use crate::hash::{self, Guid};
use crate::profile::{AddressId, Counters, Ending, Observation, Obstacle};

/// Where a whole stack ends, if the C library's debug info was sent or it is linked statically.
const THREAD_STARTS: [&str; 9] = [
    "_start",
    "__libc_start_main",
    "__libc_start_main_impl",
    "__libc_start_call_main",
    "start_thread",
    "clone",
    "__clone",
    "clone3",
    "__clone3",
];
/// Nobody sets `malloc_context_size` lower, so a shorter stack that stops early was broken.
const LEAST_LIMIT: usize = 8;
/// libstdc++'s reserve for exceptions, before and from GCC 13.
const EXCEPTION_RESERVES: [u64; 2] = [72_704, 73_728];
/// In one process. The C library's buffers are smaller.
const MOST_RUNTIME_BYTES: u64 = 128 << 10;

/// What is known of an address.
#[derive(Clone, Copy, Default)]
pub struct Known<'a> {
    pub uploaded: bool,
    pub point: Option<&'a Point>,
    pub in_operator_new: Option<bool>,
}

impl Known<'_> {
    pub fn outermost(&self) -> Option<Guid> {
        self.point?.frames.last().map(|frame| frame.function)
    }
}

/// Looks at the stacks of one executable.
pub struct Observer<'a> {
    raw: &'a RawProfiles,
    runs: &'a Runs,
    known: &'a Arena<AddressId, Known<'a>>,
    symbolizer: &'a Symbolizer,
    longest: usize,
    main: Guid,
    thread_starts: [Guid; THREAD_STARTS.len()],
}

impl<'a> Observer<'a> {
    pub fn new(
        raw: &'a RawProfiles,
        runs: &'a Runs,
        known: &'a Arena<AddressId, Known<'a>>,
        symbolizer: &'a Symbolizer,
    ) -> Self {
        let lengths = runs.contexts().map(|(stack, _)| stack.len());
        Self {
            raw,
            runs,
            known,
            symbolizer,
            longest: lengths.max().unwrap_or(0),
            main: hash::guid("main"),
            thread_starts: THREAD_STARTS.map(hash::guid),
        }
    }

    pub fn observe(&self, stack: &[AddressId], counters: Counters) -> Observation {
        let mut obstacle = self.obstacle(stack);
        if !stack
            .iter()
            .any(|&address| self.known[address].outermost().is_some())
        {
            if obstacle == Some(Obstacle::NotOperatorNew) && self.is_runtime(stack, counters) {
                obstacle = Some(Obstacle::Runtime);
            }
            return Observation {
                obstacle,
                // The first address is the allocator's own.
                ending: if stack.len() > 1 {
                    Ending::Whole
                } else {
                    Ending::Broken
                },
                identity: self.identity(stack),
            };
        }
        let is_unloaded = obstacle == Some(Obstacle::Unloaded);
        Observation {
            obstacle,
            ending: self.ending(stack),
            identity: if is_unloaded { self.identity(stack) } else { 0 },
        }
    }

    /// Whether code that is gone has allocated, or has called the program. A broken frame pointer gives no such stack.
    pub fn has_unloaded_frame(&self, stack: &[AddressId]) -> bool {
        let is_between_frames = |around: &[AddressId]| {
            self.is_unplaced(around[1])
                && self.known[around[0]].outermost().is_some()
                && self.known[around[2]].outermost().is_some()
        };
        stack.get(1).is_some_and(|&caller| self.is_unplaced(caller))
            || stack.windows(3).any(is_between_frames)
    }

    fn is_unplaced(&self, address: AddressId) -> bool {
        matches!(self.raw.addresses[address], Address::Unplaced(_))
    }

    /// A hint goes on the call at the stack's second address, and only if that calls `operator new` itself.
    fn obstacle(&self, stack: &[AddressId]) -> Option<Obstacle> {
        if stack.get(1).is_some_and(|&caller| self.is_unplaced(caller)) {
            return Some(Obstacle::Unloaded);
        }
        let [allocator, caller] =
            [0, 1].map(|depth| stack.get(depth).map(|&address| self.known[address]));
        let callee = caller.and_then(|caller| caller.point?.callee);
        if allocator.is_some_and(|allocator| allocator.in_operator_new == Some(false))
            || callee.is_some_and(|callee| !self.symbolizer.is_operator_new(callee))
        {
            return Some(Obstacle::NotOperatorNew);
        }
        match caller {
            Some(caller) if caller.outermost().is_some() => None,
            Some(Known {
                uploaded: false, ..
            }) => Some(Obstacle::ModuleNotUploaded),
            _ => Some(Obstacle::NoDebugInfo),
        }
    }

    /// For a stack of `malloc` that has no frame of the program: a few small blocks of another module, or a known size.
    fn is_runtime(&self, stack: &[AddressId], counters: Counters) -> bool {
        let is_in_library = stack
            .get(1)
            .is_some_and(|&caller| !self.known[caller].uploaded);
        let block_size = counters.bytes / counters.allocations.max(1);
        counters.bytes / self.runs.processes <= MOST_RUNTIME_BYTES
            && (is_in_library || EXCEPTION_RESERVES.contains(&block_size))
    }

    fn ending(&self, stack: &[AddressId]) -> Ending {
        let Self {
            known,
            longest,
            main,
            thread_starts,
            ..
        } = *self;
        let last = stack[stack.len() - 1];
        if stack
            .iter()
            .rev()
            .find_map(|&address| known[address].outermost())
            == Some(main)
        {
            return Ending::Whole;
        }
        // A whole stack ends in the C library or in the runtime.
        let in_runtime = known[last].point.is_some_and(|point| point.in_runtime);
        let in_program = !in_runtime
            && known[last]
                .outermost()
                .is_some_and(|function| !thread_starts.contains(&function));
        let at_default = stack.len() == Ending::DEFAULT_LIMIT;
        let at_longest = stack.len() == longest && longest >= LEAST_LIMIT;
        if at_default && at_longest || in_program && (at_default || at_longest) {
            Ending::AtLimit
        } else if in_program || self.is_unplaced(last) {
            Ending::Broken
        } else {
            Ending::Whole
        }
    }

    /// The same for a stack in every run and every upload.
    fn identity(&self, stack: &[AddressId]) -> u64 {
        let mut bytes = Vec::new();
        for (depth, &address) in stack.iter().enumerate() {
            match self.raw.addresses[address] {
                Address::In(module, offset) => {
                    bytes.extend(self.raw.modules[module].bytes());
                    bytes.extend(offset.to_le_bytes());
                }
                // The last one may be whatever a broken frame pointer led to.
                Address::Unplaced(offset) if depth == 1 || depth + 1 < stack.len() => {
                    bytes.extend(offset.to_le_bytes())
                }
                Address::Unplaced(_) => {}
            }
        }
        hash::guid(bytes)
    }
}
