// Chooses which blocks become samples, and how many bytes each stands for.
//
// Each thread marks the bytes that it allocates at random, one in each interval on average. A block with a marked byte is a sample,
// and stands for one interval for each mark. One that is sure to have a mark stands for its own size. With an interval of 64 kB:
//
//     a block of 100 B     is a sample one time in 655, and then stands for 64 kB
//     a block of 1 MB      is always one, and stands for 1 MB
//
// Either way its expected weight is its size, so the interval can change at any time. It grows as the slots fill, which bounds the
// memory, and when the sampler has been busy, which bounds its time.
#pragma once

#include <time.h>

#include "slots.h"

enum { LEAST_INTERVAL = 64 << 10, MOST_DOUBLINGS = 24 };
// In microseconds of work. There is an allowance for loading, and then half a percent of one processor.
enum { FREE_WORK = 100000, WORK_PER_DOUBLING = 10000, WORK_PER_MILLISECOND = 5 };

// A request for fewer bytes than this is no sample. It starts at 0, so that a thread's first request takes the slow path.
static THREAD_LOCAL size_t bytes_before_mark;
static THREAD_LOCAL struct {
  size_t interval;
  uint64_t random;
} pace;

// When the work that has been done will be paid for, in nanoseconds.
static _Atomic uint64_t paid_until;

static uint64_t nanoseconds_now(void) {
  struct timespec now = {0};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// Threads may overwrite each other's charges, which does an estimate no harm.
static void charge(uint64_t microseconds, uint64_t now) {
  uint64_t from = LOAD(paid_until);
  STORE(paid_until, (from > now ? from : now) + microseconds * 1000000 / WORK_PER_MILLISECOND);
}

static size_t current_interval(uint64_t now) {
  // In 64ths of the fullest class. The last class is for blocks too large for any interval to thin out.
  size_t fullness = 0;
  for (unsigned class = 0; class < SLOT_CLASSES - 1; class++) {
    size_t share = LOAD(live_samples[class]) * 64 / CLASSES[class].slots;
    fullness = share > fullness ? share : fullness;
  }
  size_t doublings = fullness / 16 + (fullness > 48 ? fullness - 48 : 0);

  uint64_t until = LOAD(paid_until);
  uint64_t unpaid_work = until > now ? (until - now) / 1000000 * WORK_PER_MILLISECOND : 0;
  if (unpaid_work > FREE_WORK) doublings += (unpaid_work - FREE_WORK) / WORK_PER_DOUBLING;
  return (size_t)LEAST_INTERVAL << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS);
}

static size_t draw_below(size_t limit) {
  pace.random = pace.random * 6364136223846793005U + 1442695040888963407U;
  return (size_t)((unsigned __int128)pace.random * limit >> 64);
}

static size_t draw_gap(void) { return pace.interval / 2 + draw_below(pace.interval); }

static ALWAYS_INLINE bool passes_unmarked(size_t size) {
  if (UNLIKELY(size >= bytes_before_mark)) return false;
  bytes_before_mark -= size;
  return true;
}

// For a request that has not passed.
static size_t weight_of_marks(size_t size, uint64_t now) {
  if (pace.interval == 0) {
    pace.random = now ^ (uintptr_t)&pace;
    pace.interval = current_interval(now);
    bytes_before_mark = draw_below(pace.interval);
    if (passes_unmarked(size)) return 0;
  }
  size_t weight = 0;
  size_t interval = current_interval(now);
  if (size >= pace.interval + pace.interval / 2) {
    weight = size;
  } else {
    for (; size >= bytes_before_mark; weight += pace.interval) bytes_before_mark += draw_gap();
    bytes_before_mark -= size;
  }
  if (interval != pace.interval) {
    pace.interval = interval;
    bytes_before_mark = draw_below(interval);
  }
  return weight;
}
