// Stand-ins for the functions that allocate, so that a recording sees their calls.
//
// Unless the process is recorded, each costs a subtraction and a jump. A thread's first call takes the slow path, which also makes
// sure that the originals are known.
#pragma once

#include "families.h"

// `block` is what the call gave. Its first `filled` bytes matter.
static NEVER_INLINE void *sample(const Family *family, void *block, size_t filled, size_t size, uintptr_t caller, bool has_hint) {
  Call call = {.size = size, .caller = caller, .has_hint = has_hint};
  weigh(&call);
  // An allocator may call one of its own functions that has a stand-in too.
  if (!block || call.weight == 0 || is_sample(block)) return block;
  size_t usable_size = size_of_block(family, block);
  return make_sample(&call, block, usable_size, scaled(call.weight, usable_size, size), filled);
}

// A request whose product overflows fails, so it does not matter what this makes of it.
#define PRODUCT(count, size) ((size_t)(count) * (size))
#define WITH_CALLER(...) (__VA_ARGS__, uintptr_t caller)
#define AND_CALLER(...) (__VA_ARGS__, CALLER)

// NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists.
#define DEFINE_ALLOCATING(symbol, Result, parameters, arguments, elements)                                       \
  static NEVER_INLINE Result sampled_##symbol WITH_CALLER parameters {                                           \
    Result block = ((Result(*) parameters)next_##symbol())arguments;                                             \
    return sample(family_of_##symbol, block, filled_by_##symbol * PRODUCT elements, PRODUCT elements, caller, false); \
  }                                                                                                              \
  Result taken_##symbol parameters {                                                                             \
    if (UNLIKELY(!passes_unmarked(PRODUCT elements))) return sampled_##symbol AND_CALLER arguments;              \
    return ((Result(*) parameters)known_next_##symbol())arguments;                                               \
  }

#define DECLARE_TAKEN(symbol, Result, parameters, arguments, elements) Result taken_##symbol parameters
// NOLINTEND(bugprone-macro-parentheses)

#define TAKE_ALLOCATING(SIGNATURE, is_filled, symbol, family, way)  \
  static const Family *const family_of_##symbol = &family_##family; \
  enum { filled_by_##symbol = (is_filled) };                        \
  SIGNATURE(DECLARE_TAKEN, symbol) TAKEN_##way(symbol);             \
  SIGNATURE(DEFINE_ALLOCATING, symbol)

#define TAKE_MALLOC(...) TAKE_ALLOCATING(MALLOC_SIGNATURE, false, __VA_ARGS__)
#define TAKE_CALLOC(...) TAKE_ALLOCATING(CALLOC_SIGNATURE, false, __VA_ARGS__)
#define TAKE_ALIGNED_ALLOC(...) TAKE_ALLOCATING(ALIGNED_ALLOC_SIGNATURE, false, __VA_ARGS__)
#define TAKE_STRDUP(...) TAKE_ALLOCATING(STRDUP_SIGNATURE, true, __VA_ARGS__)
#define TAKE_NOTHROW_NEW(...) TAKE_ALLOCATING(NOTHROW_NEW_SIGNATURE, false, __VA_ARGS__)
#define TAKE_ALIGNED_NEW(...) TAKE_ALLOCATING(ALIGNED_NEW_SIGNATURE, false, __VA_ARGS__)
#define TAKE_ALIGNED_NOTHROW_NEW(...) TAKE_ALLOCATING(ALIGNED_NOTHROW_NEW_SIGNATURE, false, __VA_ARGS__)

typedef int PosixMemalign(void **result, size_t alignment, size_t size);

#define TAKE_POSIX_MEMALIGN(symbol, family, way)                                                                   \
  PosixMemalign taken_##symbol TAKEN_##way(symbol);                                                                \
  int taken_##symbol(void **result, size_t alignment, size_t size) {                                               \
    int error = NEXT(PosixMemalign, symbol)(result, alignment, size);                                              \
    if (!error && !passes_unmarked(size)) *result = sample(&family_##family, *result, 0, size, CALLER, false);     \
    return error;                                                                                                  \
  }

typedef void *Mallocx(size_t size, int flags);

// A program that names an arena may reset it, or has given it memory of its own.
#define TAKE_MALLOCX(symbol, family, way)                                                                \
  Mallocx taken_##symbol TAKEN_##way(symbol);                                                            \
  void *taken_##symbol(size_t size, int flags) {                                                         \
    if (names_arena(flags) || LIKELY(passes_unmarked(size))) return NEXT(Mallocx, symbol)(size, flags);  \
    return sample(&family_##family, NEXT(Mallocx, symbol)(size, flags), 0, size, CALLER, false);         \
  }

// One way to resize, which knows nothing of samples. `extra` is whatever it takes after the size.
typedef void *Resize(void *block, size_t size, size_t extra);

static NEVER_INLINE void *resize_and_sample(const Family *family, Resize *resize, void *block, size_t extra, Call call, bool is_marked) {
  if (is_marked) weigh(&call);
  if (call.weight == 0 && !is_sample(block)) return resize(block, call.size, extra);
  void *twin = twin_or_same(block);
  size_t old_size = twin ? size_of_block(family, twin) : 0;
  // The twin must not become a sample itself.
  size_t saved = bytes_before_mark;
  bytes_before_mark = SIZE_MAX;
  void *resized = resize(twin, call.size, extra);
  bytes_before_mark = saved;
  if (resized) return after_resize(&call, block, resized, old_size, size_of_block(family, resized));
  // A request for no bytes has freed the block.
  if (call.size == 0 && is_sample(block)) free_sample(block);
  return NULL;
}

// It must be inlined into the function that the program called.
static ALWAYS_INLINE void *resize_any(const Family *family, Resize *resize, void *block, size_t size, size_t extra, bool has_hint) {
  bool is_marked = !passes_unmarked(size);
  if (LIKELY(!is_marked && !is_sample(block))) return resize(block, size, extra);
  return resize_and_sample(family, resize, block, extra, (Call){.size = size, .caller = CALLER, .has_hint = has_hint}, is_marked);
}
