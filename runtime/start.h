// Decides whether this process gets a cold heap, and whether it is recorded. If neither, every call goes to the program's allocator, as after a plain link.
#pragma once

#include <sys/auxv.h>
#include <unistd.h>

#include "forks.h"
#include "stand_ins.h"

// Between STARTED and ON, the allocator's own options are yet to be read.
typedef enum { NOT_STARTED, OFF, STARTED, ON } State;
static _Atomic State state;

// `coldcall measure` knows the heap by its addresses, which end before the sampler's.
static const uintptr_t LOWEST_ZONE = (uintptr_t)OUR_ADDRESSES << OUR_ADDRESS_BITS;
enum { ZONE_PLACES = 1 << 17 };

__attribute__((unused)) static bool comes_from(const char *symbol, const char *library) {
  Definition definition = find_in_libraries(symbol);
  return definition.symbol && strcmp(definition.module.name, library) == 0;
}

// Another allocator, as from LD_PRELOAD, may have functions that we have not taken over.
static bool has_the_links_allocator(void) {
#define AND_COMES_FROM(symbol, library) &&comes_from(#symbol, library)
  return true FROM_LIBRARIES(AND_COMES_FROM);
}

// These references only tell the linker that each allocator's library is still needed.
#define DECLARE_KEEPER(symbol) Function keeper_##symbol __asm__(#symbol);
KEEPING_LIBRARIES(DECLARE_KEEPER)

static void keep_libraries(void) {
#define REFER_TO(symbol) __asm__ volatile("" : : "r"(keeper_##symbol));
  KEEPING_LIBRARIES(REFER_TO)
}

static bool redirect_libraries(void) {
#define AND_REDIRECT(symbol) &&redirect_to(#symbol, (Function *)taken_##symbol)
  return true REDIRECTED(AND_REDIRECT);
}

// An empty variable counts as none.
static const char *variable(char **environment, const char *name_and_sign) {
  size_t length = strlen(name_and_sign);
  for (; *environment; environment++) {
    if (strncmp(*environment, name_and_sign, length) == 0) return (*environment)[length] ? *environment + length : NULL;
  }
  return NULL;
}

// False if the heap is to be off.
static bool obey(char **environment) {
  const char *heap = variable(environment, "COLDCALL_HEAP=");
  if (heap && strcmp(heap, "off") == 0) return false;
  if (heap && strcmp(heap, "on") != 0) say("coldcall: COLDCALL_HEAP is neither on nor off, so the cold heap stays on\n");
  // The C library then fills new and freed blocks.
  if (variable(environment, "MALLOC_PERTURB_=")) return false;
  const char *folder = variable(environment, "COLDCALL_SPILL=");
  if (folder && !start_spilling(folder)) {
    say("coldcall: the cold heap stays in memory, because no file of 16 MB can be made in COLDCALL_SPILL; "
        "name a writable folder that is not on ZFS\n");
  }
  return true;
}

// This allocates nothing.
static void start(char **environment) {
  State expected = NOT_STARTED;
  if (!environment || !atomic_compare_exchange_strong(&state, &expected, OFF)) return;
  keep_libraries();
  find_originals();
  recorded = NOT_RECORDED;
  if (!has_the_links_allocator()) return;
  // A set-uid program must not write where its caller says, nor show that caller its heap.
  char *no_variables[] = {NULL};
  if (getauxval(AT_SECURE)) environment = no_variables;
  bool wants_heap = obey(environment);
  bool wants_samples = open_ledger(variable(environment, "COLDCALL_RECORD="));
  if (!(wants_heap || wants_samples) || !redirect_libraries()) return;

  if (wants_samples) start_sampling();
  // As random as the process's other addresses, and as repeatable under a debugger.
  uintptr_t place = getauxval(AT_SYSINFO_EHDR) / PAGE % ZONE_PLACES;
  if (wants_heap && heap_start(LOWEST_ZONE + place * REGION)) state = STARTED;
}

static void start_first(int count, char **arguments, char **environment) {
  (void)count;
  (void)arguments;
  start(environment);
}

// Before any library's constructor. So no plugin has been opened, and ours is the last handler to run before a fork.
__attribute__((used, section(".preinit_array"))) static void (*first_to_run)(int, char **, char **) = start_first;

static NEVER_INLINE bool finish_starting(void) {
  // Not every C library runs `first_to_run`. And one that has not set this yet would hide the allocator's options from it.
  if (!environ) return false;
  start(environ);
#define OR_FILLS_BLOCKS(family, mallctl, name_to_mib) || fills_blocks(NEXT(Mallctl, mallctl))
  if (state == STARTED) state = false JEMALLOCS(OR_FILLS_BLOCKS) ? OFF : ON;
  return state == ON;
}

static inline bool heap_is_on(void) {
  State now = state;
  return now == ON || (now != OFF && finish_starting());
}
