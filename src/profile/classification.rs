//! What classification decides of each context of a profile: its type and its weight.
//!
//! It is the one step between reading and planning that looks at what was measured. The later steps
//! read only this, so they do not know which profiler or which rule it came from. MemProf's rule is
//! in [`super::thresholds`].

use super::SampleId;
use crate::arena::Arena;

/// A context's type, or the hint that an allocation gets (LLVM: `AllocationType`). Hot is notcold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AllocType {
    #[default]
    Notcold,
    Cold,
}

impl AllocType {
    #[inline]
    pub fn cold_if(is_cold: bool) -> Self {
        if is_cold { Self::Cold } else { Self::Notcold }
    }

    #[inline]
    pub fn is_cold(self) -> bool {
        self == Self::Cold
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Notcold => "notcold",
            Self::Cold => "cold",
        }
    }
}

pub type Types = Arena<SampleId, AllocType>;

/// The bytes that each context counts for. Their sum fits an `i64`.
pub type Weights = Arena<SampleId, u64>;

/// Empty for a job without a profile.
#[derive(Default)]
pub struct Classification {
    pub types: Types,
    pub weights: Weights,
}
