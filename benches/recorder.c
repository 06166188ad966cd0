// A cache of 100 MB whose entries are replaced at random, a few calls deep, as fast as the allocator can.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ENTRIES = 400000, REPLACEMENTS = 4000000 };

static char *entries[ENTRIES];

static __attribute__((noinline)) char *filled(size_t size) {
  char *block = malloc(size);
  if (!block) abort();
  memset(block, (int)size, size);
  return block;
}

static __attribute__((noinline)) long replace(char **entry, size_t size) {
  free(*entry);
  *entry = filled(size);
  return (*entry)[size / 2];
}

int main(void) {
  unsigned seed = 1;
  long sum = 0;
  for (long step = 0; step < REPLACEMENTS; step++) {
    char **entry = &entries[rand_r(&seed) % ENTRIES];
    sum += replace(entry, 16 + rand_r(&seed) % 480);
  }
  printf("%ld\n", sum);
}
