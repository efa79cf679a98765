#include "tests/client/shell/terminal.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>

#include "baton/check.h"

namespace baton {

Terminal::Terminal(const std::vector<std::string>& command, std::vector<std::string> environment) {
  std::array<char, 256> device{};
  const winsize size{.ws_row = 24, .ws_col = 80};
  BATON_CHECK(openpty(&ours_, &theirs_, device.data(), nullptr, &size) == 0);
  for (const int end : {ours_, theirs_}) fcntl(end, F_SETFD, FD_CLOEXEC);
  fcntl(ours_, F_SETFL, O_NONBLOCK);

  std::vector<std::string> wrapped = {
      "/bin/sh",     "-c",         R"(exec setsid --ctty env "$@" <>"$0" >&0 2>&0)",
      device.data(), "TERM=xterm", "EDITRC=/dev/null"};
  std::ranges::move(environment, std::back_inserter(wrapped));
  wrapped.insert(wrapped.end(), command.begin(), command.end());
  process_.emplace(wrapped);
}

Terminal::~Terminal() {
  process_.reset();
  Collect();
  EXPECT_EQ(shown_.find("Sanitizer"), std::string::npos) << shown_;
  for (const int end : {ours_, theirs_}) close(end);
}

void Terminal::Type(std::string_view keys) const {
  EXPECT_EQ(write(ours_, keys.data(), keys.size()), std::ssize(keys));
}

testing::AssertionResult Terminal::Shows(std::string_view text) {
  if (Eventually([&] { return HasShown(text); })) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "there is no " << text << " in:\n"
                                     << testing::PrintToString(shown_.substr(found_));
}

bool Terminal::HasShown(std::string_view text) {
  Collect();
  const std::size_t start = shown_.find(text, found_);
  if (start != std::string::npos) found_ = start + text.size();
  return start != std::string::npos;
}

void Terminal::Resize(int columns, int rows) const {
  const winsize size{.ws_row = static_cast<std::uint16_t>(rows),
                     .ws_col = static_cast<std::uint16_t>(columns)};
  EXPECT_EQ(ioctl(ours_, TIOCSWINSZ, &size), 0);
}

std::string Terminal::Unsearched() {
  Collect();
  return shown_.substr(found_);
}

int Terminal::Wait() {
  EXPECT_TRUE(Eventually([this] {
    Collect();
    return process_->Poll().has_value();
  })) << shown_;
  Collect();
  return process_->Wait();
}

bool Terminal::echoes() const {
  termios mode{};
  return tcgetattr(ours_, &mode) == 0 && (mode.c_lflag & ECHO) != 0 && (mode.c_lflag & ICANON) != 0;
}

void Terminal::Collect() {
  std::array<char, 4096> piece{};
  for (ssize_t bytes = 0; (bytes = read(ours_, piece.data(), piece.size())) > 0;) {
    std::remove_copy(piece.begin(), piece.begin() + bytes, std::back_inserter(shown_), '\r');
  }
}

}  // namespace baton
