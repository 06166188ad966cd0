// What a thread does with a chunk that it holds: free blocks in it, and give it back.
//
// A thread that frees a block in another thread's chunk leaves mail: a bit for the block, and a flag in the chunk's `holder`.
// The flag makes the holder's next free miss its common path, and its attempt to give the chunk back fail. So mail is always
// read, and a thread that sleeps can keep no more from being reused than the few chunks that it holds.
#pragma once

#include "pages.h"

// A survey reads all of a chunk's marks, so it waits until this much has been freed.
enum { FREED_BETWEEN_SURVEYS = CHUNK_GRANULES / 8 };
// Less room than this is not worth a visit, and filling it would break the order of allocation.
enum { LEAST_ROOM_TO_LIST = CHUNK_GRANULES / 64 };

static inline _Noreturn void stop_at_bad_block(uintptr_t address) {
  stop("double free, or use of something that is no block, in the cold heap", address);
}

static ALWAYS_INLINE void note_freed(Chunk *chunk, Extent freed) {
  chunk->dirty_pages |= pages_under(freed.start, freed.end);
  chunk->freed_granules += length_of(freed);
}

static ALWAYS_INLINE void remove_block(Chunk *chunk, Extent block) {
  unmark_block(block);
  note_freed(chunk, block);
  chunk->live_blocks--;
}

static void read_mail(Chunk *chunk) {
  enum { PAGE_WORDS = PAGE_GRANULES / WORD_BITS };
  atomic_store(&chunk->holder, this_thread());
  for (uint64_t pages = atomic_exchange(&chunk->pages_with_mail, 0); pages; pages &= pages - 1) {
    size_t first = chunk_start(chunk) / WORD_BITS + (size_t)lowest_bit(pages) * PAGE_WORDS;
    for (size_t word = first; word < first + PAGE_WORDS; word++) {
      if (atomic_load(&zone.mail[word]) == 0) continue;
      for (uint64_t mail = atomic_exchange(&zone.mail[word], 0); mail; mail &= mail - 1) {
        Granule start = word * WORD_BITS + lowest_bit(mail);
        if (!starts_block(start)) stop_at_bad_block(address_of(start));
        remove_block(chunk, block_at(start));
      }
    }
  }
}

// True if the holder has let go meanwhile. Then this thread holds the chunk, and has read the mail itself.
static bool send_mail(Chunk *chunk, Granule start) {
  if (atomic_fetch_or(&zone.mail[start / WORD_BITS], bit_for(start)) & bit_for(start)) stop_at_bad_block(address_of(start));
  uint64_t page = pages_under(start, start + 1);
  if (!(atomic_load(&chunk->pages_with_mail) & page)) atomic_fetch_or(&chunk->pages_with_mail, page);

  uintptr_t holder = atomic_load(&chunk->holder);
  // If the chunk has gone to a span or out of use, the mail has been read.
  while (!(holder & HAS_MAIL) && holder != SPAN_START && holder != OUT_OF_USE) {
    bool is_free = holder == NOBODY;
    if (!atomic_compare_exchange_strong(&chunk->holder, &holder, is_free ? this_thread() : holder | HAS_MAIL)) continue;
    if (is_free) read_mail(chunk);
    return is_free;
  }
  return false;
}

static void relist(Chunk *chunk) {
  Survey found = survey(chunk);
  chunk->freed_granules = 0;
  set_longest_hole(chunk, found.free_granules >= LEAST_ROOM_TO_LIST ? found.longest_hole : 0);
  keep_or_purge(chunk, found.empty_pages);
}

static ALWAYS_INLINE void let_go(Chunk *chunk) {
  for (;;) {
    bool has_emptied = chunk->live_blocks == 0 && chunk->freed_granules > 0;
    if (has_emptied || chunk->freed_granules >= FREED_BETWEEN_SURVEYS) relist(chunk);
    uintptr_t holder = this_thread();
    if (LIKELY(atomic_compare_exchange_strong(&chunk->holder, &holder, NOBODY))) return;
    read_mail(chunk);
  }
}

// Holds so many empty chunks in a row, or none.
static bool hold_empty_chunks(Chunk *first, size_t count) {
  size_t held = 0;
  bool are_empty = true;
  while (are_empty && held < count && try_to_hold(&first[held])) are_empty = first[held++].live_blocks == 0;
  if (are_empty && held == count) return true;
  while (held > 0) let_go(&first[--held]);
  return false;
}

// That returns the address space, which `ulimit -v` counts, and the space on the disk.
static void unmap_if_unused(size_t region) {
  Chunk *first = &zone.chunks[region * REGION_CHUNKS];
  if (listed_in(region, EMPTY_LIST) != UINT64_MAX || listed_in(region, IDLE_LIST) != 0) return;
  if (!hold_empty_chunks(first, REGION_CHUNKS)) return;
  if (listed_in(region, IDLE_LIST) == 0 && unmap_region(region)) return;
  for (size_t index = 0; index < REGION_CHUNKS; index++) let_go(&first[index]);
}

static ALWAYS_INLINE void give_back(Chunk *chunk) {
  bool is_empty = chunk->live_blocks == 0;
  let_go(chunk);
  if (is_empty) unmap_if_unused(region_number(chunk));
}

// For a chunk that was taken off the lists.
static void relist_and_give_back(Chunk *chunk) {
  relist(chunk);
  give_back(chunk);
}

static void take_off_lists(Chunk *chunk) {
  set_longest_hole(chunk, 0);
  reuse_pages(chunk);
}

// Purges what has been idle for long. One thread does so in each second.
static void sweep(uint32_t now) {
  static _Atomic uint32_t last_sweep;
  if (LOAD(last_sweep) == now || atomic_exchange(&last_sweep, now) == now) return;
  for (size_t region = 0; region < region_count(); region++) {
    for (uint64_t bits = listed_in(region, IDLE_LIST); bits; bits &= bits - 1) {
      Chunk *chunk = &zone.chunks[region * REGION_CHUNKS + lowest_bit(bits)];
      if (!try_to_hold(chunk)) continue;
      purge_if_old(chunk, now);
      give_back(chunk);
    }
  }
}
