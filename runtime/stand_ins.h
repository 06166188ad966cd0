// Defines a stand-in for each function of the allocator that `link_facts.h` lists, and finds the originals.
#pragma once

#include "mallctl.h"
#include "taken_over.h"

#define DEFINE_STAND_IN(shape, symbol, family, way) TAKE_##shape(symbol, family, way)
TAKEN_OVER(DEFINE_STAND_IN)

// Only the first search counts, because a later one could find a symbol that has been redirected to us.
static NEVER_INLINE void find_originals(void) {
#define FIND_WRAPPED(symbol)
#define FIND_EXPORTED(symbol)                           \
  if (!LOAD(original_##symbol)) {                       \
    Definition definition = find_in_libraries(#symbol); \
    STORE(original_##symbol, function_of(&definition)); \
  }
#define FIND_REBOUND FIND_EXPORTED
#define FIND(shape, symbol, family, way) FIND_##way(symbol)
  TAKEN_OVER(FIND)
}
