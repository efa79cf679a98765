#include "client/shell/transfer/descriptor.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"

namespace baton::shell {

bool Descriptor::Await(short events, const std::stop_token& stop,
                       const std::function<void()>& after_signal) const {
  std::array<pollfd, 2> wanted = {{{.fd = fd_, .events = events}, {.fd = -1, .events = POLLIN}}};
  if (poll(wanted.data(), 1, 0) <= 0) {
    const Descriptor bell(eventfd(0, EFD_CLOEXEC));
    const std::stop_callback ring(stop, [&bell] { eventfd_write(bell.get(), 1); });
    wanted.back().fd = bell.get();
    // The read or write that follows reports any other error.
    while (poll(wanted.data(), wanted.size(), -1) < 0 && errno == EINTR) {
      if (after_signal) after_signal();
    }
  }
  return !stop.stop_requested();
}

bool Descriptor::WriteAll(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(fd_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {  // An inherited descriptor may be non-blocking.
      Await(POLLOUT, {});
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

Status FileError(std::string_view action, std::string_view what) {
  return Error(Code::kIoError, "could not {} {}: {}", action, what,
               std::generic_category().message(errno));
}

std::string ExpandHome(const std::string& path) {
  const char* const home = secure_getenv("HOME");
  return path.starts_with("~/") && home != nullptr ? home + path.substr(1) : path;
}

}  // namespace baton::shell
