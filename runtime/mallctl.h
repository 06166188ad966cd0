// jemalloc's controls, of which three are given blocks.
//
// For a cold block or a sample they get one of jemalloc's own of the same size, so the answer is one that a caller can expect.
#pragma once

#include <errno.h>

#include "families.h"

static const char *const CONTROLS_OF_BLOCKS[] = {
    "arenas.lookup",
    "experimental.utilization.query",
    "experimental.utilization.batch_query",
};
enum { CONTROL_COUNT = sizeof CONTROLS_OF_BLOCKS / sizeof *CONTROLS_OF_BLOCKS, LONGEST_CONTROL = 3 };

typedef int Mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);
typedef int MallctlByMib(const size_t *mib, size_t length, void *old, size_t *old_size, void *new, size_t new_size);
typedef int NameToMib(const char *name, size_t *mib, size_t *length);

static inline bool is_name_given_blocks(const char *name) {
  for (size_t index = 0; index < CONTROL_COUNT; index++) {
    if (strcmp(name, CONTROLS_OF_BLOCKS[index]) == 0) return true;
  }
  return false;
}

static inline bool is_mib_given_blocks(NameToMib *name_to_mib, const size_t *mib, size_t length) {
  for (size_t index = 0; index < CONTROL_COUNT; index++) {
    size_t known[LONGEST_CONTROL];
    size_t known_length = LONGEST_CONTROL;
    if (name_to_mib(CONTROLS_OF_BLOCKS[index], known, &known_length) != 0) continue;
    if (known_length == length && memcmp(known, mib, length * sizeof *mib) == 0) return true;
  }
  return false;
}

// Whether a control's input could be pointers, of which one is ours.
static inline bool may_list_our_block(void *const *blocks, size_t size) {
  if (!blocks || size % sizeof *blocks != 0 || (uintptr_t)blocks % sizeof *blocks != 0) return false;
  for (size_t index = 0; index < size / sizeof *blocks; index++) {
    if (may_be_ours(blocks[index])) return true;
  }
  return false;
}

static inline void free_substitutes(const Family *family, void **substitutes, void *const *blocks, size_t size) {
  for (size_t index = 0; index < size / sizeof *blocks; index++) {
    if (substitutes[index] != blocks[index]) family_free(family, substitutes[index]);
  }
  family_free(family, (void *)substitutes);
}

// NULL if there is no memory.
static inline void **substitute(const Family *family, void *const *blocks, size_t size) {
  void **substitutes = (void **)family_malloc(family, size);
  for (size_t index = 0; substitutes && index < size / sizeof *blocks; index++) {
    bool is_ours = heap_owns(blocks[index]) || is_sample(blocks[index]);
    substitutes[index] = is_ours ? family_malloc(family, size_of_block(family, twin_or_same(blocks[index]))) : blocks[index];
    if (substitutes[index] || !blocks[index]) continue;
    free_substitutes(family, substitutes, blocks, index * sizeof *blocks);
    return NULL;
  }
  return substitutes;
}

// The body of both stand-ins. The macro's last arguments name the control.
#define CALL_CONTROL(next, family, is_given_blocks, ...)                                 \
  if (!may_list_our_block(new, new_size) || !(is_given_blocks)) {                       \
    return next(__VA_ARGS__, old, old_size, new, new_size);                              \
  }                                                                                      \
  void **substitutes = substitute(family, new, new_size);                                \
  if (!substitutes) return EAGAIN;                                                       \
  int result = next(__VA_ARGS__, old, old_size, (void *)substitutes, new_size);          \
  free_substitutes(family, substitutes, new, new_size);                                  \
  return result

#define TAKE_MALLCTL(symbol, family, way)                                                          \
  Mallctl taken_##symbol TAKEN_##way(symbol);                                                      \
  int taken_##symbol(const char *name, void *old, size_t *old_size, void *new, size_t new_size) {  \
    CALL_CONTROL(NEXT(Mallctl, symbol), &family_##family, is_name_given_blocks(name), name);       \
  }

#define TAKE_MALLCTLBYMIB(symbol, family, way)                                                                      \
  MallctlByMib taken_##symbol TAKEN_##way(symbol);                                                                  \
  int taken_##symbol(const size_t *mib, size_t length, void *old, size_t *old_size, void *new, size_t new_size) {   \
    bool is_given_blocks = may_list_our_block(new, new_size) && is_mib_given_blocks(name_to_mib_of_##family, mib, length); \
    CALL_CONTROL(NEXT(MallctlByMib, symbol), &family_##family, is_given_blocks, mib, length);                       \
  }

#define DECLARE_NAME_TO_MIB(family, mallctl, name_to_mib) \
  NameToMib name_to_mib_of_##family __asm__(#name_to_mib) __attribute__((weak));
JEMALLOCS(DECLARE_NAME_TO_MIB)

// With these options a program may count on what a new or a freed block holds.
static inline bool fills_blocks(Mallctl *mallctl) {
  bool zero = false;
  size_t size = sizeof zero;
  if (mallctl("opt.zero", &zero, &size, NULL, 0) == 0 && zero) return true;
  const char *junk = NULL;
  size = sizeof junk;
  return mallctl("opt.junk", (void *)&junk, &size, NULL, 0) == 0 && strcmp(junk, "false") != 0;
}
