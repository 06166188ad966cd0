#include "records.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

constexpr std::size_t kLineLength = 200;

Records::Records(std::size_t capacity) { lines_.reserve(capacity); }

void Records::add(const char *subject, long number) {
  if (lines_.size() == lines_.capacity()) throw std::length_error("the list is full");
  std::string line;
  line.reserve(kLineLength);
  line += subject;
  line += std::to_string(number);
  lines_.push_back(std::move(line));
}

long Records::count(char letter) const {
  long total = 0;
  for (const std::string &line : lines_) total += std::count(line.begin(), line.end(), letter);
  return total;
}
