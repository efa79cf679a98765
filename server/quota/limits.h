#pragma once

#include <chrono>
#include <cstdint>

#include "base/units.h"

namespace baton::server {

// How often the server checks its timeouts.
inline constexpr std::chrono::milliseconds kTickInterval{50};

// The front end's bounds, for all clients together. They can change while it runs.
struct ServerLimits {
  std::uint64_t connections = 10'000;
  std::uint64_t calls = 100'000;
  std::uint64_t transactions = 100'000;
  std::uint64_t memory_bytes = 16 * kGiB;  // As the engine's.
  std::chrono::milliseconds slow_transaction = std::chrono::seconds(1);

  // For requests in flight and replies not yet sent.
  std::uint64_t buffer_bytes() const { return memory_bytes / 16; }
};

}  // namespace baton::server
