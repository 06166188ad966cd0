// Blocks that are larger than a chunk. Each takes a row of empty chunks, its span, and has no marks.
//
// The first chunk has the block's size. The pages after the block are not touched, and it can grow into them.
#pragma once

#include "chunks.h"

static inline bool starts_span(const void *block) {
  return (uintptr_t)block % CHUNK == 0 && LOAD(chunk_around(granule_at(block))->holder) == SPAN_START;
}

static inline size_t span_size(const Chunk *first) { return (size_t)first->span_pages * PAGE; }
static inline size_t chunks_for(size_t size) { return round_up(size, CHUNK) / CHUNK; }

// The lowest row that it can get.
static Chunk *hold_row(size_t count) {
  size_t in_a_row = 0;
  for (size_t region = 0; region < region_count(); region++) {
    uint64_t empty = listed_in(region, EMPTY_LIST);
    if (!empty) in_a_row = 0;
    for (size_t index = 0; empty && index < REGION_CHUNKS; index++) {
      in_a_row = empty & bit_for(index) ? in_a_row + 1 : 0;
      if (in_a_row < count) continue;
      Chunk *first = &zone.chunks[region * REGION_CHUNKS + index + 1 - count];
      if (hold_empty_chunks(first, count)) return first;
      in_a_row = 0;
    }
  }
  return NULL;
}

// The span has `room` bytes, which are at least `size`.
static void *allocate_span(size_t size, size_t room, bool must_be_zero) {
  size_t count = chunks_for(room);
  Chunk *first = NULL;
  while (!(first = hold_row(count))) {
    if (add_chunks(count)) continue;
    // What was mapped before the failure may be address space that the program's allocator now needs.
    for (size_t region = 0; region < region_count(); region++) unmap_if_unused(region);
    return NULL;
  }
  first->span_chunks = count;
  first->span_pages = round_up(size, PAGE) / PAGE;
  Extent block = {chunk_start(first), chunk_start(first) + span_size(first) / GRANULE};
  for (Chunk *chunk = first; chunk < first + count; chunk++) {
    take_off_lists(chunk);
    purge(chunk, chunk->dirty_pages & (must_be_zero ? UINT64_MAX : ~pages_in(chunk, block)));
    if (must_be_zero) zero_used_pages(chunk, block);
    atomic_store(&chunk->holder, chunk == first ? SPAN_START : OUT_OF_USE);
  }
  return (void *)address_of(chunk_start(first));
}

// Gives up the block's bytes from `size` on, and the chunks that it then no longer needs.
static void cut_span(Chunk *first, size_t size) {
  Extent cut = {chunk_start(first) + round_up(size, PAGE) / GRANULE, chunk_start(first) + span_size(first) / GRANULE};
  Chunk *end = first + first->span_chunks;
  first->span_pages = round_up(size, PAGE) / PAGE;
  first->span_chunks = chunks_for(size);
  for (Chunk *chunk = chunk_around(cut.start); chunk < end; chunk++) {
    uint64_t pages = pages_in(chunk, cut);
    if (chunk_start(chunk) < cut.start) {
      purge(chunk, pages);
      continue;
    }
    chunk->dirty_pages |= pages;
    atomic_store(&chunk->holder, this_thread());
    relist_and_give_back(chunk);
  }
}

static void free_span(Chunk *first) {
  uintptr_t holder = SPAN_START;
  if (!atomic_compare_exchange_strong(&first->holder, &holder, OUT_OF_USE)) stop_at_bad_block(address_of(chunk_start(first)));
  cut_span(first, 0);
}

static bool resize_span(Chunk *first, size_t size) {
  if (chunks_for(size) > first->span_chunks) return false;
  if (round_up(size, PAGE) < span_size(first)) cut_span(first, size);
  first->span_pages = round_up(size, PAGE) / PAGE;
  return true;
}
