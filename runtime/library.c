// What `coldcall link` adds to a shared library: hinted functions that use the process's cold heap, if it has one.
//
// The executable offers a hinted function for each plain one that it knows to be safe. The library takes an offer only for the
// very function that its own plain call would reach. So it is safe under an executable that replaces operator new, and as a
// plugin that is bound to another allocator. It has no thread-locals and registers nothing, so it loads and unloads as before.
#define _GNU_SOURCE

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "symbols.h"

typedef void Function(void);

extern const Offer offers[] __asm__(OFFERS_SYMBOL) __attribute__((weak));

static Function *offer_for(Function *plain) {
  for (const Offer *offer = offers; offer && offer->hinted; offer++) {
    if (offer->plain == plain) return offer->hinted;
  }
  return NULL;
}

// An overload that allocates by itself would bypass an operator new that the program has replaced.
static bool may_use_overload(Function *overload, Function *plain) {
  Dl_info of_overload;
  Dl_info of_plain;
  if (!overload || !dladdr((void *)overload, &of_overload) || !dladdr((void *)plain, &of_plain)) return false;
  const char *file = of_plain.dli_fname;
  return of_overload.dli_fbase == of_plain.dli_fbase || strstr(file, "/libstdc++.") || strstr(file, "/libc++");
}

static Function *choose(Function *plain, Function *overload) {
  Function *offered = offer_for(plain);
  if (offered) return offered;
  return may_use_overload(overload, plain) ? overload : plain;
}

// The `__hot_cold_t` overloads of operator new, if the loader finds them, as under TCMalloc.
#define DECLARE_OVERLOAD(symbol) Function overload_##symbol __asm__(#symbol "12__hot_cold_t") __attribute__((weak));
WITH_OVERLOADS(DECLARE_OVERLOAD)
#define DECLARE_NO_OVERLOAD(symbol) static Function *const overload_##symbol = NULL;
WITHOUT_OVERLOADS(DECLARE_NO_OVERLOAD)

#define WITH_HINT(...) (__VA_ARGS__, uint8_t hint)
#define AND_HINT(...) (__VA_ARGS__, COLD_HINT)

// Until the library's first constructor has chosen, calls get no hint. A function that takes none ignores the extra argument.
// NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists.
#define DEFINE_FUNCTION(symbol, Result, parameters, arguments, elements)      \
  static _Atomic(Function *) chosen_##symbol = (Function *)plain_##symbol;    \
  Result hinted_##symbol parameters {                                         \
    return ((Result(*) WITH_HINT parameters)chosen_##symbol)AND_HINT arguments; \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define DEFINE_HINTED(shape, symbol, family) shape##_SIGNATURE(DEFINE_FUNCTION, symbol)
HINTED(DEFINE_HINTED)

// The lowest priority that a program may use.
__attribute__((constructor(101))) static void choose_all(void) {
#define CHOOSE(shape, symbol, family) chosen_##symbol = choose((Function *)plain_##symbol, overload_##symbol);
  HINTED(CHOOSE)
}
