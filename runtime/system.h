// System calls, made without the C library.
//
// Its wrappers set errno, are cancellation points, and may be replaced by the program. None of that may happen inside
// malloc or free.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifndef MAP_FIXED_NOREPLACE
#define MAP_FIXED_NOREPLACE 0x100000
#endif

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
// The common paths must make no call and need no stack frame, so they are inlined and all else is kept out of them.
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))

#ifndef THREAD_LOCAL
#define THREAD_LOCAL __thread __attribute__((tls_model("local-exec")))
#endif

#define LOAD(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define STORE(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_relaxed)

enum { PAGE = 4096, STANDARD_ERROR = 2 };

// Gives minus the error number on failure.
#define SYSTEM_CALL(name, ...) system_call(SYS_##name, (const uintptr_t[6]){__VA_ARGS__})

static inline long system_call(long number, const uintptr_t arguments[6]) {
  register uintptr_t fourth __asm__("r10") = arguments[3];
  register uintptr_t fifth __asm__("r8") = arguments[4];
  register uintptr_t sixth __asm__("r9") = arguments[5];
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth), "r"(sixth)
                   : "rcx", "r11", "memory");
  return number;
}

// Spares the caller its test.
static ALWAYS_INLINE void *not_null(uintptr_t address) {
  if (!address) __builtin_unreachable();
  return (void *)address;
}

// `unit` is a power of two.
static inline size_t round_up(size_t value, size_t unit) { return (value + unit - 1) & -unit; }

static inline void unmap(uintptr_t address, size_t size) { SYSTEM_CALL(munmap, address, size); }

// Fails where anything else is mapped.
static inline bool map_at(uintptr_t address, size_t size, int flags, long file) {
  long result = SYSTEM_CALL(mmap, address, size, PROT_READ | PROT_WRITE, flags | MAP_FIXED_NOREPLACE, file);
  // Before Linux 4.17 the address is only a wish.
  if (result >= 0 && (uintptr_t)result != address) unmap(result, size);
  return (uintptr_t)result == address;
}

static inline bool map_anonymous_at(uintptr_t address, size_t size) {
  return map_at(address, size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static inline bool advise(uintptr_t address, size_t size, int advice) {
  return SYSTEM_CALL(madvise, address, size, advice) == 0;
}

static inline bool is_mapped(uintptr_t address) {
  unsigned char is_resident = 0;
  return SYSTEM_CALL(mincore, address & -(uintptr_t)PAGE, PAGE, (uintptr_t)&is_resident) == 0;
}

static inline void say(const char *text) { SYSTEM_CALL(write, STANDARD_ERROR, (uintptr_t)text, strlen(text)); }

// Returns the end of what it wrote, which is at most 16 digits and a zero.
static inline char *write_hexadecimal(char *text, uint64_t number) {
  int digits = (64 - __builtin_clzll(number | 1) + 3) / 4;
  while (digits-- > 0) *text++ = "0123456789abcdef"[number >> (4 * digits) & 15];
  *text = 0;
  return text;
}

static inline _Noreturn void stop(const char *cause, uintptr_t address) {
  char number[17];
  write_hexadecimal(number, address);
  say("coldcall: ");
  say(cause);
  say(" at 0x");
  say(number);
  say("\n");
  abort();
}
