// The hinted allocation functions, and the plain ones that they stand in for.
//
// This is C with C++'s symbols spelled out, so that it also links into a program without a C++ runtime.
// A hinted function takes the plain one's arguments and then the hint.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Hints up to this one are cold. LLVM's default is 1, and coldcall's is 0.
#ifndef COLDCALL_COLD_HINT
#define COLDCALL_COLD_HINT 1
#endif

typedef uint8_t Hint;

static inline bool is_cold(Hint hint) { return hint <= COLDCALL_COLD_HINT; }

// Weak, so that nothing more is taken from an archive. A call of one is hinted only where the program has it.
#define PLAIN(symbol) __asm__(symbol) __attribute__((weak))
#define HINTED(symbol) __asm__(symbol) __attribute__((visibility("hidden")))

// The compiler's own hints go to the `__hot_cold_t` overloads. `coldcall link` uses names that no program has.
#ifdef COLDCALL_LINK
#define OVERLOAD(symbol) "coldcall_" symbol
#else
#define OVERLOAD(symbol) symbol "12__hot_cold_t"
#endif

// One form of operator new. The macro's last arguments are its parameters.
#define DECLARE_NEW(name, symbol, ...)         \
  void *plain_##name(__VA_ARGS__) PLAIN(symbol); \
  void *hinted_##name(__VA_ARGS__, Hint hint) HINTED(OVERLOAD(symbol))

DECLARE_NEW(new, "_Znwm", size_t size);
DECLARE_NEW(array, "_Znam", size_t size);
DECLARE_NEW(new_nothrow, "_ZnwmRKSt9nothrow_t", size_t size, const void *tag);
DECLARE_NEW(array_nothrow, "_ZnamRKSt9nothrow_t", size_t size, const void *tag);
DECLARE_NEW(new_aligned, "_ZnwmSt11align_val_t", size_t size, size_t alignment);
DECLARE_NEW(array_aligned, "_ZnamSt11align_val_t", size_t size, size_t alignment);
DECLARE_NEW(new_aligned_nothrow, "_ZnwmSt11align_val_tRKSt9nothrow_t", size_t size, size_t alignment, const void *tag);
DECLARE_NEW(array_aligned_nothrow, "_ZnamSt11align_val_tRKSt9nothrow_t", size_t size, size_t alignment,
            const void *tag);

void *hinted_malloc(size_t size, Hint hint) HINTED("coldcall_malloc");
void *hinted_calloc(size_t count, size_t size, Hint hint) HINTED("coldcall_calloc");
void *hinted_realloc(void *block, size_t size, Hint hint) HINTED("coldcall_realloc");
void *hinted_aligned_alloc(size_t alignment, size_t size, Hint hint) HINTED("coldcall_aligned_alloc");
int hinted_posix_memalign(void **result, size_t alignment, size_t size, Hint hint) HINTED("coldcall_posix_memalign");
char *hinted_strdup(const char *text, Hint hint) HINTED("coldcall_strdup");
