#include "server/monitoring/queued_sink.h"

#include <fmt/core.h>
#include <poll.h>
#include <spdlog/details/os.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <string_view>
#include <thread>
#include <utility>

#include "base/background_thread.h"

namespace baton::server {
namespace {

// Line by line, so that a pipe with other writers gets each in one piece. Not through stdio, whose
// lock the exit would wait for.
void WriteLines(std::string_view lines) {
  while (!lines.empty()) {
    const std::size_t line_bytes = std::min(lines.find('\n'), lines.size() - 1) + 1;
    const ssize_t written = write(STDERR_FILENO, lines.data(), line_bytes);
    if (written >= 0) {
      lines.remove_prefix(written);
    } else if (errno == EAGAIN) {  // Whoever shares the descriptor has made it non-blocking.
      pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

}  // namespace

QueuedSink::QueuedSink(std::unique_ptr<spdlog::formatter> formatter)
    : formatter_(std::move(formatter)),
      colors_(isatty(STDERR_FILENO) == 1 && spdlog::details::os::is_color_terminal()) {
  std::thread(&QueuedSink::Run, this).detach();
}

void QueuedSink::log(const spdlog::details::log_msg& entry) {
  const std::scoped_lock lock(mutex_);
  if (unwritten_bytes_ >= kBacklogBytesMax) return void(++dropped_);
  Append(entry);
  changed_.notify_all();
}

bool QueuedSink::AdmitMinorLine() {
  const std::scoped_lock lock(mutex_);
  if (unwritten_bytes_ < kBacklogBytesMax / 2) return true;
  ++dropped_;
  return false;
}

void QueuedSink::flush() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::seconds(1), [this] { return unwritten_bytes_ == 0; });
}

void QueuedSink::Append(const spdlog::details::log_msg& entry) {
  spdlog::memory_buf_t formatted;
  formatter_->format(entry, formatted);
  std::string line(formatted.data(), formatted.size());
  if (colors_ && entry.level >= spdlog::level::warn && entry.color_range_end != 0) {
    line.insert(entry.color_range_end, "\033[m");
    line.insert(entry.color_range_start,
                entry.level == spdlog::level::warn ? "\033[1;33m" : "\033[1;31m");
  }
  queued_ += line;
  unwritten_bytes_ += line.size();
}

void QueuedSink::Run() {
  NameThisThread("baton-logger");
  std::unique_lock lock(mutex_);
  for (std::uint64_t reported = 0;;) {
    changed_.wait(lock, [this] { return !queued_.empty(); });
    const std::string lines = std::exchange(queued_, {});
    lock.unlock();
    WriteLines(lines);
    lock.lock();
    unwritten_bytes_ -= lines.size();
    if (const std::uint64_t more = dropped_.load() - reported; more != 0) {
      reported += more;
      const std::string notice =
          fmt::format("dropped {} lines of this log, which was not being read", more);
      Append({"", spdlog::level::warn, notice});
    }
    changed_.notify_all();
  }
}

}  // namespace baton::server
