// Gives empty pages back to the kernel.
//
// A page without a block is idle until it is purged. To purge each at once would cost a program that frees and allocates in
// rounds a page fault for every page of every round. To wait would cost one that frees much and then sleeps, as the heap has no
// thread of its own. So there is an allowance of idle pages, which starts small and grows by each page that was purged in vain:
//
//     round 1   frees 20 MB       4 MB stay idle, 16 MB are purged
//     round 2   takes them again  the allowance is now 20 MB, so all stay
//     a pause                     a sweep purges what has been idle for two seconds, and the allowance falls again
#pragma once

#include <time.h>

#include "marks.h"
#include "regions.h"

enum { LEAST_ALLOWANCE = (4 << 20) / PAGE, MOST_ALLOWANCE = (64 << 20) / PAGE, SECONDS_TO_KEEP = 2 };

static _Atomic long idle_pages;
static _Atomic long allowance = LEAST_ALLOWANCE;

static uint32_t current_second(void) {
  struct timespec now = {0};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec;
}

// Threads may overwrite each other's changes, which does an estimate no harm.
static void change_allowance(long pages) {
  long changed = LOAD(allowance) + pages;
  if (changed < LEAST_ALLOWANCE) changed = LEAST_ALLOWANCE;
  STORE(allowance, changed < MOST_ALLOWANCE ? changed : MOST_ALLOWANCE);
}

static void set_idle_pages(Chunk *chunk, unsigned count) {
  if (count == chunk->idle_pages) return;
  if (chunk->idle_pages == 0) add_to_list(chunk, IDLE_LIST);
  if (count == 0) remove_from_list(chunk, IDLE_LIST);
  idle_pages += (long)count - chunk->idle_pages;
  chunk->idle_pages = count;
}

// No block lies on these pages, or only one that may lose its bytes.
static void purge(Chunk *chunk, uint64_t pages) {
  bool comes_back_as_zeros = LOAD(zone.regions[region_number(chunk)].backing) == ANONYMOUS;
  while (pages) {
    // Adding its lowest bit clears the first group of neighbours.
    uint64_t group = pages & ~(pages + (pages & -pages));
    uintptr_t start = address_of(chunk_start(chunk)) + (size_t)lowest_bit(group) * PAGE;
    size_t size = (size_t)(highest_bit(group) + 1 - lowest_bit(group)) * PAGE;
    // The kernel refuses if the program has locked its memory.
    if (!advise(start, size, MADV_DONTNEED) || !comes_back_as_zeros) chunk->stale_pages |= group;
    chunk->dirty_pages &= ~group;
    pages &= ~group;
  }
}

// Counts the chunk's idle pages, or purges them if they are more than is allowed.
static void keep_or_purge(Chunk *chunk, uint64_t empty_pages) {
  uint64_t idle = empty_pages & chunk->dirty_pages;
  unsigned count = __builtin_popcountll(idle);
  if (count > chunk->idle_pages) chunk->second = current_second();
  if (count > 0 && LOAD(idle_pages) + count - chunk->idle_pages > LOAD(allowance)) {
    purge(chunk, idle);
    chunk->purged_pages = chunk->purged_pages + count < WORD_BITS ? chunk->purged_pages + count : WORD_BITS;
    count = 0;
  }
  set_idle_pages(chunk, count);
}

// The chunk is about to get blocks.
static void reuse_pages(Chunk *chunk) {
  set_idle_pages(chunk, 0);
  if (chunk->purged_pages && current_second() - chunk->second < SECONDS_TO_KEEP) change_allowance(chunk->purged_pages);
  chunk->purged_pages = 0;
}

static void purge_if_old(Chunk *chunk, uint32_t now) {
  if (chunk->idle_pages == 0 || (int32_t)(now - chunk->second) < SECONDS_TO_KEEP) return;
  purge(chunk, survey(chunk).empty_pages & chunk->dirty_pages);
  change_allowance(-(long)chunk->idle_pages);
  set_idle_pages(chunk, 0);
}

// Makes the chunk's part of a new block read as zeros, and writes no page that does already.
static void zero_used_pages(const Chunk *chunk, Extent block) {
  for (uint64_t pages = pages_in(chunk, block) & (chunk->dirty_pages | chunk->stale_pages); pages; pages &= pages - 1) {
    Granule page = chunk_start(chunk) + (size_t)lowest_bit(pages) * PAGE_GRANULES;
    Extent part = overlap(block, (Extent){page, page + PAGE_GRANULES});
    memset((void *)address_of(part.start), 0, length_of(part) * GRANULE);
  }
}
