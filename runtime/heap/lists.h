// Which thread holds a chunk, and the lists on which threads find chunks.
//
// A thread holds a chunk by writing its own name into it, and nobody waits for one: if a chunk is held, another will do.
// A list is one bit for each chunk. It is only a hint until the chunk is held, because only the holder changes the bits.
// So there is no lock here that a thread could queue on, or that fork could leave locked.
#pragma once

#include "layout.h"

static struct {
  _Atomic size_t length;
  // Searches go round the regions, so that a chunk gathers holes before its next turn.
  _Atomic size_t next_region;
} lists[LISTS];

// A search looks at this many chunks, of which some may be held or have only shorter holes.
enum { MOST_CANDIDATES = 16 };

// Never used twice. An address would be: a new thread in a forked child gets the stack of one that vanished with chunks held.
static THREAD_LOCAL uintptr_t thread_name = NO_NAME_YET;

static inline uintptr_t this_thread(void) {
  static _Atomic uintptr_t next_name = FIRST_NAME;
  if (UNLIKELY(thread_name == NO_NAME_YET)) thread_name = atomic_fetch_add(&next_name, 2);
  return thread_name;
}

static inline bool try_to_hold(Chunk *chunk) {
  uintptr_t holder = NOBODY;
  return LOAD(chunk->holder) == NOBODY && atomic_compare_exchange_strong(&chunk->holder, &holder, this_thread());
}

static inline uint64_t listed_in(size_t region, unsigned list) { return LOAD(zone.regions[region].listed[list]); }

static void add_to_list(const Chunk *chunk, unsigned list) {
  atomic_fetch_or(&zone.regions[region_number(chunk)].listed[list], bit_for(chunk_number(chunk)));
  if (atomic_fetch_add(&lists[list].length, 1) == 0) STORE(lists[list].next_region, region_number(chunk));
}

static void remove_from_list(const Chunk *chunk, unsigned list) {
  atomic_fetch_and(&zone.regions[region_number(chunk)].listed[list], ~bit_for(chunk_number(chunk)));
  atomic_fetch_sub(&lists[list].length, 1);
}

// Moves the chunk to the list for that length, or to none for 0.
static void set_longest_hole(Chunk *chunk, size_t granules) {
  size_t before = LOAD(chunk->longest_hole);
  STORE(chunk->longest_hole, granules);
  if (before && granules && highest_bit(before) == highest_bit(granules)) return;
  if (before) remove_from_list(chunk, highest_bit(before));
  if (granules) add_to_list(chunk, highest_bit(granules));
}

// Holds a chunk that is on both lists and seemed to have so long a hole. It stays on them.
static Chunk *hold_listed(unsigned list, unsigned also, size_t granules) {
  if (LOAD(lists[list].length) == 0 || LOAD(lists[also].length) == 0) return NULL;
  size_t count = region_count();
  size_t region = LOAD(lists[list].next_region);
  unsigned candidates = 0;
  for (size_t visited = 0; visited < count && candidates < MOST_CANDIDATES; visited++, region++) {
    if (region >= count) region = 0;
    for (uint64_t bits = listed_in(region, list) & listed_in(region, also); bits; bits &= bits - 1) {
      Chunk *chunk = &zone.chunks[region * REGION_CHUNKS + lowest_bit(bits)];
      candidates++;
      if (LOAD(chunk->longest_hole) < granules || !try_to_hold(chunk)) continue;
      STORE(lists[list].next_region, region);
      return chunk;
    }
  }
  STORE(lists[list].next_region, region);
  return NULL;
}
