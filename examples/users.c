// A directory of users, in which one `malloc` serves every string. Names are searched all the time. Histories are written once and
// never read. They are made in turn, so without hints they share their pages.
//
// Usage: users [SECONDS]
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { USERS = 400000, NAME_SIZE = 48, HISTORY_SIZE = 400 };

static char *names[USERS];
char *histories[USERS];

// In a real program this is a string library, which lies in another file.
__attribute__((noinline)) char *new_string(size_t size, const char *label, int number) {
  char *text = malloc(size);
  if (!text) abort();
  memset(text, 0, size);
  snprintf(text, size, "%s %d", label, number);
  return text;
}

static long count_names_with(char digit) {
  long count = 0;
  for (int user = 0; user < USERS; user++) count += strchr(names[user], digit) != NULL;
  return count;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
  double seconds = argc > 1 ? strtod(argv[1], NULL) : 8;
  for (int user = 0; user < USERS; user++) {
    names[user] = new_string(NAME_SIZE, "user", user);
    histories[user] = new_string(HISTORY_SIZE, "history of", user);
  }

  long found = 0;
  double end = now() + seconds;
  while (now() < end) {
    found = count_names_with('7');
    usleep(100000);
  }
  printf("%ld names have a 7\n", found);
}
