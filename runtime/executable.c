// What `coldcall link` adds to an executable: the cold heap and the sampler, in front of the program's allocator.
//
//     symbols      the link's lists of functions
//     families     how to reach the allocator's own functions
//     taken_over   stand-ins for those that are given a block; also `mallctl` and `forks`
//     sampling     stand-ins for those that allocate
//     loader       lookups in shared libraries
//     start        whether this process gets the heap
//     heap/        the heap itself
//     sampler/     what `coldcall record` watches
//
// This file has the functions that hinted calls reach. Each serves only a request that succeeds, and passes any other on. So
// errors, errno, new-handlers and bad_alloc are the allocator's own.
#define _GNU_SOURCE

#include "start.h"

static ALWAYS_INLINE size_t promised_size(const Family *family, size_t size, int flags) {
  size_t good_size = family->good_size && size > 0 ? family->good_size(size, flags) : 0;
  return good_size > size ? good_size : size;
}

static NEVER_INLINE void *allocate(const Family *family, Request request) {
  if (!heap_is_on() || (request.alignment & (request.alignment - 1)) != 0) return NULL;
  request.size = promised_size(family, request.size, request.alignment ? (int)lowest_bit(request.alignment) : 0);
  return heap_allocate(request);
}

// It must be inlined into the function that the program called.
static ALWAYS_INLINE void *served(const Family *family, void *block, size_t size, size_t filled) {
  return LIKELY(passes_unmarked(size)) ? block : sample(family, block, filled, size, CALLER, true);
}

static NEVER_INLINE void *allocate_or_call(size_t size, const Family *family, Malloc *plain, uintptr_t caller) {
  void *block = allocate(family, (Request){.size = size});
  if (!block) return plain(size);
  return passes_unmarked(size) ? block : sample(family, block, 0, size, caller, true);
}

// NULL leaves the block as it was.
static void *reallocate(const Family *family, void *block, Request request) {
  if (!block) return allocate(family, request);
  if (request.size == 0) return NULL;
  bool is_cold = heap_owns(block);
  size_t old_size = size_of_block(family, block);
  bool may_stay = is_cold && request.alignment <= GRANULE && !request.must_be_zero;
  if (may_stay && heap_resize(block, promised_size(family, request.size, 0))) return block;
  // It has pages of its own already, and a copy would touch them all.
  if (!is_cold && old_size > CHUNK && !is_spilling()) return NULL;

  request.is_growing = request.size > old_size;
  void *moved = allocate(family, request);
  if (!moved) return NULL;
  memcpy(moved, block, smaller(old_size, heap_size_of(moved)));
  if (is_cold) {
    heap_free(block);
  } else {
    family_free(family, block);
  }
  return moved;
}

// A request for nothing is not served.
static inline Request request_for(size_t size, int flags) {
  return (Request){
      .size = names_arena(flags) ? 0 : size,
      .alignment = (size_t)1 << (flags & ALIGNMENT_FLAGS),
      .must_be_zero = flags & ZERO_FLAG,
  };
}

static inline Request aligned(size_t size, size_t alignment) {
  return (Request){.size = alignment ? size : 0, .alignment = alignment};
}

#define SERVE_OR_CALL(family, request, plain_call)           \
  Request wanted = request;                                  \
  void *block = allocate(family, wanted);                    \
  return block ? served(family, block, wanted.size, 0) : (plain_call)

#define HINT_MALLOC(symbol, family)                                                                      \
  void *hinted_##symbol(size_t size) {                                                                   \
    void *block = heap_allocate_quickly(promised_size(family, size, 0));                                 \
    return LIKELY(block) ? served(family, block, size, 0) : allocate_or_call(size, family, plain_##symbol, CALLER); \
  }

#define HINT_CALLOC(symbol, family)                                                                       \
  void *hinted_##symbol(size_t count, size_t size) {                                                      \
    size_t total = 0;                                                                                     \
    if (__builtin_mul_overflow(count, size, &total)) return plain_##symbol(count, size);                  \
    SERVE_OR_CALL(family, ((Request){.size = total, .must_be_zero = true}), plain_##symbol(count, size)); \
  }

#define HINT_REALLOC(symbol, family)                                                  \
  static void *resize_with_hint_by_##symbol(void *block, size_t size, size_t extra) { \
    void *resized = reallocate(family, block, (Request){.size = size});               \
    return resized ? resized : resize_by_##symbol(block, size, extra);                \
  }                                                                                   \
  void *hinted_##symbol(void *block, size_t size) { return resize_any(family, resize_with_hint_by_##symbol, block, size, 0, true); }

// C11 wants the size to be a multiple of the alignment, and some allocators refuse another.
#define HINT_ALIGNED_ALLOC(symbol, family)                                            \
  void *hinted_##symbol(size_t alignment, size_t size) {                              \
    if (size & (alignment - 1)) return plain_##symbol(alignment, size);               \
    SERVE_OR_CALL(family, aligned(size, alignment), plain_##symbol(alignment, size)); \
  }

#define HINT_POSIX_MEMALIGN(symbol, family)                                                        \
  int hinted_##symbol(void **result, size_t alignment, size_t size) {                              \
    void *block = alignment >= sizeof(void *) ? allocate(family, aligned(size, alignment)) : NULL; \
    if (!block) return plain_##symbol(result, alignment, size);                                    \
    *result = served(family, block, size, 0);                                                      \
    return 0;                                                                                      \
  }

#define HINT_STRDUP(symbol, family)                                                         \
  char *hinted_##symbol(const char *text) {                                                 \
    if (!text) return plain_##symbol(text);                                                 \
    size_t size = strlen(text) + 1;                                                         \
    char *copy = allocate(family, (Request){.size = size});                                 \
    return copy ? served(family, memcpy(copy, text, size), size, size) : plain_##symbol(text); \
  }

#define HINT_MALLOCX(symbol, family) \
  void *hinted_##symbol(size_t size, int flags) { SERVE_OR_CALL(family, request_for(size, flags), plain_##symbol(size, flags)); }

#define HINT_RALLOCX(symbol, family)                                                   \
  static void *resize_with_hint_by_##symbol(void *block, size_t size, size_t flags) {  \
    void *resized = reallocate(family, block, request_for(size, (int)flags));          \
    return resized ? resized : resize_by_##symbol(block, size, flags);                 \
  }                                                                                    \
  void *hinted_##symbol(void *block, size_t size, int flags) {                         \
    if (names_arena(flags)) return plain_##symbol(block, size, flags);                 \
    return resize_any(family, resize_with_hint_by_##symbol, block, size, flags, true); \
  }

#define HINT_NEW HINT_MALLOC

#define HINT_NOTHROW_NEW(symbol, family) \
  void *hinted_##symbol(size_t size, const void *tag) { SERVE_OR_CALL(family, (Request){.size = size}, plain_##symbol(size, tag)); }

#define HINT_ALIGNED_NEW(symbol, family)                                              \
  void *hinted_##symbol(size_t size, size_t alignment) {                              \
    SERVE_OR_CALL(family, aligned(size, alignment), plain_##symbol(size, alignment)); \
  }

#define HINT_ALIGNED_NOTHROW_NEW(symbol, family)                                           \
  void *hinted_##symbol(size_t size, size_t alignment, const void *tag) {                  \
    SERVE_OR_CALL(family, aligned(size, alignment), plain_##symbol(size, alignment, tag)); \
  }

#define DEFINE_HINTED(shape, symbol, family) HINT_##shape(symbol, (&family_##family))
HINTED(DEFINE_HINTED)

#define OFFER(shape, symbol, family) {(Function *)plain_##symbol, (Function *)hinted_##symbol},
const Offer offers[] __asm__(OFFERS_SYMBOL) VISIBLE = {HINTED(OFFER){NULL, NULL}};
