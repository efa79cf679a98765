// A library to preload into the real server, which makes the disk under it fail on request. It
// needs no privileges.
//
// It acts on the files under $FAULTY_DISK/data. A test turns a fault on by making a symbolic link
// in $FAULTY_DISK, whose target is a part of the paths to strike:
//
//   full          no file grows beyond its last block
//   copying       as on a full disk that copies on write, no write succeeds
//   short-writes  a write takes only some of its bytes, and reports no error
//   fail-sync     the next sync fails, and removes the link
//   stall-sync    syncs wait, and make the directory `stalled` to say so
//
// The link `clock` sets the wall clock ahead instead, by as many seconds as its target says. The
// link `stall-gauge` holds the main thread for two seconds in its next measurement of memory, and
// goes.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <string>

namespace {

constexpr off_t kBlock = 4096;

std::string ControlPath(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the server does not change its environment.
  const char* const directory = std::getenv("FAULTY_DISK");
  return std::string(directory != nullptr ? directory : "") + "/" + name;
}

std::string TargetOf(const std::string& link) {
  std::array<char, PATH_MAX> target{};
  const ssize_t bytes = readlink(link.c_str(), target.data(), target.size());
  return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(bytes, 0))};
}

bool Strikes(const char* fault, int descriptor) {
  const std::string part = TargetOf(ControlPath(fault));
  if (part.empty()) return false;
  const std::string path = TargetOf("/proc/self/fd/" + std::to_string(descriptor));
  return path.starts_with(ControlPath("data")) && path.find(part) != std::string::npos;
}

int FailWith(int error) {
  errno = error;
  return -1;
}

// How many bytes of a write go through, or -1. An offset of -1 is the file's end.
ssize_t Allowed(int descriptor, std::size_t count, off_t offset) {
  auto bytes = static_cast<off_t>(count);
  struct stat file {};
  if (fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode)) return bytes;
  if (Strikes("copying", descriptor)) return FailWith(ENOSPC);
  if (Strikes("full", descriptor)) {
    const off_t limit = (file.st_size + kBlock - 1) / kBlock * kBlock;
    bytes = std::min(bytes, limit - (offset < 0 ? file.st_size : offset));
    if (bytes <= 0) return FailWith(ENOSPC);
  }
  // Direct writes must stay aligned.
  return Strikes("short-writes", descriptor) ? std::min(bytes, kBlock) : bytes;
}

int Sync(long call, int descriptor) {
  while (Strikes("stall-sync", descriptor)) {
    mkdir(ControlPath("stalled").c_str(), 0700);
    usleep(1000);
  }
  if (Strikes("fail-sync", descriptor) && unlink(ControlPath("fail-sync").c_str()) == 0) {
    return FailWith(EIO);
  }
  return static_cast<int>(syscall(call, descriptor));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" {

ssize_t write(int descriptor, const void* bytes, std::size_t count) {
  const ssize_t allowed = Allowed(descriptor, count, -1);
  return allowed < 0 ? allowed : syscall(SYS_write, descriptor, bytes, allowed);
}

ssize_t pwrite(int descriptor, const void* bytes, std::size_t count, off_t offset) {
  const ssize_t allowed = Allowed(descriptor, count, offset);
  return allowed < 0 ? allowed : syscall(SYS_pwrite64, descriptor, bytes, allowed, offset);
}

ssize_t pread(int descriptor, void* bytes, std::size_t count, off_t offset) {
  if (gettid() == getpid() &&
      TargetOf("/proc/self/fd/" + std::to_string(descriptor)).ends_with("/statm") &&
      unlink(ControlPath("stall-gauge").c_str()) == 0) {
    usleep(2'000'000);
  }
  return syscall(SYS_pread64, descriptor, bytes, count, offset);
}

int fallocate(int descriptor, int mode, off_t offset, off_t bytes) {
  if (Strikes("full", descriptor)) return FailWith(ENOSPC);
  return static_cast<int>(syscall(SYS_fallocate, descriptor, mode, offset, bytes));
}

int clock_gettime(clockid_t clock, timespec* time) {
  // Allocators and sanitizers ask for the time, so this must not allocate.
  static const int kControls = [] {
    const char* const directory = std::getenv("FAULTY_DISK");  // NOLINT(concurrency-mt-unsafe)
    return directory == nullptr
               ? -1
               : static_cast<int>(syscall(SYS_openat, AT_FDCWD, directory, O_PATH));
  }();
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  std::array<char, 16> seconds{};
  if (clock == CLOCK_REALTIME &&
      syscall(SYS_readlinkat, kControls, "clock", seconds.data(), seconds.size() - 1) > 0) {
    time->tv_sec += std::strtol(seconds.data(), nullptr, 10);
  }
  return result;
}

int fsync(int descriptor) { return Sync(SYS_fsync, descriptor); }

int fdatasync(int descriptor) { return Sync(SYS_fdatasync, descriptor); }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
