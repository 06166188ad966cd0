// Blocks that the program has freed, and that a thread keeps for its next requests of their size.
//
// To change the marks takes a hold on the chunk, and so a locked instruction, which makes the processor wait for all its earlier
// cache misses. That would triple the cost of replacing blocks all over a large heap. A spare stays marked as a block.
//
// A block beside a hole is never kept. It would be used again and again in that place, and keep the hole from growing. A heap of
// mixed sizes then ends up a third larger.
//
// A second free must still be caught, in any thread. So a byte for each four granules names the one spare that may start there.
// Two threads may write it at once. Then one spare goes unnamed, but no live block is ever named.
#pragma once

#include "threads.h"

// For each number of granules: the length that such a block gets, and which of the sizes of spares that is.
static struct {
  uint16_t length, size;
} roundings[LARGEST_SPARE + 1];

// So that a spare fits exactly, a length from 33 to 64 granules is even, one up to 128 a multiple of 4, and one up to 256 of 8.
static void list_roundings(void) {
  for (size_t granules = 1; granules <= LARGEST_SPARE; granules++) {
    unsigned bits = highest_bit((granules - 1) | 31) - 4;
    roundings[granules].length = round_up(granules, (size_t)1 << bits);
    roundings[granules].size = ((granules - 1) >> bits) + (size_t)16 * bits;
  }
}

static inline _Atomic uint8_t *spare_name_at(Granule start) { return &zone.spare_names[start / GRANULES_PER_NAME]; }
static inline uint8_t spare_name_for(Granule start) { return start % GRANULES_PER_NAME + 1; }
static inline bool is_spare(Granule start) { return LOAD(*spare_name_at(start)) == spare_name_for(start); }

// No spare is named there yet.
static ALWAYS_INLINE bool keep_as_spare(Extent block) {
  if (thread.frees_in_a_row >= thread.most_frees_in_a_row || length_of(block) > LARGEST_SPARE) return false;
  if (!is_between_blocks(block)) return false;
  size_t size = roundings[length_of(block)].size;
  size_t count = thread.spare_counts[size];
  if (UNLIKELY(count == SPARES_PER_SIZE)) return false;
  thread.memory->spares[size][count] = block.start;
  thread.spare_counts[size] = count + 1;
  STORE(*spare_name_at(block.start), spare_name_for(block.start));
  return true;
}

// The thread has one of that size.
static ALWAYS_INLINE Granule take_spare(size_t size) {
  Granule start = thread.memory->spares[size][--thread.spare_counts[size]];
  // A neighbour's name can be here only after a race, and is then lost too.
  STORE(*spare_name_at(start), 0);
  return start;
}
