// The sampler: it moves a few of the program's blocks onto pages of their own, where `coldcall record` can watch them.
//
//     ledger   what the recorder reads
//     pace     which blocks
//     slots    their pages
//     stacks   who allocated them, by way of `cfi`
//
// The allocator still serves every request. A sample takes the place of that block, its twin, which stays allocated and unused.
// When the program gives a sample to the allocator, the allocator gets the twin. So every size and every failure is as without us.
#pragma once

#include <fcntl.h>
#include <sys/resource.h>

#include "pace.h"
#include "stacks.h"

typedef enum { UNDECIDED, NOT_RECORDED, RECORDED } Recorded;
static _Atomic Recorded recorded;

// What each step costs, in microseconds.
enum { STACK_WORK = 1, MAPPING_WORK = 8 };

// False if there is no recorder, or if another copy of the runtime in this process has the ledger.
static bool open_ledger(const char *session_path) {
  long file = session_path ? SYSTEM_CALL(openat, AT_FDCWD, (uintptr_t)session_path, O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) return false;
  bool is_open = map_at(LEDGER_ADDRESS, sizeof(Ledger), MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1) &&
                 SYSTEM_CALL(mmap, SESSION_ADDRESS, (size_t)SESSION_PAGES * PAGE, PROT_READ, MAP_SHARED | MAP_FIXED_NOREPLACE, file) > 0;
  SYSTEM_CALL(close, file);
  if (!is_open) return false;
  advise(LEDGER_ADDRESS, sizeof(Ledger), MADV_NOHUGEPAGE);
  ledger->stack_words_used = 1;
  ledger->started = nanoseconds_now();
  ledger->version = LEDGER_VERSION;
  return true;
}

// Every function that is given a block must know samples by now.
static void start_sampling(void) {
  Definition definition = find_in_libraries("_dl_find_object");
  find_object = (int (*)(void *, FoundObject *))function_of(&definition);
  struct rlimit limit = {0};
  if (SYSTEM_CALL(getrlimit, RLIMIT_AS, (uintptr_t)&limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    address_space_left = (int64_t)(limit.rlim_cur / 16);
  }
  const SlotClass *last = &CLASSES[SLOT_CLASSES - 1];
  sample_zone_size = last->offset + last->slots * last->slot_size - CLASSES[0].offset;
  recorded = RECORDED;
}

// A request, as the sampler sees it.
typedef struct {
  size_t size;
  // The return address of the program's call.
  uintptr_t caller;
  bool has_hint;
  // Filled in by `weigh`.
  size_t weight;
  uint64_t now;
} Call;

#define CALLER ((uintptr_t)__builtin_return_address(0))

// For a request that has not passed unmarked.
static void weigh(Call *call) {
  if (recorded == NOT_RECORDED) bytes_before_mark = SIZE_MAX;
  if (recorded != RECORDED) return;
  call->now = nanoseconds_now();
  size_t weight = weight_of_marks(call->size, call->now);
  call->weight = call->now < LOAD(session->sample_until) ? weight : 0;
}

static inline size_t scaled(size_t weight, size_t by, size_t over) { return (size_t)((double)weight * (double)by / (double)over); }

// Keeps the stacks that a block has had, as far as there is room, and counts each once for it.
static void pass_to_stack(Record *record, uint32_t stack) {
  bool is_new = stack != record->stack;
  bool is_kept = !is_new || record->stack == 0;
  for (size_t index = 0; index < EARLIER_STACKS; index++) {
    is_new &= record->earlier[index] != stack;
    if (!is_kept && record->earlier[index] == 0) record->earlier[index] = record->stack;
    is_kept |= record->earlier[index] == record->stack;
  }
  if (is_new) head_of(stack)->samples_made++;
  record->stack = stack;
}

static void describe(Record *record, const Call *call, void *twin, size_t size, size_t weight) {
  uint32_t stack = enter_stack(call->caller);
  STORE(record->born_again, 0);
  atomic_thread_fence(memory_order_release);
  pass_to_stack(record, stack);
  record->twin = twin;
  record->size = size;
  record->weight = weight;
  record->has_hint = call->has_hint;
  atomic_store(&record->born, call->now);
  atomic_store(&record->born_again, call->now);
  charge(STACK_WORK, call->now);
}

// The twin's bytes do not matter, and a large one should not count twice.
static void empty_twin(void *twin, size_t size) {
  uintptr_t start = round_up((uintptr_t)twin, PAGE);
  uintptr_t end = ((uintptr_t)twin + size) & -(uintptr_t)PAGE;
  if (start < end) advise(start, end - start, MADV_DONTNEED);
}

// Returns the block that the program gets. It has the twin's first `filled` bytes, and then zeros.
static void *make_sample(const Call *call, void *twin, size_t size, size_t weight, size_t filled) {
  Record *record = take_slot(size, twin);
  if (!record) return twin;
  record->stack = 0;
  memset(record->earlier, 0, sizeof record->earlier);
  memcpy(pages_of(record), twin, filled);
  empty_twin(twin, size);
  describe(record, call, twin, size, weight);
  charge(MAPPING_WORK / 2, call->now);
  return pages_of(record);
}

// Returns the twin.
static NEVER_INLINE void *free_sample(void *sample) {
  Record *record = record_of(sample);
  void *twin = record->twin;
  // The allocator would have used the same pages again, and spared the program these faults.
  size_t faults = record->size / PAGE < WORK_PER_DOUBLING ? record->size / PAGE : WORK_PER_DOUBLING;
  if (class_of(record) > 0) charge(MAPPING_WORK + faults, nanoseconds_now());
  free_slot(record);
  return twin;
}

static inline void *twin_or_same(const void *block) { return UNLIKELY(is_sample(block)) ? record_of(block)->twin : (void *)block; }

// The allocator has resized the sample's twin. Returns the block that the program gets.
static void *follow_twin(const Call *call, Record *record, void *twin, size_t size, size_t weight) {
  size_t kept = record->size < size ? record->size : size;
  unsigned class = class_of(record);
  bool is_aligned = (uintptr_t)pages_of(record) % ((uintptr_t)twin & -(uintptr_t)twin) == 0;
  if (fits(class, size) && is_aligned && (class == 0 || map_slot(record, record->size, size))) {
    memset(pages_of(record) + kept, 0, (round_up(kept, PAGE) < size ? round_up(kept, PAGE) : size) - kept);
  } else {
    Record *moved = take_slot(size, twin);
    memcpy(moved ? pages_of(moved) : twin, pages_of(record), kept);
    if (moved) {
      moved->stack = record->stack;
      memcpy(moved->earlier, record->earlier, sizeof record->earlier);
    }
    free_slot(record);
    if (!moved) return twin;
    record = moved;
  }
  if (class_of(record) > 0) charge(MAPPING_WORK, call->now);
  empty_twin(twin, size);
  describe(record, call, twin, size, weight);
  return pages_of(record);
}

// The allocator has resized a block, or its twin, from `old_size` to `size`. Only the growth is weighed, so that a block which is
// resized often is no likelier to be a sample, and one that is a sample stays one.
static void *after_resize(Call *call, void *block, void *resized, size_t old_size, size_t size) {
  size_t added = size > old_size && call->weight ? scaled(call->weight, size - old_size, call->size) : 0;
  if (is_sample(block)) {
    Record *record = record_of(block);
    call->now = nanoseconds_now();
    return follow_twin(call, record, resized, size, size < old_size ? scaled(record->weight, size, old_size) : record->weight + added);
  }
  if (added == 0 || draw_below(pace.interval) >= added) return resized;
  return make_sample(call, resized, size, added > pace.interval ? added : pace.interval, old_size);
}
