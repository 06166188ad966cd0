//! The target's calls and jumps as every matcher gives them, with twins joined and callees resolved.

use std::ops::Range;

use smallvec::SmallVec;

use crate::arena::Arena;
use crate::hash::Guid;
use crate::native::target::Transfer;
use crate::profile::AllocationFunction;

define_id!(
    /// An index into the disassembled functions.
    MachineFunctionId
);
define_id!(SiteId);

pub type Sites = Arena<SiteId, Site>;

/// The instructions of one function that share every decision.
#[derive(Debug)]
pub struct Site {
    pub function: MachineFunctionId,
    pub transfer: Transfer,
    pub callee: Callee,
    pub allocator: Option<&'static AllocationFunction>,
    /// Offsets in the function.
    pub instructions: SmallVec<[Range<u32>; 1]>,
    /// The frames by which the program names the site. Innermost first, and never empty.
    pub positions: Vec<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Function(MachineFunctionId),
    /// One of the allocation functions that can be hinted.
    Allocator,
    Indirect,
    /// Code that no chain can be followed through: an import, or a function without debug info.
    Outside,
}

/// A place in the source, whichever build and name it is known by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The canonical one of its aliases.
    pub function: Guid,
    /// LLVM keeps 16 bits of it.
    pub line_offset: u16,
    pub column: u32,
}
