// A shop that searches its open orders all the time, and never reads its receipts.
//
// Usage: shop [SECONDS [ORDERS]]
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "records.h"

constexpr int kSearchesPerSecond = 20;

int main(int argc, char **argv) {
  long seconds = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 2;
  long count = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 20'000;
  if (seconds < 1 || count < 1) {
    std::fprintf(stderr, "usage: shop [SECONDS [ORDERS]]\n");
    return 2;
  }

  Records orders(count);
  Records receipts(count);
  for (long number = 0; number < count; number++) {
    orders.add("One pound of tea, to be sent by the next post, for customer ", number);
    receipts.add("Paid in full by customer ", number);
  }

  long hits = 0;
  for (long round = 0; round < seconds * kSearchesPerSecond; round++) {
    hits += orders.count(static_cast<char>('a' + round % 26));
    usleep(1'000'000 / kSearchesPerSecond);
  }
  std::printf("%ld hits\n", hits);
}
