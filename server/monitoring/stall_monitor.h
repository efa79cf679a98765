#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

#include "base/clock.h"
#include "baton/types.h"

namespace baton {

namespace wal {
class Log;
}

namespace server {

// Notices a disk that has stopped answering. The log counts a wait only once it is over, so none of
// its own figures moves meanwhile.
//
// Threads: one calls Tick. Any may read.
class StallMonitor {
 public:
  // From here on the server says that it is not ready.
  static constexpr std::chrono::seconds kStallMin{5};

  // Call often. Returns whether stalled() has changed.
  bool Tick(wal::Log& log, Instant now);

  // How long the log has needed the disk without getting any further.
  std::chrono::milliseconds waited() const { return waited_.load(); }
  bool stalled() const { return waited() >= kStallMin; }
  std::uint64_t stalls() const { return stalls_.load(); }

 private:
  std::optional<Position> synced_;  // At the last tick.
  Instant last_well_;
  std::atomic<std::chrono::milliseconds> waited_{};
  std::atomic<std::uint64_t> stalls_ = 0;
};

}  // namespace server
}  // namespace baton
