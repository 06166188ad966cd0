// The CPU time to allocate and free a block: with jemalloc's own functions, with the cold hint, and without a hint in a
// program whose frees are intercepted. Exits with 1 if the hint costs more than 1.5 times. allocator.sh builds it.
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

using std::size_t;

extern "C" void *coldcall_malloc(size_t size, std::uint8_t hint);
enum class __hot_cold_t : std::uint8_t {};
void *operator new(size_t size, __hot_cold_t hint);

constexpr double kMostRatio = 1.5;
constexpr size_t kBlocksPerTrial = 200'000;
constexpr int kTrials = 31;

// Called through pointers, which cost what the PLT does. A sized delete takes the size, and free ignores it.
struct Functions {
  void *(*allocate)(size_t);
  void (*release)(void *, size_t);
};

struct Family {
  const char *name;
  Functions plain, hinted, unhinted;
};

struct Pattern {
  const char *name;
  // Allocated, and then freed, together.
  size_t blocks;
  size_t smallest, largest;
};

static Functions look_up(void *module, const char *allocate, const char *release) {
  return {reinterpret_cast<void *(*)(size_t)>(dlsym(module, allocate)),
          reinterpret_cast<void (*)(void *, size_t)>(dlsym(module, release))};
}

// As the stubs that `coldcall link` writes: they set the hint and jump.
static void *malloc_stub(size_t size) { return coldcall_malloc(size, 0); }
static void *new_stub(size_t size) { return operator new(size, __hot_cold_t{0}); }

static Family family(const char *name, const char *allocate, const char *release, void *(*stub)(size_t)) {
  Functions unhinted = look_up(RTLD_DEFAULT, allocate, release);
  return {name, look_up(RTLD_NEXT, allocate, release), {stub, unhinted.release}, unhinted};
}

static double cpu_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

[[gnu::noinline]] static double time_per_block(Functions functions, const std::vector<size_t> &sizes) {
  std::vector<void *> blocks(sizes.size());
  size_t rounds = kBlocksPerTrial / sizes.size();
  auto run_round = [&] {
    for (size_t i = 0; i < sizes.size(); i++) blocks[i] = functions.allocate(sizes[i]);
    for (size_t i = 0; i < sizes.size(); i++) functions.release(blocks[i], sizes[i]);
  };
  // Otherwise a trial is quicker if the one before it used the same arena.
  run_round();
  double start = cpu_nanoseconds();
  for (size_t round = 0; round < rounds; round++) run_round();
  return (cpu_nanoseconds() - start) / static_cast<double>(rounds * sizes.size());
}

static double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Returns the ratio for the hint. The three take turns, so that a busy machine slows them alike.
static double compare(const Family &family, const Pattern &pattern) {
  std::vector<size_t> sizes(pattern.blocks);
  for (size_t i = 0; i < sizes.size(); i++)
    sizes[i] = pattern.smallest + i * 7919 % (pattern.largest - pattern.smallest + 1);
  std::vector<double> plain, hinted, unhinted;
  for (int trial = 0; trial < kTrials; trial++) {
    plain.push_back(time_per_block(family.plain, sizes));
    hinted.push_back(time_per_block(family.hinted, sizes) / plain.back());
    unhinted.push_back(time_per_block(family.unhinted, sizes) / plain.back());
  }
  std::printf("%-8s %-30s %8.1f ns %8.2f %9.2f\n", family.name, pattern.name, median(plain), median(hinted),
              median(unhinted));
  return median(hinted);
}

int main() {
  const Family families[] = {family("malloc", "malloc", "free", malloc_stub),
                             family("new", "_Znwm", "_ZdlPvm", new_stub)};
  const Pattern patterns[] = {
      {"1 block of 64 B", 1, 64, 64},
      {"100 of 16 to 512 B", 100, 16, 512},
      {"100,000 of 64 B", 100'000, 64, 64},
      {"100,000 of 16 to 512 B", 100'000, 16, 512},
      {"1,000 of 1 to 4 kB", 1000, 1024, 4096},
      {"10 of 5 to 30 kB", 10, 5000, 30'000},
  };
  std::printf("%-39s %11s %8s %9s\n", "", "jemalloc", "hinted", "unhinted");
  double worst = 0;
  for (const Family &family : families)
    for (const Pattern &pattern : patterns) worst = std::max(worst, compare(family, pattern));
  std::printf("A hinted allocation costs at most %.2f times a plain one\n", worst);
  return worst <= kMostRatio ? EXIT_SUCCESS : EXIT_FAILURE;
}
