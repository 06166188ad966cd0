//! The allocation functions that take a hot/cold hint.

use std::sync::{Mutex, PoisonError};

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

/// The ones that the runtime of `coldcall link` has twins for. A bundled allocator has [more](AllocationFunction::supplied).
pub static SUPPLIED_FUNCTIONS: [AllocationFunction; 16] = [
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
    supplied!("mallocx", 2),
    supplied!("rallocx", 3),
];

/// Those with an allocator's prefix that have been asked for. They are never freed, so their number has a limit.
static PREFIXED_FUNCTIONS: Mutex<Vec<&AllocationFunction>> = Mutex::new(Vec::new());
const MOST_PREFIXED_FUNCTIONS: usize = 4096;
const LONGEST_PREFIX: usize = 64;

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

    /// One of [`SUPPLIED_FUNCTIONS`], or one of its C functions under a prefix, such as `je_malloc`.
    pub fn supplied(symbol: &str) -> Option<&'static Self> {
        let (prefix, base) = Self::split_prefix(symbol)?;
        if prefix.is_empty() {
            return Some(base);
        }
        let mut known = (PREFIXED_FUNCTIONS.lock()).unwrap_or_else(PoisonError::into_inner);
        let has_room = known.len() < MOST_PREFIXED_FUNCTIONS;
        if has_room && !known.iter().any(|function| function.symbol == symbol) {
            let hinted_symbol = format!("coldcall_{symbol}").leak();
            let function = row(symbol.to_owned().leak(), hinted_symbol, base.arguments);
            known.push(Box::leak(Box::new(function)));
        }
        let mut known = known.iter().copied();
        known.find(|function| function.symbol == symbol)
    }

    /// Takes `je_malloc` apart into `je_` and `malloc`. Whether there is such an allocator, only a link can tell.
    pub fn split_prefix(symbol: &str) -> Option<(&str, &'static Self)> {
        SUPPLIED_FUNCTIONS.iter().find_map(|base| {
            let prefix = symbol.strip_suffix(base.symbol)?;
            let is_word = prefix.len() <= LONGEST_PREFIX
                && (prefix.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            (prefix.is_empty() || is_word && !base.is_operator_new()).then_some((prefix, base))
        })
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
        let mut overloaded = ALLOCATION_FUNCTIONS.iter();
        overloaded
            .find(|function| function.hinted_symbol == symbol)
            .or_else(|| AllocationFunction::supplied(symbol.strip_prefix("coldcall_")?))
            .ok_or_else(|| de::Error::custom("this is no hinted allocation function"))
    }
}
