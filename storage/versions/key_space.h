#pragma once

#include <cstddef>
#include <cstdint>

namespace baton {

// Separate sets of keys that share the lock table, the log and the tier. Clients can name only the
// first. The numbers are stored on disk.
enum class KeySpace : std::uint8_t {
  kUser = 0,
  kIdempotency = 1,  // Answers, under their idempotency ids.
  kLeases = 2,       // Leases, under their ids.
  kRanges = 3,       // The locks that stand for ranges. Never written.
};

// The spaces that can be written have the numbers below this.
inline constexpr std::size_t kStoredSpaceCount = 3;
inline constexpr std::size_t kSpaceCount = 4;

}  // namespace baton
