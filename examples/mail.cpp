// A mail server in which one `new` serves every message. Those in the inbox are searched all the time. Those in the
// archive are written once and never read. They arrive in turn, so without hints they share their pages.
//
// Usage: mail [SECONDS [SCALE]]. LLVM calls memory cold once it has lived for 200 seconds, so the default is 300.
// Each unit of scale is 10 MB of messages.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define NOINLINE __attribute__((noinline))

constexpr int kSize = 256, kMessagesPerScale = 16'000, kLargestScale = 100;
constexpr int kMostMessages = kMessagesPerScale * kLargestScale;
constexpr int kSearchesPerSecond = 10;

struct Message {
  char *text;
};

NOINLINE char *allocate(int size) {
  char *text = new char[size];
  text[size - 1] = '\0';
  return text;
}

NOINLINE char *copy_text(const char *source) {
  char *text = allocate(kSize);
  std::memcpy(text, source, std::strlen(source) + 1);
  return text;
}

NOINLINE void store(Message &message, const char *source) { message.text = copy_text(source); }

Message inbox[kMostMessages], archive[kMostMessages], previews[kMostMessages], backups[kMostMessages];
int delivered, archived, previewed, backed_up;

// These two decide whether a message is cold, three calls above the `new`. Cloning those three tells them apart.
NOINLINE void deliver() {
  store(inbox[delivered], "Lunch at noon?");
  delivered++;
}

NOINLINE void keep_for_audit() {
  store(archive[archived], "Lunch at noon?");
  archived++;
}

// Here the deciding caller lies beyond a call through a pointer, which only a guard can send to a clone.
using Format = void (*)(Message &);

NOINLINE void as_text(Message &message) { message.text = copy_text("Lunch at noon?"); }
NOINLINE void as_html(Message &message) { message.text = copy_text("<p>Lunch at noon?</p>"); }

NOINLINE void render(Message *messages, int count, Format format) {
  for (int i = 0; i < count; i++) format(messages[i]);
}

NOINLINE long search(const Message *messages, int count, char wanted) {
  long hits = 0;
  for (int i = 0; i < count; i++)
    for (const char *letter = messages[i].text; *letter; letter++) hits += *letter == wanted;
  return hits;
}

int main(int argc, char **argv) {
  long seconds = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 300;
  long scale = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 1;
  if (seconds < 1 || scale < 1 || scale > kLargestScale) {
    std::fprintf(stderr, "usage: mail [SECONDS [SCALE]], with a scale from 1 to %d\n", kLargestScale);
    return 2;
  }

  for (long message = 0; message < scale * kMessagesPerScale; message++) {
    deliver();
    keep_for_audit();
    if (message % 10 == 0) {
      render(&previews[previewed++], 1, as_html);
      render(&previews[previewed++], 1, as_text);
    }
    if (message % 4 == 0) render(&backups[backed_up++], 1, as_text);
  }

  long hits = 0;
  for (long round = 0; round < seconds * kSearchesPerSecond; round++) {
    char letter = static_cast<char>('a' + round % 26);
    hits += search(inbox, delivered, letter) + search(previews, previewed, letter);
    usleep(1'000'000 / kSearchesPerSecond);
  }
  std::printf("%ld hits\n", hits);
}
