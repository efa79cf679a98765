#pragma once

#include <atomic>
#include <cstdint>

#include "base/units.h"

namespace baton {

// The memory of one client's replies, from when they are made until they are sent. Without it,
// small requests that wait together could each come back with a copy of a large value.
struct ReplyMemory {
  // Smaller replies are not counted, since the limit on the number of requests bounds them.
  static constexpr std::uint64_t kSmallBytes = kKiB;
  static constexpr std::uint64_t kGuaranteedBytes = 32 * kKiB;  // A client may always hold this.

  // A client may take more only while it holds less than is still free. So the limit is overdrawn
  // by one reply for each thread, and not for each client.
  bool HasRoom(std::uint64_t bytes) const {
    const std::uint64_t own = awaiting_sync + unsent;
    if (bytes < kSmallBytes || own + bytes <= kGuaranteedBytes) return true;
    const std::int64_t all = of_all == nullptr ? 0 : of_all->load();
    return static_cast<std::int64_t>(own) + all < static_cast<std::int64_t>(bytes_max);
  }

  std::uint64_t bytes_max = 256 * kMiB;
  std::atomic<std::uint64_t> awaiting_sync = 0;  // Kept by the engine.
  std::atomic<std::uint64_t> unsent = 0;         // Kept by the caller.
  std::atomic<std::int64_t>* of_all = nullptr;   // The sum of both, over all clients.
};

}  // namespace baton
