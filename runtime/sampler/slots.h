// Gives a sample pages and a mapping of its own, so that the kernel's accessed bits speak of it alone.
//
// A slot of one page stays mapped when its sample is freed, since most samples die young. Nothing here takes a lock.
#pragma once

#include "ledger.h"

static _Atomic uint64_t taken_slots[RECORDS / 64];
static _Atomic uint32_t live_samples[SLOT_CLASSES];
static bool is_small_slot_mapped[16384];
// A sample takes address space beside its twin. Under `ulimit -v` that must leave the program most of its own.
static _Atomic int64_t address_space_left = INT64_MAX;

// Only once there is a ledger, so that a mapping of the program's at these addresses stays its own otherwise.
static size_t sample_zone_size;

static inline bool is_sample(const void *block) { return (uintptr_t)block - (LEDGER_ADDRESS + CLASSES[0].offset) < sample_zone_size; }

static inline unsigned class_of(const Record *record) {
  unsigned class = SLOT_CLASSES - 1;
  while (record < &ledger->records[CLASSES[class].first_record]) class--;
  return class;
}

static inline char *pages_of(const Record *record) {
  const SlotClass *class = &CLASSES[class_of(record)];
  return (char *)(LEDGER_ADDRESS + class->offset + (record - &ledger->records[class->first_record]) * class->slot_size);
}

static inline Record *record_of(const void *sample) {
  size_t offset = (uintptr_t)sample - LEDGER_ADDRESS;
  const SlotClass *class = &CLASSES[SLOT_CLASSES - 1];
  while (offset < class->offset) class--;
  size_t slot = (offset - class->offset) / class->slot_size;
  Record *record = &ledger->records[class->first_record + slot % class->slots];
  if (pages_of(record) != sample || !LOAD(record->born)) stop("double free, or use of something that is no block,", (uintptr_t)sample);
  return record;
}

static inline bool fits(unsigned class, size_t size) { return size <= CLASSES[class].slot_size - PAGE; }

// Changes which of a slot's pages are mapped. New ones are zero.
static bool map_slot(const Record *record, size_t old_size, size_t size) {
  uintptr_t start = (uintptr_t)pages_of(record);
  size_t old_end = round_up(old_size, PAGE);
  size_t end = round_up(size, PAGE);
  int64_t added = (int64_t)(end - old_end);
  if (added < 0) unmap(start + end, -added);
  if (added > 0) {
    if (added > LOAD(address_space_left) || !map_at(start + old_end, added, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1)) return false;
    // A huge page has one bit for 2 MB.
    if (class_of(record) > 1) advise(start + old_end, added, MADV_NOHUGEPAGE);
  }
  address_space_left -= added;
  return true;
}

static void give_up_slot(Record *record) {
  size_t index = record - ledger->records;
  live_samples[class_of(record)]--;
  atomic_fetch_and(&taken_slots[index / 64], ~((uint64_t)1 << index % 64));
}

// The lowest that is free.
static Record *claim_slot(unsigned class) {
  size_t first = CLASSES[class].first_record;
  for (size_t word = first / 64; word < (first + CLASSES[class].slots) / 64; word++) {
    for (uint64_t taken = LOAD(taken_slots[word]); taken != UINT64_MAX;) {
      if (!atomic_compare_exchange_weak(&taken_slots[word], &taken, taken | (taken + 1))) continue;
      size_t index = word * 64 + __builtin_ctzll(~taken);
      live_samples[class]++;
      uint32_t used = LOAD(ledger->records_used[class]);
      while (used <= index - first && !atomic_compare_exchange_weak(&ledger->records_used[class], &used, index - first + 1)) continue;
      return &ledger->records[index];
    }
  }
  return NULL;
}

// A record whose pages have so many zeros, and are aligned as well as the twin is. NULL if there is none.
static Record *take_slot(size_t size, const void *twin) {
  unsigned class = 0;
  uintptr_t alignment = (uintptr_t)twin & -(uintptr_t)twin;
  while (class < SLOT_CLASSES && (!fits(class, size) || CLASSES[class].slot_size < alignment)) class++;
  Record *record = class < SLOT_CLASSES ? claim_slot(class) : NULL;
  if (!record) return NULL;
  bool *stays_mapped = class == 0 ? &is_small_slot_mapped[record - ledger->records] : NULL;
  if (stays_mapped && *stays_mapped) {
    memset(pages_of(record), 0, size);
  } else if (!map_slot(record, 0, size)) {
    give_up_slot(record);
    return NULL;
  }
  if (stays_mapped) *stays_mapped = true;
  return record;
}

static void free_slot(Record *record) {
  STORE(record->born_again, 0);
  STORE(record->born, 0);
  if (class_of(record) > 0) map_slot(record, record->size, 0);
  give_up_slot(record);
}
