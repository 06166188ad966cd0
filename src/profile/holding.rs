//! What raw profiles show of how much memory was held, which LLVM's other formats leave out.

use super::SampleId;
use crate::arena::Arena;

/// Bounds on the sum of each block's size times its lifetime, in bytes times milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByteTime {
    pub least: u64,
    pub most: u64,
}

impl ByteTime {
    pub fn add(&mut self, other: Self) {
        self.least = self.least.saturating_add(other.least);
        self.most = self.most.saturating_add(other.most);
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Holding {
    /// Of the longest run.
    pub run_ms: u64,
    pub byte_times: Arena<SampleId, ByteTime>,
}
