#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <string_view>

#include "base/clock.h"
#include "base/executor.h"
#include "base/status.h"
#include "base/units.h"

namespace baton {

// The memory of one client's replies, from when they are made until they are sent. Without it,
// small requests that wait together could each come back with a copy of a large value.
struct ReplyMemory {
  std::uint64_t bytes_max = 256 * kMiB;
  std::atomic<std::uint64_t> awaiting_sync = 0;  // Kept by the engine.
  std::atomic<std::uint64_t> unsent = 0;  // Kept by the caller, with whatever else it buffers.
};

// Decides how much memory one client's open transactions may hold.
//
// Threads: the home of those transactions.
class Allowance {
 public:
  virtual Status Grow(std::uint64_t bytes) = 0;
  virtual void Shrink(std::uint64_t bytes) = 0;

 protected:
  ~Allowance() = default;
};

// On whose behalf a request runs. It starts and ends on `home`, wherever it goes in between.
struct Caller {
  Executor* home;
  // Either ends a wait for a lock or for work. Neither stops a commit that has all its locks.
  std::stop_token stop;
  Instant deadline = Instant::max();
  ReplyMemory* replies = nullptr;
  Allowance* allowance = nullptr;
  std::string_view principal;  // Each has idempotency ids of its own.
};

}  // namespace baton
