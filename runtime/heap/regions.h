// Maps and unmaps regions, and prepares them for a fork.
//
// This has the heap's only lock, which is taken once for 16 MB and never around a call of other code.
#pragma once

#include "lists.h"
#include "spill.h"

static atomic_bool regions_are_locked;
// While there is one, no region comes or goes. So the child finds them whole, and none of them shared.
static _Atomic unsigned forks_in_progress;

typedef uint64_t SignalMask;
enum { SET_SIGNAL_MASK = 2 };

// A signal handler may fork, so signals wait while the lock is held.
static SignalMask lock_regions(void) {
  SignalMask all = UINT64_MAX;
  SignalMask before = 0;
  SYSTEM_CALL(rt_sigprocmask, SET_SIGNAL_MASK, (uintptr_t)&all, (uintptr_t)&before, sizeof all);
  while (atomic_exchange(&regions_are_locked, true)) {
    // Yielding would not do: a thread with real-time priority would keep the holder from running.
    const long seconds_and_nanoseconds[2] = {0, 20000};
    SYSTEM_CALL(nanosleep, (uintptr_t)seconds_and_nanoseconds);
  }
  return before;
}

static void unlock_regions(SignalMask before) {
  atomic_store(&regions_are_locked, false);
  SYSTEM_CALL(rt_sigprocmask, SET_SIGNAL_MASK, (uintptr_t)&before, 0, sizeof before);
}

// Gives the tables their rows for one more region.
static bool extend_tables(void) {
  enum { TABLES = 5 };
  static size_t mapped_bytes[TABLES];
  const struct {
    void *start;
    size_t row;
  } tables[TABLES] = {
      {zone.marks, REGION_WORDS * sizeof(Marks)},
      {zone.mail, REGION_WORDS * sizeof(Word)},
      {(void *)zone.spare_names, REGION_NAMES},
      {zone.chunks, REGION_CHUNKS * sizeof(Chunk)},
      {zone.regions, sizeof(Region)},
  };
  size_t region = region_count();
  if (region == MOST_REGIONS) return false;
  for (size_t table = 0; table < TABLES; table++) {
    uintptr_t end = (uintptr_t)tables[table].start + mapped_bytes[table];
    size_t missing = round_up((region + 1) * tables[table].row, PAGE) - mapped_bytes[table];
    if (missing == 0) continue;
    if (!map_anonymous_at(end, missing)) return false;
    advise(end, missing, MADV_NOHUGEPAGE);
    mapped_bytes[table] += missing;
  }
  for (size_t index = 0; index < REGION_CHUNKS; index++) STORE(zone.chunks[region * REGION_CHUNKS + index].holder, OUT_OF_USE);
  atomic_fetch_add(&zone.size, REGION);
  return true;
}

// A huge page would stay in memory for one touch, and reading ahead would bring idle neighbours back.
static void advise_cold(size_t region) {
  advise(region_address(region), REGION, MADV_NOHUGEPAGE);
  advise(region_address(region), REGION, MADV_RANDOM);
}

static bool map_region(size_t region) {
  if (region == region_count() && !extend_tables()) return false;
  Backing backing = map_region_to_file(region) ? SHARED_FILE : ANONYMOUS;
  if (backing == ANONYMOUS && !map_anonymous_at(region_address(region), REGION)) return false;
  advise_cold(region);
  atomic_store(&zone.regions[region].backing, backing);
  for (size_t index = 0; index < REGION_CHUNKS; index++) {
    Chunk *chunk = &zone.chunks[region * REGION_CHUNKS + index];
    chunk->dirty_pages = 0;
    chunk->stale_pages = 0;
    set_longest_hole(chunk, CHUNK_GRANULES);
    atomic_store(&chunk->holder, NOBODY);
  }
  return true;
}

// The caller holds all its chunks, which are empty and have no idle page. On success it holds them no longer.
static bool unmap_region(size_t region) {
  SignalMask signals = lock_regions();
  bool may_change = forks_in_progress == 0;
  if (may_change) {
    for (size_t index = 0; index < REGION_CHUNKS; index++) {
      Chunk *chunk = &zone.chunks[region * REGION_CHUNKS + index];
      set_longest_hole(chunk, 0);
      STORE(chunk->holder, OUT_OF_USE);
    }
    Backing backing = atomic_exchange(&zone.regions[region].backing, UNMAPPED);
    unmap(region_address(region), REGION);
    if (backing != ANONYMOUS) forget_file(region, backing);
    advise((uintptr_t)&zone.marks[region * REGION_WORDS], REGION_WORDS * sizeof(Marks), MADV_DONTNEED);
    advise((uintptr_t)&zone.mail[region * REGION_WORDS], REGION_WORDS * sizeof(Word), MADV_DONTNEED);
    advise((uintptr_t)&zone.spare_names[region * REGION_NAMES], REGION_NAMES, MADV_DONTNEED);
  }
  unlock_regions(signals);
  return may_change;
}

static bool is_vacant(size_t region) {
  return LOAD(zone.regions[region].backing) == UNMAPPED && !is_mapped(region_address(region));
}

static size_t first_of_vacant_regions(size_t wanted) {
  size_t first = 0;
  for (size_t region = 0; region < region_count() && region < first + wanted; region++) {
    if (!is_vacant(region)) first = region + 1;
  }
  return first;
}

// Adds at least so many empty chunks in a row. Any thread may take them.
static bool add_chunks(size_t chunks) {
  size_t wanted = round_up(chunks, REGION_CHUNKS) / REGION_CHUNKS;
  SignalMask signals = lock_regions();
  size_t first = first_of_vacant_regions(wanted);
  size_t mapped = 0;
  while (forks_in_progress == 0 && mapped < wanted && map_region(first + mapped)) mapped++;
  unlock_regions(signals);
  return mapped == wanted;
}

static void make_files_private(void) {
  for (size_t region = 0; region < region_count(); region++) {
    if (LOAD(zone.regions[region].backing) != SHARED_FILE) continue;
    make_file_private(region);
    advise_cold(region);
    STORE(zone.regions[region].backing, PRIVATE_FILE);
  }
}

static void before_fork(void) {
  SignalMask signals = lock_regions();
  make_files_private();
  forks_in_progress++;
  unlock_regions(signals);
}

static void after_fork_in_parent(void) { forks_in_progress--; }

// The chunks of the parent's other threads stay held, since those may have been in the middle of a change.
static void after_fork_in_child(void) {
  forks_in_progress = 0;
  regions_are_locked = false;
}

// For the ways to fork that run no handlers.
static inline void before_bare_fork(void) {
  if (!is_spilling()) return;
  before_fork();
  after_fork_in_parent();
}
