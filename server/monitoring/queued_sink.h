#pragma once

#include <spdlog/formatter.h>
#include <spdlog/sinks/sink.h>

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "base/units.h"

namespace baton::server {

// Writes to standard error from a thread of its own, and drops lines while too many are unwritten.
// So nobody waits for a full pipe or a frozen disk. spdlog's own queue would still hold up the
// exit, and cannot tell when a last message is out.
//
// Threads:  any method, from any thread.
// Lifetime: never destroyed, since its thread may be stuck in a write for good.
class QueuedSink final : public spdlog::sinks::sink {
 public:
  static constexpr std::size_t kBacklogBytesMax = kMiB;

  explicit QueuedSink(std::unique_ptr<spdlog::formatter> formatter);

  void log(const spdlog::details::log_msg& entry) override;
  // Waits for the lines so far, but only for a second.
  void flush() override;
  void set_pattern(const std::string& /*pattern*/) override {}
  void set_formatter(std::unique_ptr<spdlog::formatter> /*formatter*/) override {}

  // Whether to give it a line that matters little. The other half is kept for those that do.
  bool AdmitMinorLine();
  std::uint64_t dropped() const { return dropped_.load(); }

 private:
  void Append(const spdlog::details::log_msg& entry);  // Under the mutex.
  [[noreturn]] void Run();

  const std::unique_ptr<spdlog::formatter> formatter_;
  const bool colors_;
  std::atomic<std::uint64_t> dropped_ = 0;

  std::mutex mutex_;  // A leaf.
  std::condition_variable changed_;
  std::string queued_;
  std::size_t unwritten_bytes_ = 0;  // Those, and the ones that are being written.
};

}  // namespace baton::server
