// Blocks and holes, as two bits for each granule.
//
//     granules   A A A . . B C C . . .
//     starts     1 0 0 0 0 1 1 0 0 0 0
//     ends       0 0 1 0 0 1 0 1 0 0 0
//
// A block reaches from its start to the next end. A hole is whatever lies between an end and the next start, so clearing
// B's two bits joins it to the hole before it, with no further work.
#pragma once

#include "layout.h"

typedef struct {
  Granule start, end;
} Extent;

static inline size_t length_of(Extent extent) { return extent.end - extent.start; }

static inline Extent overlap(Extent one, Extent other) {
  Granule start = one.start > other.start ? one.start : other.start;
  Granule end = one.end < other.end ? one.end : other.end;
  return (Extent){start, end > start ? end : start};
}

static inline uint64_t pages_in(const Chunk *chunk, Extent extent) {
  Extent part = overlap(extent, (Extent){chunk_start(chunk), chunk_end(chunk)});
  return length_of(part) ? pages_under(part.start, part.end) : 0;
}

static inline Marks *marks_for(Granule granule) { return &zone.marks[granule / WORD_BITS]; }

// Only a chunk's holder writes, so these need no locked instruction.
static inline void set_bit(Word *word, size_t index) { STORE(*word, LOAD(*word) | bit_for(index)); }
static inline void clear_bit(Word *word, size_t index) { STORE(*word, LOAD(*word) & ~bit_for(index)); }

static ALWAYS_INLINE void mark_block(Extent block) {
  set_bit(&marks_for(block.start)->starts, block.start);
  set_bit(&marks_for(block.end - 1)->ends, block.end - 1);
}

static ALWAYS_INLINE void unmark_block(Extent block) {
  clear_bit(&marks_for(block.start)->starts, block.start);
  clear_bit(&marks_for(block.end - 1)->ends, block.end - 1);
}

static inline bool starts_block(Granule granule) { return LOAD(marks_for(granule)->starts) >> granule % WORD_BITS & 1; }

// Any thread may ask, since no mark within a live block changes.
static ALWAYS_INLINE Extent block_at(Granule start) {
  const Marks *marks = marks_for(start);
  Granule from = start;
  uint64_t ends = LOAD(marks->ends) >> start % WORD_BITS;
  while (!ends) {
    from = (from | (WORD_BITS - 1)) + 1;
    ends = LOAD((++marks)->ends);
  }
  return (Extent){start, from + lowest_bit(ends) + 1};
}

// The first start of a block from `from` on. If there is none before `limit`, the result is at least `limit`.
static inline Granule next_start(Granule from, Granule limit) {
  while (from < limit) {
    uint64_t starts = LOAD(marks_for(from)->starts) >> from % WORD_BITS;
    if (starts) return from + lowest_bit(starts);
    from = (from | (WORD_BITS - 1)) + 1;
  }
  return from;
}

// The first granule after the block at `block` that follows an end and is no start, or else `limit`.
static inline Granule next_gap(Granule block, Granule limit) {
  uint64_t wanted = -bit_for(block);
  uint64_t carry = 0;
  for (Granule first = block - block % WORD_BITS; first < limit; first += WORD_BITS) {
    const Marks *marks = marks_for(first);
    uint64_t ends = LOAD(marks->ends);
    uint64_t gaps = (ends << 1 | carry) & ~LOAD(marks->starts) & wanted;
    if (gaps) return first + lowest_bit(gaps);
    carry = ends >> (WORD_BITS - 1);
    wanted = UINT64_MAX;
  }
  return limit;
}

// `from` is in a hole or at the start of a block, and `limit` is the end of its chunk. Past the last hole the result is empty.
static inline Extent next_hole(Granule from, Granule limit) {
  Granule start = from < limit && starts_block(from) ? next_gap(from, limit) : from;
  return (Extent){start, next_start(start, limit)};
}

// If so, and it starts no block, a hole starts there.
static inline bool may_start_hole(Granule granule) {
  return granule % CHUNK_GRANULES == 0 || LOAD(marks_for(granule - 1)->ends) >> (granule - 1) % WORD_BITS & 1;
}

static ALWAYS_INLINE bool is_between_blocks(Extent block) {
  return (block.end % CHUNK_GRANULES == 0 || starts_block(block.end)) && may_start_hole(block.start);
}

// The hole that these free granules are part of.
static ALWAYS_INLINE Extent hole_around(Extent part) {
  Granule first_of_chunk = part.start - part.start % CHUNK_GRANULES;
  Granule first = part.start - part.start % WORD_BITS;
  uint64_t ends = LOAD(marks_for(first)->ends) & (bit_for(part.start) - 1);
  while (!ends && first > first_of_chunk) {
    first -= WORD_BITS;
    ends = LOAD(marks_for(first)->ends);
  }
  return (Extent){ends ? first + highest_bit(ends) + 1 : first, next_start(part.end, first_of_chunk + CHUNK_GRANULES)};
}

typedef struct {
  size_t longest_hole, free_granules;
  uint64_t empty_pages;
} Survey;

static inline Survey survey(const Chunk *chunk) {
  if (chunk->live_blocks == 0) return (Survey){CHUNK_GRANULES, CHUNK_GRANULES, UINT64_MAX};
  Survey found = {0};
  Granule limit = chunk_end(chunk);
  for (Extent hole = next_hole(chunk_start(chunk), limit); hole.start < limit; hole = next_hole(hole.end, limit)) {
    found.free_granules += length_of(hole);
    if (length_of(hole) > found.longest_hole) found.longest_hole = length_of(hole);
    Extent pages = {round_up(hole.start, PAGE_GRANULES), hole.end - hole.end % PAGE_GRANULES};
    if (pages.start < pages.end) found.empty_pages |= pages_under(pages.start, pages.end);
  }
  return found;
}
