// What `coldcall record` preloads: the sampler, in front of an allocator that is a shared library.
//
// It exports only `malloc` and the four functions that every allocator has. To export more would change the programs that look for
// their allocator by weak symbols. So for each further function that the allocator turns out to have, it rebinds the references.
#define _GNU_SOURCE
#define IS_PRELOAD
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#include "no_heap.h"
// The others need to know first that there is no heap.
#include "imports.h"
#include "stand_ins.h"

typedef struct {
  const char *name;
  Function *stand_in;
  bool is_exported;
} StandIn;

#define IS_EXPORTED true
#define IS_REBOUND false
#define LIST_STAND_IN(shape, symbol, family, way) {#symbol, (Function *)taken_##symbol, IS_##way},
static const StandIn STAND_INS[] = {TAKEN_OVER(LIST_STAND_IN)};
enum { STAND_IN_COUNT = sizeof STAND_INS / sizeof *STAND_INS };

#define LIST_TEXT(text) text,
static const char *const HARMLESS_STARTS[] = {HARMLESS(LIST_TEXT)};

// The library that has the program's malloc.
static Module allocator;
static bool is_c_library;
static bool is_taken_over[STAND_IN_COUNT];

static bool is_the_allocators(const char *name) {
  if (!find_symbol(&allocator, name) || is_defined_by_executable(name)) return false;
  return find_in_libraries(name).module.base == allocator.base;
}

// As `is_harmless` in src/native/allocator/kinds.rs.
static bool is_harmless(const char *name) {
  if (strncmp(name, "mi_", 3) == 0 || strncmp(name, "tc_", 3) == 0) name += 3;
  for (size_t index = 0; index < sizeof HARMLESS_STARTS / sizeof *HARMLESS_STARTS; index++) {
    if (strncmp(name, HARMLESS_STARTS[index], strlen(HARMLESS_STARTS[index])) == 0) return !strstr(name, "realloc");
  }
  return false;
}

static const StandIn *stand_in_for(const char *name) {
  for (size_t index = 0; index < STAND_IN_COUNT; index++) {
    if (is_taken_over[index] && strcmp(STAND_INS[index].name, name) == 0) return &STAND_INS[index];
  }
  return NULL;
}

static bool refuse(const char *name) {
  strncpy(ledger->refusal, name, LONGEST_REFUSAL);
  return false;
}

static bool is_safe_import(const Import *import) {
  bool is_allocators = import->module->base == allocator.base;
  if (is_allocators || !is_the_allocators(import->name) || stand_in_for(import->name) || is_harmless(import->name)) return true;
  return ELF64_ST_TYPE(find_symbol(&allocator, import->name)->st_info) == STT_OBJECT || refuse(import->name);
}

static bool rebind_if_taken_over(const Import *import) {
  const StandIn *stand_in = find_symbol(&allocator, import->name) ? stand_in_for(import->name) : NULL;
  return !stand_in || stand_in->is_exported || rebind(import, stand_in->stand_in) || refuse(import->name);
}

static bool take_over_allocator(void) {
  allocator = find_in_libraries("malloc").module;
  is_c_library = strncmp(allocator.name, "libc.", 5) == 0;
  for (size_t index = 0; index < STAND_IN_COUNT; index++) {
    const char *name = STAND_INS[index].name;
    // These call malloc or realloc, which would then count twice.
    bool is_wrapper = is_c_library && (strcmp(name, "strdup") == 0 || strcmp(name, "reallocarray") == 0);
    is_taken_over[index] = !is_wrapper && is_the_allocators(name);
    if (STAND_INS[index].is_exported && !is_taken_over[index]) return refuse(name);
  }
  if ((!is_c_library && !for_each_import(is_safe_import)) || !for_each_import(rebind_if_taken_over)) return false;
  for (size_t index = 0; index < STAND_IN_COUNT; index++) {
    if (is_taken_over[index] && !redirect_to(STAND_INS[index].name, STAND_INS[index].stand_in)) return refuse(STAND_INS[index].name);
  }
  return true;
}

__attribute__((constructor)) static void start(void) {
  find_originals();
  if (open_ledger(secure_getenv("COLDCALL_RECORD")) && take_over_allocator()) {
    start_sampling();
  } else {
    recorded = NOT_RECORDED;
  }
}
