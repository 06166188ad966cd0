// `--allocator jemalloc`: cold blocks come from a jemalloc arena of their own, so they share no page with hot ones.
//
// A hinted function handles only the requests that succeed. It passes any other on to the plain function, which calls
// the new-handler, throws, sets errno or refuses an alignment exactly as it would without the hint.
#define _GNU_SOURCE

#include <stdlib.h>
#include <string.h>

#include "hinted.h"
#include "intercept.h"
#include "thread_cache.h"

// Programs may use priorities from here on, so such a constructor runs first.
#define FIRST_PRIORITY 101

void *get_new_handler(void) PLAIN("_ZSt15get_new_handlerv");

static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool has_cold_arena;

// Null in a static program.
static void *module_of(void *function) {
  Dl_info info;
  return dladdr(function, &info) ? info.dli_fbase : NULL;
}

// The C++ runtime's operators call malloc and free. Null stands for one that the link has already checked.
__attribute__((unused)) static bool is_jemalloc_operator(void *function) {
  void *module = module_of(function);
  return !function || module == module_of((void *)mallocx) || module == module_of((void *)get_new_handler);
}

// LD_PRELOAD can bring another allocator, and so can the program that loads a shared library.
static bool process_uses_jemalloc(void) {
  void *jemalloc = module_of((void *)mallocx);
  if (module_of(DEFINITION("malloc", malloc)) != jemalloc || module_of((void *)next_free) != jemalloc) return false;
#if COLDCALL_OPERATORS
  if (!is_jemalloc_operator(DEFINITION("_Znwm", plain_new))) return false;
#endif
  return true;
}

static void initialize(void) {
  int saved_errno = errno;
  has_cold_arena = knows_next() && process_uses_jemalloc() && prepare_thread_caches() && create_cold_arena();
  errno = saved_errno;
}

// Also a constructor, so that no thread waits here for the loader's lock while the lock's owner waits for it.
__attribute__((constructor(FIRST_PRIORITY))) static void initialize_once(void) { pthread_once(&once, initialize); }

static inline bool is_ready(void) {
  if (thread_cache) return true;
  initialize_once();
  return has_cold_arena;
}

// This and the next three return null if the request is left to the plain function.
static void *allocate_uncached(size_t size, int flags) {
  if (size == 0 || !is_ready()) return NULL;
  void *block = mallocx(size, flags | cold_flags());
  // An alignment can put the block in a larger class.
  if (block) mark(block, kind_for(flags ? sallocx(block, 0) : size));
  return block;
}

__attribute__((noinline)) static void *refill_and_allocate(size_t size) {
  if (!is_ready()) return NULL;
  refill(kind_for(size));
  void *block = pop_cached(size);
  return block ? block : allocate_uncached(size ? size : 1, 0);
}

static inline void *allocate(size_t size, Hint hint) {
  if (!is_cold(hint)) return NULL;
  void *block = pop_cached(size);
  return block ? block : refill_and_allocate(size);
}

// jemalloc's classes are aligned to the largest power of two that divides their size, up to a page.
static inline void *allocate_aligned(size_t size, size_t alignment, Hint hint) {
  bool is_power_of_two = alignment != 0 && (alignment & (alignment - 1)) == 0;
  if (!is_cold(hint) || !is_power_of_two || size == 0) return NULL;
  if (size <= LARGEST_CACHED && alignment <= LARGEST_CACHED)
    return allocate((size + alignment - 1) & ~(alignment - 1), hint);
  return allocate_uncached(size, alignment_flag(alignment));
}

__attribute__((noinline)) static void release_uncached(void *block, Kind kind) {
  if (kind == UNCACHED)
    dallocx(block, cold_flags());
  else
    sdallocx(block, arena.classes[kind].size, cold_flags());
}

// False if the block is not cold.
static inline bool release(void *block) {
  Kind kind = kind_of(block);
  if (kind == NOT_COLD) return false;
  if (!push_cached(block, kind)) release_uncached(block, kind);
  return true;
}

void intercepted_free(void *block) {
  if (!release(block) && knows_next()) next_free(block);
}

#define DEFINE_DELETE(name)                                                 \
  void intercepted_##name(void *block, size_t second, size_t third) {       \
    if (!release(block) && knows_next()) next_##name(block, second, third); \
  }
FOR_EACH_DELETE(DEFINE_DELETE)

// Copies what fits into the new block, and frees the old one.
static void *move(void *block, void *new_block, size_t new_size) {
  size_t old_size = sallocx(block, 0);
  memcpy(new_block, block, old_size < new_size ? old_size : new_size);
  intercepted_free(block);
  return new_block;
}

// Without the hint the result is hot, so a cold block must leave its arena.
void *intercepted_realloc(void *block, size_t size) {
  if (!block || kind_of(block) == NOT_COLD) return knows_next() ? next_realloc(block, size) : NULL;
  void *hot = malloc(size ? size : 1);
  if (!hot) return NULL;
  move(block, hot, size);
  // What a size of 0 means is one of jemalloc's options.
  return size ? hot : next_realloc(hot, 0);
}

void *hinted_realloc(void *block, size_t size, Hint hint) {
  void *cold = NULL;
  if (!block) {
    cold = allocate(size, hint);
  } else if (size != 0 && kind_of(block) == NOT_COLD) {
    cold = allocate(size, hint);
    if (cold) move(block, cold, size);
  } else if (size != 0 && is_cold(hint)) {
    cold = rallocx(block, size, cold_flags());
    if (cold) mark(cold, kind_for(size));
  }
  return cold ? cold : intercepted_realloc(block, size);
}

void *hinted_malloc(size_t size, Hint hint) {
  void *block = allocate(size, hint);
  return block ? block : malloc(size);
}

void *hinted_calloc(size_t count, size_t size, Hint hint) {
  size_t total = 0;
  if (!is_cold(hint) || __builtin_mul_overflow(count, size, &total)) return calloc(count, size);
  // jemalloc knows which pages are zero already, and leaves them untouched.
  if (total > LARGEST_CACHED) {
    void *block = allocate_uncached(total, ZERO_FLAG);
    return block ? block : calloc(count, size);
  }
  void *block = allocate(total, hint);
  return block ? memset(block, 0, total) : calloc(count, size);
}

void *hinted_aligned_alloc(size_t alignment, size_t size, Hint hint) {
  void *block = allocate_aligned(size, alignment, hint);
  return block ? block : aligned_alloc(alignment, size);
}

int hinted_posix_memalign(void **result, size_t alignment, size_t size, Hint hint) {
  void *block = alignment >= sizeof(void *) ? allocate_aligned(size, alignment, hint) : NULL;
  if (!block) return posix_memalign(result, alignment, size);
  *result = block;
  return 0;
}

char *hinted_strdup(const char *text, Hint hint) {
  size_t size = strlen(text) + 1;
  void *block = allocate(size, hint);
  return block ? memcpy(block, text, size) : strdup(text);
}

#if COLDCALL_OPERATORS

#define DEFINE_NEW(name)                                                                             \
  void *hinted_##name(size_t size, Hint hint) {                                                      \
    void *block = allocate(size, hint);                                                              \
    return block ? block : plain_##name(size);                                                       \
  }                                                                                                  \
  void *hinted_##name##_nothrow(size_t size, const void *tag, Hint hint) {                           \
    void *block = allocate(size, hint);                                                              \
    return block ? block : plain_##name##_nothrow(size, tag);                                        \
  }                                                                                                  \
  void *hinted_##name##_aligned(size_t size, size_t alignment, Hint hint) {                          \
    void *block = allocate_aligned(size, alignment, hint);                                           \
    return block ? block : plain_##name##_aligned(size, alignment);                                  \
  }                                                                                                  \
  void *hinted_##name##_aligned_nothrow(size_t size, size_t alignment, const void *tag, Hint hint) { \
    void *block = allocate_aligned(size, alignment, hint);                                           \
    return block ? block : plain_##name##_aligned_nothrow(size, alignment, tag);                     \
  }

DEFINE_NEW(new)
DEFINE_NEW(array)

#endif
