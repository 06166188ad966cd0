// A list of lines of text. It cannot know which of its users will read them again.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

class Records {
 public:
  explicit Records(std::size_t capacity);

  // Throws std::length_error if the list is full.
  void add(const char *subject, long number);
  long count(char letter) const;

 private:
  std::vector<std::string> lines_;
};
