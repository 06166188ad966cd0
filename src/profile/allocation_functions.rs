//! The allocation functions that take a hot/cold hint.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An allocation function, with its twin that takes a hint as one more argument.
#[derive(Debug, PartialEq, Eq)]
pub struct AllocationFunction {
    pub symbol: &'static str,
    pub hinted_symbol: &'static str,
    /// How many arguments come before the hint. Each takes one integer register.
    pub arguments: u8,
}

const fn row(
    symbol: &'static str,
    hinted_symbol: &'static str,
    arguments: u8,
) -> AllocationFunction {
    AllocationFunction {
        symbol,
        hinted_symbol,
        arguments,
    }
}

/// The ones that LLVM 22 hints, on a 64-bit target. The last two are TCMalloc's own.
pub static ALLOCATION_FUNCTIONS: [AllocationFunction; 10] = [
    row("_Znwm", "_Znwm12__hot_cold_t", 1),
    row("_Znam", "_Znam12__hot_cold_t", 1),
    row(
        "_ZnwmRKSt9nothrow_t",
        "_ZnwmRKSt9nothrow_t12__hot_cold_t",
        2,
    ),
    row(
        "_ZnamRKSt9nothrow_t",
        "_ZnamRKSt9nothrow_t12__hot_cold_t",
        2,
    ),
    row(
        "_ZnwmSt11align_val_t",
        "_ZnwmSt11align_val_t12__hot_cold_t",
        2,
    ),
    row(
        "_ZnamSt11align_val_t",
        "_ZnamSt11align_val_t12__hot_cold_t",
        2,
    ),
    row(
        "_ZnwmSt11align_val_tRKSt9nothrow_t",
        "_ZnwmSt11align_val_tRKSt9nothrow_t12__hot_cold_t",
        3,
    ),
    row(
        "_ZnamSt11align_val_tRKSt9nothrow_t",
        "_ZnamSt11align_val_tRKSt9nothrow_t12__hot_cold_t",
        3,
    ),
    row("__size_returning_new", "__size_returning_new_hot_cold", 1),
    row(
        "__size_returning_new_aligned",
        "__size_returning_new_aligned_hot_cold",
        2,
    ),
];

macro_rules! supplied {
    ($symbol:literal, $arguments:literal) => {
        row($symbol, concat!("coldcall_", $symbol), $arguments)
    };
}

/// The ones that `link --allocator` hints. Their twins are in `native/allocator/c/hinted.h`.
pub static SUPPLIED_FUNCTIONS: [AllocationFunction; 14] = [
    supplied!("_Znwm", 1),
    supplied!("_Znam", 1),
    supplied!("_ZnwmRKSt9nothrow_t", 2),
    supplied!("_ZnamRKSt9nothrow_t", 2),
    supplied!("_ZnwmSt11align_val_t", 2),
    supplied!("_ZnamSt11align_val_t", 2),
    supplied!("_ZnwmSt11align_val_tRKSt9nothrow_t", 3),
    supplied!("_ZnamSt11align_val_tRKSt9nothrow_t", 3),
    supplied!("malloc", 1),
    supplied!("calloc", 2),
    supplied!("realloc", 2),
    supplied!("aligned_alloc", 2),
    supplied!("posix_memalign", 3),
    supplied!("strdup", 1),
];

/// The C library's allocators, none of which LLVM hints.
pub const C_ALLOCATORS: [&str; 11] = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "aligned_alloc",
    "memalign",
    "posix_memalign",
    "valloc",
    "pvalloc",
    "strdup",
    "strndup",
];

impl AllocationFunction {
    pub fn is_operator_new(&self) -> bool {
        self.symbol.starts_with("_Zn")
    }

    /// The one of [`ALLOCATION_FUNCTIONS`] with exactly this symbol.
    pub fn named(symbol: &[u8]) -> Option<&'static Self> {
        ALLOCATION_FUNCTIONS
            .iter()
            .find(|function| function.symbol.as_bytes() == symbol)
    }

    /// Whether a symbol is one of [`ALLOCATION_FUNCTIONS`], or another overload of one.
    pub fn has_overload(symbol: &[u8]) -> bool {
        ALLOCATION_FUNCTIONS
            .iter()
            .any(|function| symbol.starts_with(function.symbol.as_bytes()))
    }
}

/// As its hinted symbol, which tells the rows of both tables apart.
impl Serialize for AllocationFunction {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.hinted_symbol)
    }
}

impl<'de> Deserialize<'de> for &'static AllocationFunction {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let symbol = String::deserialize(deserializer)?;
        let mut known = ALLOCATION_FUNCTIONS.iter().chain(&SUPPLIED_FUNCTIONS);
        known
            .find(|function| function.hinted_symbol == symbol)
            .ok_or_else(|| de::Error::custom("this is no hinted allocation function"))
    }
}
