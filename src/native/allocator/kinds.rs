//! What coldcall knows of each allocator that the cold heap can stand in front of.

use super::functions::HARMLESS;
use crate::native::linker::Symbols;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    CLibrary,
    Jemalloc,
    Mimalloc,
    Gperftools,
}

/// The C library's ways to fork that run no handlers.
pub const FORKS: [(&str, &str); 3] = [
    ("FORK", "_Fork"),
    ("CLONE", "clone"),
    ("SYSCALL", "syscall"),
];

/// The C library's call `malloc` or `realloc`, which are taken over already.
pub const WRAPPERS: [&str; 2] = ["strdup", "reallocarray"];

/// Any of these tells a block's size.
pub const SIZE_FUNCTIONS: [&str; 3] = ["malloc_usable_size", "malloc_size", "usable_size"];
/// These tell how much a request will get.
pub const GOOD_SIZE_FUNCTIONS: [&str; 3] = ["nallocx", "good_size", "malloc_good_size"];

/// Each allocator's library has one of these, and the runtime takes over none of them.
pub const NEVER_TAKEN_OVER: [&str; 3] = ["malloc_stats_print", "mi_version", "tc_version"];

impl Kind {
    /// The allocator that defines a `malloc` with this prefix, by the other functions that it has.
    pub fn of(file_name: &str, symbols: &Symbols, prefix: &str) -> Option<Self> {
        let has = |name: &str| symbols.functions.contains(name);
        let of_jemalloc = ["mallocx", "nallocx", "mallctl", "mallctlnametomib"];
        if of_jemalloc
            .iter()
            .all(|name| has(&format!("{prefix}{name}")))
        {
            return Some(Self::Jemalloc);
        }
        match prefix {
            "" | "mi_" if has("mi_malloc") && has("mi_free") => Some(Self::Mimalloc),
            "" | "tc_" if has("tc_malloc") && has("tc_free") => Some(Self::Gperftools),
            "" if is_c_library(file_name) => Some(Self::CLibrary),
            _ => None,
        }
    }

    /// That of the functions that it has besides the standard ones.
    pub fn usual_prefix(self) -> Option<&'static str> {
        match self {
            Self::CLibrary | Self::Jemalloc => None,
            Self::Mimalloc => Some("mi_"),
            Self::Gperftools => Some("tc_"),
        }
    }

    /// Whether an object is one of the allocator's own, by names that no program has.
    pub fn has_part(self, symbols: &Symbols) -> bool {
        let defines = |starts: &[&str]| {
            let mut functions = symbols.functions.iter();
            functions.any(|name| starts.iter().any(|start| name.starts_with(start)))
        };
        let needs = |part: &str| symbols.undefined.iter().any(|name| name.contains(part));
        match self {
            Self::CLibrary => false,
            Self::Jemalloc => defines(&["je_"]) || needs("je_tsd_") || needs("je_malloc_default"),
            Self::Mimalloc => defines(&["mi_", "_mi_"]),
            Self::Gperftools => defines(&[
                "_ZN8tcmalloc",
                "_ZN4base8internal",
                "MallocExtension_",
                "MallocHook_",
                "HeapProfiler",
                "_ZN15HeapLeakChecker",
                "_ZN13LowLevelAlloc",
                "_ZN15MemoryRegionMap",
                "_ZN16HeapProfileTable",
            ]),
        }
    }
}

/// `name` has no prefix.
pub fn is_harmless(name: &str) -> bool {
    HARMLESS.iter().any(|start| name.starts_with(start)) && !name.contains("realloc")
}

pub fn is_c_library(file_name: &str) -> bool {
    file_name.starts_with("libc.")
}

/// Their `operator new` and `strdup` take their memory from `malloc`, and their `operator delete` calls `free`.
pub fn is_runtime_library(file_name: &str) -> bool {
    let of_cxx = ["libstdc++.", "libsupc++.", "libc++.", "libc++abi."];
    is_c_library(file_name) || of_cxx.iter().any(|start| file_name.starts_with(start))
}
