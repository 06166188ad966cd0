// `--allocator count`: counts the bytes that are asked for with the cold hint, and leaves the rest to the
// program's allocator. At exit it prints them as the last line on stderr.
#define _GNU_SOURCE

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbols.h"

// Programs may use priorities from here on. Such a constructor runs first, and such a destructor last.
#define FIRST_PRIORITY 101

static atomic_size_t cold_bytes;
static atomic_size_t cold_allocations;

static inline void count_request(size_t count, size_t size) {
  size_t total = 0;
  if (__builtin_mul_overflow(count, size, &total)) return;
  atomic_fetch_add_explicit(&cold_bytes, total, memory_order_relaxed);
  atomic_fetch_add_explicit(&cold_allocations, 1, memory_order_relaxed);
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

// NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists.
#define DEFINE_FUNCTION(symbol, Result, parameters, arguments, elements) \
  Result hinted_##symbol parameters {                                    \
    count_request elements;                                              \
    return plain_##symbol arguments;                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define DEFINE_HINTED(shape, symbol, family) shape##_SIGNATURE(DEFINE_FUNCTION, symbol)
HINTED(DEFINE_HINTED)
