// The jemalloc arena that cold blocks come from, and its size classes.
#pragma once

#include <stdio.h>
#include <sys/mman.h>

#include "jemalloc_api.h"
#include "page_map.h"

enum { LARGEST_CACHED = 4096, SIZE_STEP = 8, MOST_CLASSES = 40, LONGEST_NAME = 64 };

typedef struct {
  size_t size;
  uint32_t blocks_per_slab;
} SizeClass;

// Written once, by `create_cold_arena`.
static struct {
  int flag;
  ExtentHooks *default_hooks;
  ExtentHooks hooks;
  // By kind, so the first is unused.
  SizeClass classes[MOST_CLASSES];
  Kind kind_by_size[LARGEST_CACHED / SIZE_STEP + 1];
} arena;

static inline Kind kind_for(size_t size) {
  return size <= LARGEST_CACHED ? arena.kind_by_size[(size + SIZE_STEP - 1) / SIZE_STEP] : UNCACHED;
}

static bool read_setting(const char *format, unsigned index, void *value, size_t size) {
  char name[LONGEST_NAME];
  (void)snprintf(name, sizeof name, format, index);
  return mallctl(name, value, &size, NULL, 0) == 0;
}

// Size classes depend on how jemalloc was configured.
static bool read_size_classes(void) {
  size_t size = 0;
  for (Kind kind = 1; size <= LARGEST_CACHED; kind++) {
    if (kind == MOST_CLASSES) return false;
    SizeClass *class = &arena.classes[kind];
    unsigned bin = kind - 1U;
    if (!read_setting("arenas.bin.%u.size", bin, &class->size, sizeof class->size)) return false;
    if (!read_setting("arenas.bin.%u.nregs", bin, &class->blocks_per_slab, sizeof class->blocks_per_slab)) return false;
    for (; size <= class->size && size <= LARGEST_CACHED; size += SIZE_STEP) arena.kind_by_size[size / SIZE_STEP] = kind;
  }
  return true;
}

// One touch would keep a whole huge page of cold blocks in memory.
static void *map_small_pages(ExtentHooks *hooks, void *address, size_t size, size_t alignment, bool *zero, bool *commit,
                             unsigned index) {
  (void)hooks;
  // To commit pages later, jemalloc would map them anew, without the advice.
  *commit = true;
  void *pages = arena.default_hooks->alloc(arena.default_hooks, address, size, alignment, zero, commit, index);
  if (!pages) return NULL;
  claim_pages(pages, size);
  int saved_errno = errno;
  madvise(pages, size, MADV_NOHUGEPAGE);
  errno = saved_errno;
  return pages;
}

static bool create_cold_arena(void) {
  unsigned index = 0;
  size_t size = sizeof index;
  if (!read_size_classes() || mallctl("arenas.create", &index, &size, NULL, 0) != 0) return false;
  if (!read_setting("arena.%u.extent_hooks", index, (void *)&arena.default_hooks, sizeof(ExtentHooks *))) return false;

  arena.hooks = *arena.default_hooks;
  arena.hooks.alloc = map_small_pages;
  // Without these hooks jemalloc purges free pages but keeps their addresses, which the page map relies on.
  arena.hooks.dalloc = NULL;
  arena.hooks.decommit = NULL;
  ExtentHooks *hooks = &arena.hooks;
  char name[LONGEST_NAME];
  (void)snprintf(name, sizeof name, "arena.%u.extent_hooks", index);
  arena.flag = arena_flag(index);
  return mallctl(name, NULL, NULL, (void *)&hooks, sizeof(ExtentHooks *)) == 0;
}
