// The overload that LLVM's pass calls for a cold `new`. compare.sh gives its one allocation to the cold heap, by llvm_hints.yaml.
#include <cstddef>
#include <cstdint>

enum class __hot_cold_t : std::uint8_t {};

extern "C" [[gnu::noinline]] void *cold_new(std::size_t size) {
  return operator new(size);
}

void *operator new(std::size_t size, __hot_cold_t hint) { return hint == __hot_cold_t{0} ? cold_new(size) : operator new(size); }
void *operator new[](std::size_t size, __hot_cold_t hint) { return operator new(size, hint); }
