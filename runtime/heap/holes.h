// Short holes that a thread knows of, sorted into bins by their length.
//
// They must be filled, or a heap of a steady size would grow, and each by a block that nearly fits, or it would crumble. A list
// through the holes themselves would touch cold pages. So a thread takes notes: of a hole that it has just made, and of those
// that it finds in a chunk when no note fits.
//
// A note claims nothing. The hole may be gone or longer by the time that it is used, so it is checked against the marks then.
// And a note that finds its bin full is dropped, since the marks still have the hole.
#pragma once

#include "marks.h"

// Blocks from this size on have pages of their own, and a hole as long is not a short one.
enum { LONG_LIST = 12, LARGE_GRANULES = 1 << LONG_LIST, LARGE = LARGE_GRANULES * GRANULE };
// A bin for each length below 32 granules, and then four for each power of two.
enum { EXACT_BITS = 5, EXACT_BINS = 1 << EXACT_BITS, STEP_BITS = 2 };
enum { BINS = EXACT_BINS + ((LONG_LIST - EXACT_BITS) << STEP_BITS), NOTES_PER_BIN = 32 };
_Static_assert((int)BINS <= WORD_BITS, "a word has a bit for each bin");

typedef struct {
  uint64_t length : 16, start : 48;
} Note;

typedef struct {
  uint64_t filled_bins;
  uint8_t counts[BINS];
  Note bins[BINS][NOTES_PER_BIN];
} Notes;

static inline unsigned bin_for(size_t granules) {
  if (granules < EXACT_BINS) return granules;
  unsigned power = highest_bit(granules);
  unsigned step = (granules >> (power - STEP_BITS)) - (1 << STEP_BITS);
  return EXACT_BINS + ((power - EXACT_BITS) << STEP_BITS) + step;
}

static ALWAYS_INLINE bool add_note(Notes *notes, Extent extent) {
  if (length_of(extent) - 1 >= LARGE_GRANULES - 1) return false;
  unsigned bin = bin_for(length_of(extent));
  unsigned count = notes->counts[bin];
  if (count == NOTES_PER_BIN) return false;
  notes->bins[bin][count] = (Note){.start = extent.start, .length = length_of(extent)};
  notes->counts[bin] = count + 1;
  notes->filled_bins |= bit_for(bin);
  return true;
}

static ALWAYS_INLINE Note remove_note(Notes *notes, unsigned bin, unsigned index) {
  Note note = notes->bins[bin][index];
  notes->bins[bin][index] = notes->bins[bin][--notes->counts[bin]];
  notes->filled_bins &= notes->counts[bin] ? UINT64_MAX : ~bit_for(bin);
  return note;
}

// The newest note that is long enough, from the lowest bin that has one. Its length is 0 if there is none.
static inline Note take_note(Notes *notes, size_t granules) {
  unsigned bin = bin_for(granules);
  for (unsigned index = notes->counts[bin]; index-- > 0;) {
    if (notes->bins[bin][index].length >= granules) return remove_note(notes, bin, index);
  }
  uint64_t longer = notes->filled_bins & -bit_for(bin + 1);
  return longer ? remove_note(notes, lowest_bit(longer), notes->counts[lowest_bit(longer)] - 1) : (Note){0};
}

// Returns the shortest hole that has so many granules, without a note of it. It is empty if there is none.
static Extent note_holes_of(Notes *notes, const Chunk *chunk, size_t granules) {
  Extent best = {0};
  Granule limit = chunk_end(chunk);
  for (Extent hole = next_hole(chunk_start(chunk), limit); hole.start < limit; hole = next_hole(hole.end, limit)) {
    bool is_better = length_of(hole) >= granules && (length_of(best) == 0 || length_of(hole) < length_of(best));
    add_note(notes, is_better ? best : hole);
    if (is_better) best = hole;
  }
  return best;
}
