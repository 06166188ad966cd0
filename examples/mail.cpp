// A mail server in which one `new` serves every message. Those in the inbox are searched all the time. Those in the
// archive are written once and never read, so they should be allocated apart.
#include <unistd.h>

#include <cstdio>
#include <cstring>

#define NOINLINE __attribute__((noinline))

constexpr int kMessages = 1000, kSize = 4096;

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

Message inbox[kMessages], archive[kMessages], previews[kMessages], backups[kMessages];

// These two decide whether a message is cold, three calls above the `new`. Cloning those three tells them apart.
NOINLINE void deliver() {
  for (Message &message : inbox) store(message, "Lunch at noon?");
}

NOINLINE void keep_for_audit() {
  for (Message &message : archive) store(message, "Lunch at noon?");
}

// Here the deciding caller lies beyond a call through a pointer, which no clone can redirect.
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

int main() {
  deliver();
  keep_for_audit();
  render(previews, 100, as_html);
  render(previews + 100, 100, as_text);
  render(backups, 250, as_text);

  // LLVM calls memory cold only once it has lived for 200 seconds.
  long hits = 0;
  for (int second = 0; second < 210; second++) {
    for (char letter = 1; letter < 127; letter++)
      hits += search(inbox, kMessages, letter) + search(previews, 200, letter);
    sleep(1);
  }
  std::printf("%ld hits\n", hits);
}
