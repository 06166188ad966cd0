// What the sampler writes down, at a fixed address, for `coldcall record` to read from outside.
//
// It is the process's private memory. So a fork copies it along with the samples, whichever way the process forks, and nothing is
// lost if the process is killed. src/record/ledger.rs reads this layout, and LEDGER_VERSION changes with it.
#pragma once

#include "../system.h"

enum { LEDGER_VERSION = 1 };
static const uintptr_t LEDGER_ADDRESS = (uintptr_t)0x4340 << 32;

// A sample lives at the start of a slot, and the rest of the slot is not mapped. That keeps it a mapping of its own.
typedef struct {
  size_t slot_size;
  uint32_t slots;
  // Where its slots start, after the ledger, and its records.
  size_t offset;
  uint32_t first_record;
} SlotClass;

enum { SLOT_CLASSES = 4, RECORDS = 16384 + 8192 + 1024 + 64 };
static const SlotClass CLASSES[SLOT_CLASSES] = {
    {(size_t)2 * PAGE, 16384, (size_t)1 << 32, 0},
    {(size_t)1 << 20, 8192, (size_t)2 << 32, 16384},
    {(size_t)1 << 28, 1024, (size_t)4 << 32, 16384 + 8192},
    {(size_t)1 << 32, 64, (size_t)68 << 32, 16384 + 8192 + 1024},
};

enum { EARLIER_STACKS = 3 };

// The reader copies it from start to end, and the writer changes `born` and `born_again` in the other order. If they are equal and
// not 0, the copy is whole.
typedef struct {
  // When it was made or last resized, in nanoseconds of CLOCK_MONOTONIC.
  _Atomic uint64_t born;
  // The bytes of the heap that it stands for.
  uint64_t weight;
  uint64_t size;
  // The allocator's own block, which the sample stands in for.
  void *twin;
  uint32_t stack;
  // Those of the calls that made the block before realloc did.
  uint32_t earlier[EARLIER_STACKS];
  uint64_t has_hint;
  _Atomic uint64_t born_again;
} Record;

// A stack is known by the index of its first word, and 0 stands for none. Its return addresses follow that word, innermost first.
typedef struct {
  uint16_t depth, ending;
  _Atomic uint32_t samples_made;
} StackHead;

typedef enum { WHOLE, AT_LIMIT, BROKEN } Ending;
enum { STACK_BUCKETS = 1 << 15, STACK_WORDS = 1 << 20, LONGEST_REFUSAL = 95 };

typedef struct {
  uint32_t version;
  _Atomic uint32_t stack_words_used;
  // For each class, how many of its records have ever been used.
  _Atomic uint32_t records_used[SLOT_CLASSES];
  // When the ledger was made, which tells it from the one before an exec.
  uint64_t started;
  // Unless it is empty, a function of the allocator that keeps this process from being sampled.
  char refusal[LONGEST_REFUSAL + 1];
  // The stacks that are whole, by their hashes.
  _Atomic uint32_t stacks[STACK_BUCKETS];
  Record records[RECORDS];
  uint64_t stack_words[STACK_WORDS];
} Ledger;
_Static_assert(offsetof(Ledger, stacks) == 128 && sizeof(Record) == 64, "the recorder counts on these");

#define ledger ((Ledger *)LEDGER_ADDRESS)

// The start of the file that COLDCALL_RECORD names. The recorder writes it, and every process maps it.
typedef struct {
  // The recorder keeps moving this, so sampling ends when it stops or dies.
  _Atomic uint64_t sample_until;
} Session;

// The pages after the first are never used here. The recorder drops them to have the kernel flush the process's TLB.
static const uintptr_t SESSION_ADDRESS = (uintptr_t)0x4340 << 32 | (uintptr_t)1 << 30;
enum { SESSION_PAGES = 65 };

#define session ((Session *)SESSION_ADDRESS)
