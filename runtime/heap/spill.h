// Regions that live in files, so that the kernel can write them out and drop them with no swap.
//
// Each region has an unlinked file, whose space is reserved before it is mapped. We never punch a hole in it, so no later
// write can find the disk full. Unmapping the region deletes the file.
//
// A shared mapping would stay shared across fork, so before a fork it must become a private one. That needs the file, but we
// keep no descriptor: daemons close them all, and reuse the numbers. So the file is mapped twice from the start:
//
//                       the region's address     its twin's address
//     until a fork      shared, in use           private, never touched
//     afterwards        private, in use          nothing
//
// One mremap moves the twin over the region, and other threads see the same bytes before and after it.
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "layout.h"

// A file takes two of the 65,530 mappings that a process may have by default.
enum { MOST_FILES = 8192 };
enum { LONGEST_FILE_NAME = 64 };

// Absolute, since the program may change its folder. Empty unless the heap spills.
static char spill_folder[PATH_MAX - LONGEST_FILE_NAME];
static size_t file_count;

static inline bool is_spilling(void) { return spill_folder[0] != 0; }
static inline uintptr_t twin_address(size_t region) { return zone.twins + region * REGION; }

// A file system that writes each change to a new place can run out of space in spite of a reservation.
static bool make_writes_stay_in_place(long file) {
  enum { ZFS = 0x2fc12fc1, NO_COPY_ON_WRITE = 0x800000 };
  const unsigned long btrfs = 0x9123683e;
  struct statfs system = {0};
  if (SYSTEM_CALL(fstatfs, file, (uintptr_t)&system) != 0 || system.f_type == ZFS) return false;
  long flags = NO_COPY_ON_WRITE;
  return (unsigned long)system.f_type != btrfs || SYSTEM_CALL(ioctl, file, _IOW('f', 2, long), (uintptr_t)&flags) == 0;
}

// Negative on failure. O_TMPFILE would do, but a container's overlay often lacks it.
static long open_unlinked_file(size_t region) {
  // A larger file than `ulimit -f` allows would end the program with SIGXFSZ.
  struct rlimit limit = {0};
  if (SYSTEM_CALL(getrlimit, RLIMIT_FSIZE, (uintptr_t)&limit) != 0 || limit.rlim_cur < REGION) return -1;

  // Not on the stack, which may be a small one. The caller has the regions' lock.
  static char path[PATH_MAX];
  char *name = stpcpy(stpcpy(path, spill_folder), "/coldcall-");
  name = stpcpy(write_hexadecimal(name, SYSTEM_CALL(getpid, 0)), "-");
  write_hexadecimal(name, region_address(region));
  long file = SYSTEM_CALL(openat, AT_FDCWD, (uintptr_t)path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return file;
  if (SYSTEM_CALL(unlinkat, AT_FDCWD, (uintptr_t)path) == 0 && make_writes_stay_in_place(file)) return file;
  SYSTEM_CALL(close, file);
  return -1;
}

// False if no file can be made there.
static bool start_spilling(const char *folder) {
  size_t length = 0;
  if (folder[0] != '/') {
    long with_zero = SYSTEM_CALL(getcwd, (uintptr_t)spill_folder, sizeof spill_folder);
    length = with_zero > 0 ? (size_t)with_zero : sizeof spill_folder;
    spill_folder[length - 1] = '/';
  }
  long file = -1;
  if (length + strlen(folder) < sizeof spill_folder) {
    stpcpy(spill_folder + length, folder);
    file = open_unlinked_file(0);
  }
  if (file < 0) {
    spill_folder[0] = 0;
    return false;
  }
  SYSTEM_CALL(close, file);
  return true;
}

static bool map_file_twice(size_t region, long file) {
  if (!map_at(twin_address(region), REGION, MAP_PRIVATE | MAP_NORESERVE, file)) return false;
  if (map_at(region_address(region), REGION, MAP_SHARED, file)) return true;
  unmap(twin_address(region), REGION);
  return false;
}

static bool map_region_to_file(size_t region) {
  if (!is_spilling() || file_count == MOST_FILES) return false;
  long file = open_unlinked_file(region);
  if (file < 0) return false;
  bool has_mapped = SYSTEM_CALL(fallocate, file, 0, 0, REGION) == 0 && map_file_twice(region, file);
  SYSTEM_CALL(close, file);
  file_count += has_mapped;
  return has_mapped;
}

static void forget_file(size_t region, Backing backing) {
  if (backing == SHARED_FILE) unmap(twin_address(region), REGION);
  file_count--;
}

static void make_file_private(size_t region) {
  uintptr_t address = region_address(region);
  if (SYSTEM_CALL(mremap, twin_address(region), REGION, REGION, MREMAP_MAYMOVE | MREMAP_FIXED, address) < 0) {
    stop("the process has too many mappings to fork; raise vm.max_map_count, or unset COLDCALL_SPILL. Its heap is", address);
  }
  // A core dump has a private mapping of a file only if it was written to.
  __asm__ volatile("lock orb $0, (%0)" : : "r"(address) : "memory", "cc");
}
