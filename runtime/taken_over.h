// Stand-ins for the functions that are given a block, so that a cold one or a sample never reaches the program's allocator.
//
// Each passes any other block on, with the same arguments.
#pragma once

#include <errno.h>

#include "sampling.h"

// A program may stop using the heap and leave pages idle, so its other frees give us a turn now and then.
enum { FREES_BETWEEN_TURNS = 4096 };
// It starts at 0, so that a thread's first free also makes sure that the originals are known.
static THREAD_LOCAL int frees_until_turn;

static NEVER_INLINE void free_with_care(void *block, size_t second, size_t third, Function *(*next)(void)) {
  if (is_sample(block)) block = free_sample(block);
  if (heap_owns(block)) {
    heap_free(block);
    return;
  }
  frees_until_turn = FREES_BETWEEN_TURNS;
  heap_tidy();
  ((Free *)next())(block, second, third);
}

static NEVER_INLINE void free_ours(void *block, size_t second, size_t third, Function *(*next)(void)) {
  if (UNLIKELY(!heap_may_own(block) || !heap_free_quickly(block))) free_with_care(block, second, third, next);
}

#define TAKE_FREE(symbol, family, way)                                                                 \
  Free taken_##symbol TAKEN_##way(symbol);                                                             \
  void taken_##symbol(void *block, size_t second, size_t third) {                                      \
    if (UNLIKELY(may_be_ours(block))) return free_ours(block, second, third, next_##symbol);           \
    if (UNLIKELY(--frees_until_turn < 0)) return free_with_care(block, second, third, next_##symbol);     \
    ((Free *)known_next_##symbol())(block, second, third);                                             \
  }

static NEVER_INLINE size_t size_of_ours(const void *block, size_t second, SizeOf *next) {
  block = twin_or_same(block);
  return heap_owns(block) ? heap_size_of(block) : next(block, second);
}

#define TAKE_SIZE(symbol, family, way)                                                 \
  SizeOf taken_##symbol TAKEN_##way(symbol);                                           \
  size_t taken_##symbol(const void *block, size_t second) {                            \
    SizeOf *next = NEXT(SizeOf, symbol);                                               \
    return may_be_ours(block) ? size_of_ours(block, second, next) : next(block, second); \
  }

typedef void *Realloc(void *block, size_t size);

// Moves a cold block to the program's allocator, since this call has no hint.
static NEVER_INLINE void *realloc_without_hint(const Family *family, Realloc *next, void *block, size_t size) {
  if (size == 0) {
    // Allocators differ in what this does, so it gets a block of its own to do it to.
    heap_free(block);
    return next(family_malloc(family, 1), 0);
  }
  size_t old_size = heap_size_of(block);
  // It shares no page, and a copy would touch them all.
  if (size >= LARGE && old_size >= LARGE && heap_resize(block, size)) return block;
  int old_errno = errno;
  void *moved = next(NULL, size);
  if (moved) {
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the heap owns no null pointer.
    memcpy(moved, block, smaller(size, old_size));
    heap_free(block);
    return moved;
  }
  if (!heap_resize(block, size)) return NULL;
  errno = old_errno;
  return block;
}

#define TAKE_REALLOC(symbol, family, way)                                                       \
  static void *resize_by_##symbol(void *block, size_t size, size_t unused) {                    \
    (void)unused;                                                                               \
    if (LIKELY(!heap_owns(block))) return NEXT(Realloc, symbol)(block, size);                   \
    return realloc_without_hint(&family_##family, NEXT(Realloc, symbol), block, size);          \
  }                                                                                             \
  Realloc taken_##symbol TAKEN_##way(symbol);                                                   \
  void *taken_##symbol(void *block, size_t size) {                                              \
    return resize_any(&family_##family, resize_by_##symbol, block, size, 0, false);             \
  }

typedef void *ReallocArray(void *block, size_t count, size_t size);

#define TAKE_REALLOCARRAY(symbol, family, way)                                                             \
  static void *one_element_of_##symbol(void *block, size_t size) {                                         \
    return NEXT(ReallocArray, symbol)(block, 1, size);                                                     \
  }                                                                                                        \
  static void *resize_by_##symbol(void *block, size_t size, size_t unused) {                               \
    (void)unused;                                                                                          \
    if (LIKELY(!heap_owns(block))) return one_element_of_##symbol(block, size);                            \
    return realloc_without_hint(&family_##family, one_element_of_##symbol, block, size);                   \
  }                                                                                                        \
  ReallocArray taken_##symbol TAKEN_##way(symbol);                                                         \
  void *taken_##symbol(void *block, size_t count, size_t size) {                                           \
    size_t total = 0;                                                                                      \
    if (__builtin_mul_overflow(count, size, &total)) return NEXT(ReallocArray, symbol)(NULL, count, size); \
    return resize_any(&family_##family, resize_by_##symbol, block, total, 0, false);                       \
  }

typedef void *Rallocx(void *block, size_t size, int flags);

// rallocx takes no null pointer, so the new block is grown from a tiny one. That heeds every flag.
static NEVER_INLINE void *rallocx_without_hint(const Family *family, Rallocx *next, void *block, size_t size, int flags) {
  void *tiny = family_malloc(family, 1);
  if (tiny) memset(tiny, 0, size_of_block(family, tiny));
  void *moved = tiny ? next(tiny, size, flags) : NULL;
  if (!moved) {
    family_free(family, tiny);
    bool is_aligned = ((uintptr_t)block & (((size_t)1 << (flags & ALIGNMENT_FLAGS)) - 1)) == 0;
    return is_aligned && size <= heap_size_of(block) ? block : NULL;
  }
  memcpy(moved, block, smaller(size_of_block(family, moved), heap_size_of(block)));
  heap_free(block);
  return moved;
}

#define TAKE_RALLOCX(symbol, family, way)                                                          \
  static void *resize_by_##symbol(void *block, size_t size, size_t flags) {                        \
    if (LIKELY(!heap_owns(block))) return NEXT(Rallocx, symbol)(block, size, (int)flags);          \
    return rallocx_without_hint(&family_##family, NEXT(Rallocx, symbol), block, size, (int)flags); \
  }                                                                                                \
  Rallocx taken_##symbol TAKEN_##way(symbol);                                                      \
  void *taken_##symbol(void *block, size_t size, int flags) {                                      \
    if (names_arena(flags) && !is_sample(block)) return resize_by_##symbol(block, size, flags);    \
    return resize_any(&family_##family, resize_by_##symbol, block, size, flags, false);            \
  }

typedef size_t Xallocx(void *block, size_t size, size_t extra, int flags);

// It may always leave a block as it is, and say so.
#define TAKE_XALLOCX(symbol, family, way)                                                                \
  Xallocx taken_##symbol TAKEN_##way(symbol);                                                            \
  size_t taken_##symbol(void *block, size_t size, size_t extra, int flags) {                             \
    if (heap_owns(block) || is_sample(block)) return size_of_block(&family_##family, twin_or_same(block)); \
    return NEXT(Xallocx, symbol)(block, size, extra, flags);                                             \
  }

typedef int DefragHint(void *block);

// Redis and its forks ask their jemalloc whether moving a block would free a slab.
#define TAKE_DEFRAG_HINT(symbol, family, way)    \
  DefragHint taken_##symbol TAKEN_##way(symbol); \
  int taken_##symbol(void *block) { return heap_owns(block) || is_sample(block) ? 0 : NEXT(DefragHint, symbol)(block); }
