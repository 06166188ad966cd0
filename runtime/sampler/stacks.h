// Walks the calling thread's stack, and enters it in the ledger.
//
// libgcc's unwinder would be one more library in a C program. It also allocates, takes locks, and costs microseconds for each frame.
#pragma once

#include <errno.h>

#include "../loader.h"
#include "cfi.h"
#include "ledger.h"

enum { MOST_FRAMES = 128, CACHE_BITS = 12, MOST_PROBES = 64 };

// glibc's `struct dl_find_object`, from version 2.35.
typedef struct {
  uint64_t flags;
  void *start, *end, *link_map;
  Bytes unwind_table;
  uint64_t reserved[7];
} FoundObject;

// Unlike dl_iterate_phdr it takes no lock, which a fork could leave locked.
static int (*find_object)(void *address, FoundObject *result);

static int search_for_unwind_table(struct dl_phdr_info *info, size_t size, void *search) {
  (void)size;
  FoundObject *found = search;
  bool has_address = false;
  found->unwind_table = NULL;
  for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
    uintptr_t start = info->dlpi_addr + segment->p_vaddr;
    has_address |= segment->p_type == PT_LOAD && (uintptr_t)found->start - start < segment->p_memsz;
    if (segment->p_type == PT_GNU_EH_FRAME) found->unwind_table = (Bytes)start;
  }
  return has_address;
}

static Bytes unwind_table_for(uintptr_t address) {
  FoundObject found = {.start = (void *)address};
  bool is_found = find_object ? find_object((void *)address, &found) == 0 : dl_iterate_phdr(search_for_unwind_table, &found);
  return is_found ? found.unwind_table : NULL;
}

// One word, so that threads can share the cache without a lock. The offsets are in words.
typedef union {
  struct {
    uint64_t high_address : 47 - CACHE_BITS, kind : 2, cfa_offset : 19, rbp_offset : 8;
  };
  uint64_t bits;
} CachedRule;

// A rule of a library that was unloaded may stay, and give a wrong stack. It cannot cause a fault, as every read is checked.
static CachedRule cached_rule_at(uintptr_t address) {
  static _Atomic uint64_t cache[1 << CACHE_BITS];
  _Atomic uint64_t *entry = &cache[address % (1 << CACHE_BITS)];
  CachedRule cached = {.bits = LOAD(*entry)};
  if (cached.bits && cached.high_address == address >> CACHE_BITS) return cached;

  Bytes table = unwind_table_for(address);
  Rule rule = table ? rule_at(table, address) : (Rule){UNKNOWN_FRAME, 0, 0};
  cached = (CachedRule){{address >> CACHE_BITS, rule.kind, rule.cfa_offset / 8, -rule.rbp_offset / 8}};
  if ((int64_t)cached.cfa_offset * 8 != rule.cfa_offset || (int64_t)cached.rbp_offset * -8 != rule.rbp_offset) cached.kind = UNKNOWN_FRAME;
  STORE(*entry, cached.bits);
  return cached;
}

// Hand-written assembly and the first frames of fibers may have wrong rules. `readable_page` saves asking the kernel again.
static bool read_word(uintptr_t address, uintptr_t *readable_page, uintptr_t *word) {
  // The kernel reads the new mask before it refuses the way to apply it.
  const uintptr_t no_such_way = 99;
  if (address % sizeof *word != 0 || address < PAGE) return false;
  if (address / PAGE != *readable_page && SYSTEM_CALL(rt_sigprocmask, no_such_way, address, 0, sizeof *word) != -EINVAL) return false;
  *readable_page = address / PAGE;
  *word = *(const uintptr_t *)address;
  return true;
}

typedef struct {
  uint16_t depth, ending;
  uintptr_t addresses[MOST_FRAMES];
} Stack;

// The stack starts at `caller`, a return address, so that it has none of the runtime's frames.
static NEVER_INLINE void walk_stack(Stack *stack, uintptr_t caller) {
  uintptr_t rbp = 0;
  uintptr_t rsp = 0;
  uintptr_t address = 0;
  __asm__ volatile("mov %%rbp, %0; mov %%rsp, %1; lea 0(%%rip), %2" : "=a"(rbp), "=c"(rsp), "=d"(address));
  uintptr_t readable_page = rsp / PAGE;
  stack->depth = 0;
  stack->ending = AT_LIMIT;
  while (stack->depth < MOST_FRAMES) {
    if (stack->depth > 0 || address == caller) stack->addresses[stack->depth++] = address;
    CachedRule rule = cached_rule_at(address - 1);
    uintptr_t cfa = (rule.kind == FROM_RBP ? rbp : rsp) + (uintptr_t)rule.cfa_offset * 8;
    bool goes_on = (rule.kind == FROM_RSP || rule.kind == FROM_RBP) && cfa > rsp &&
                   (!rule.rbp_offset || read_word(cfa - (uintptr_t)rule.rbp_offset * 8, &readable_page, &rbp)) &&
                   read_word(cfa - 8, &readable_page, &address);
    if (!goes_on || address == 0) {
      stack->ending = goes_on || rule.kind == OUTERMOST_FRAME ? WHOLE : BROKEN;
      break;
    }
    rsp = cfa;
  }
  if (stack->depth == 0) stack->addresses[stack->depth++] = caller;
}

static inline StackHead *head_of(uint32_t stack) { return (StackHead *)&ledger->stack_words[stack]; }

static uint32_t append_stack(const Stack *stack) {
  if (LOAD(ledger->stack_words_used) > STACK_WORDS / 2) return 0;
  uint32_t id = atomic_fetch_add(&ledger->stack_words_used, 1 + stack->depth);
  head_of(id)->depth = stack->depth;
  head_of(id)->ending = stack->ending;
  memcpy(&ledger->stack_words[id + 1], stack->addresses, stack->depth * sizeof(uintptr_t));
  return id;
}

// 0 if the ledger is full.
static uint32_t enter_stack(uintptr_t caller) {
  Stack stack;
  walk_stack(&stack, caller);
  uint64_t hash = 0;
  for (size_t index = 0; index < stack.depth; index++) hash = (hash ^ hash >> 32 ^ stack.addresses[index]) * 0x9e3779b97f4a7c15;

  for (size_t probe = 0; probe < MOST_PROBES; probe++) {
    _Atomic uint32_t *bucket = &ledger->stacks[((hash >> 32) + probe) % STACK_BUCKETS];
    uint32_t id = atomic_load(bucket);
    if (id == 0) {
      uint32_t appended = append_stack(&stack);
      if (appended == 0 || atomic_compare_exchange_strong(bucket, &id, appended)) return appended;
    }
    bool is_same = head_of(id)->depth == stack.depth &&
                   memcmp(&ledger->stack_words[id + 1], stack.addresses, stack.depth * sizeof(uintptr_t)) == 0;
    if (is_same) return id;
  }
  return 0;
}
