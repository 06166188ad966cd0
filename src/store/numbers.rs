//! The number by which each value is stored. A number that was released never changes its meaning.

use std::io;

use super::columns::damaged;
use crate::arena::Id;
use crate::profile::{AllocType, Ending, Obstacle, SiteRole};
use crate::program::{AllocationId, Body, CallId, CallKind, End, Site, Unhintable};
use crate::replay::Outcome;

pub trait Numbered: Sized {
    fn number(self) -> u32;
    fn from_number(number: u32) -> Option<Self>;

    fn decode(number: u32) -> io::Result<Self> {
        Self::from_number(number).ok_or_else(|| damaged(format!("{number} stands for nothing")))
    }
}

/// One table gives both directions, and the compiler checks that it leaves no variant out.
macro_rules! numbered {
    ($name:ident { $($variant:ident = $number:literal,)* }) => {
        impl Numbered for $name {
            fn number(self) -> u32 {
                match self {
                    $(Self::$variant => $number,)*
                }
            }

            fn from_number(number: u32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

numbered!(AllocType {
    Notcold = 0,
    Cold = 1,
});

numbered!(Outcome {
    Notcold = 0,
    WronglyCold = 1,
    Hinted = 2,
    ColdWithoutCloning = 3,
    Planner = 4,
    Recursion = 5,
    SharedChain = 6,
    StackCutShort = 7,
    IndirectCall = 8,
    UnknownCall = 9,
    AmbiguousTailCalls = 10,
    TailCallsTooDeep = 11,
    NotOperatorNew = 12,
    ModuleNotUploaded = 13,
    NoDebugInfo = 14,
    NoMatchingAllocation = 15,
    OverBudget = 16,
    GuardLimit = 17,
    LeftAlone = 18,
    UnboundCall = 19,
    OutsideTarget = 20,
    NoMatchingSite = 21,
    InvokedNew = 22,
    ExplicitNew = 23,
    ColdOriginal = 24,
    UnloadedLibrary = 25,
    UnhintedFunction = 26,
    IndirectAllocation = 27,
    Runtime = 28,
});

numbered!(End {
    Open = 0,
    Root = 1,
    UnknownCall = 2,
    TailCallsTooDeep = 3,
    AmbiguousTailCalls = 4,
    IndirectCall = 5,
    Unclonable = 6,
});

numbered!(Body {
    Absent = 0,
    Clonable = 1,
    Unclonable = 2,
});

numbered!(CallKind {
    Direct = 0,
    Tail = 1,
    Indirect = 2,
    Guarded = 3,
});

numbered!(Ending {
    Whole = 0,
    AtLimit = 1,
    Broken = 2,
});

numbered!(SiteRole {
    Unlisted = 0,
    Allocation = 1,
    Call = 2,
});

// 0 stands for no obstacle.
numbered!(Obstacle {
    NotOperatorNew = 1,
    ModuleNotUploaded = 2,
    NoDebugInfo = 3,
    Unloaded = 4,
    Runtime = 5,
});

numbered!(Unhintable {
    Explicit = 0,
    Invoked = 1,
});

/// Any number but that of cold reads as notcold, which is always safe.
pub fn alloc_type(number: u32) -> AllocType {
    AllocType::from_number(number).unwrap_or(AllocType::Notcold)
}

/// The lowest bit tells a call from an allocation.
pub fn site_number(site: Site) -> u32 {
    match site {
        Site::Allocation(allocation) => allocation.0 << 1,
        Site::Call(call) => call.0 << 1 | 1,
    }
}

pub fn site(number: u32) -> Site {
    match number & 1 {
        0 => Site::Allocation(AllocationId(number >> 1)),
        _ => Site::Call(CallId(number >> 1)),
    }
}

/// 0 stands for no id.
pub fn optional_number(id: Option<impl Id>) -> u32 {
    id.map_or(0, |id| id.index() as u32 + 1)
}

pub fn optional_id<I: Id>(number: u32) -> Option<I> {
    number.checked_sub(1).map(|index| I::new(index as usize))
}

/// The low half first.
pub fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

pub fn whole(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
