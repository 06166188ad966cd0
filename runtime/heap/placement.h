// Where a thread puts its next block.
//
// Blocks of every size go into the thread's run, one after the other. So they lie in the order of their allocation, and what is
// made together is touched together. The exception is a block that fits a short hole:
//
//     holes, in granules     2   30    5     the run
//     a block of 24          2    6    5
//     a block of 4           2    6    1
//     a block of 9           2    6    1     9
#pragma once

#include "threads.h"

static ALWAYS_INLINE void *add_block(Chunk *chunk, Extent block) {
  chunk->live_blocks++;
  mark_block(block);
  return not_null(address_of(block.start));
}

static ALWAYS_INLINE void *take_from_run(size_t granules) {
  Extent block = {thread.next, thread.next + granules};
  thread.next = block.end;
  return add_block(thread.run_chunk, block);
}

// A block has taken these granules in another way than from the run.
static inline void move_run_past(Extent taken) {
  if (chunk_around(taken.start) != thread.run_chunk) return;
  if (thread.next < taken.start || thread.next >= taken.end) return;
  thread.next = taken.end;
  if (thread.end < thread.next) thread.end = thread.next;
}

// A program that frees what it has just allocated gets the same few pages again.
static ALWAYS_INLINE void rewind_run(Extent freed) {
  if (thread.next == freed.end) thread.next = freed.start;
  if (thread.run_chunk->live_blocks == 0) {
    thread.next = freed.start - freed.start % CHUNK_GRANULES;
    thread.end = thread.next + CHUNK_GRANULES;
  }
}

// From the lowest of these lists that has a chunk with so long a hole.
static Chunk *hold_best_fit(unsigned first_list, unsigned end_list, size_t granules) {
  if (first_list < highest_bit(granules)) first_list = highest_bit(granules);
  for (unsigned list = first_list; list < end_list; list++) {
    Chunk *chunk = hold_listed(list, list, granules);
    if (chunk) return chunk;
  }
  return NULL;
}

// NULL if the hole is gone, or its chunk is held.
static ALWAYS_INLINE void *fill_hole(Note note, size_t granules) {
  Chunk *chunk = chunk_around(note.start);
  // An empty chunk is left whole, for a run or a span.
  if (!hold_for_change(chunk) || chunk->live_blocks == 0 || !may_start_hole(note.start)) return NULL;
  Extent block = {note.start, note.start + granules};
  Granule noted_end = note.start + note.length;
  Granule hole_end = next_start(note.start, noted_end);
  if (hole_end < block.end) return NULL;
  add_note(&thread.memory->holes, (Extent){block.end, hole_end < noted_end ? hole_end : noted_end});
  move_run_past(block);
  return add_block(chunk, block);
}

// Takes notes in a chunk that has room for the block, and puts it there.
static NEVER_INLINE void *explore(size_t granules) {
  give_back_borrowed();
  for (Chunk *chunk; (chunk = hold_best_fit(0, LONG_LIST, granules));) {
    borrow(chunk);
    if (!has_thread_memory()) return NULL;
    Extent hole = note_holes_of(&thread.memory->holes, chunk, granules);
    void *block = NULL;
    if (length_of(hole) > 0) {
      add_note(&thread.memory->holes, (Extent){hole.start + granules, hole.end});
      block = add_block(chunk, (Extent){hole.start, hole.start + granules});
    }
    relist(chunk);
    if (block) return block;
  }
  return NULL;
}

static ALWAYS_INLINE void *place_in_short_hole(size_t granules) {
  void *block = NULL;
  for (Note note; !block && thread.memory && (note = take_note(&thread.memory->holes, granules)).length > 0;) {
    block = fill_hole(note, granules);
  }
  if (!block) block = explore(granules);
  if (!block) thread.most_to_fit = granules - 1;
  return block;
}

// The thread has just freed this block in its borrowed chunk.
static inline void note_hole_around(Extent freed) {
  Extent hole = hole_around(freed);
  if (add_note(&thread.memory->holes, hole) && length_of(hole) > thread.most_to_fit) thread.most_to_fit = length_of(hole);
}

static Chunk *hold_chunk_for_run(size_t granules) {
  Chunk *chunk = hold_best_fit(LONG_LIST, EMPTY_LIST, granules);
  if (!chunk) chunk = hold_listed(EMPTY_LIST, IDLE_LIST, CHUNK_GRANULES);
  while (!chunk) {
    chunk = hold_listed(EMPTY_LIST, EMPTY_LIST, CHUNK_GRANULES);
    if (!chunk && !add_chunks(1)) return NULL;
  }
  return chunk;
}

// In the chunk's first hole with so much room at that alignment. The list may have promised one that is gone.
static bool start_run(Chunk *chunk, size_t granules, size_t alignment) {
  take_off_lists(chunk);
  thread.run_chunk = chunk;
  Granule limit = chunk_end(chunk);
  for (Extent hole = next_hole(chunk_start(chunk), limit); hole.start < limit; hole = next_hole(hole.end, limit)) {
    if (round_up(hole.start, alignment) + granules > hole.end) continue;
    thread.next = round_up(hole.start, alignment);
    thread.end = hole.end;
    return true;
  }
  return false;
}

static NEVER_INLINE bool renew_run(size_t granules, size_t alignment) {
  give_back_borrowed();
  sweep(current_second());
  thread.most_to_fit = LARGE_GRANULES - 1;
  size_t wanted = granules > LARGE_GRANULES ? granules : LARGE_GRANULES;
  size_t with_padding = wanted + alignment - 1 < CHUNK_GRANULES ? wanted + alignment - 1 : CHUNK_GRANULES;
  for (;;) {
    end_run();
    Chunk *chunk = hold_chunk_for_run(with_padding);
    if (!chunk) return false;
    if (start_run(chunk, wanted, alignment)) return true;
  }
}

// Sizes are in granules. The thread then holds the block's chunk. NULL if there is no memory.
static ALWAYS_INLINE void *place(size_t granules, size_t alignment) {
  if (UNLIKELY(!may_keep_chunks())) return NULL;
  bool needs_new_run = round_up(thread.next, alignment) + granules > thread.end;
  if (granules < LARGE_GRANULES && alignment == 1 && (granules <= thread.most_to_fit || needs_new_run)) {
    void *block = place_in_short_hole(granules);
    if (block) return block;
  }
  if (needs_new_run && !renew_run(granules, alignment)) return NULL;
  thread.next = round_up(thread.next, alignment);
  return take_from_run(granules);
}
