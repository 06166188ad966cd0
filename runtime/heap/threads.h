// What a thread keeps between its calls: at most two chunks, its notes of holes, and its spares.
#pragma once

#include <pthread.h>

#include "chunks.h"
#include "holes.h"

enum { LARGEST_SPARE = 256, SPARE_SIZES = 80, SPARES_PER_SIZE = 32 };
// A thread that frees so many blocks without allocating one has no use for spares, which keep their pages from the kernel.
enum { MOST_FREES_IN_A_ROW = 256 };

// It is mapped when it is first needed.
typedef struct {
  Notes holes;
  Granule spares[SPARE_SIZES][SPARES_PER_SIZE];
} ThreadMemory;

typedef enum { NEW_THREAD, LIVE_THREAD, ENDED_THREAD } ThreadState;

// It is small, since it comes out of every thread's stack.
static THREAD_LOCAL struct {
  // The run: a long hole that the thread fills from its start.
  Granule next, end;
  Chunk *run_chunk;
  // No short hole is to be expected for a larger block.
  size_t most_to_fit;
  // The chunk of its last change elsewhere. It stays held, since the next block to be freed is often a neighbour.
  Chunk *borrowed;
  ThreadMemory *memory;
  // The limit is 0 without that memory.
  size_t frees_in_a_row, most_frees_in_a_row;
  uint16_t spare_counts[SPARE_SIZES];
  uint32_t last_tidying;
  ThreadState state;
} thread;

static pthread_key_t thread_end_key;

static ALWAYS_INLINE void give_back_borrowed(void) {
  Chunk *chunk = thread.borrowed;
  thread.borrowed = NULL;
  if (chunk) give_back(chunk);
}

// For a chunk that the thread has just come to hold.
static ALWAYS_INLINE void borrow(Chunk *chunk) {
  give_back_borrowed();
  thread.borrowed = chunk;
}

// False if another thread holds it.
static ALWAYS_INLINE bool hold_for_change(Chunk *chunk) {
  uintptr_t holder = LOAD(chunk->holder);
  if (holder == thread_name) return true;
  if (UNLIKELY(holder == thread_name + HAS_MAIL)) {
    read_mail(chunk);
    return true;
  }
  if (UNLIKELY(!try_to_hold(chunk))) return false;
  borrow(chunk);
  return true;
}

static void end_run(void) {
  Chunk *chunk = thread.run_chunk;
  thread.run_chunk = NULL;
  thread.next = 0;
  thread.end = 0;
  if (chunk) relist_and_give_back(chunk);
}

// A thread may keep anything between calls only if its end will give that back.
static inline bool may_keep_chunks(void) {
  if (UNLIKELY(thread.state == NEW_THREAD) && pthread_setspecific(thread_end_key, &thread) == 0) thread.state = LIVE_THREAD;
  return thread.state == LIVE_THREAD;
}

// Only for a thread that may keep chunks.
static inline bool has_thread_memory(void) {
  if (LIKELY(thread.memory)) return true;
  long address = SYSTEM_CALL(mmap, 0, sizeof(ThreadMemory), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (address < 0) return false;
  thread.memory = (ThreadMemory *)address;
  thread.most_frees_in_a_row = MOST_FREES_IN_A_ROW;
  return true;
}

static void drop_thread_memory(void) {
  if (thread.memory) unmap((uintptr_t)thread.memory, sizeof(ThreadMemory));
  thread.memory = NULL;
  thread.most_frees_in_a_row = 0;
}
