// The cold heap: an allocator for blocks that are seldom touched.
//
//     layout    granules, chunks and regions, and the tables that describe them
//     marks     blocks and holes as bits
//     lists     which thread holds a chunk, and how chunks with room are found
//     spill     regions in files
//     regions   mapping, unmapping and fork
//     pages     giving empty pages back
//     chunks    freeing, also in another thread's chunk
//     spans     blocks larger than a chunk
//     holes     notes of short holes
//     threads   what a thread keeps
//     placement where the next block goes
//     spares    freed blocks that a thread keeps
//     freeing   the ways to free a block
//
// It knows nothing of the program's allocator. A request that it cannot or should not serve gets NULL, with errno unchanged.
#pragma once

#include "freeing.h"
#include "spans.h"

// Any allocator gives a larger block a mapping of its own, and can resize that without a copy. We could add only the spilling.
static const size_t LARGEST_IN_MEMORY = (size_t)32 << 20;
static const size_t LARGEST_IN_FILES = (size_t)4 << 30;

#ifdef __GLIBC__
// glibc's pthread_atfork is in an archive. To take it from there would change a program that refers to it weakly.
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *module);
#define pthread_atfork(prepare, parent, child) __register_atfork(prepare, parent, child, NULL)
#endif

// `start` is a multiple of REGION. Call this once, before any allocation.
static bool heap_start(uintptr_t start) {
  place_zone(start);
  list_roundings();
  if (pthread_key_create(&thread_end_key, end_thread) != 0) return false;
  return pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

// The quick half of `heap_owns`.
static ALWAYS_INLINE bool heap_may_own(const void *block) { return (uintptr_t)block - zone.start < LOAD(zone.size); }

// An address in a region that is gone is another allocator's if it is mapped. If not, it was freed before.
static inline bool heap_owns(const void *block) {
  if (LIKELY(!heap_may_own(block))) return false;
  const Region *region = &zone.regions[((uintptr_t)block - zone.start) / REGION];
  return LIKELY(LOAD(region->backing) != UNMAPPED) || !is_mapped((uintptr_t)block);
}

static ALWAYS_INLINE bool is_marked_block(const void *block) {
  return (uintptr_t)block % GRANULE == 0 && starts_block(granule_at(block));
}

// Call it now and then from a thread that may have stopped using the heap.
static inline void heap_tidy(void) {
  if (region_count() == 0) return;
  uint32_t now = current_second();
  if (now - thread.last_tidying >= SECONDS_TO_KEEP) {
    thread.last_tidying = now;
    give_back_all();
  }
  sweep(now);
}

// `size` is from 1 up to a chunk's.
static ALWAYS_INLINE size_t granules_for(size_t size) {
  size_t granules = (size + GRANULE - 1) / GRANULE;
  if (LIKELY(granules <= LARGEST_SPARE)) return roundings[granules].length;
  return granules < LARGE_GRANULES ? granules : round_up(granules, PAGE_GRANULES);
}

static ALWAYS_INLINE void *spare_for(size_t granules) {
  thread.frees_in_a_row = 0;
  if (granules > LARGEST_SPARE) return NULL;
  size_t size = roundings[granules].size;
  return thread.spare_counts[size] > 0 ? not_null(address_of(take_spare(size))) : NULL;
}

// Serves a request only from the thread's spares or its run. It has neither before `heap_allocate` has succeeded.
static ALWAYS_INLINE void *heap_allocate_quickly(size_t size) {
  if (UNLIKELY(size - 1 >= LARGE - GRANULE)) return NULL;
  void *spare = spare_for((size + GRANULE - 1) / GRANULE);
  if (spare) return spare;
  size_t granules = granules_for(size);
  if (UNLIKELY(granules <= thread.most_to_fit || thread.next + granules > thread.end)) return NULL;
  return take_from_run(granules);
}

typedef struct {
  size_t size;
  // A power of two, or 0 for malloc's.
  size_t alignment;
  bool must_be_zero;
  // The block has grown, and may again.
  bool is_growing;
} Request;

// What a request for no bytes gives is the allocator's own choice. And a program that asks for whole pages may mean to protect,
// lock or discard them, which it expects to work as on anonymous memory.
static inline bool heap_would_serve(Request request) {
  return request.size > 0 && request.size <= (is_spilling() ? LARGEST_IN_FILES : LARGEST_IN_MEMORY) && request.alignment < PAGE;
}

static void *heap_allocate(Request request) {
  if (!heap_would_serve(request)) return NULL;
  if (request.size > CHUNK) {
    // Without spare room, a block that grows in small steps would be copied at each.
    size_t room = request.is_growing ? request.size + request.size / 4 : request.size;
    return allocate_span(request.size, room, request.must_be_zero);
  }
  size_t granules = granules_for(request.size);
  void *spare = request.alignment <= GRANULE ? spare_for(granules) : NULL;
  if (spare) return request.must_be_zero ? memset(spare, 0, granules * GRANULE) : spare;

  bool has_own_pages = granules >= LARGE_GRANULES;
  size_t alignment = has_own_pages ? PAGE : request.alignment;
  void *block = place(granules, alignment > GRANULE ? alignment / GRANULE : 1);
  if (block && request.must_be_zero) {
    Extent extent = {granule_at(block), granule_at(block) + granules};
    Chunk *chunk = chunk_around(extent.start);
    // A large table is often sparse, so zeros from the kernel are better than written ones.
    if (has_own_pages) purge(chunk, pages_in(chunk, extent) & chunk->dirty_pages);
    zero_used_pages(chunk, extent);
  }
  return block;
}

static ALWAYS_INLINE size_t heap_size_of(const void *block) {
  if (LIKELY(is_marked_block(block))) return length_of(block_at(granule_at(block))) * GRANULE;
  if (!starts_span(block)) stop_at_bad_block((uintptr_t)block);
  return span_size(chunk_around(granule_at(block)));
}

// False unless it is a marked block, which most are. `heap_may_own` is true of it.
static ALWAYS_INLINE bool heap_free_quickly(void *block) {
  if (UNLIKELY(!is_marked_block(block))) return false;
  free_marked_block(granule_at(block));
  return true;
}

static void heap_free(void *block) {
  if (heap_free_quickly(block)) return;
  if (!starts_span(block)) stop_at_bad_block((uintptr_t)block);
  free_span(chunk_around(granule_at(block)));
}

static bool resize_in_held_chunk(Chunk *chunk, Extent block, Granule end) {
  if (end > block.end) {
    if (end > chunk_end(chunk) || next_start(block.end, end) < end) return false;
    move_run_past((Extent){block.end, end});
  } else {
    note_freed(chunk, (Extent){end, block.end});
    if (chunk == thread.run_chunk && thread.next == block.end) thread.next = end;
  }
  unmark_block(block);
  mark_block((Extent){block.start, end});
  return true;
}

// Changes a block's size where it lies. To shrink it always succeeds, though it may stay as large. `size` is not 0.
static bool heap_resize(void *block, size_t size) {
  size_t old_size = heap_size_of(block);
  Granule start = granule_at(block);
  Chunk *chunk = chunk_around(start);
  if (starts_span(block)) return size <= LARGEST_IN_FILES && resize_span(chunk, size);
  if (size > CHUNK) return false;

  Extent old = {start, start + old_size / GRANULE};
  size_t granules = granules_for(size);
  // A large block must start on a page.
  bool may_stay = granules < LARGE_GRANULES || start % PAGE_GRANULES == 0;
  if (granules == length_of(old) || !may_stay || !may_keep_chunks() || !hold_for_change(chunk)) return size <= old_size;
  return resize_in_held_chunk(chunk, old, start + granules);
}
