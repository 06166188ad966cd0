// Gets between the program and the functions that free a block.
//
// jemalloc puts a freed block in the thread's cache whatever its arena, and the next plain malloc takes it from there.
// So free, realloc and operator delete must come here first. There are two ways:
//
// - An executable with jemalloc in a shared library defines those functions, for every module of the process.
// - Otherwise they are already defined, or not this module's to take over. With COLDCALL_WRAP, the linker's --wrap
//   sends the module's own calls here.
//
// `INTERCEPT` declares `intercepted_NAME`, which the program calls, and `next_NAME`, which it would have called.
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

// 0 if the program has no operator new, or one of its own.
#ifndef COLDCALL_OPERATORS
#define COLDCALL_OPERATORS 1
#endif

// No form has more than two arguments after the block, and each takes one register. So one signature passes on all.
typedef void Delete(void *block, size_t second, size_t third);
typedef void Free(void *block);
typedef void *Realloc(void *block, size_t size);

#if COLDCALL_OPERATORS
#define FOR_EACH_DELETE(apply)               \
  apply(_ZdlPv)                              \
  apply(_ZdaPv)                              \
  apply(_ZdlPvm)                             \
  apply(_ZdaPvm)                             \
  apply(_ZdlPvRKSt9nothrow_t)                \
  apply(_ZdaPvRKSt9nothrow_t)                \
  apply(_ZdlPvSt11align_val_t)               \
  apply(_ZdaPvSt11align_val_t)               \
  apply(_ZdlPvmSt11align_val_t)              \
  apply(_ZdaPvmSt11align_val_t)              \
  apply(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
  apply(_ZdaPvSt11align_val_tRKSt9nothrow_t)
#else
#define FOR_EACH_DELETE(apply)
#endif

#ifdef COLDCALL_WRAP

#define INTERCEPT(Type, name)                                                           \
  Type intercepted_##name __asm__("__wrap_" #name) __attribute__((visibility("hidden"))); \
  Type next_##name __asm__("__real_" #name);

#else

// Weak, since a static C++ runtime may have an operator delete. That one calls free.
#define INTERCEPT(Type, name)                                                                 \
  Type intercepted_##name __asm__(#name) __attribute__((weak, visibility("default"))); \
  static Type *next_##name; /* NOLINT(bugprone-macro-parentheses): it is a type. */

#endif

#define INTERCEPT_DELETE(name) INTERCEPT(Delete, name)
INTERCEPT(Free, free)
INTERCEPT(Realloc, realloc)
FOR_EACH_DELETE(INTERCEPT_DELETE)

#ifdef COLDCALL_WRAP

static inline bool knows_next(void) { return true; }

// Where a call from this module goes.
#define DEFINITION(symbol, function) ((void *)(function))

#else

#define DEFINITION(symbol, function) dlsym(RTLD_NEXT, symbol)

static bool has_found_next;

static void delete_with_free(void *block, size_t second, size_t third) {
  (void)second;
  (void)third;
  next_free(block);
}

__attribute__((unused)) static Delete *find_next_delete(const char *symbol) {
  Delete *next = (Delete *)dlsym(RTLD_NEXT, symbol);
  return next ? next : delete_with_free;
}

__attribute__((cold)) static void find_next(void) {
  static bool has_started;
  if (has_started) return;
  has_started = true;
  next_free = (Free *)dlsym(RTLD_NEXT, "free");
  next_realloc = (Realloc *)dlsym(RTLD_NEXT, "realloc");
#define FIND_NEXT_DELETE(name) next_##name = find_next_delete(#name);
  FOR_EACH_DELETE(FIND_NEXT_DELETE)
  has_found_next = true;
  // The program's first dlerror must not report a lookup of ours.
  (void)dlerror();
}

// This runs before the constructors of every module, and so before there are threads.
__attribute__((used, section(".preinit_array"))) static void (*find_next_first)(void) = find_next;

// False only in a call that dlsym itself makes before free is known.
static inline bool knows_next(void) {
  if (has_found_next) return true;
  find_next();
  return next_free != NULL;
}

#endif
