// How the runtime names the program's functions.
//
// `coldcall link` writes `link_facts.h`, with a list for each kind of function:
//
//     #define HINTED(apply)     apply(MALLOC, malloc, standard) apply(NEW, _Znwm, standard)
//     #define TAKEN_OVER(apply) apply(FREE, free, standard, EXPORTED) apply(FREE, je_free, je_, WRAPPED)
//
// An entry has the function's shape, its symbol, and its family: the functions that share a prefix and an allocator. For each
// entry, the macro that is named after the shape defines our stand-in. C++'s symbols are spelled out, so that this links into a
// program without a C++ runtime.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "link_facts.h"

// For each shape that can be hinted: its result, its parameters, how to pass them on, and how many elements of what size it asks for.
#define MALLOC_SIGNATURE(apply, symbol) apply(symbol, void *, (size_t size), (size), (1, size))
#define CALLOC_SIGNATURE(apply, symbol) apply(symbol, void *, (size_t count, size_t size), (count, size), (count, size))
#define REALLOC_SIGNATURE(apply, symbol) apply(symbol, void *, (void *block, size_t size), (block, size), (1, size))
#define ALIGNED_ALLOC_SIGNATURE(apply, symbol) \
  apply(symbol, void *, (size_t alignment, size_t size), (alignment, size), (1, size))
#define POSIX_MEMALIGN_SIGNATURE(apply, symbol) \
  apply(symbol, int, (void **result, size_t alignment, size_t size), (result, alignment, size), (1, size))
#define STRDUP_SIGNATURE(apply, symbol) apply(symbol, char *, (const char *text), (text), (1, strlen(text) + 1))
#define MALLOCX_SIGNATURE(apply, symbol) apply(symbol, void *, (size_t size, int flags), (size, flags), (1, size))
#define RALLOCX_SIGNATURE(apply, symbol) \
  apply(symbol, void *, (void *block, size_t size, int flags), (block, size, flags), (1, size))
#define NEW_SIGNATURE MALLOC_SIGNATURE
#define NOTHROW_NEW_SIGNATURE(apply, symbol) apply(symbol, void *, (size_t size, const void *tag), (size, tag), (1, size))
#define ALIGNED_NEW_SIGNATURE(apply, symbol) apply(symbol, void *, (size_t size, size_t alignment), (size, alignment), (1, size))
#define ALIGNED_NOTHROW_NEW_SIGNATURE(apply, symbol) \
  apply(symbol, void *, (size_t size, size_t alignment, const void *tag), (size, alignment, tag), (1, size))

#define HIDDEN __attribute__((visibility("hidden")))
#define VISIBLE __attribute__((visibility("default")))

// `plain_X` is what a call of X without a hint reaches. It is weak, so that nothing more is taken from an archive.
// A call with the hint reaches `hinted_X`, which has no need to read the hint in its one further argument.
// NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists.
#define DECLARE_PAIR(symbol, Result, parameters, arguments, elements)      \
  Result plain_##symbol parameters __asm__(#symbol) __attribute__((weak)); \
  Result hinted_##symbol parameters __asm__("coldcall_" #symbol) HIDDEN;
// NOLINTEND(bugprone-macro-parentheses)
#define DECLARE_HINTED(shape, symbol, family) shape##_SIGNATURE(DECLARE_PAIR, symbol)
HINTED(DECLARE_HINTED)

// An executable with the heap exports a list of these, for its shared libraries. A null pair ends it.
typedef struct {
  void (*plain)(void), (*hinted)(void);
} Offer;
#define OFFERS_SYMBOL "coldcall_heap_offers"
