#pragma once

// File descriptors and paths, for all parts of the shell that read or write files.

#include <unistd.h>

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "baton/status.h"

namespace baton::shell {

// As a file's name: standard input or output.
inline constexpr std::string_view kStandardStream = "-";

// Owns a file descriptor, or -1.
//
// Threads: one at a time.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (valid()) close(fd_);
  }

  bool valid() const { return fd_ >= 0; }
  int get() const { return fd_; }

  // Waits until `events` (as for poll) are ready. False if a stop is requested first.
  // `after_signal` runs whenever a signal handler has run on this thread meanwhile.
  bool Await(short events, const std::stop_token& stop,
             const std::function<void()>& after_signal = {}) const;

  // False, with errno set, unless all was written.
  bool WriteAll(std::string_view bytes) const;

 private:
  int fd_;
};

// "could not ACTION WHAT: " and the text of errno.
Status FileError(std::string_view action, std::string_view what);

// Replaces a leading "~/", which at the prompt or in a script no Unix shell has expanded.
std::string ExpandHome(const std::string& path);

}  // namespace baton::shell
