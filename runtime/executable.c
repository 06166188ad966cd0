// What `coldcall link` adds to an executable: the cold heap, in front of the program's allocator.
//
//     symbols      the link's lists of functions
//     families     how to reach the allocator's own functions
//     taken_over   stand-ins for those that are given a block; also `mallctl` and `forks`
//     loader       lookups in shared libraries
//     start        whether this process gets the heap
//     heap/        the heap itself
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

static NEVER_INLINE void *allocate_or_call(size_t size, const Family *family, Malloc *plain) {
  void *block = allocate(family, (Request){.size = size});
  return block ? block : plain(size);
}

// NULL leaves the block as it was.
static void *reallocate(const Family *family, void *block, Request request) {
  if (!block) return allocate(family, request);
  if (request.size == 0) return NULL;
  bool is_cold = heap_owns(block);
  size_t old_size = is_cold ? heap_size_of(block) : family_size_of(family, block);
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

// A program that names an arena may reset it, or has given it memory of its own. A request for nothing is not served.
static inline Request request_for(size_t size, int flags) {
  return (Request){
      .size = (unsigned)flags >> ARENA_SHIFT ? 0 : size,
      .alignment = (size_t)1 << (flags & ALIGNMENT_FLAGS),
      .must_be_zero = flags & ZERO_FLAG,
  };
}

static inline Request aligned(size_t size, size_t alignment) {
  return (Request){.size = alignment ? size : 0, .alignment = alignment};
}

#define OR_ELSE(block, plain_call) \
  void *served = block;            \
  return served ? served : (plain_call)

#define HINT_MALLOC(symbol, family)                                             \
  void *hinted_##symbol(size_t size) {                                          \
    void *block = heap_allocate_quickly(promised_size(family, size, 0));        \
    return LIKELY(block) ? block : allocate_or_call(size, family, plain_##symbol); \
  }

#define HINT_CALLOC(symbol, family)                                                                         \
  void *hinted_##symbol(size_t count, size_t size) {                                                        \
    size_t total = 0;                                                                                       \
    if (__builtin_mul_overflow(count, size, &total)) return plain_##symbol(count, size);                    \
    OR_ELSE(allocate(family, (Request){.size = total, .must_be_zero = true}), plain_##symbol(count, size)); \
  }

#define HINT_REALLOC(symbol, family)                                                          \
  void *hinted_##symbol(void *block, size_t size) {                                           \
    OR_ELSE(reallocate(family, block, (Request){.size = size}), plain_##symbol(block, size)); \
  }

// C11 wants the size to be a multiple of the alignment, and some allocators refuse another.
#define HINT_ALIGNED_ALLOC(symbol, family)                                                 \
  void *hinted_##symbol(size_t alignment, size_t size) {                                   \
    if (size & (alignment - 1)) return plain_##symbol(alignment, size);                    \
    OR_ELSE(allocate(family, aligned(size, alignment)), plain_##symbol(alignment, size));  \
  }

#define HINT_POSIX_MEMALIGN(symbol, family)                                                         \
  int hinted_##symbol(void **result, size_t alignment, size_t size) {                               \
    void *block = alignment >= sizeof(void *) ? allocate(family, aligned(size, alignment)) : NULL;  \
    if (!block) return plain_##symbol(result, alignment, size);                                     \
    *result = block;                                                                                \
    return 0;                                                                                       \
  }

#define HINT_STRDUP(symbol, family)                                    \
  char *hinted_##symbol(const char *text) {                            \
    size_t size = text ? strlen(text) + 1 : 0;                         \
    char *copy = allocate(family, (Request){.size = size});            \
    return copy ? memcpy(copy, text, size) : plain_##symbol(text);     \
  }

#define HINT_MALLOCX(symbol, family)                                                   \
  void *hinted_##symbol(size_t size, int flags) {                                      \
    OR_ELSE(allocate(family, request_for(size, flags)), plain_##symbol(size, flags));  \
  }

#define HINT_RALLOCX(symbol, family)                                                                  \
  void *hinted_##symbol(void *block, size_t size, int flags) {                                        \
    OR_ELSE(reallocate(family, block, request_for(size, flags)), plain_##symbol(block, size, flags)); \
  }

#define HINT_NEW HINT_MALLOC

#define HINT_NOTHROW_NEW(symbol, family)                                             \
  void *hinted_##symbol(size_t size, const void *tag) {                              \
    OR_ELSE(allocate(family, (Request){.size = size}), plain_##symbol(size, tag));   \
  }

#define HINT_ALIGNED_NEW(symbol, family)                                                   \
  void *hinted_##symbol(size_t size, size_t alignment) {                                   \
    OR_ELSE(allocate(family, aligned(size, alignment)), plain_##symbol(size, alignment));  \
  }

#define HINT_ALIGNED_NOTHROW_NEW(symbol, family)                                                \
  void *hinted_##symbol(size_t size, size_t alignment, const void *tag) {                       \
    OR_ELSE(allocate(family, aligned(size, alignment)), plain_##symbol(size, alignment, tag));  \
  }

#define DEFINE_HINTED(shape, symbol, family) HINT_##shape(symbol, (&family_##family))
HINTED(DEFINE_HINTED)

#define OFFER(shape, symbol, family) {(Function *)plain_##symbol, (Function *)hinted_##symbol},
const Offer offers[] __asm__(OFFERS_SYMBOL) VISIBLE = {HINTED(OFFER){NULL, NULL}};
