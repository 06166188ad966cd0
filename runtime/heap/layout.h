// Where the cold heap keeps its blocks, and what it knows about them.
//
//     granule   16 B     the unit of a block's size
//     chunk     256 kB   what one thread works in at a time
//     region    16 MB    what is mapped and unmapped
//     zone               the addresses that regions may take, far from any that the kernel would choose
//
// No bookkeeping lies among the blocks, so to free a block or ask its size touches none of its pages. It is in tables
// after the regions, each indexed by the block's offset in the zone.
//
// The zone is not reserved, because a reservation counts against `ulimit -v`. So a mapping of the program's may lie in it,
// and every mapping that we make may fail.
#pragma once

#include "../system.h"

enum {
  GRANULE = 16,
  WORD_BITS = 64,
  // One bit for each page of a chunk makes a word, and so does one for each chunk of a region.
  CHUNK = WORD_BITS * PAGE,
  REGION = WORD_BITS * CHUNK,
  PAGE_GRANULES = PAGE / GRANULE,
  CHUNK_GRANULES = CHUNK / GRANULE,
  REGION_CHUNKS = REGION / CHUNK,
  REGION_WORDS = REGION / GRANULE / WORD_BITS,
  GRANULES_PER_NAME = 4,
  REGION_NAMES = REGION / GRANULE / GRANULES_PER_NAME,
  MOST_REGIONS = 32768,
};

// A granule's number in the zone.
typedef size_t Granule;
// Bits that one thread may read while another changes their neighbours.
typedef _Atomic uint64_t Word;

// For 64 granules: which are the first of a block, and which the last.
typedef struct {
  Word starts, ends;
} Marks;

// A chunk with room is on the list for its longest hole: list K for 2^K granules and up to twice that. So the last
// of those lists has the empty chunks. One with idle pages is on a further list.
enum { EMPTY_LIST = 14, IDLE_LIST, LISTS };
_Static_assert(1 << EMPTY_LIST == CHUNK_GRANULES, "an empty chunk is one hole");

typedef enum { UNMAPPED, ANONYMOUS, SHARED_FILE, PRIVATE_FILE } Backing;

typedef struct {
  // For each list, which of the region's chunks are on it.
  Word listed[LISTS];
  _Atomic Backing backing;
} Region;

// A chunk's `holder` is one of the first three, or a thread's name. All are even.
enum { NOBODY = 0, SPAN_START = 2, OUT_OF_USE = 4, NO_NAME_YET = 6, FIRST_NAME = 8 };
// Added to a thread's name: other threads have freed blocks in the chunk meanwhile.
enum { HAS_MAIL = 1 };

// Only the thread that holds a chunk changes its marks, its lists and these fields, but for the first two.
typedef struct {
  _Alignas(64) _Atomic uintptr_t holder;
  Word pages_with_mail;
  // Pages on which a block was freed since the kernel last took them.
  uint64_t dirty_pages;
  // Pages that the kernel has taken, and would bring back from a file with their old bytes.
  uint64_t stale_pages;
  uint32_t freed_granules;  // since the last survey
  uint32_t span_pages;
  uint16_t span_chunks;
  uint16_t live_blocks;
  // In granules, and 0 unless the chunk is on the list for it.
  _Atomic uint16_t longest_hole;
  // Dirty pages without a block.
  uint8_t idle_pages;
  uint8_t purged_pages;
  // When the pages became idle, or were purged.
  uint32_t second;
} Chunk;

static struct {
  uintptr_t start;
  // Up to the end of the last region that was ever mapped. The tables are mapped that far.
  _Atomic size_t size;
  Marks *marks;
  // A bit at the start of each block that was freed while another thread held its chunk.
  Word *mail;
  _Atomic uint8_t *spare_names;
  Chunk *chunks;
  Region *regions;
  // Room for a second mapping of each region.
  uintptr_t twins;
} zone;

// It takes a little over 1 TB from `start` on.
static inline void place_zone(uintptr_t start) {
  zone.start = start;
  zone.twins = start + (size_t)MOST_REGIONS * REGION;
  zone.marks = (Marks *)(zone.twins + (size_t)MOST_REGIONS * REGION);
  zone.mail = (Word *)(zone.marks + (size_t)MOST_REGIONS * REGION_WORDS);
  zone.spare_names = (_Atomic uint8_t *)(zone.mail + (size_t)MOST_REGIONS * REGION_WORDS);
  zone.chunks = (Chunk *)(zone.spare_names + (size_t)MOST_REGIONS * REGION_NAMES);
  zone.regions = (Region *)(zone.chunks + (size_t)MOST_REGIONS * REGION_CHUNKS);
}

static inline uint64_t bit_for(size_t index) { return (uint64_t)1 << index % WORD_BITS; }
// Both ends are included, and each counts within its word.
static inline uint64_t bits_between(size_t first, size_t last) { return (bit_for(last) << 1) - bit_for(first); }
static inline unsigned lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
static inline unsigned highest_bit(uint64_t bits) { return WORD_BITS - 1 - __builtin_clzll(bits); }

static inline size_t region_count(void) { return atomic_load_explicit(&zone.size, memory_order_acquire) / REGION; }
static inline uintptr_t region_address(size_t region) { return zone.start + region * REGION; }

static inline Granule granule_at(const void *block) { return ((uintptr_t)block - zone.start) / GRANULE; }
static inline uintptr_t address_of(Granule granule) { return zone.start + granule * GRANULE; }
static inline Chunk *chunk_around(Granule granule) { return &zone.chunks[granule / CHUNK_GRANULES]; }

static inline size_t chunk_number(const Chunk *chunk) { return chunk - zone.chunks; }
static inline size_t region_number(const Chunk *chunk) { return chunk_number(chunk) / REGION_CHUNKS; }
static inline Granule chunk_start(const Chunk *chunk) { return chunk_number(chunk) * CHUNK_GRANULES; }
static inline Granule chunk_end(const Chunk *chunk) { return chunk_start(chunk) + CHUNK_GRANULES; }

// The pages that the granules from `start` up to `end` lie on, as bits of their chunk.
static inline uint64_t pages_under(Granule start, Granule end) {
  return bits_between(start / PAGE_GRANULES, (end - 1) / PAGE_GRANULES);
}
