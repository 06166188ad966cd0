// Each thread's cache of free cold blocks.
//
// jemalloc's own cache for a thread mixes the blocks of all arenas, so cold blocks get a second, explicit tcache.
// Only mallocx and its relatives can name that, and they are much slower than malloc. So a small stack for each size
// class stands in front, and is filled a batch at a time:
//
//     hinted call ◄─ stack ◄─ batch ─ explicit tcache ◄─ cold arena
//            free ─► stack ─ if full ─► explicit tcache ─► cold arena
//
// Every block stays a block of jemalloc's, so code that knows nothing of this file may free it or ask for its size.
#pragma once

#include <pthread.h>

#include "cold_arena.h"

enum { STACK_DEPTH = 63, LARGEST_BATCH = 32, LONGEST_MIB = 4 };

typedef struct {
  size_t count;
  void *blocks[STACK_DEPTH];
} Stack;

typedef struct {
  unsigned tcache;
  // For mallocx and its relatives.
  int flags;
  Stack stacks[MOST_CLASSES];
} ThreadCache;

// As jemalloc's own, since any other model may allocate.
#define THREAD_LOCAL static _Thread_local __attribute__((tls_model("initial-exec")))

THREAD_LOCAL ThreadCache *thread_cache;
// A thread gets one cache at most. Without it, as while it exits, it goes to the arena for each block.
THREAD_LOCAL bool has_asked_for_cache;

static pthread_key_t cache_key;
static size_t batch_mib[LONGEST_MIB];
// 0 if this jemalloc has no batches.
static size_t batch_mib_length;

static void destroy_thread_cache(void *value) {
  ThreadCache *cache = value;
  thread_cache = NULL;
  for (size_t kind = 0; kind < MOST_CLASSES; kind++) {
    Stack *stack = &cache->stacks[kind];
    for (size_t i = 0; i < stack->count; i++) dallocx(stack->blocks[i], cache->flags);
  }
  mallctl("tcache.destroy", NULL, NULL, &cache->tcache, sizeof cache->tcache);
  dallocx(cache, NO_TCACHE_FLAG);
}

static bool prepare_thread_caches(void) {
  size_t length = LONGEST_MIB;
  if (mallctlnametomib("experimental.batch_alloc", batch_mib, &length) == 0) batch_mib_length = length;
  return pthread_key_create(&cache_key, destroy_thread_cache) == 0;
}

__attribute__((cold)) static void create_thread_cache(void) {
  has_asked_for_cache = true;
  ThreadCache *cache = mallocx(sizeof(ThreadCache), ZERO_FLAG | NO_TCACHE_FLAG);
  if (!cache) return;
  size_t size = sizeof cache->tcache;
  if (mallctl("tcache.create", &cache->tcache, &size, NULL, 0) != 0) {
    dallocx(cache, NO_TCACHE_FLAG);
    return;
  }
  cache->flags = arena.flag | tcache_flag(cache->tcache);
  thread_cache = cache;
  if (pthread_setspecific(cache_key, cache) != 0) destroy_thread_cache(cache);
}

// The flags that send a call of mallocx or a relative to the cold arena.
static inline int cold_flags(void) {
  if (!thread_cache && !has_asked_for_cache) {
    int saved_errno = errno;
    create_thread_cache();
    errno = saved_errno;
  }
  return thread_cache ? thread_cache->flags : arena.flag | NO_TCACHE_FLAG;
}

// Null if the thread has no such block at hand.
static inline void *pop_cached(size_t size) {
  ThreadCache *cache = thread_cache;
  if (!cache || size > LARGEST_CACHED) return NULL;
  Stack *stack = &cache->stacks[kind_for(size)];
  return stack->count ? stack->blocks[--stack->count] : NULL;
}

static inline bool push_cached(void *block, Kind kind) {
  ThreadCache *cache = thread_cache;
  if (!cache || kind == UNCACHED) return false;
  Stack *stack = &cache->stacks[kind];
  if (stack->count == STACK_DEPTH) return false;
  stack->blocks[stack->count++] = block;
  return true;
}

// Fills an empty stack, if batches can.
static void refill(Kind kind) {
  int flags = cold_flags();
  if (!thread_cache || kind == UNCACHED || batch_mib_length == 0) return;
  // For a slab's worth or more, jemalloc takes a new slab and leaves the holes in the old ones.
  size_t count = arena.classes[kind].blocks_per_slab - 1;
  if (count == 0) return;

  Stack *stack = &thread_cache->stacks[kind];
  BatchRequest request = {stack->blocks, count < LARGEST_BATCH ? count : LARGEST_BATCH, arena.classes[kind].size, flags};
  size_t size = sizeof stack->count;
  mallctlbymib(batch_mib, batch_mib_length, &stack->count, &size, &request, sizeof request);
  for (size_t i = 0; i < stack->count; i++) mark(stack->blocks[i], kind);
}
