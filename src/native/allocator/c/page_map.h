// Tells a cold block from any other by its address, without asking jemalloc and without touching the block.
//
// The map has a byte for each page: the kind of the cold blocks that start on it. jemalloc gives a page to one arena
// and one size class at a time, and the cold arena never gives an address back. Pages are claimed as that arena
// maps them, and each block's page is marked as the block leaves jemalloc, so the byte is right while the block lives.
//
//     address ─ upper 17 bits ─► leaves[] ─ next 18 bits ─► kind
#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

enum { ADDRESS_BITS = 47, LEAF_BITS = 30, PAGE_BITS = 12 };
enum { LEAF_COUNT = 1 << (ADDRESS_BITS - LEAF_BITS), PAGES_PER_LEAF = 1 << (LEAF_BITS - PAGE_BITS) };

// The values in between are the size classes that threads cache.
typedef uint8_t Kind;
enum { NOT_COLD = 0, UNCACHED = UINT8_MAX };

static _Atomic(_Atomic(Kind) *) leaves[LEAF_COUNT];

static inline size_t leaf_index(const void *block) { return (uintptr_t)block >> LEAF_BITS; }
static inline size_t page_index(const void *block) { return ((uintptr_t)block >> PAGE_BITS) % PAGES_PER_LEAF; }

static inline _Atomic(Kind) *leaf_of(const void *block) {
  if (leaf_index(block) >= LEAF_COUNT) return NULL;
  return atomic_load_explicit(&leaves[leaf_index(block)], memory_order_acquire);
}

static inline Kind kind_of(const void *block) {
  _Atomic(Kind) *leaf = leaf_of(block);
  return leaf ? atomic_load_explicit(&leaf[page_index(block)], memory_order_relaxed) : NOT_COLD;
}

__attribute__((cold)) static _Atomic(Kind) *add_leaf(const void *block) {
  if (leaf_index(block) >= LEAF_COUNT) return NULL;
  int saved_errno = errno;
  void *leaf = mmap(NULL, PAGES_PER_LEAF, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  _Atomic(Kind) *none = NULL;
  if (leaf != MAP_FAILED && !atomic_compare_exchange_strong(&leaves[leaf_index(block)], &none, leaf))
    munmap(leaf, PAGES_PER_LEAF);
  errno = saved_errno;
  return leaf_of(block);
}

// A page that cannot be claimed is still jemalloc's, and its blocks are freed like hot ones.
static void claim_pages(const char *start, size_t size) {
  for (const char *page = start; page < start + size; page += 1 << PAGE_BITS) {
    _Atomic(Kind) *leaf = leaf_of(page);
    if (!leaf) leaf = add_leaf(page);
    if (leaf) atomic_store_explicit(&leaf[page_index(page)], UNCACHED, memory_order_relaxed);
  }
}

// Late in a thread's exit, jemalloc serves every request from arena 0. Such a page must stay unmarked, since it
// can pass to another size class without a word to this file.
static inline void mark(const void *block, Kind kind) {
  Kind marked = kind_of(block);
  if (marked == NOT_COLD || marked == kind) return;
  atomic_store_explicit(&leaf_of(block)[page_index(block)], kind, memory_order_relaxed);
}
