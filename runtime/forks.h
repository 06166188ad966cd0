// Stand-ins for the ways to fork that run no handlers. Without them, parent and child would share a spilled heap.
#pragma once

#include <sched.h>

#include "heap/heap.h"
// That comes first.
#include "families.h"

typedef int Fork(void);

#define TAKE_FORK(symbol, family, way)     \
  Fork taken_##symbol TAKEN_##way(symbol); \
  int taken_##symbol(void) {               \
    before_bare_fork();                    \
    return NEXT(Fork, symbol)();           \
  }

typedef int Clone(void *function, void *stack, int flags, void *argument, void *parent_id, void *tls, void *child_id);

#define TAKE_CLONE(symbol, family, way)                                                                                    \
  Clone taken_##symbol TAKEN_##way(symbol);                                                                                \
  int taken_##symbol(void *function, void *stack, int flags, void *argument, void *parent_id, void *tls, void *child_id) { \
    if (!(flags & CLONE_VM)) before_bare_fork();                                                                           \
    return NEXT(Clone, symbol)(function, stack, flags, argument, parent_id, tls, child_id);                                \
  }

static inline bool is_fork(long number, uintptr_t first_argument) {
  enum { CLONE3 = 435 };
  if (number == SYS_clone) return !(first_argument & CLONE_VM);
  // Its flags come first in a structure. Programs test for it with a bad pointer.
  if (number == CLONE3) return is_mapped(first_argument) && !(*(const uint64_t *)first_argument & CLONE_VM);
  return number == SYS_fork;
}

typedef long Syscall(long number, long first, long second, long third, long fourth, long fifth, long sixth);

#define TAKE_SYSCALL(symbol, family, way)                                                                   \
  Syscall taken_##symbol TAKEN_##way(symbol);                                                               \
  long taken_##symbol(long number, long first, long second, long third, long fourth, long fifth, long sixth) { \
    if (is_spilling() && is_fork(number, first)) before_bare_fork();                                        \
    return NEXT(Syscall, symbol)(number, first, second, third, fourth, fifth, sixth);                       \
  }
