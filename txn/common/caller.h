#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <string_view>

#include "base/clock.h"
#include "base/executor.h"
#include "base/task.h"
#include "base/units.h"
#include "baton/status.h"

namespace baton {

// The memory of one client's replies, from when they are made until they are sent. Without it,
// small requests that wait together could each come back with a copy of a large value.
struct ReplyMemory {
  static constexpr std::uint64_t kSmallBytes =
      kKiB;  // These are bounded by the number of requests.
  static constexpr std::uint64_t kModestBytes = 32 * kKiB;

  // A client may take more only while it holds less than is still free. So the limit is overdrawn
  // by one reply for each thread, and not for each client.
  bool HasRoom(std::uint64_t bytes) const {
    const std::uint64_t own = awaiting_sync + unsent;
    if (bytes < kSmallBytes || own + bytes <= kModestBytes) return true;
    const std::int64_t all = of_all == nullptr ? 0 : of_all->load();
    return static_cast<std::int64_t>(own) + all < static_cast<std::int64_t>(bytes_max);
  }

  std::uint64_t bytes_max = 256 * kMiB;
  std::atomic<std::uint64_t> awaiting_sync = 0;  // Kept by the engine.
  std::atomic<std::uint64_t> unsent = 0;         // Kept by the caller.
  std::atomic<std::int64_t>* of_all = nullptr;   // The sum of both, over all clients.
};

// Looks after the memory of a request while it cannot go on.
//
// Threads: whichever runs the request at the moment.
class FlowControl {
 public:
  // Before each wait that only another client's request may end: for a lock, or for work.
  virtual void OnWait() = 0;
  // Ends, on any thread, when ReplyMemory has room again. Fails if the request is stopped first.
  virtual Task<Status> AwaitReplyRoom() = 0;

 protected:
  ~FlowControl() = default;
};

// Decides how much memory one client's open transactions may hold.
//
// Threads: the home of those transactions.
class MemoryBudget {
 public:
  virtual Status Grow(std::uint64_t bytes) = 0;
  virtual void Shrink(std::uint64_t bytes) = 0;

 protected:
  ~MemoryBudget() = default;
};

// On whose behalf a request runs. It starts and ends on `executor`, wherever it goes in between.
struct Caller {
  Executor* executor;
  // Either ends a wait for a lock or for work. Neither stops a commit that has all its locks.
  std::stop_token stop;
  Instant deadline = Instant::max();
  ReplyMemory* replies = nullptr;
  MemoryBudget* budget = nullptr;
  std::string_view principal;  // Each has idempotency ids of its own.
  FlowControl* flow_control =
      nullptr;  // Without one, a reply that has no room fails with OVERLOADED.
};

}  // namespace baton
