// What the stand-ins ask of the cold heap, for a runtime that has none.
#pragma once

#include "system.h"

enum { LARGE = 1 };

static inline bool heap_may_own(const void *block) { return (void)block, false; }
static inline bool heap_owns(const void *block) { return (void)block, false; }
static inline bool heap_free_quickly(void *block) { return (void)block, false; }
static inline void heap_free(void *block) { (void)block; }
static inline size_t heap_size_of(const void *block) { return (void)block, 0; }
static inline bool heap_resize(void *block, size_t size) { return (void)block, (void)size, false; }
static inline void heap_tidy(void) {}
