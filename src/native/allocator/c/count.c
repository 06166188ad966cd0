// `--allocator count`: counts the bytes that are asked for with the cold hint, and leaves the rest to the
// program's allocator. At exit it prints them as the last line on stderr.
#define _GNU_SOURCE

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hinted.h"

// Programs may use priorities from here on. Such a constructor runs first, and such a destructor last.
#define FIRST_PRIORITY 101

static atomic_size_t cold_bytes;
static atomic_size_t cold_allocations;

static void count_request(size_t size, Hint hint) {
  if (is_cold(hint)) {
    atomic_fetch_add_explicit(&cold_bytes, size, memory_order_relaxed);
    atomic_fetch_add_explicit(&cold_allocations, 1, memory_order_relaxed);
  }
}

static void forget_parent(void) {
  cold_bytes = 0;
  cold_allocations = 0;
}

__attribute__((constructor(FIRST_PRIORITY))) static void count_each_process_apart(void) {
  pthread_atfork(NULL, NULL, forget_parent);
}

// The first newline ends any line that the program left open.
static void print_counts(void) {
  (void)fflush(NULL);
  dprintf(STDERR_FILENO, "\n{\"cold_bytes\": %zu, \"cold_allocations\": %zu}\n", atomic_load(&cold_bytes),
          atomic_load(&cold_allocations));
}

// A handler that is registered this late runs after the destructors of shared libraries too.
__attribute__((destructor(FIRST_PRIORITY))) static void print_counts_last(void) {
  if (atexit(print_counts) != 0) print_counts();
}

#define DEFINE_NEW(name)                                                                      \
  void *hinted_##name(size_t size, Hint hint) {                                               \
    count_request(size, hint);                                                                \
    return plain_##name(size);                                                                \
  }                                                                                           \
  void *hinted_##name##_nothrow(size_t size, const void *tag, Hint hint) {                    \
    count_request(size, hint);                                                                \
    return plain_##name##_nothrow(size, tag);                                                 \
  }                                                                                           \
  void *hinted_##name##_aligned(size_t size, size_t alignment, Hint hint) {                   \
    count_request(size, hint);                                                                \
    return plain_##name##_aligned(size, alignment);                                           \
  }                                                                                           \
  void *hinted_##name##_aligned_nothrow(size_t size, size_t alignment, const void *tag, Hint hint) { \
    count_request(size, hint);                                                                \
    return plain_##name##_aligned_nothrow(size, alignment, tag);                              \
  }

DEFINE_NEW(new)
DEFINE_NEW(array)

// In a static program that replaces some of these, a strong reference would bring in the C library's too.
#pragma weak malloc
#pragma weak calloc
#pragma weak realloc
#pragma weak aligned_alloc
#pragma weak posix_memalign
#pragma weak strdup

void *hinted_malloc(size_t size, Hint hint) {
  count_request(size, hint);
  return malloc(size);
}

void *hinted_calloc(size_t count, size_t size, Hint hint) {
  size_t total = 0;
  if (!__builtin_mul_overflow(count, size, &total)) count_request(total, hint);
  return calloc(count, size);
}

void *hinted_realloc(void *block, size_t size, Hint hint) {
  count_request(size, hint);
  return realloc(block, size);
}

void *hinted_aligned_alloc(size_t alignment, size_t size, Hint hint) {
  count_request(size, hint);
  return aligned_alloc(alignment, size);
}

int hinted_posix_memalign(void **result, size_t alignment, size_t size, Hint hint) {
  count_request(size, hint);
  return posix_memalign(result, alignment, size);
}

char *hinted_strdup(const char *text, Hint hint) {
  count_request(strlen(text) + 1, hint);
  return strdup(text);
}
