//! The allocation functions that take a hot/cold hint.

/// A form of `operator new`, with the overload that takes a `__hot_cold_t` as its last argument.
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

impl AllocationFunction {
    /// The function with exactly this symbol.
    pub fn named(symbol: &[u8]) -> Option<&'static Self> {
        ALLOCATION_FUNCTIONS
            .iter()
            .find(|function| function.symbol.as_bytes() == symbol)
    }

    /// Whether a symbol is one of these functions, or another overload of one.
    pub fn has_overload(symbol: &[u8]) -> bool {
        ALLOCATION_FUNCTIONS
            .iter()
            .any(|function| symbol.starts_with(function.symbol.as_bytes()))
    }
}
