// `compare ALLOCATOR PLAIN HINTED` runs two builds of workloads.c in turns, and prints their ratios.
#define _GNU_SOURCE

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double MOST_UNHINTED = 1.15, MOST_HINTED = 1.5, MOST_HELD = 1.25, MOST_GROWTH = 1.01;
enum { TURNS = 11 };

typedef struct {
  const char *name;
  // BLOCKS SMALLEST LARGEST BATCH
  const char *arguments;
} Pattern;

static const Pattern TIMED[] = {
    {"1 of 64 B", "1 64 64 1"},
    {"100 of 16 to 512 B", "100 16 512 100"},
    {"100,000 of 64 B", "100000 64 64 100000"},
    {"100,000 of 16 to 512 B", "100000 16 512 100000"},
    {"1,000 of 1 to 4 kB", "1000 1024 4096 1000"},
    {"10 of 4 to 32 kB", "10 4096 32768 10"},
    {"at random, among 1,000 of 16 to 512 B", "1000 16 512 1"},
    {"at random, among 200,000 of 16 to 512 B", "200000 16 512 1"},
    {"at random, among 50,000 of 16 B to 4 kB", "50000 16 4096 1"},
};

static const Pattern CHURNED[] = {
    {"300,000 of 16 to 512 B", "300000 16 512 1"},
    {"100,000 of 16 B to 4 kB", "100000 16 4096 1"},
    {"20,000 of 16 B to 64 kB", "20000 16 65536 1"},
    {"3,000 of 16 B to 1 MB", "3000 16 1048576 1"},
};

static bool is_within_limits = true;

typedef struct {
  double first, second;
} Figures;

static Figures measure(const char *program, const char *kind, bool has_hint, int threads, const Pattern *pattern) {
  char command[1000];
  char line[100] = "";
  (void)snprintf(command, sizeof command, "'%s' %s %d %d %s", program, kind, has_hint, threads, pattern->arguments);
  FILE *output = popen(command, "r");  // NOLINT(bugprone-command-processor): the script names the programs.
  if (!output || !fgets(line, sizeof line, output) || pclose(output) != 0) exit(2);
  char *rest = NULL;
  double first = strtod(line, &rest);
  return (Figures){first, strtod(rest, NULL)};
}

static int by_value(const void *one, const void *other) {
  return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

static double median(double values[TURNS]) {
  qsort(values, TURNS, sizeof *values, by_value);
  return values[TURNS / 2];
}

static void print_ratio(double ratio, double limit) {
  printf(" %8.2f%c", ratio, ratio > limit ? '!' : ' ');
  is_within_limits &= ratio <= limit;
}

static void compare_times(const char *plain, const char *hinted, int threads, const Pattern *pattern) {
  double alone[TURNS];
  double without_hint[TURNS];
  double with_hint[TURNS];
  for (int turn = 0; turn < TURNS; turn++) {
    without_hint[turn] = measure(hinted, "time", false, threads, pattern).first;
    alone[turn] = measure(plain, "time", false, threads, pattern).first;
    with_hint[turn] = measure(hinted, "time", true, threads, pattern).first / alone[turn];
    without_hint[turn] /= alone[turn];
  }
  printf("%-42s %7d %6.1f ns", pattern->name, threads, median(alone));
  print_ratio(median(without_hint), MOST_UNHINTED);
  print_ratio(median(with_hint), MOST_HINTED);
  puts("");
}

static void compare_memory(const char *plain, const char *hinted, int threads, const Pattern *pattern) {
  Figures alone = measure(plain, "churn", false, threads, pattern);
  Figures cold = measure(hinted, "churn", true, threads, pattern);
  printf("%-42s %7d %6.0f MB", pattern->name, threads, alone.second / 1e6);
  print_ratio(cold.second / alone.second, MOST_HELD);
  // The live size itself wanders, by as much in both.
  print_ratio(cold.second / cold.first / (alone.second > alone.first ? alone.second / alone.first : 1), MOST_GROWTH);
  puts("");
}

int main(int count, char **arguments) {
  if (count != 4 || setvbuf(stdout, NULL, _IOLBF, 0) != 0) return 2;
  printf("\nCPU time for malloc and free, lib%-9s threads     alone  unhinted    hinted\n", arguments[1]);
  for (size_t k = 0; k < sizeof TIMED / sizeof *TIMED; k++) {
    for (int threads = 1; threads <= 2; threads++) compare_times(arguments[2], arguments[3], threads, &TIMED[k]);
  }
  if (strcmp(arguments[1], "c") != 0) return !is_within_limits;

  printf("\nMemory after each block was replaced 40 times, threads   libc    hinted    growth in the last 20\n");
  for (size_t k = 0; k < sizeof CHURNED / sizeof *CHURNED; k++) {
    for (int threads = 1; threads <= 2; threads++) compare_memory(arguments[2], arguments[3], threads, &CHURNED[k]);
  }
  return !is_within_limits;
}
