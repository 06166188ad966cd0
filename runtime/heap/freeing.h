// How a thread frees a marked block: in a chunk that it holds or can borrow, as a spare, or by mail.
#pragma once

#include "placement.h"
#include "spares.h"

static NEVER_INLINE void give_back_emptied(void) { give_back_borrowed(); }

static ALWAYS_INLINE void free_in_held_chunk(Chunk *chunk, Extent block) {
  remove_block(chunk, block);
  if (chunk == thread.run_chunk) {
    rewind_run(block);
  } else if (UNLIKELY(chunk->live_blocks == 0)) {
    give_back_emptied();
  }
}

static void free_for_good(Extent block) {
  Chunk *chunk = chunk_around(block.start);
  if (hold_for_change(chunk)) {
    // The mail may have been about this very block.
    if (!starts_block(block.start)) stop_at_bad_block(address_of(block.start));
    free_in_held_chunk(chunk, block);
    if (thread.memory && chunk == thread.borrowed) note_hole_around(block);
  } else if (send_mail(chunk, block.start)) {
    borrow(chunk);
  }
}

static void free_spares(void) {
  for (size_t size = 0; size < SPARE_SIZES; size++) {
    while (thread.spare_counts[size] > 0) free_for_good(block_at(take_spare(size)));
  }
}

static void give_back_all(void) {
  free_spares();
  give_back_borrowed();
  end_run();
}

static void end_thread(void *unused) {
  (void)unused;
  thread.state = ENDED_THREAD;
  give_back_all();
  drop_thread_memory();
}

static NEVER_INLINE void free_slowly(Extent block) {
  bool may_keep = may_keep_chunks();
  if (may_keep) has_thread_memory();
  free_for_good(block);
  if (thread.frees_in_a_row == MOST_FREES_IN_A_ROW) free_spares();
  if (!may_keep) give_back_borrowed();
}

static NEVER_INLINE void free_now(Extent block) {
  Chunk *chunk = chunk_around(block.start);
  if (UNLIKELY(is_spare(block.start))) stop_at_bad_block(address_of(block.start));
  if (LIKELY(LOAD(chunk->holder) == thread_name && thread.frees_in_a_row != MOST_FREES_IN_A_ROW)) {
    free_in_held_chunk(chunk, block);
  } else {
    free_slowly(block);
  }
}

// A block that is freed twice has a name or mail, or is no longer marked.
static ALWAYS_INLINE void free_marked_block(Granule start) {
  Extent block = block_at(start);
  thread.frees_in_a_row++;
  bool may_be_freed = LOAD(*spare_name_at(start)) || LOAD(chunk_around(start)->pages_with_mail);
  if (UNLIKELY(may_be_freed) || !keep_as_spare(block)) free_now(block);
}
