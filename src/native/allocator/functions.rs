//! The functions that allocators have, without their prefixes.
//!
//! They are of three sorts. Those that allocate or are given a block must be [taken over](TAKEN_OVER). Those that
//! [never see one](HARMLESS) are left alone. A program that uses any other gets no hints and is not sampled.
//!
//! `build.rs` reads this file too, so it imports nothing.

/// Each list follows the name of its shape, which is that of the macro in `runtime/` that stands in for it.
#[rustfmt::skip]
pub const TAKEN_OVER: [(&str, &[&str]); 19] = [
    ("FREE", &FREEING),
    ("FREE", &DELETE_OPERATORS),
    ("SIZE", &[
        "malloc_usable_size", "__malloc_usable_size", "malloc_size", "usable_size", "sallocx",
        "MallocExtension_GetAllocatedSize",
    ]),
    ("REALLOC", &["realloc", "__libc_realloc"]),
    ("REALLOCARRAY", &["reallocarray", "reallocn"]),
    ("RALLOCX", &["rallocx"]),
    ("XALLOCX", &["xallocx"]),
    ("DEFRAG_HINT", &["get_defrag_hint"]),
    ("MALLCTL", &["mallctl"]),
    ("MALLCTLBYMIB", &["mallctlbymib"]),
    ("MALLOC", &["malloc", "valloc", "pvalloc", "zalloc", "malloc_small", "new", "newarray", "_Znwm", "_Znam"]),
    ("CALLOC", &["calloc"]),
    ("ALIGNED_ALLOC", &["aligned_alloc", "memalign"]),
    ("POSIX_MEMALIGN", &["posix_memalign"]),
    ("STRDUP", &["strdup"]),
    ("MALLOCX", &["mallocx"]),
    ("NOTHROW_NEW", &["_ZnwmRKSt9nothrow_t", "_ZnamRKSt9nothrow_t"]),
    ("ALIGNED_NEW", &["_ZnwmSt11align_val_t", "_ZnamSt11align_val_t"]),
    ("ALIGNED_NOTHROW_NEW", &["_ZnwmSt11align_val_tRKSt9nothrow_t", "_ZnamSt11align_val_tRKSt9nothrow_t"]),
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

/// Without a prefix, a function whose name starts so allocates, reports or sets an option, unless it has `realloc` in it.
#[rustfmt::skip]
pub const HARMLESS: [&str; 54] = [
    "malloc", "calloc", "zalloc", "valloc", "pvalloc", "memalign", "aligned_alloc", "posix_memalign", "__posix_memalign",
    "strdup", "strndup", "realpath", "_Zn", "new", "smallocx", "nallocx", "good_size", "mallctlnametomib", "mallinfo", "mallopt",
    "__libc_malloc", "__libc_calloc", "__libc_valloc", "__libc_pvalloc", "__libc_memalign", "pthread_create",
    // mimalloc
    "option_", "stats_", "collect", "version", "process_", "thread_", "reserve_", "register_", "is_redirected",
    "heap_new", "heap_delete", "heap_collect", "heap_malloc", "heap_calloc", "heap_zalloc", "heap_get_",
    // gperftools
    "set_new_mode", "MallocExtension_Release", "MallocExtension_GetNumericProperty", "MallocExtension_SetNumericProperty",
    // It also watches the calls that map memory, and exports copies of the standard library's templates.
    "mmap", "munmap", "mremap", "sbrk", "_ZNSt", "_ZNKSt", "_ZSt", "_ZN9__gnu_cxx",
];
