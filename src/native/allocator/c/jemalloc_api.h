// What is used of jemalloc 5's interface. A link command does not say where jemalloc's header is.
#pragma once

#include <stdbool.h>
#include <stddef.h>

void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t sallocx(const void *block, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);
int mallctl(const char *name, void *old_value, size_t *old_size, void *new_value, size_t new_size);
int mallctlnametomib(const char *name, size_t *mib, size_t *length);
int mallctlbymib(const size_t *mib, size_t length, void *old_value, size_t *old_size, void *new_value, size_t new_size);

// The flags of the first five.
enum { ZERO_FLAG = 0x40, NO_TCACHE_FLAG = 1 << 8 };
static inline int alignment_flag(size_t alignment) { return __builtin_ctzl(alignment); }
static inline int tcache_flag(unsigned tcache) { return (int)((tcache + 2) << 8); }
static inline int arena_flag(unsigned arena) { return (int)((arena + 1) << 20); }

// How an arena gets its pages and gives them back. Only `alloc` is called here, so the others have no signature.
typedef struct ExtentHooks {
  void *(*alloc)(struct ExtentHooks *hooks, void *address, size_t size, size_t alignment, bool *zero, bool *commit,
                 unsigned arena);
  void (*dalloc)(void);
  void (*destroy)(void);
  void (*commit)(void);
  void (*decommit)(void);
  void (*purge_lazy)(void);
  void (*purge_forced)(void);
  void (*split)(void);
  void (*merge)(void);
} ExtentHooks;

// The argument of `experimental.batch_alloc`, which jemalloc has since 5.3.
typedef struct {
  void **blocks;
  size_t count;
  size_t size;
  int flags;
} BatchRequest;
