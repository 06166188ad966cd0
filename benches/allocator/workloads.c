// One measurement, which it prints:
//
//     workloads time  HINT THREADS BLOCKS SMALLEST LARGEST BATCH    nanoseconds of CPU time for a malloc and its free
//     workloads churn HINT THREADS BLOCKS SMALLEST LARGEST BATCH    resident bytes half way through, and at the end
//
// Each thread keeps BLOCKS blocks, and replaces BATCH of them at a time: all in their order, or fewer at random.
// In the hinted build every direct call goes to a clone that gives the hint. A call through a pointer reaches the original.
#define _GNU_SOURCE

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { MOST_THREADS = 2, TIMED_NANOSECONDS = 30000000, WARM_UP_ROUNDS = 2, CHURN_ROUNDS = 40, PAGE = 4096 };

static int has_hint, is_churn;
static size_t block_count, smallest, largest, batch;
static pthread_barrier_t barrier;
static size_t resident[2];

typedef struct {
  char **slot;
  size_t size;
} Step;

typedef struct {
  uint64_t seed;
  double nanoseconds;
} Worker;

// Frees each batch, and then allocates it again.
__attribute__((noinline)) void replace(const Step *steps, size_t count) {
  for (const Step *first = steps; first + batch <= steps + count; first += batch) {
    for (size_t k = 0; k < batch; k++) free(*first[k].slot);
    for (size_t k = 0; k < batch; k++) {
      char *block = *first[k].slot = malloc(first[k].size);
      is_churn ? (void)memset(block, 1, first[k].size) : (void)(*block = 1);
    }
  }
}

static void (*volatile replace_without_hint)(const Step *, size_t) = replace;

static void run(const Step *steps, size_t count) { has_hint ? replace(steps, count) : replace_without_hint(steps, count); }

static uint64_t draw(uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 33;
}

// As many from each power of two as from the next.
static size_t draw_size(uint64_t *state) {
  if (smallest == largest) return smallest;
  size_t low = smallest << draw(state) % __builtin_ctzl(largest / smallest);
  return low + draw(state) % low;
}

static void draw_steps(Step *steps, size_t count, char **slots, int is_in_order, uint64_t *state) {
  // A prime stride keeps the slots of a batch apart.
  const size_t stride = is_in_order ? 1 : 7919;
  size_t slot = 0;
  for (size_t k = 0; k < count; k++, slot += stride) {
    if (!is_in_order && k % batch == 0) slot = draw(state);
    steps[k] = (Step){&slots[slot % block_count], draw_size(state)};
  }
}

static double cpu_nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static size_t resident_bytes(void) {
  char text[100] = "";
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file || !fgets(text, sizeof text, file) || fclose(file) != 0) exit(1);
  return strtoul(strchr(text, ' '), NULL, 10) * PAGE;
}

static void *map(size_t size) { return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0); }

static void time_rounds(Worker *worker, char **slots, Step *steps, size_t count) {
  double spent = 0;
  size_t rounds = 0;
  for (; spent < TIMED_NANOSECONDS; rounds++) {
    if (batch < block_count) draw_steps(steps, count, slots, 0, &worker->seed);
    double start = cpu_nanoseconds();
    run(steps, count);
    if (rounds >= WARM_UP_ROUNDS) spent += cpu_nanoseconds() - start;
  }
  worker->nanoseconds = spent / (double)((rounds - WARM_UP_ROUNDS) * count);
}

static void churn(Worker *worker, char **slots, Step *steps, size_t count, size_t resident_at_start) {
  for (int half = 0; half < 2; half++) {
    for (int round = 0; round < CHURN_ROUNDS / 2; round++) {
      draw_steps(steps, count, slots, 0, &worker->seed);
      run(steps, count);
    }
    pthread_barrier_wait(&barrier);
    size_t grown = resident_bytes() - resident_at_start;
    if (pthread_barrier_wait(&barrier) != 0) resident[half] = grown;
  }
}

static void *work(void *argument) {
  Worker *worker = argument;
  // Enough that reading the clock does not count.
  size_t count = block_count < 10000 && !is_churn ? 10000 : block_count;
  char **slots = map(block_count * sizeof *slots);
  Step *steps = map(count * sizeof *steps);
  pthread_barrier_wait(&barrier);
  size_t resident_at_start = resident_bytes();
  pthread_barrier_wait(&barrier);

  draw_steps(steps, count, slots, 1, &worker->seed);
  run(steps, count);
  is_churn ? churn(worker, slots, steps, count, resident_at_start) : time_rounds(worker, slots, steps, count);
  return NULL;
}

int main(int count, char **arguments) {
  if (count != 8) return 2;
  size_t numbers[6];
  for (int k = 0; k < 6; k++) numbers[k] = strtoul(arguments[2 + k], NULL, 10);
  is_churn = strcmp(arguments[1], "churn") == 0;
  has_hint = numbers[0] != 0;
  size_t thread_count = numbers[1];
  block_count = numbers[2];
  smallest = numbers[3];
  largest = numbers[4];
  batch = numbers[5];
  if (thread_count == 0 || thread_count > MOST_THREADS) return 2;

  // With one thread the process stays single-threaded, which is the C library's best case.
  Worker workers[MOST_THREADS] = {{.seed = 1}, {.seed = 2}};
  pthread_t other = 0;
  pthread_barrier_init(&barrier, NULL, thread_count);
  if (thread_count > 1) pthread_create(&other, NULL, work, &workers[1]);
  work(&workers[0]);
  if (thread_count > 1) pthread_join(other, NULL);

  if (is_churn) return printf("%zu %zu\n", resident[0], resident[1]) < 0;
  return printf("%f\n", (workers[0].nanoseconds + workers[1].nanoseconds) / (double)thread_count) < 0;
}
