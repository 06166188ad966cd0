//! What coldcall knows of each allocator that the cold heap can stand in front of.
//!
//! An allocator's functions are of three sorts. Those that are given a block must be [taken over](TAKEN_OVER).
//! Those that [never see one](is_harmless) are left alone. If the program uses any other, it gets no hints.

use crate::native::linker::Symbols;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    CLibrary,
    Jemalloc,
    Mimalloc,
    Gperftools,
}

/// Each function that is given a block, without its prefix, after the macro in `runtime/` that stands in for it.
pub const TAKEN_OVER: [(&str, &[&str]); 10] = [
    ("FREE", &FREEING),
    ("FREE", &DELETE_OPERATORS),
    (
        "SIZE",
        &[
            "malloc_usable_size",
            "__malloc_usable_size",
            "malloc_size",
            "usable_size",
            "sallocx",
            "MallocExtension_GetAllocatedSize",
        ],
    ),
    ("REALLOC", &["realloc", "__libc_realloc"]),
    ("REALLOCARRAY", &["reallocarray", "reallocn"]),
    ("RALLOCX", &["rallocx"]),
    ("XALLOCX", &["xallocx"]),
    ("DEFRAG_HINT", &["get_defrag_hint"]),
    ("MALLCTL", &["mallctl"]),
    ("MALLCTLBYMIB", &["mallctlbymib"]),
];

#[rustfmt::skip]
const FREEING: [&str; 24] = [
    "free", "cfree", "vfree", "__libc_free", "__libc_cfree", "free_sized", "free_aligned_sized",
    // jemalloc
    "dallocx", "sdallocx",
    // mimalloc
    "free_size", "free_aligned", "free_size_aligned",
    // gperftools
    "delete", "delete_sized", "delete_nothrow", "delete_aligned", "delete_sized_aligned", "delete_aligned_nothrow",
    "deletearray", "deletearray_sized", "deletearray_nothrow", "deletearray_aligned", "deletearray_sized_aligned",
    "deletearray_aligned_nothrow",
];

#[rustfmt::skip]
pub const DELETE_OPERATORS: [&str; 12] = [
    "_ZdlPv", "_ZdlPvm", "_ZdlPvRKSt9nothrow_t",
    "_ZdaPv", "_ZdaPvm", "_ZdaPvRKSt9nothrow_t",
    "_ZdlPvSt11align_val_t", "_ZdlPvmSt11align_val_t", "_ZdlPvSt11align_val_tRKSt9nothrow_t",
    "_ZdaPvSt11align_val_t", "_ZdaPvmSt11align_val_t", "_ZdaPvSt11align_val_tRKSt9nothrow_t",
];

/// The C library's ways to fork that run no handlers.
pub const FORKS: [(&str, &str); 3] = [
    ("FORK", "_Fork"),
    ("CLONE", "clone"),
    ("SYSCALL", "syscall"),
];

/// Any of these tells a block's size.
pub const SIZE_FUNCTIONS: [&str; 3] = ["malloc_usable_size", "malloc_size", "usable_size"];
/// These tell how much a request will get.
pub const GOOD_SIZE_FUNCTIONS: [&str; 3] = ["nallocx", "good_size", "malloc_good_size"];

/// Without a prefix, a function whose name starts so allocates, reports or sets an option.
#[rustfmt::skip]
const HARMLESS: [&str; 43] = [
    "malloc", "calloc", "zalloc", "valloc", "pvalloc", "memalign", "aligned_alloc", "posix_memalign", "__posix_memalign",
    "strdup", "strndup", "realpath", "_Zn", "smallocx", "nallocx", "good_size", "mallctlnametomib", "mallinfo", "mallopt",
    "__libc_malloc", "__libc_calloc", "__libc_valloc", "__libc_pvalloc", "__libc_memalign", "pthread_create",
    // mimalloc
    "option_", "stats_", "collect", "version", "process_", "thread_", "reserve_", "register_", "is_redirected",
    "heap_new", "heap_delete", "heap_collect", "heap_malloc", "heap_calloc", "heap_zalloc", "heap_get_",
    // gperftools
    "set_new_mode", "MallocExtension_Release",
];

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
    // Of those that start so, mimalloc has some that resize.
    let is_new = name.starts_with("new") && !name.contains("realloc");
    let is_statistics = name.starts_with("MallocExtension_") && name.contains("Property");
    is_new || is_statistics || HARMLESS.iter().any(|start| name.starts_with(start))
}

pub fn is_c_library(file_name: &str) -> bool {
    file_name.starts_with("libc.")
}

/// Their `operator new` and `strdup` take their memory from `malloc`, and their `operator delete` calls `free`.
pub fn is_runtime_library(file_name: &str) -> bool {
    let of_cxx = ["libstdc++.", "libsupc++.", "libc++.", "libc++abi."];
    is_c_library(file_name) || of_cxx.iter().any(|start| file_name.starts_with(start))
}
