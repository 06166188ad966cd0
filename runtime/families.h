// The program's allocators, as the stand-ins reach them.
//
// A stand-in gets a function's calls in one of three ways:
//
//     EXPORTED   The function is in a shared library. The executable defines its symbol, which takes precedence in every module.
//     WRAPPED    The function is linked in. The link sends its calls to `__wrap_X`, and names the original `__real_X`.
//     REBOUND    The function is in a shared library, and the preloaded runtime changes each module's references to it.
//
// This follows `heap/heap.h` or `no_heap.h`. In each case `taken_X` is our stand-in and `NEXT(X)` the original.
#pragma once

#include "loader.h"
#include "sampler/sampler.h"
#include "symbols.h"

static void find_originals(void);

#define DECLARE_EXPORTED(symbol)                                    \
  static _Atomic(Function *) original_##symbol;                     \
  static ALWAYS_INLINE Function *known_next_##symbol(void) {        \
    return LOAD(original_##symbol);                                 \
  }
#define DECLARE_REBOUND DECLARE_EXPORTED
#define DECLARE_WRAPPED(symbol)                                     \
  Function original_##symbol __asm__("__real_" #symbol);            \
  static ALWAYS_INLINE Function *known_next_##symbol(void) {        \
    return original_##symbol;                                       \
  }
#define DECLARE_NEXT(shape, symbol, family, way)                    \
  DECLARE_##way(symbol)                                             \
  static ALWAYS_INLINE Function *next_##symbol(void) {              \
    if (UNLIKELY(!known_next_##symbol())) find_originals();         \
    return known_next_##symbol();                                   \
  }
TAKEN_OVER(DECLARE_NEXT)

#define NEXT(Type, symbol) ((Type *)next_##symbol())
#define TAKEN_EXPORTED(symbol) __asm__(#symbol) VISIBLE
#define TAKEN_REBOUND(symbol) HIDDEN
#define TAKEN_WRAPPED(symbol) __asm__("__wrap_" #symbol) HIDDEN

typedef void *Malloc(size_t size);
// No way to free has more than two arguments after the block.
typedef void Free(void *block, size_t second, size_t third);
typedef size_t SizeOf(const void *block, size_t second);
typedef size_t GoodSize(size_t size, int flags);

typedef struct {
  Function *(*next_malloc)(void);
  Function *(*next_free)(void);
  Function *(*next_size_of)(void);
  // What the allocator says that a request will get. NULL unless the program asks, and so may count on it.
  GoodSize *good_size;
} Family;

#define DEFINE_FAMILY(family, malloc, free, size_of, good_size, is_asked)                              \
  GoodSize good_size_of_##family __asm__(#good_size) __attribute__((weak));                            \
  static const Family family_##family = {next_##malloc, next_##free, next_##size_of, (is_asked) ? good_size_of_##family : NULL};
FAMILIES(DEFINE_FAMILY)

static inline void *family_malloc(const Family *family, size_t size) { return ((Malloc *)family->next_malloc())(size); }
static inline void family_free(const Family *family, void *block) { ((Free *)family->next_free())(block, 0, 0); }

// The block is no sample.
static inline size_t size_of_block(const Family *family, void *block) {
  return heap_owns(block) ? heap_size_of(block) : ((SizeOf *)family->next_size_of())(block, 0);
}

// The cold heap and the samples lie in these 4 TB. Linux itself maps from both ends of the address space, far from them.
enum { OUR_ADDRESS_BITS = 42, OUR_ADDRESSES = 0x10 };
static inline bool may_be_ours(const void *block) { return (uintptr_t)block >> OUR_ADDRESS_BITS == OUR_ADDRESSES; }

// jemalloc's flags have the logarithm of the alignment, whether to zero, a cache, and an arena.
enum { ALIGNMENT_FLAGS = 0x3f, ZERO_FLAG = 0x40, ARENA_SHIFT = 20 };

static inline bool names_arena(int flags) { return (unsigned)flags >> ARENA_SHIFT != 0; }

static inline size_t smaller(size_t one, size_t other) { return one < other ? one : other; }
